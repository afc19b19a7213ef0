#include "TH/statistics.h"

#include <float.h>
#include <math.h>

#include "TH/arithmetic.h"
#include "TH/arrange.h"
#include "TH/construct.h"
#include "TH/index.h"
#include "core/scope.h"
#include "engine/op.h"
#include "ops/range.h"

static bool checkFloating(const THTensor *x, const char *name) {
  return !TH_failed() && (TH_checkFloating(x) || TH_failedIn(name));
}

/* A statistic of x that is a double: as it is if `wide`, and otherwise in x's type. */
static THTensor *finish(THScope *s, THTensor *result, const THTensor *x, bool wide,
                        THPolicy policy) {
  return wide ? result : TH_narrowedLike(s, result, x, policy);
}

static THTensor *wideSum(THScope *s, THTensor *x, THDims dims) {
  return TH_reduce(s, TH_SUM, x, dims, true);
}

static THTensor *plainPower(THScope *s, THTensor *x, double exponent) {
  return exponent == 0.5 ? TH_sqrt(s, x) : TH_powScalar(s, x, exponent);
}

/* A power of magnitudes. Below the square its derivatives at 0 are infinite, and are taken as 0. */
static THTensor *power(THScope *s, THTensor *x, double exponent) {
  if (TH_failed()) return NULL;
  if (exponent >= 2 || !TH_isTracked(s, x)) return plainPower(s, x, exponent);
  THTensor *isZero = TH_eqScalar(s, x, 0);
  THTensor *elsewhere = plainPower(s, TH_maskedFill(s, x, isZero, 1), exponent);
  return TH_maskedFill(s, elsewhere, isZero, pow(0, exponent));
}

/* The corrected two-pass algorithm: the deviations from the rounded mean do not quite sum to 0, and
 * what is left says how much that rounding added to their squares. */
static THTensor *wideVariance(THScope *s, THTensor *x, THDims dims, double correction) {
  if (TH_failed()) return NULL;
  double count = TH_countIn(x, dims);
  THTensor *deviation = TH_sub(s, x, TH_mean(s, x, dims));
  THTensor *squares = TH_reduce(s, TH_SUM_OF_SQUARES, deviation, dims, true);
  THTensor *left = wideSum(s, deviation, dims);
  THTensor *excess = TH_mul(s, left, TH_divScalar(s, left, count));
  return TH_divScalar(s, TH_sub(s, squares, excess), fmax(count - correction, 0));
}

static THTensor *rangedVariance(THScope *s, THTensor *x, THDims dims, double correction) {
  if (TH_failed()) return NULL;
  if (x->dtype == TH_FLOAT) return wideVariance(s, x, dims, correction);
  if (TH_canLook(s, x)) { /* only a huge one can be lost: a tiny one does not fit */
    THTensor *variance = wideVariance(s, x, dims, correction);
    if (TH_looksModerate(s, TH_addScalar(s, variance, 1), x)) return variance;
  }
  THTensor *unit, *variance = wideVariance(s, TH_moderated(s, x, dims, 1, &unit), dims, correction);
  return TH_mul(s, TH_mul(s, variance, unit), unit);
}

THTensor *TH_variance(THScope *s, THTensor *x, THDims dims, double correction, bool wide) {
  if (!checkFloating(x, "var")) return NULL;
  return finish(s, rangedVariance(s, TH_widened(s, x), dims, correction), x, wide, 0);
}

static THTensor *wideDeviation(THScope *s, THTensor *x, THDims dims, double correction) {
  if (TH_failed()) return NULL;
  if (TH_canLook(s, x)) {
    THTensor *root = power(s, wideVariance(s, x, dims, correction), 0.5);
    if (TH_looksModerate(s, root, x)) return root;
  }
  THTensor *unit, *variance = wideVariance(s, TH_moderated(s, x, dims, 0, &unit), dims, correction);
  return TH_mul(s, power(s, variance, 0.5), unit);
}

THTensor *TH_standardDeviation(THScope *s, THTensor *x, THDims dims, double correction, bool wide) {
  if (!checkFloating(x, "std")) return NULL;
  return finish(s, wideDeviation(s, TH_widened(s, x), dims, correction), x, wide, 0);
}

/* It is in range for any order but 2, which is too common to take more passes than one. */
static THTensor *plainNorm(THScope *s, THTensor *x, double p, THDims dims) {
  if (TH_failed()) return NULL;
  if (p == 2) return power(s, TH_reduce(s, TH_SUM_OF_SQUARES, x, dims, true), 0.5);
  THTensor *size = TH_abs(s, x);
  if (p == 0) return wideSum(s, TH_maskedFill(s, size, TH_neScalar(s, x, 0), 1), dims);
  if (p == 1 || (p > 0 && TH_count(x) == 0)) return wideSum(s, size, dims);
  THReduction leading = p > 0 ? TH_MAXIMUM : TH_MINIMUM;
  if (isinf(p)) return TH_reduce(s, leading, size, dims, true);
  /* In units of the element with the largest power, which is then 1. */
  THTensor *unit = TH_reduce(s, leading, TH_detach(s, size), dims, true);
  unit = TH_maskedFill(s, unit, TH_ge(s, TH_eqScalar(s, unit, 0), TH_finiteMask(s, unit)), 1);
  size = TH_div(s, TH_cast(s, size, TH_DOUBLE), unit);
  return TH_mul(s, power(s, wideSum(s, power(s, size, p), dims), 1 / p), unit);
}

