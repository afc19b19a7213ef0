/* What keeps the normalisations right on huge and on tiny values. They sum squares in `real`, and
 * where the outcome is not moderate, measure that slice again. Its elements are then multiplied by
 * a power of two as they are read, so that their products stay in range. */
#pragma once

#include <math.h>

#include "cpu/typed/elements.h"

typedef struct Moments {
  double mean, variance;
  double inverse; /* 1 / sqrt(variance + epsilon), which is in range even if the variance is not */
} Moments;

static inline Moments momentsOf(double mean, double variance, double epsilon) {
  if (variance < 0) variance = 0;
  return (Moments){mean, variance, 1 / sqrt(variance + epsilon)};
}

static inline bool isModerate(double inverse) {
  const double most = sizeof(real) > 4 ? 0x1p250 : 0x1p30;
  return inverse >= 1 / most && inverse <= most;
}

/* `count` runs of `length` elements, which start `step` apart. */
typedef struct Slice {
  Elements x;
  int64_t count, step, length;
} Slice;

/* Slow, and right for any finite elements. The mean is taken as 0 unless `centred`. */
Moments TYPED(measureSlowly)(Slice slice, bool centred, double epsilon);

/* Moments that were summed in `real`, or the slice's own if those will not do. Far from 0, the mean
 * of floats is rounded by a noticeable part of the deviation. */
static inline Moments checkedMoments(Moments m, Slice slice, bool centred, double epsilon) {
  if (isModerate(m.inverse) && (sizeof(real) > 4 || fabs(m.mean) * m.inverse < 0x1p12)) return m;
  return TYPED(measureSlowly)(slice, centred, epsilon);
}

/* How to read a slice: with d = x * zoom - centre, its normal values are (d - rest) * scale. */
typedef struct Reading {
  real zoom, centre;
  double rest, scale;
} Reading;

static inline Reading readingOf(Moments m) {
  const int most = sizeof(real) > 4 ? 1022 : 126;
  bool zooms = !isModerate(m.inverse) && m.inverse > 0 && m.inverse < INFINITY;
  real zoom = zooms ? (real)ldexp(1, (int)TH_max(-most, TH_min(ilogb(m.inverse), most))) : 1;
  real centre = (real)m.mean * zoom;
  return (Reading){zoom, centre, m.mean * zoom - centre, zooms ? m.inverse / zoom : m.inverse};
}
