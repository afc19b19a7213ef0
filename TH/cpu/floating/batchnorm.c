/* Batch normalisation. Either way it is two passes over a channel: two sums, then a linear map. A
 * thread makes both before it moves on, so the second finds the channel in the cache. */
#include <math.h>

#include "core/backend.h"
#include "cpu/parallel.h"
#include "cpu/scratch.h"
#include "cpu/typed/vector.h"

/* Channels that are interleaved are done up to BAND at a time. Sums of `real` are moved to double
 * every SPAN elements. */
enum { BAND = 256, SPAN = 2048, SAMPLES = 16 };

/* x, g and out are laid out alike, as (outer, channels, inner). */
typedef struct Job {
  const THBatchNorm *norm;
  const real *x, *g;
  const real *residual;          /* of the forward pass */
  const real *result, *unmasked; /* of the backward pass through a ReLU, which makes g from these */
  real *out, *gradWeight, *gradBias;
  int64_t outer, channels, inner;
  bool measured;
} Job;

/* Neighbouring channels, with d = x - centre. The sums are those of g and of g d; in the forward
 * pass d stands in for g. The map is out = d * slope + g * scale + shift. */
typedef struct Band {
  int64_t first, count;
  real centre[BAND], slope[BAND], scale[BAND], shift[BAND];
  double sum[BAND], dot[BAND];
} Band;

static real *element(const THTensor *vector, int64_t i) {
  return realData(vector) + i * vector->stride[0];
}

SPECIALISED void sumPlanes(const Job *job, Band *band, bool backward) {
  real centre = band->centre[0];
  Vector sums[2] = {0}, dots[2] = {0};
  for (int64_t n = 0, unflushed = 0; n < job->outer; n++)
    for (int64_t begin = 0; begin < job->inner; begin += SPAN) {
      int64_t at = (n * job->channels + band->first) * job->inner + begin;
      int64_t end = at + TH_min(SPAN, job->inner - begin);
      unflushed += end - at;
      for (; at + 2 * (int64_t)LANES <= end; at += 2 * (int64_t)LANES)
        for (int v = 0; v < 2; v++) {
          Vector d = load(job->x + at + v * LANES) - centre,
                 g = backward ? load(job->g + at + v * LANES) : d;
          sums[v] += g;
          dots[v] += g * d;
        }
      real sum = 0, dot = 0;
      for (; at < end; at++) {
        real d = job->x[at] - centre, g = backward ? job->g[at] : d;
        sum += g;
        dot += g * d;
      }
      band->sum[0] += sum;
      band->dot[0] += dot;
      if (unflushed < SPAN && n + 1 < job->outer) continue;
      for (int i = 0; i < LANES; i++) {
        band->sum[0] += (double)sums[0][i] + sums[1][i];
        band->dot[0] += (double)dots[0][i] + dots[1][i];
      }
      sums[0] = sums[1] = dots[0] = dots[1] = splat(0);
      unflushed = 0;
    }
}

SPECIALISED void sumRows(const Job *job, Band *restrict band, bool backward) {
  for (int64_t n = 0, at = band->first; n < job->outer; n++, at += job->channels)
    for (int64_t c = 0; c < band->count; c++) {
      real d = job->x[at + c] - band->centre[c], g = backward ? job->g[at + c] : d;
      band->sum[c] += g;
      band->dot[c] += g * d;
    }
}

SPECIALISED void sumBand(const Job *job, Band *band, bool backward) {
  for (int64_t c = 0; c < band->count; c++) band->sum[c] = band->dot[c] = 0;
  if (job->inner > 1)
    sumPlanes(job, band, backward);
  else
    sumRows(job, band, backward);
}

typedef enum Map { PLAIN, RELU, RESIDUAL_RELU, BACKWARD } Map;

SPECIALISED void mapRun(const Job *job, const Band *restrict band, int64_t at, bool planar,
                        Map map) {
  const real *x = job->x + at;
  const real *other = map == BACKWARD        ? job->g + at
                      : map == RESIDUAL_RELU ? job->residual + at
                                             : NULL;
  real *out = job->out + at;
  int64_t length = planar ? job->inner : band->count;
#pragma omp simd
  for (int64_t i = 0; i < length; i++) {
    int64_t c = planar ? 0 : i;
    real value = (x[i] - band->centre[c]) * band->slope[c] + band->shift[c];
    if (map == BACKWARD) value += other[i] * band->scale[c];
    if (map == RESIDUAL_RELU) value += other[i];
    out[i] = (map == RELU || map == RESIDUAL_RELU) && value <= 0 ? 0 : value;
  }
}

SPECIALISED void mapBand(const Job *job, const Band *band, Map map) {
  for (int64_t n = 0; n < job->outer; n++) {
    int64_t at = (n * job->channels + band->first) * job->inner;
    if (job->inner > 1)
      mapRun(job, band, at, true, map);
    else
      mapRun(job, band, at, false, map);
  }
}

/* Passes the gradient back through the ReLU, into g. */
static void maskBand(const Job *job, const Band *band) {
  for (int64_t n = 0; n < job->outer; n++) {
    int64_t at = (n * job->channels + band->first) * job->inner;
    const real *result = job->result + at, *unmasked = job->unmasked + at;
    real *g = (real *)job->g + at;
#pragma omp simd
    for (int64_t i = 0; i < band->count * job->inner; i++) g[i] = result[i] <= 0 ? 0 : unmasked[i];
  }
}

