/* Batch normalisation. Either way it is two passes over a channel: two sums, then a linear map.
 * Where the channels are planes, a thread makes both before it moves on, so the second finds the
 * channel in the cache. Where they lie innermost, the passes are those of channels.h. */
#include <float.h>
#include <math.h>

#include "cpu/floating/channels.h"
#include "cpu/floating/tile.h"
#include "cpu/parallel.h"

/* Sums of `real` are moved to double every SPAN elements. */
enum { SPAN = 2048 };

static const double LARGEST = sizeof(real) > 4 ? DBL_MAX : FLT_MAX;

/* The tensors of `c` are laid out alike, as (outer, channels, inner). */
typedef struct Job {
  Channels c;
  const THBatchNorm *norm;
  Elements gradWeight, gradBias;
  int64_t outer, inner;
  bool measured;
} Job;

static real valueIn(const THTensor *vector, int64_t i) {
  return valueAt(elementsOf(vector), i * vector->stride[0]);
}

static void setIn(const THTensor *vector, int64_t i, double value) {
  setValue(elementsOf(vector), i * vector->stride[0], (real)value);
}

/* ---- From the sums to the map ---- */

static double weightOf(const THBatchNorm *norm, int64_t channel) {
  return norm->weight ? valueIn(norm->weight, channel) : 1;
}

/* The probes go through the samples and through the plane at once. */
static void guessCentre(const Job *job, int64_t i) {
  const Channels *c = &job->c;
  double sum = 0;
  for (int64_t n = 0; n < PROBES; n++)
    sum += valueAt(c->x,
                   (n * job->outer / PROBES * c->count + i) * job->inner + n * job->inner / PROBES);
  centreOn(c, i, (Moments){sum / PROBES, .inverse = 1});
}

/* The statistics as they stand, or x's own if those were measured out of range. */
static Moments momentsAt(const Job *job, int64_t i) {
  const THBatchNorm *norm = job->norm;
  Moments m = {valueIn(norm->mean, i), valueIn(norm->variance, i)};
  m.inverse = 1 / sqrt(m.variance + norm->epsilon);
  Slice channel = {skip(job->c.x, i * job->inner), job->outer, job->c.count * job->inner,
                   job->inner};
  return job->measured ? checkedMoments(m, channel, true, norm->epsilon) : m;
}

/* An infinite variance would stay in a running mean for good. */
static void keepMoments(const THBatchNorm *norm, int64_t i, Moments m) {
  setIn(norm->mean, i, m.mean);
  setIn(norm->variance, i, m.variance > LARGEST ? LARGEST : m.variance);
}

static void moveAverages(const THBatchNorm *norm, int64_t i) {
  const THAverages *a = norm->averages;
  real mean = valueIn(norm->mean, i), variance = valueIn(norm->variance, i);
  setIn(a->inverse, i, 1 / sqrt(variance + norm->epsilon));
  setIn(a->mean, i, a->kept * valueIn(a->mean, i) + a->meanShare * mean);
  setIn(a->variance, i, a->kept * valueIn(a->variance, i) + a->varianceShare * variance);
}

static void setForwardMap(const Job *job, int64_t i) {
  const Channels *c = &job->c;
  const THBatchNorm *norm = job->norm;
  if (job->measured) {
    double count = (double)(job->outer * job->inner), offset = c->sum[i] / count;
    keepMoments(norm, i, momentsOf(c->centre[i] + offset, c->dot[i] / count - offset * offset, 0));
  }
  Moments m = momentsAt(job, i);
  if (job->measured) keepMoments(norm, i, m);
  if (norm->averages) moveAverages(norm, i);
  centreOn(c, i, m);
  mapToNormal(c, i, weightOf(norm, i), norm->bias ? valueIn(norm->bias, i) : 0);
}

static void centreOnMean(const Job *job, int64_t i) { centreOn(&job->c, i, momentsAt(job, i)); }

static void setBackwardMap(const Job *job, int64_t i) {
  const Channels *c = &job->c;
  double weight = weightOf(job->norm, i), share = weight / (double)(job->outer * job->inner);
  setValue(job->gradWeight, i, (real)normalDot(c, i));
  setValue(job->gradBias, i, (real)c->sum[i]);
  if (job->measured)
    mapToGradient(c, i, weight, share * c->sum[i], share * normalDot(c, i));
  else
    mapToGradient(c, i, weight, 0, 0);
}

/* ---- Planes ---- */

/* Where the planes of one channel start. */
#define FOR_PLANES(at, job, channel)                                                 \
  for (int64_t step_ = (job)->c.count * (job)->inner, at = (channel) * (job)->inner; \
       (at) < (job)->outer * step_; (at) += step_)

/* How far ahead to prefetch: to the next channel, unless planes are long. By itself the processor
 * loses track of so many short streams. */
