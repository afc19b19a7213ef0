/* Each row is read from memory once, and its further passes run in the first-level cache. */
#include "core/backend.h"
#include "cpu/floating/moments.h"
#include "cpu/floating/runs.h"
#include "cpu/parallel.h"
#include "cpu/scratch.h"
#include "cpu/typed/scalar.h"

typedef struct Job {
  Elements x, gradOut, out;
  const real *weight, *bias;
  real *moments;
  Buffers rows; /* for each thread, one of each of the three tensors */
  real *sums;   /* each thread's share of the weight's gradient, then of the bias's */
  int64_t length;
  double epsilon;
  bool centred;
  int threads;
} Job;

static Moments checked(const Job *job, const real *row, Moments m) {
  return checkedMoments(m, (Slice){ofReals(row), 1, 0, job->length}, job->centred, job->epsilon);
}

static void normaliseShare(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  const real *weight = job->weight, *bias = job->bias;
  const int64_t length = job->length;
  for (int64_t row = begin; row < end; row++) {
    const real *x = readRun(job->x, row * length, length, bufferOf(job->rows, 3L * thread));
    real *restrict out = placeOfRun(job->out, row * length, bufferOf(job->rows, 3L * thread + 1));
    /* Measured from the first element, a large common offset costs no digits. */
    real mean = job->centred ? (real)(x[0] + SUM(i, length, x[i] - x[0]) / (double)length) : 0;
    double squares = SUM(i, length, (x[i] - mean) * (x[i] - mean));
    Moments m = checked(job, x, momentsOf(mean, squares / (double)length, job->epsilon));
    Reading r = readingOf(m);
    real scale = (real)r.scale, shift = (real)(-r.rest * r.scale);
    for (int64_t i = 0; i < length; i++)
      out[i] = ((x[i] * r.zoom - r.centre) * scale + shift) * weight[i] + bias[i];
    commitRun(job->out, row * length, length, out);
    job->moments[2 * row] = (real)m.mean;
    job->moments[2 * row + 1] = (real)m.inverse;
  }
}

static void differentiateShare(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  const int64_t length = job->length;
  const real *weight = job->weight;
  real *restrict gradWeight = job->sums + 2 * length * thread;
  real *restrict gradBias = gradWeight + length;
  for (int64_t row = begin; row < end; row++) {
    int64_t at = row * length;
    const real *x = readRun(job->x, at, length, bufferOf(job->rows, 3L * thread));
    const real *g = readRun(job->gradOut, at, length, bufferOf(job->rows, 3L * thread + 1));
    real *restrict gradX = placeOfRun(job->out, at, bufferOf(job->rows, 3L * thread + 2));
    Moments m =
        checked(job, x, (Moments){job->moments[2 * row], .inverse = job->moments[2 * row + 1]});
    Reading r = readingOf(m);
    real inverse = (real)m.inverse, scale = (real)r.scale, offset = (real)(-r.rest * r.scale);
    double total = job->centred ? SUM(i, length, g[i] * weight[i]) : 0;
    double along = SUM(i, length, g[i] * weight[i] * (x[i] * r.zoom - r.centre)) - r.rest * total;
    real shift = (real)(total / (double)length), slope = (real)(along / (double)length) * scale;
#pragma omp simd
    for (int64_t i = 0; i < length; i++) {
      real normal = (x[i] * r.zoom - r.centre) * scale + offset;
      gradWeight[i] += g[i] * normal;
      gradBias[i] += g[i];
      gradX[i] = (g[i] * weight[i] - shift - normal * slope) * inverse;
    }
    commitRun(job->out, at, length, gradX);
  }
}

/* The elements of a vector, or `absent` repeated if there is none. */
static const real *elementsOr(THScratch *scratch, const THTensor *x, real absent, int64_t length) {
  if (x) return realsOf(scratch, x);
  real *values = THScratch_array(scratch, length, sizeof(real));
  for (int64_t i = 0; values && i < length; i++) values[i] = absent;
  return values;
}

static Job prepare(THScratch *scratch, const THTensor *out, const THLayerNorm *norm) {
  int64_t length = out->size[1];
  int threads = THCpu_threadsFor(out->size[0], length);
  return (Job){.x = rowMajor(scratch, norm->x),
               .weight = elementsOr(scratch, norm->weight, 1, length),
               .out = elementsOf(out),
               .rows = buffersFor(scratch, elementsOf(out), 3L * threads, length),
               .threads = threads,
               .moments = realData(norm->moments),
               .length = length,
               .epsilon = norm->epsilon,
               .centred = norm->centred};
}

bool TYPED(layerNorm)(const THTensor *out, const THLayerNorm *norm) {
  THScratch scratch = {0};
  Job job = prepare(&scratch, out, norm);
  job.bias = elementsOr(&scratch, norm->bias, 0, job.length);
  if (!TH_failed()) THCpu_split(job.threads, out->size[0], normaliseShare, &job);
  return THScratch_free(&scratch);
}

bool TYPED(layerNormGrad)(const THTensor *gradX, const THTensor *gradWeight,
                          const THTensor *gradBias, const THTensor *gradOut,
                          const THLayerNorm *norm) {
  THScratch scratch = {0};
  Job job = prepare(&scratch, gradX, norm);
  int threads = job.threads;
  int64_t share = 2 * job.length;
  job.gradOut = rowMajor(&scratch, gradOut);
  job.sums = THScratch_array(&scratch, threads * share, sizeof(real));
  if (!TH_failed()) {
    memset(job.sums, 0, threads * share * sizeof(real));
    THCpu_split(threads, gradX->size[0], differentiateShare, &job);
    for (int thread = 1; thread < threads; thread++)
      for (int64_t i = 0; i < share; i++) job.sums[i] += job.sums[thread * share + i];
    TYPED(storeRun)(elementsOf(gradWeight), 1, job.sums, job.length);
    TYPED(storeRun)(elementsOf(gradBias), 1, job.sums + job.length, job.length);
  }
  return THScratch_free(&scratch);
}
