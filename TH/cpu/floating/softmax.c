#include "cpu/floating/runs.h"
#include "cpu/parallel.h"
#include "cpu/scratch.h"
#include "cpu/typed/scalar.h"

enum { BAND = 256 };

/* x and out are (outer, length, inner), and the softmax runs along `length`. */
typedef struct Job {
  Elements x, out;
  int64_t length, inner;
  bool logarithm;
  int64_t band;  /* how many columns are taken at once */
  Buffers bands; /* for each thread, one of x and one of out */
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

/* The same for `width` neighbouring columns at once, whose rows lie `step` apart. */
static void doColumns(const Job *job, real *restrict out, const real *restrict x, int64_t width,
                      int64_t step) {
  real top[BAND], finish[BAND];
  double sum[BAND];
  int64_t end = job->length * step;
  for (int64_t c = 0; c < width; c++) top[c] = -INFINITY, sum[c] = 0;
  for (int64_t at = 0; at < end; at += step)
    for (int64_t c = 0; c < width; c++) top[c] = x[at + c] > top[c] ? x[at + c] : top[c];
  for (int64_t at = 0; at < end; at += step)
    for (int64_t c = 0; c < width; c++) sum[c] += out[at + c] = exp(x[at + c] - top[c]);
  for (int64_t c = 0; c < width; c++)
    finish[c] = job->logarithm ? log((real)sum[c]) : (real)(1 / sum[c]);
  for (int64_t at = 0; at < end; at += step)
    for (int64_t c = 0; c < width; c++)
      out[at + c] = job->logarithm ? x[at + c] - top[c] - finish[c] : out[at + c] * finish[c];
}

static void doBand(const Job *job, int64_t at, int64_t width, real *x, real *out) {
  if (job->inner == 1) {
    out = placeOfRun(job->out, at, out);
    doRow(job, out, readRun(job->x, at, job->length, x));
    commitRun(job->out, at, job->length, out);
  } else if (isNarrow(job->x)) {
    for (int64_t i = 0; i < job->length; i++)
      readRun(job->x, at + i * job->inner, width, x + i * width);
    doColumns(job, out, x, width, width);
    for (int64_t i = 0; i < job->length; i++)
      commitRun(job->out, at + i * job->inner, width, out + i * width);
  } else {
    doColumns(job, realsIn(job->out) + at, realsIn(job->x) + at, width, job->inner);
  }
}

static void doShare(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  for (int64_t slice = begin, width; slice < end; slice += width) {
    int64_t column = slice % job->inner, at = (slice - column) * job->length + column;
    width = TH_min(job->band, TH_min(job->inner - column, end - slice));
    doBand(job, at, width, bufferOf(job->bands, 2L * thread),
           bufferOf(job->bands, 2L * thread + 1));
  }
}

bool TYPED(softmax)(const THTensor *out, const THTensor *x, int dim, bool logarithm) {
  THScratch scratch = {0};
  Job job = {rowMajor(&scratch, x), elementsOf(out), x->size[dim],
             TH_product(&x->shape, dim + 1, x->dim), logarithm};
  int64_t slices = TH_count(x) / job.length;
  int threads = THCpu_threadsFor(slices, 2 * job.length);
  job.band = TH_min(isNarrow(job.out) && job.length > BAND ? BAND / 8 : BAND, job.inner);
  job.bands = buffersFor(&scratch, job.out, 2L * threads, job.band * job.length);
  if (!TH_failed()) THCpu_split(threads, slices, doShare, &job);
  return THScratch_free(&scratch);
}

typedef struct GradJob {
  Elements g, y, gradX;
  int64_t length;
  bool logarithm;
  Buffers rows; /* for each thread, one of each tensor */
} GradJob;

static void differentiateRow(real *restrict gradX, const real *g, const real *y, int64_t length,
                             bool logarithm) {
  if (!logarithm) {
    real total = (real)SUM(i, length, strongProduct(g[i], y[i]));
    for (int64_t i = 0; i < length; i++) gradX[i] = strongProduct(g[i] - total, y[i]);
    return;
  }
  real total = (real)SUM(i, length, g[i]);
  if (total == 0) { /* as in a row that is not used, whose y may be NaN */
    memcpy(gradX, g, length * sizeof(real));
    return;
  }
#pragma omp simd
  for (int64_t i = 0; i < length; i++) gradX[i] = g[i] - exp(y[i]) * total;
}

static void differentiateShare(void *context, int64_t begin, int64_t end, int thread) {
  const GradJob job = *(const GradJob *)context;
  for (int64_t at = begin * job.length; at < end * job.length; at += job.length) {
    const real *g = readRun(job.g, at, job.length, bufferOf(job.rows, 3L * thread));
    const real *y = readRun(job.y, at, job.length, bufferOf(job.rows, 3L * thread + 1));
    real *gradX = placeOfRun(job.gradX, at, bufferOf(job.rows, 3L * thread + 2));
    differentiateRow(gradX, g, y, job.length, job.logarithm);
    commitRun(job.gradX, at, job.length, gradX);
  }
}

bool TYPED(softmaxGrad)(const THTensor *gradX, const THTensor *gradOut, const THTensor *y,
                        bool logarithm) {
  THScratch scratch = {0};
  GradJob job = {rowMajor(&scratch, gradOut), rowMajor(&scratch, y), elementsOf(gradX),
                 y->size[y->dim - 1], logarithm};
  int threads = THCpu_threadsFor(TH_count(y) / job.length, job.length);
  job.rows = buffersFor(&scratch, job.gradX, 3L * threads, job.length);
  if (!TH_failed()) THCpu_split(threads, TH_count(y) / job.length, differentiateShare, &job);
  return THScratch_free(&scratch);
}
