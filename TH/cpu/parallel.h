/* Sharing work among the OpenMP threads. The split depends only on the work and the thread count,
 * so results repeat exactly. */
#pragma once

#include "TH/base.h"

/* Work is counted in rough cycles. With less than this for each, a second thread costs more than it
 * saves. */
enum { THCPU_GRAIN = 4096, THCPU_MAX_THREADS = 256 };

/* Lowers the calling thread's count to TH_coreCount, unless OMP_NUM_THREADS has chosen it. OpenMP
 * starts each new thread from its own default, so each must call this. */
void THCpu_fitThreadsToQuota(void);

/* How many threads to use for `count` items that each cost `cost`. Inside a parallel region, 1. */
int THCpu_threadsFor(int64_t count, int64_t cost);

/* Does items [begin, end). `thread` counts from 0, and can index a workspace. */
typedef void THTask(void *context, int64_t begin, int64_t end, int thread);

/* Gives each of `threads` an equal share of `count` items. */
void THCpu_split(int threads, int64_t count, THTask *task, void *context);

/* The same for elements that may be done in any order. Every other time a thread takes its share
 * from the end, where it last worked, and so begins with what is still in its cache. */
void THCpu_sweep(int threads, int64_t count, THTask *task, void *context);

/* The same for long work, on cores that may not be equally fast: whichever thread is free takes the
 * next piece, and pieces shrink down to `least` items. They do not depend on who takes them. */
void THCpu_deal(int threads, int64_t count, int64_t least, THTask *task, void *context);

static inline void THCpu_parallel(int64_t count, int64_t cost, THTask *task, void *context) {
  THCpu_split(THCpu_threadsFor(count, cost), count, task, context);
}
