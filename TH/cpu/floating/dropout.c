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
  Elements out, x;
  const THDropout *how;
} Job;

static void dropShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  enum { RUN = 2048 };
  real buffer[RUN];
  for (int64_t at = begin; at < end; at += RUN) {
    int64_t count = TH_min(RUN, end - at);
    real *out = placeOfRun(job->out, at, buffer);
    TYPED(dropRun)(out, readRun(job->x, at, count, buffer), count, at, job->how);
    commitRun(job->out, at, count, out);
  }
}

bool TYPED(dropout)(const THTensor *out, const THTensor *x, const THDropout *how) {
  THScratch scratch = {0};
  Job job = {elementsOf(out), rowMajor(&scratch, x), how};
  if (job.x.data) THCpu_parallel(TH_count(x), 1, dropShare, &job);
  return THScratch_free(&scratch);
}
