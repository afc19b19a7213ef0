#include "cpu/floating/runs.h"
#include "cpu/parallel.h"
#include "cpu/scratch.h"
#include "cpu/typed/scalar.h"

enum { BAND = 256 };

/* x and out are (outer, length, inner), and the softmax runs along `length`. */
typedef struct Job {
  const real *x;
  real *out;
  int64_t length, inner;
  bool logarithm;
} Job;

/* Subtracting the maximum keeps exp in range. A NaN needs no care: it reaches the sum. */
static void doRow(const Job *job, real *restrict out, const real *restrict x) {
  real top = -INFINITY;
  double sum = 0;
#pragma omp simd reduction(max : top)
  for (int64_t i = 0; i < job->length; i++) top = x[i] > top ? x[i] : top;
#pragma omp simd
  for (int64_t i = 0; i < job->length; i++) out[i] = exp(x[i] - top);
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < job->length; i++) sum += out[i];
  real logSum = job->logarithm ? log((real)sum) : 0, inverse = (real)(1 / sum);
  for (int64_t i = 0; i < job->length; i++)
    out[i] = job->logarithm ? x[i] - top - logSum : out[i] * inverse;
}

/* The same for `width` neighbouring columns at once. */
static void doColumns(const Job *job, real *restrict out, const real *restrict x, int64_t width) {
  real top[BAND], finish[BAND];
  double sum[BAND];
  int64_t end = job->length * job->inner;
  for (int64_t c = 0; c < width; c++) top[c] = -INFINITY, sum[c] = 0;
  for (int64_t at = 0; at < end; at += job->inner)
    for (int64_t c = 0; c < width; c++) top[c] = x[at + c] > top[c] ? x[at + c] : top[c];
  for (int64_t at = 0; at < end; at += job->inner)
    for (int64_t c = 0; c < width; c++) sum[c] += out[at + c] = exp(x[at + c] - top[c]);
  for (int64_t c = 0; c < width; c++)
    finish[c] = job->logarithm ? log((real)sum[c]) : (real)(1 / sum[c]);
  for (int64_t at = 0; at < end; at += job->inner)
    for (int64_t c = 0; c < width; c++)
      out[at + c] = job->logarithm ? x[at + c] - top[c] - finish[c] : out[at + c] * finish[c];
}

static void doShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  for (int64_t slice = begin, width; slice < end; slice += width) {
    int64_t column = slice % job->inner, at = (slice - column) * job->length + column;
    width = TH_min(BAND, TH_min(job->inner - column, end - slice));
    if (job->inner == 1)
      doRow(job, job->out + at, job->x + at);
    else
      doColumns(job, job->out + at, job->x + at, width);
  }
}

bool TYPED(softmax)(const THTensor *out, const THTensor *x, int dim, bool logarithm) {
  THScratch scratch = {0};
  x = THScratch_contiguous(&scratch, x);
  if (x) {
    Job job = {realData(x), realData(out), x->size[dim], TH_product(&x->shape, dim + 1, x->dim),
               logarithm};
    THCpu_parallel(TH_count(x) / job.length, 2 * job.length, doShare, &job);
  }
  return THScratch_free(&scratch);
}

typedef struct GradJob {
  const real *g, *y;
  real *gradX;
  int64_t length;
  bool logarithm;
} GradJob;

static void differentiateShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const GradJob job = *(const GradJob *)context;
  for (int64_t at = begin * job.length; at < end * job.length; at += job.length) {
    const real *g = job.g + at, *y = job.y + at;
    real *restrict gradX = job.gradX + at;
    if (job.logarithm) {
      real total = (real)SUM(i, job.length, g[i]);
      if (total == 0) { /* as in a row that is not used, whose y may be NaN */
        memcpy(gradX, g, job.length * sizeof(real));
        continue;
      }
#pragma omp simd
      for (int64_t i = 0; i < job.length; i++) gradX[i] = g[i] - exp(y[i]) * total;
    } else {
      real total = (real)SUM(i, job.length, strongProduct(g[i], y[i]));
      for (int64_t i = 0; i < job.length; i++) gradX[i] = strongProduct(g[i] - total, y[i]);
    }
  }
}

bool TYPED(softmaxGrad)(const THTensor *gradX, const THTensor *gradOut, const THTensor *y,
                        bool logarithm) {
  THScratch scratch = {0};
  GradJob job = {elements(&scratch, gradOut), elements(&scratch, y), realData(gradX),
                 y->size[y->dim - 1], logarithm};
  if (!TH_failed()) THCpu_parallel(TH_count(y) / job.length, job.length, differentiateShare, &job);
  return THScratch_free(&scratch);
}