static int64_t lead(const Job *job) { return job->outer > 1 ? TH_min(job->inner, 1024) : 512; }

typedef struct Sums {
  Vector sum, dot;
} Sums;

/* Takes in the vector at `at`, or its lanes in `fresh`. */
SPECIALISED void sumVector(Sums *to, const Channels *c, int64_t at, real zoom, real centre,
                           Mask fresh, Terms terms) {
  Vector d = (Vector)((Mask)(loadFrom(c->x, at) * zoom - centre) & fresh), g = d;
  if (terms != MOMENTS) g = loadFrom(typedAs(c->x, terms == GRADIENTS ? c->g : c->unmasked), at);
  if (terms == MASKED_GRADIENTS) {
    g = (Vector)((Mask)g & ~(Mask)(loadFrom(typedAs(c->x, c->result), at) <= 0));
    storeTo(typedAs(c->x, c->g), at, g);
  }
  g = (Vector)((Mask)g & fresh);
  to->sum += g;
  to->dot += g * d;
}

/* Asks for y[at], where y has x's type. */
SPECIALISED void fetch(Elements x, Elements y, int64_t at) {
  __builtin_prefetch(skip(typedAs(x, y), at).data, 0, 2);
}

/* Planes have a vector or more, so the last of each can overlap the one before. */
SPECIALISED void sumPlanesAs(const Job *job, Elements x, int64_t channel, Terms terms) {
  Channels c = job->c; /* a copy that the stores cannot alias */
  c.x = x;
  const int64_t inner = job->inner, whole = inner / LANES * LANES;
  const Mask all = (Mask){0} - 1, last = laneNumbers() >= (Lane)(LANES - inner % LANES);
  const int64_t ahead = lead(job);
  real zoom = c.zoom[channel], centre = c.centre[channel];
  double sum = 0, dot = 0;
  Sums even = {0}, odd = {0};
  int64_t unflushed = 0, left = job->outer * whole;
  FOR_PLANES(plane, job, channel) {
    if (whole < inner) sumVector(&odd, &c, plane + inner - LANES, zoom, centre, last, terms);
    for (int64_t begin = 0; begin < whole; begin += SPAN) {
      int64_t length = TH_min(SPAN, whole - begin), at = plane + begin, end = at + length;
      for (; at + LANES < end; at += 2L * LANES) {
        fetch(x, c.x, at + ahead);
        if (terms != MOMENTS) fetch(x, c.g, at + ahead);
        if (terms == MASKED_GRADIENTS) fetch(x, c.result, at + ahead);
        if (terms == MASKED_GRADIENTS) fetch(x, c.unmasked, at + ahead);
        sumVector(&even, &c, at, zoom, centre, all, terms);
        sumVector(&odd, &c, at + LANES, zoom, centre, all, terms);
      }
      if (at < end) sumVector(&even, &c, at, zoom, centre, all, terms);
      left -= length;
      if ((unflushed += length) < SPAN && left > 0) continue;
      for (int i = 0; i < LANES; i++) {
        sum += (double)even.sum[i] + odd.sum[i];
        dot += (double)even.dot[i] + odd.dot[i];
      }
      even = odd = (Sums){0};
      unflushed = 0;
    }
  }
  c.sum[channel] = sum;
  c.dot[channel] = dot;
}

static void sumTinyPlanes(const Job *job, int64_t channel) {
  const Channels *c = &job->c;
  double sum = 0, dot = 0;
  FOR_PLANES(plane, job, channel) {
    for (int64_t i = plane; i < plane + job->inner; i++) {
      if (c->result.data)
        setValue(c->g, i, valueAt(c->result, i) <= 0 ? 0 : valueAt(c->unmasked, i));
      real d = valueAt(c->x, i) * c->zoom[channel] - c->centre[channel],
           g = c->g.data ? valueAt(c->g, i) : d;
      sum += g;
      dot += g * d;
    }
  }
  c->sum[channel] = sum;
  c->dot[channel] = dot;
}

static void sumPlanes(const Job *job, int64_t channel) {
  Elements x = job->c.x;
  if (job->inner < LANES)
    sumTinyPlanes(job, channel);
  else if (job->c.result.data)
    WITH_KNOWN_TYPE(x, sumPlanesAs(job, x, channel, MASKED_GRADIENTS));
  else if (job->c.g.data)
    WITH_KNOWN_TYPE(x, sumPlanesAs(job, x, channel, GRADIENTS));
  else
    WITH_KNOWN_TYPE(x, sumPlanesAs(job, x, channel, MOMENTS));
}