/* One pass gives both moments accurately if it is centred near the mean, so that is sampled first.
 */
static void measure(const Job *job, Band *band) {
  int64_t count = job->outer * job->inner;
  for (int64_t c = 0; c < band->count; c++) {
    double sample = 0;
    for (int64_t i = 0; i < SAMPLES; i++)
      sample += job->x[(i * job->outer / SAMPLES * job->channels + band->first + c) * job->inner +
                       i * job->inner / SAMPLES];
    band->centre[c] = (real)(sample / SAMPLES);
  }
  sumBand(job, band, false);
  for (int64_t c = 0; c < band->count; c++) {
    double offset = band->sum[c] / (double)count,
           variance = band->dot[c] / (double)count - offset * offset;
    *element(job->norm->mean, band->first + c) = (real)(band->centre[c] + offset);
    *element(job->norm->variance, band->first + c) = variance < 0 ? 0 : (real)variance;
  }
}

static double inverseDeviation(const THBatchNorm *norm, int64_t channel) {
  return 1 / sqrt(*element(norm->variance, channel) + norm->epsilon);
}

static double weightOf(const THBatchNorm *norm, int64_t channel) {
  return norm->weight ? *element(norm->weight, channel) : 1;
}

static void forwardBand(const Job *job, Band *band) {
  const THBatchNorm *norm = job->norm;
  if (job->measured) measure(job, band);
  for (int64_t c = 0, channel = band->first; c < band->count; c++, channel++) {
    band->centre[c] = *element(norm->mean, channel);
    band->slope[c] = (real)(weightOf(norm, channel) * inverseDeviation(norm, channel));
    band->shift[c] = norm->bias ? *element(norm->bias, channel) : 0;
  }
  if (job->residual)
    mapBand(job, band, RESIDUAL_RELU);
  else if (norm->relu)
    mapBand(job, band, RELU);
  else
    mapBand(job, band, PLAIN);
}

static void backwardBand(const Job *job, Band *band) {
  const THBatchNorm *norm = job->norm;
  for (int64_t c = 0; c < band->count; c++) band->centre[c] = *element(norm->mean, band->first + c);
  if (job->result) maskBand(job, band);
  sumBand(job, band, true);
  /* How much one element moves the statistics. */
  double influence = job->measured ? 1 / (double)(job->outer * job->inner) : 0;
  for (int64_t c = 0, channel = band->first; c < band->count; c++, channel++) {
    double inverse = inverseDeviation(norm, channel), scale = weightOf(norm, channel) * inverse;
    job->gradWeight[channel] = (real)(band->dot[c] * inverse);
    job->gradBias[channel] = (real)band->sum[c];
    band->scale[c] = (real)scale;
    band->slope[c] =
        job->measured ? (real)(-scale * influence * band->dot[c] * inverse * inverse) : 0;
    band->shift[c] = job->measured ? (real)(-scale * influence * band->sum[c]) : 0;
  }
  mapBand(job, band, BACKWARD);
}

static void doChannels(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  Band band;
  for (band.first = begin; band.first < end; band.first += band.count) {
    band.count = job->inner > 1 ? 1 : TH_min(BAND, end - band.first);
    (job->g ? backwardBand : forwardBand)(job, &band);
  }
}

/* The elements of x, which may be NULL, laid out as those of `model`. */
static const real *laidOutLike(THScratch *scratch, const THTensor *x, const THTensor *model) {
  x = THScratch_laidOutLike(scratch, x, model);
  return x ? realData(x) : NULL;
}

/* Any dense result is (outer, channels, inner), wherever its channels lie among its dimensions. */
static bool run(Job *job, const THTensor *out, THScratch *scratch) {
  job->out = realData(out);
  job->x = laidOutLike(scratch, job->norm->x, out);
  job->channels = out->size[1];
  job->inner = job->channels > 1 ? out->stride[1] : TH_count(out);
  job->outer = TH_count(out) / (job->channels * job->inner);
  if (!TH_failed()) {
    int64_t each = job->outer * job->inner,
            threads = THCpu_threadsFor(job->channels, each / 2 + 32);
    THCpu_deal((int)threads, job->channels, job->inner > 1 ? 1 + 32768 / each : job->channels,
               doChannels, job);
  }
  return THScratch_free(scratch);
}

bool TYPED(batchNorm)(const THTensor *out, const THBatchNorm *norm, bool measured) {
  THScratch scratch = {0};
  return run(
      &(Job){norm, .residual = laidOutLike(&scratch, norm->residual, out), .measured = measured},
      out, &scratch);
}

bool TYPED(batchNormGrad)(THTensor *const grads[4], const THTensor *gradOut, const THTensor *out,
                          const THBatchNorm *norm, bool measured) {
  THScratch scratch = {0};
  Job job = {norm, .g = laidOutLike(&scratch, gradOut, grads[0]), .gradWeight = realData(grads[1]),
             .gradBias = realData(grads[2]), .measured = measured};
  if (norm->relu) {
    /* The masked gradient is the residual's. Without one, it waits where x's gradient will go. */
    job.result = laidOutLike(&scratch, out, grads[0]);
    job.unmasked = job.g;
    job.g = realData(grads[3] ? grads[3] : grads[0]);
  }
  return run(&job, grads[0], &scratch);
}
