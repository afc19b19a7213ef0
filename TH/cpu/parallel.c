#include "cpu/parallel.h"

#include <cblas.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>

#include "TH/cpu.h"
#include "core/layout.h"
#include "cpu/quota.h"

int TH_threadCount(void) { return (int)TH_min(omp_get_max_threads(), THCPU_MAX_THREADS); }

bool TH_setThreadCount(int count) {
  if (count < 1 || count > THCPU_MAX_THREADS)
    return TH_fail("the number of threads must be from 1 to %d, not %d", THCPU_MAX_THREADS, count);
  omp_set_num_threads(count);
  return true;
}

int TH_coreCount(void) { return (int)fmin(omp_get_num_procs(), ceil(THCpu_quota())); }

/* OpenMP and OpenBLAS count the cores of the affinity mask, and know of no quota. */
void THCpu_fitThreadsToQuota(void) {
  const char *chosen = getenv("OMP_NUM_THREADS");
  if (chosen && strtol(chosen, NULL, 10) > 0) return;
  int cores = TH_coreCount();
  if (cores == omp_get_num_procs()) return;
  if (cores < omp_get_max_threads()) omp_set_num_threads(cores);
  if (openblas_get_parallel() == OPENBLAS_THREAD && cores < openblas_get_num_threads())
    openblas_set_num_threads(cores);
}

__attribute__((constructor)) static void fitFirstThread(void) { THCpu_fitThreadsToQuota(); }

int THCpu_threadsFor(int64_t count, int64_t cost) {
  double shares = (double)count * (double)cost / THCPU_GRAIN;
  if (shares < 2 || count < 2 || omp_in_parallel()) return 1;
  /* All or one: libgomp ends the threads that a smaller team leaves idle, and starts them anew. */
  int threads = TH_threadCount();
  return shares * shares >= threads ? threads : 1;
}

void THCpu_split(int threads, int64_t count, THTask *task, void *context) {
  if (threads <= 1) {
    task(context, 0, count, 0);
    return;
  }
  int64_t share = count / threads, extra = count % threads;
#pragma omp parallel for num_threads(threads) schedule(static, 1)
  for (int thread = 0; thread < threads; thread++) {
    int64_t begin = thread * share + TH_min(thread, extra), end = begin + share + (thread < extra);
    if (begin < end) task(context, begin, end, thread);
  }
}

typedef struct Sweep {
  THTask *task;
  void *context;
} Sweep;

static void sweepShare(void *context, int64_t begin, int64_t end, int thread) {
  enum { PIECE = 8192 };
  static _Thread_local bool backwards;
  const Sweep *sweep = context;
  if (end - begin > 2L * PIECE && (backwards = !backwards))
    for (int64_t piece = TH_max(PIECE, (end - begin) / 64), first; end - begin > piece; end = first)
      sweep->task(sweep->context, first = (end - piece + 63) / 64 * 64, end, thread);
  sweep->task(sweep->context, begin, end, thread);
}

void THCpu_sweep(int threads, int64_t count, THTask *task, void *context) {
  THCpu_split(threads, count, sweepShare, &(Sweep){task, context});
}

void THCpu_deal(int threads, int64_t count, int64_t least, THTask *task, void *context) {
  if (threads <= 1 || count < 3 * least * threads) {
    THCpu_split(threads, count, task, context);
    return;
  }
  int64_t next = 0;
#pragma omp parallel num_threads(threads)
  for (int64_t begin = __atomic_load_n(&next, __ATOMIC_RELAXED); begin < count;) {
    int64_t end = TH_min(begin + TH_max((count - begin) / (2 * threads * least), 1) * least, count);
    if (!__atomic_compare_exchange_n(&next, &begin, end, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
      continue;
    task(context, begin, end, omp_get_thread_num());
    begin = end;
  }
}
