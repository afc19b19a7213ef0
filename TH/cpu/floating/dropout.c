#include "cpu/floating/runs.h"
#include "cpu/parallel.h"

#include "formulas/fate.h"

void TYPED(dropRun)(real *out, const real *x, int64_t count, int64_t position,
                    const THDropout *how) {
  real scale = (real)TH_keptScale(how->probability);
  int32_t firstKept = TH_firstKept(how->probability);
  const int64_t *halves = (const int64_t *)TH_bytes(how->key);
  for (int32_t length; count > 0; count -= length, position += length, x += length, out += length) {
    int32_t first = (int32_t)(position % TH_STRETCH);
    uint64_t key = TH_stretchKey(halves[0], halves[how->key->stride[0]], position / TH_STRETCH);
    length = (int32_t)TH_min(count, TH_STRETCH - first);
#pragma omp simd
    for (int32_t i = 0; i < length; i++)
      out[i] = x[i] * (TH_fate((uint32_t)(first + i), key) >= firstKept ? scale : 0);
  }
}

typedef struct Job {
  real *out;
  const real *x;
  const THDropout *how;
} Job;

static void dropShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  TYPED(dropRun)(job->out + begin, job->x + begin, end - begin, begin, job->how);
}

bool TYPED(dropout)(const THTensor *out, const THTensor *x, const THDropout *how) {
  THScratch scratch = {0};
  Job job = {realData(out), elements(&scratch, x), how};
  if (job.x) THCpu_parallel(TH_count(x), 1, dropShare, &job);
  return THScratch_free(&scratch);
}