static THTensor *wideNorm(THScope *s, THTensor *x, double p, THDims dims) {
  /* The squares of floats are summed as doubles, and only a gradient has to come back into range.
   * That of narrow elements is computed in doubles too. */
  if (p != 2 || TH_isNarrow(x->dtype) ||
      (x->dtype == TH_FLOAT && !(s->recording && TH_isTracked(s, x))))
    return plainNorm(s, x, p, dims);
  if (TH_canLook(s, x)) {
    THTensor *norm = plainNorm(s, x, p, dims);
    if (TH_looksModerate(s, norm, x)) return norm;
  }
  THTensor *unit, *norm = plainNorm(s, TH_moderated(s, x, dims, 0, &unit), p, dims);
  return TH_mul(s, norm, unit);
}

THTensor *TH_norm(THScope *s, THTensor *x, double p, THDims dims, bool wide) {
  if (!checkFloating(x, "norm")) return NULL;
  if (isnan(p)) return TH_fail("norm: p must be a number, not nan");
  return finish(s, wideNorm(s, x, p, dims), x, wide, TH_FLOAT_ON_GPU);
}

/* The norm of order `blend` of x's norm and `least`. */
static THTensor *divisorOf(THScope *s, THTensor *x, double p, THDims dims, THTensor *least,
                           double blend) {
  THTensor *norm = plainNorm(s, x, p, dims);
  if (isinf(blend)) return TH_where(s, least, norm, TH_lt(s, norm, least));
  if (blend == 2) return TH_sqrt(s, TH_addcmul(s, TH_square(s, norm), least, least, 1));
  if (TH_failed()) return NULL;
  THTensor *both[] = {TH_unsqueeze(s, norm, 0),
                      TH_unsqueeze(s, TH_expand(s, least, &norm->shape), 0)};
  return TH_squeeze(s, plainNorm(s, TH_cat(s, 2, both, 0), blend, 1u << 0), 0);
}

static THTensor *normalized(THScope *s, THTensor *x, double p, THDims dims, double epsilon,
                            double blend) {
  if (TH_failed()) return NULL;
  THTensor *lowest = TH_full(s, TH_DOUBLE, x->device, TH_SCALAR_SHAPE, epsilon), *unit;
  if (p == 0 || TH_canLook(s, x)) {
    THTensor *divisor = divisorOf(s, x, p, dims, lowest, blend);
    if (p == 0 || TH_looksModerate(s, divisor, x))
      return TH_div(s, x, TH_cast(s, divisor, x->dtype));
  }
  THTensor *moderate = TH_moderated(s, x, dims, epsilon, &unit);
  THTensor *divisor = divisorOf(s, moderate, p, dims, TH_div(s, lowest, unit), blend);
  return TH_div(s, moderate, divisor);
}

THTensor *TH_softNormalize(THScope *s, THTensor *x, double p, THDims dims, double epsilon,
                           double blend) {
  if (!checkFloating(x, "normalize")) return NULL;
  if (isnan(p) || !(blend > 0))
    return TH_fail("normalize: the order cannot be %g", isnan(p) ? p : blend);
  THTensor *result = normalized(s, TH_widened(s, x), p, dims, epsilon, blend);
  return TH_narrowedLike(s, result, x, TH_FLOAT_ON_GPU);
}

THTensor *TH_normalize(THScope *s, THTensor *x, double p, THDims dims, double epsilon) {
  return TH_softNormalize(s, x, p, dims, epsilon, INFINITY);
}

static THTensor *logSumExp(THScope *s, THTensor *x, THDims dims) {
  if (TH_failed()) return NULL;
  if (TH_count(x) == 0) return TH_log(s, TH_sum(s, x, dims));
  /* The result does not depend on the shift, so no gradient need flow through that. */
  THTensor *top = TH_reduce(s, TH_MAXIMUM, TH_detach(s, x), dims, false);
  THTensor *shift = TH_maskedFill(s, top, TH_eqScalar(s, TH_abs(s, top), INFINITY), 0);
  THTensor *sum = TH_sum(s, TH_exp(s, TH_sub(s, x, shift)), dims);
  /* Where all are masked, the result is the top alone, and none has a gradient. */
  return TH_add(s, TH_log(s, TH_maskedFill(s, sum, TH_eqScalar(s, top, -INFINITY), 1)), top);
}

