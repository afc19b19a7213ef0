/* Group normalisation is two passes either way: sums for each channel of each sample, then a linear
 * map. Where the channels are planes, a thread makes both over one group before it moves on. */
#include <math.h>

#include "cpu/floating/channels.h"
#include "cpu/floating/runs.h"
#include "cpu/parallel.h"
#include "cpu/typed/rows.h"

enum { RUN = 4096 / sizeof(real) };

/* Groups are numbered over all the samples, and so are channels in the vectors of `c`. */
typedef struct Job {
  Channels c;
  const THGroupNorm *norm;
  real *moments;
  const real *gradOut;
  int64_t groups, width; /* in all, and the channels of one */
  bool planar;
} Job;

static double parameter(const THTensor *vector, int64_t channel, double absent) {
  return vector ? realData(vector)[channel % vector->size[0] * vector->stride[0]] : absent;
}

#define FOR_CHANNELS(i, job, group) \
  for (int64_t i = (group) * (job)->width; (i) < ((group) + 1) * (job)->width; (i)++)

/* ---- From the sums to the map ---- */

static void guessCentres(const Job *job, int64_t group) {
  const Channels *c = &job->c;
  FOR_CHANNELS(i, job, group) {
    real guess = job->planar
                     ? roughMean(realsIn(c->x) + i * c->rows, c->rows, 1)
                     : roughMean(realsIn(c->x) + i / c->count * c->rows * c->count + i % c->count,
                                 c->rows, c->count);
    centreOn(c, i, (Moments){guess, .inverse = 1});
  }
}

static Slice sliceOf(const Job *job, int64_t group) {
  const Channels *c = &job->c;
  int64_t first = group * job->width;
  if (job->planar) return (Slice){skip(c->x, first * c->rows), 1, 0, job->width * c->rows};
  return (Slice){skip(c->x, first / c->count * c->rows * c->count + first % c->count), c->rows,
                 c->count, job->width};
}

static void measure(const Job *job, int64_t group) {
  const Channels *c = &job->c;
  double rows = (double)c->rows, mean = 0, squares = 0;
  FOR_CHANNELS(i, job, group) mean += (c->centre[i] + c->sum[i] / rows) / (double)job->width;
  FOR_CHANNELS(i, job, group) {
    double offset = c->centre[i] - mean;
    squares += c->dot[i] + offset * (2 * c->sum[i] + offset * rows);
  }
  Moments m = momentsOf(mean, squares / (rows * (double)job->width), job->norm->epsilon);
  job->moments[2 * group] = (real)m.mean;
  job->moments[2 * group + 1] = (real)m.inverse;
}

static void setForwardMap(const Job *job, int64_t group) {
  Moments m = {job->moments[2 * group], .inverse = job->moments[2 * group + 1]};
  m = checkedMoments(m, sliceOf(job, group), true, job->norm->epsilon);
  FOR_CHANNELS(i, job, group) {
    centreOn(&job->c, i, m);
    mapToNormal(&job->c, i, parameter(job->norm->weight, i, 1), parameter(job->norm->bias, i, 0));
  }
}

static void setBackwardMap(const Job *job, int64_t group) {
  const Channels *c = &job->c;
  double count = (double)(c->rows * job->width), total = 0, along = 0;
  FOR_CHANNELS(i, job, group) {
    total += parameter(job->norm->weight, i, 1) * c->sum[i];
    along += parameter(job->norm->weight, i, 1) * normalDot(c, i);
  }
  FOR_CHANNELS(i, job, group) {
    mapToGradient(c, i, parameter(job->norm->weight, i, 1), total / count, along / count);
  }
}

/* ---- Planes ---- */

static void sumPlane(const Channels *c, int64_t channel) {
  const real *x = realsIn(c->x) + channel * c->rows, zoom = c->zoom[channel],
             centre = c->centre[channel];
  const real *g = c->g.data ? realsIn(c->g) + channel * c->rows : NULL;
  c->sum[channel] = g ? SUM(i, c->rows, g[i]) : SUM(i, c->rows, x[i] - centre);
  c->dot[channel] = g ? SUM(i, c->rows, g[i] * (x[i] * zoom - centre))
                      : SUM(i, c->rows, (x[i] - centre) * (x[i] - centre));
}

/* Applies the forward map, and then `row`: to the map's result, or to `first` and that. */
static void mapPlane(const Channels *c, int64_t channel, THRow row, const real *first) {
  const real zoom = c->zoom[channel], centre = c->centre[channel], slope = c->slope[channel],
             shift = c->shift[channel];
  for (int64_t at = channel * c->rows, end = at + c->rows; at < end; at += RUN) {
    const real *x = realsIn(c->x) + at;
    real *out = realsIn(c->out) + at;
    int64_t length = TH_min(RUN, end - at);
#pragma omp simd
    for (int64_t i = 0; i < length; i++) out[i] = (x[i] * zoom - centre) * slope + shift;
    char *data[] = {(char *)out, (char *)(first ? first + at : out), (char *)out, NULL};
    if (row != TH_NO_ROW) TYPED(rowLoops)[row](data, length, 0, 0);
  }
}

