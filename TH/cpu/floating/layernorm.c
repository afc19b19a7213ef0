/* Each row is read from memory once, and its further passes run in the first-level cache. */
#include "core/backend.h"
#include "cpu/floating/moments.h"
#include "cpu/floating/runs.h"
#include "cpu/parallel.h"
#include "cpu/scratch.h"
#include "cpu/typed/scalar.h"

typedef struct Job {
  const real *x, *weight, *bias, *gradOut;
  real *out, *moments;
  real *sums; /* each thread's share of the weight's gradient, then of the bias's */
  int64_t length;
  double epsilon;
  bool centred;
} Job;

static Moments checked(const Job *job, const real *row, Moments m) {
  return checkedMoments(m, (Slice){row, 1, 0, job->length}, job->centred, job->epsilon);
}

static void normaliseShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  const real *weight = job->weight, *bias = job->bias;
  const int64_t length = job->length;
  for (int64_t row = begin; row < end; row++) {
    const real *x = job->x + row * length;
    real *restrict out = job->out + row * length;
    /* Measured from the first element, a large common offset costs no digits. */
    real mean = job->centred ? (real)(x[0] + SUM(i, length, x[i] - x[0]) / (double)length) : 0;
    double squares = SUM(i, length, (x[i] - mean) * (x[i] - mean));
    Moments m = checked(job, x, momentsOf(mean, squares / (double)length, job->epsilon));
    Reading r = readingOf(m);
    real scale = (real)r.scale, shift = (real)(-r.rest * r.scale);
    for (int64_t i = 0; i < length; i++)
      out[i] = ((x[i] * r.zoom - r.centre) * scale + shift) * weight[i] + bias[i];
    job->moments[2 * row] = (real)m.mean;
    job->moments[2 * row + 1] = (real)m.inverse;
  }
}

static void differentiateShare(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  const int64_t length = job->length;
  const real *weight = job->weight;
  real *restrict gradWeight = job->sums + 2 * length * thread, *restrict gradBias =
                                                                   gradWeight + length;
  for (int64_t row = begin; row < end; row++) {
    const real *x = job->x + row * length, *g = job->gradOut + row * length;
    real *restrict gradX = job->out + row * length;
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
  }
}

/* The elements of a vector, or `absent` repeated if there is none. */
static const real *elementsOr(THScratch *scratch, const THTensor *x, real absent, int64_t length) {
  if (x) return elements(scratch, x);
  real *values = THScratch_array(scratch, length, sizeof(real));
  for (int64_t i = 0; values && i < length; i++) values[i] = absent;
  return values;
}

static Job prepare(THScratch *scratch, const THTensor *out, const THLayerNorm *norm) {
  int64_t length = out->size[1];
  return (Job){.x = elements(scratch, norm->x),
               .weight = elementsOr(scratch, norm->weight, 1, length),
               .out = realData(out),
               .moments = realData(norm->moments),
               .length = length,
               .epsilon = norm->epsilon,
               .centred = norm->centred};
}

bool TYPED(layerNorm)(const THTensor *out, const THLayerNorm *norm) {
  THScratch scratch = {0};
  Job job = prepare(&scratch, out, norm);
  job.bias = elementsOr(&scratch, norm->bias, 0, job.length);
  if (!TH_failed()) THCpu_parallel(out->size[0], job.length, normaliseShare, &job);
  return THScratch_free(&scratch);
}

bool TYPED(layerNormGrad)(const THTensor *gradX, const THTensor *gradWeight,
                          const THTensor *gradBias, const THTensor *gradOut,
                          const THLayerNorm *norm) {
  THScratch scratch = {0};
  Job job = prepare(&scratch, gradX, norm);
  int threads = THCpu_threadsFor(gradX->size[0], job.length);
  int64_t share = 2 * job.length;
  job.gradOut = elements(&scratch, gradOut);
  job.sums = THScratch_array(&scratch, threads * share, sizeof(real));
  if (!TH_failed()) {
    memset(job.sums, 0, threads * share * sizeof(real));
    THCpu_split(threads, gradX->size[0], differentiateShare, &job);
    for (int thread = 1; thread < threads; thread++)
      for (int64_t i = 0; i < share; i++) job.sums[i] += job.sums[thread * share + i];
    memcpy(realData(gradWeight), job.sums, job.length * sizeof(real));
    memcpy(realData(gradBias), job.sums + job.length, job.length * sizeof(real));
  }
  return THScratch_free(&scratch);
}