SPECIALISED void mapPlanes(const Job *job, Elements x, int64_t channel, Extra extra, bool relu) {
  const Channels *c = &job->c;
  const real centre = c->centre[channel], slope = c->slope[channel], shift = c->shift[channel];
  const real zoom = c->zoom[channel], scale = extra == GRADIENT ? c->scale[channel] : 1;
  Elements other = typedAs(x, extra == GRADIENT ? c->g : c->residual), out = typedAs(x, c->out);
  const int64_t ahead = lead(job);
  FOR_PLANES(plane, job, channel) {
    int64_t i = plane, end = plane + job->inner;
    for (; i + LANES <= end; i += LANES) {
      Vector value = (loadFrom(x, i) * zoom - centre) * slope + shift;
      if (extra != NOTHING) value += loadFrom(other, i) * scale;
      __builtin_prefetch(skip(out, i + ahead).data, 1, 2);
      if (extra == RESIDUAL) fetch(x, other, i + ahead);
      storeTo(out, i, relu ? rectified(value) : value);
    }
    for (; i < end; i++) {
      real value = (valueAt(x, i) * zoom - centre) * slope + shift;
      if (extra != NOTHING) value += valueAt(other, i) * scale;
      setValue(out, i, relu && value <= 0 ? 0 : value);
    }
  }
}

static void forwardPlanes(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  Elements x = job->c.x;
  for (int64_t channel = begin; channel < end; channel++) {
    if (job->measured) {
      guessCentre(job, channel);
      sumPlanes(job, channel);
    }
    setForwardMap(job, channel);
    if (job->c.residual.data)
      WITH_KNOWN_TYPE(x, mapPlanes(job, x, channel, RESIDUAL, true));
    else if (job->norm->relu)
      WITH_KNOWN_TYPE(x, mapPlanes(job, x, channel, NOTHING, true));
    else
      WITH_KNOWN_TYPE(x, mapPlanes(job, x, channel, NOTHING, false));
  }
}

static void backwardPlanes(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  Elements x = job->c.x;
  for (int64_t channel = begin; channel < end; channel++) {
    centreOnMean(job, channel);
    sumPlanes(job, channel);
    setBackwardMap(job, channel);
    WITH_KNOWN_TYPE(x, mapPlanes(job, x, channel, GRADIENT, false));
  }
}

/* ---- The kernels ---- */

static void forChannels(const Job *job, void (*action)(const Job *job, int64_t channel)) {
  for (int64_t channel = 0; channel < job->c.count; channel++) action(job, channel);
}

static void runInterleaved(const Job *job) {
  const Channels *c = &job->c;
  if (c->g.data || job->measured) {
    forChannels(job, c->g.data ? centreOnMean : guessCentre);
    TYPED(sumChannels)(c);
  }
  forChannels(job, c->g.data ? setBackwardMap : setForwardMap);
  TYPED(mapChannels)(c);
}

/* The elements of x, which may be NULL, laid out as those of `model`. */
static Elements laidOutLike(THScratch *scratch, const THTensor *x, const THTensor *model) {
  return elementsOf(THScratch_laidOutLike(scratch, x, model));
}

/* Any dense result is (outer, channels, inner), wherever its channels lie among its dimensions. */
static bool run(Job *job, const THTensor *out, THScratch *scratch) {
  Channels *c = &job->c;
  c->out = elementsOf(out);
  c->x = laidOutLike(scratch, job->norm->x, out);
  c->activation = job->norm->relu ? TH_ROW_relu : TH_NO_ROW;
  c->samples = 1;
  c->count = out->size[1];
  c->rows = TH_count(out) / c->count;
  job->inner = c->count > 1 ? out->stride[1] : c->rows;
  job->outer = c->rows / job->inner;
  if (!TYPED(prepareChannels)(c, scratch)) return THScratch_free(scratch);
  if (job->inner == 1)
    runInterleaved(job);
  else
    THCpu_deal(THCpu_threadsFor(c->count, c->rows / 2 + 32), c->count, 1 + 32768 / c->rows,
               c->g.data ? backwardPlanes : forwardPlanes, job);
  return THScratch_free(scratch);
}

bool TYPED(batchNorm)(const THTensor *out, const THBatchNorm *norm, bool measured) {
  THScratch scratch = {0};
  Job job = {{.residual = laidOutLike(&scratch, norm->residual, out)}, norm, .measured = measured};
  return run(&job, out, &scratch);
}

bool TYPED(batchNormGrad)(THTensor *const grads[4], const THTensor *gradOut, const THTensor *out,
                          const THBatchNorm *norm, bool measured) {
  THScratch scratch = {0};
  Job job = {{.g = laidOutLike(&scratch, gradOut, grads[0])},
             norm,
             elementsOf(grads[1]),
             elementsOf(grads[2]),
             .measured = measured};
  if (norm->relu) {
    /* The masked gradient is the residual's. Without one, it waits where x's gradient will go. */
    job.c.result = laidOutLike(&scratch, out, grads[0]);
    job.c.unmasked = job.c.g;
    job.c.g = elementsOf(grads[3] ? grads[3] : grads[0]);
  }
  return run(&job, grads[0], &scratch);
}
