/* Batches of integer matrix products, by plain loops. Floating ones are in ../floating/gemm.c. */
#include "core/backend.h"
#include "cpu/parallel.h"
#include "cpu/typed/real.h"

#ifndef REAL_IS_FLOATING

typedef struct Job {
  const THTensor *out, *a, *b;
  real alpha, beta;
} Job;

/* Rows are numbered through the whole batch. */
static void multiplyRows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  int64_t rows = job->out->size[1], columns = job->out->size[2], depth = job->a->size[2];
  const int64_t *aStride = job->a->stride, *bStride = job->b->stride;
  for (int64_t row = begin; row < end; row++) {
    const real *a = realData(job->a) + row / rows * aStride[0] + row % rows * aStride[1];
    const real *b = realData(job->b) + row / rows * bStride[0];
    real *out = realData(job->out) + row * columns;
    for (int64_t j = 0; j < columns; j++) out[j] = job->beta == 0 ? 0 : job->beta * out[j];
    for (int64_t k = 0; k < depth; k++) {
      real factor = job->alpha * a[k * aStride[2]];
      for (int64_t j = 0; j < columns; j++) out[j] += factor * b[k * bStride[1] + j * bStride[2]];
    }
  }
}

bool TYPED(gemm)(const THTensor *out, const THTensor *a, const THTensor *b, const THTensor *c,
                 double alpha, double beta) {
  if (c) TH_kernels(out)->copy(out, c);
  Job job = {out, a, b, (real)TH_toInteger(alpha), (real)TH_toInteger(beta)};
  THCpu_parallel(out->size[0] * out->size[1], out->size[2] * a->size[2], multiplyRows, &job);
  return true;
}

#endif