static void mapGradientPlane(const Channels *c, int64_t channel) {
  const real zoom = c->zoom[channel], centre = c->centre[channel], slope = c->slope[channel],
             shift = c->shift[channel], scale = c->scale[channel], *x = realsIn(c->x),
             *g = realsIn(c->g);
  real *out = realsIn(c->out);
  int64_t begin = channel * c->rows, end = begin + c->rows;
#pragma omp simd
  for (int64_t i = begin; i < end; i++)
    out[i] = (x[i] * zoom - centre) * slope + shift + g[i] * scale;
}

static void forwardPlanes(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  for (int64_t group = begin; group < end; group++) {
    guessCentres(job, group);
    FOR_CHANNELS(i, job, group) sumPlane(&job->c, i);
    measure(job, group);
    setForwardMap(job, group);
    FOR_CHANNELS(i, job, group) mapPlane(&job->c, i, job->c.activation, NULL);
  }
}

static void backwardPlanes(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  for (int64_t group = begin; group < end; group++) {
    setForwardMap(job, group);
    FOR_CHANNELS(i, job, group) {
      if (job->norm->silu) mapPlane(&job->c, i, TH_ROW_siluGrad, job->gradOut);
      sumPlane(&job->c, i);
    }
    setBackwardMap(job, group);
    FOR_CHANNELS(i, job, group) mapGradientPlane(&job->c, i);
  }
}

/* ---- The kernels ---- */

static void forGroups(const Job *job, void (*action)(const Job *job, int64_t group)) {
  for (int64_t group = 0; group < job->groups; group++) action(job, group);
}

static bool prepare(Job *job, THScratch *scratch, const THTensor *out, const THGroupNorm *norm) {
  int64_t groups = norm->moments->size[1];
  const THTensor *x = THScratch_laidOutLike(scratch, norm->x, out);
  *job = (Job){{out->size[0], TH_product(&out->shape, 2, out->dim), out->size[1], elementsOf(x),
                .out = elementsOf(out), .activation = TH_NO_ROW},
               norm,
               (real *)realsOf(scratch, norm->moments),
               .groups = out->size[0] * groups,
               .width = out->size[1] / groups,
               .planar = TH_isContiguous(out)};
  return TYPED(prepareChannels)(&job->c, scratch);
}

bool TYPED(groupNorm)(const THTensor *out, const THGroupNorm *norm) {
  THScratch scratch = {0};
  Job job;
  if (!prepare(&job, &scratch, out, norm)) return THScratch_free(&scratch);
  if (norm->silu) job.c.activation = TH_ROW_silu;
  if (job.planar) {
    THCpu_parallel(job.groups, job.width * (job.c.rows + 32), forwardPlanes, &job);
  } else {
    forGroups(&job, guessCentres);
    TYPED(sumChannels)(&job.c);
    forGroups(&job, measure);
    forGroups(&job, setForwardMap);
    TYPED(mapChannels)(&job.c);
  }
  return THScratch_free(&scratch);
}

static void sumOverSamples(const Job *job, real *gradWeight, real *gradBias) {
  const Channels *c = &job->c;
  for (int64_t channel = 0; channel < c->count; channel++) {
    double weight = 0, bias = 0;
    for (int64_t i = channel; i < c->samples * c->count; i += c->count) {
      weight += normalDot(c, i);
      bias += c->sum[i];
    }
    gradWeight[channel] = (real)weight;
    gradBias[channel] = (real)bias;
  }
}

bool TYPED(groupNormGrad)(THTensor *const grads[3], const THTensor *gradOut,
                          const THGroupNorm *norm) {
  THScratch scratch = {0};
  Job job;
  gradOut = THScratch_laidOutLike(&scratch, gradOut, grads[0]);
  if (!prepare(&job, &scratch, grads[0], norm)) return THScratch_free(&scratch);
  job.gradOut = realData(gradOut);
  /* The gradient from before the SiLU waits where x's will go. */
  const real *g = norm->silu ? realsIn(job.c.out) : job.gradOut;
  if (job.planar) {
    job.c.g = ofReals(g);
    THCpu_parallel(job.groups, job.width * (job.c.rows + 32), backwardPlanes, &job);
  } else {
    forGroups(&job, setForwardMap);
    if (norm->silu) {
      TYPED(mapChannels)(&job.c);
      THTensor *operands[] = {(THTensor *)gradOut, grads[0], NULL};
      TH_kernels(gradOut)->pointwise(TH_ROW_siluGrad, grads[0], operands, 0, 0);
    }
    job.c.g = ofReals(g);
    TYPED(sumChannels)(&job.c);
    forGroups(&job, setBackwardMap);
    TYPED(mapChannels)(&job.c);
  }
  sumOverSamples(&job, realData(grads[1]), realData(grads[2]));
  return THScratch_free(&scratch);
}
