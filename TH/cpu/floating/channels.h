/* The two passes of a normalisation, over tensors whose channels lie innermost: sums for each
 * channel of each sample, then a linear map. Threads share the rows, so each reads one stretch of
 * memory, and the second pass runs backwards to begin with what the first left in the cache. */
#pragma once

#include "core/backend.h"
#include "cpu/floating/moments.h"
#include "cpu/scratch.h"

/* With d = x * zoom - centre, the sums are those of g and of g d; without a g, d stands in for it.
 * The map is out = activation(d * slope + g * scale + shift + residual). */
typedef struct Channels {
  int64_t samples, rows, count; /* the tensors are (samples, rows, count) */
  Elements x, g, residual;      /* of one type. The last two may be NULL, and one of them is */
  Elements out;
  THRow activation; /* for a narrow type, a ReLU or none */

  /* If `result` is not NULL, summing first makes g: `unmasked` where `result` is positive. */
  Elements result, unmasked;

  /* Each is (samples, count). */
  real *zoom, *centre, *slope, *scale, *shift;
  double *sum, *dot;
  Reading *readings;

  int threads;
  int64_t pieces; /* of each sample */
} Channels;

/* The cases that the loops of each pass are specialised for. */
typedef enum Terms { MOMENTS, GRADIENTS, MASKED_GRADIENTS } Terms;
typedef enum Extra { NOTHING, RESIDUAL, GRADIENT } Extra;

/* Given the three sizes, allocates the vectors. */
bool TYPED(prepareChannels)(Channels *c, THScratch *scratch);

void TYPED(sumChannels)(const Channels *c);
void TYPED(mapChannels)(const Channels *c);

static inline void centreOn(const Channels *c, int64_t i, Moments m) {
  c->readings[i] = readingOf(m);
  c->zoom[i] = c->readings[i].zoom;
  c->centre[i] = c->readings[i].centre;
}

/* The map that gives a channel's normal values times `weight`, plus `bias`. */
static inline void mapToNormal(const Channels *c, int64_t i, double weight, double bias) {
  Reading r = c->readings[i];
  c->slope[i] = (real)(weight * r.scale);
  c->shift[i] = (real)(bias - weight * r.rest * r.scale);
}

/* The sum of g times the normal values. */
static inline double normalDot(const Channels *c, int64_t i) {
  return (c->dot[i] - c->readings[i].rest * c->sum[i]) * c->readings[i].scale;
}

/* The map to x's gradient, from the weighted means of g and of g times the normal values. */
static inline void mapToGradient(const Channels *c, int64_t i, double weight, double mean,
                                 double along) {
  double inverse = c->readings[i].scale * c->zoom[i];
  mapToNormal(c, i, -inverse * along, -inverse * mean);
  c->scale[i] = (real)(inverse * weight);
}

enum { PROBES = 16 };

/* One pass gives both moments accurately if it is centred near the mean, which this estimates from
 * a few of `count` elements that lie `step` apart. */
static inline real roughMean(const real *x, int64_t count, int64_t step) {
  double sum = 0;
  for (int64_t i = 0; i < PROBES; i++) sum += x[(2 * i + 1) * count / (2L * PROBES) * step];
  return (real)(sum / PROBES);
}