THTensor *TH_logSumExp(THScope *s, THTensor *x, THDims dims) {
  if (!checkFloating(x, "logsumexp")) return NULL;
  return TH_narrowedLike(s, logSumExp(s, TH_widened(s, x), dims), x, TH_FLOAT_ON_GPU);
}

static THTensor *renormed(THScope *s, THTensor *x, double p, THDims dims, double limit) {
  const double margin = 1e-7; /* keeps rounding from leaving a norm just above the limit */
  if (TH_failed() || isinf(limit)) return TH_clone(s, x);
  THTensor *norm = wideNorm(s, x, p, dims);
  THTensor *length = TH_cast(s, TH_clippedNorm(s, norm, limit, margin), x->dtype);
  THTensor *scaled = TH_mul(s, TH_normalize(s, x, p, dims, limit), length);
  return TH_where(s, scaled, x, TH_gtScalar(s, norm, limit));
}

THTensor *TH_renorm(THScope *s, THTensor *x, double p, int dim, double limit) {
  if (!checkFloating(x, "renorm")) return NULL;
  if (!TH_checkDim(x, &dim)) return TH_failedIn("renorm");
  if (x->dim < 2) return TH_fail("renorm: expected at least 2 dimensions, got %s", TH_describe(x));
  if (!(p > 0)) return TH_fail("renorm: p must be positive, not %g", p);
  if (!(limit >= 0)) return TH_fail("renorm: the largest norm must be at least 0, not %g", limit);
  THTensor *result = renormed(s, TH_widened(s, x), p, TH_ALL_DIMS & ~(1u << dim), limit);
  return TH_narrowedLike(s, result, x, TH_FLOAT_ON_GPU);
}

/* The range of x's elements, widened if it is a single point. */
static void findRange(THScope *s, THTensor *x, double *low, double *high) {
  if (TH_count(x) > 0) {
    *low = TH_item(TH_reduce(s, TH_MINIMUM, x, TH_ALL_DIMS, false));
    *high = TH_item(TH_reduce(s, TH_MAXIMUM, x, TH_ALL_DIMS, false));
  }
  if (*low != *high) return;
  double half = fmax(1, fabs(*low) * FLT_EPSILON); /* enough to survive rounding */
  *low -= half;
  *high += half;
}

/* The bin of each element, counting from 0, or `bins` if it has none. The ends are rounded as
 * x is, so that an element given as the same number as an end of the range is inside it. */
static THTensor *binOf(THScope *s, THTensor *x, int64_t bins, double low, double high) {
  if (TH_failed()) return NULL;
  THTensor *inside = TH_bitAnd(s, TH_geScalar(s, x, low), TH_leScalar(s, x, high));
  if (!(x = TH_widened(s, x))) return NULL;
  THTensor *fromLow = TH_addScalar(s, x, -low);
  THTensor *width = TH_addScalar(s, TH_full(s, x->dtype, x->device, TH_SCALAR_SHAPE, high), -low);
  /* Dividing last keeps an element that lies on an edge out of the bin below. */
  double shrink = high - low > 0x1p64 ? 0x1p-32 : 1;
  fromLow = TH_mulScalar(s, fromLow, shrink * (double)bins);
  THTensor *place = TH_cast(s, TH_div(s, fromLow, TH_mulScalar(s, width, shrink)), TH_LONG);
  return TH_maskedFill(s, TH_clamp(s, place, 0, (double)bins - 1), TH_eqScalar(s, inside, 0),
                       (double)bins);
}

THTensor *TH_histogram(THScope *s, THTensor *x, int64_t bins, double low, double high) {
  if (!checkFloating(x, "histogram")) return NULL;
  if (x->dim != 2) return TH_fail("histogram: expected a matrix, got %s", TH_describe(x));
  if (bins < 1 || bins > INT32_MAX) return TH_fail("histogram: cannot make %" PRId64 " bins", bins);
  if (low == high) findRange(s, x, &low, &high);
  if (TH_failed()) return NULL;
  if (!(low < high) || !isfinite(high - low))
    return TH_fail("histogram: the range must be finite and rising, not from %g to %g", low, high);
  THTensor *values = TH_cast(s, TH_detach(s, x), high - low > FLT_MAX ? TH_DOUBLE : x->dtype);
  THTensor *index = TH_addScalar(s, binOf(s, values, bins, low, high), TH_INDEX_BASE);
  THTensor *none = TH_full(s, TH_LONG, x->device, TH_SHAPE(x->size[0], bins + 1), 0);
  THTensor *one = TH_full(s, TH_LONG, x->device, TH_SCALAR_SHAPE, 1);
  return TH_cast(s, TH_narrow(s, TH_scatter(s, none, 1, index, one, true), 1, 0, bins), x->dtype);
}
