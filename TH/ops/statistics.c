#include "TH/statistics.h"

#include <float.h>
#include <math.h>

#include "TH/index.h"
#include "ops/floating.h"

static bool checkFloating(const THTensor *x, const char *name) {
  return !TH_failed() && (TH_checkFloating(x) || TH_failedIn(name));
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
  double count = TH_countIn(x, dims);
  THTensor *deviation = TH_sub(s, x, TH_mean(s, x, dims));
  THTensor *squares = TH_reduce(s, TH_SUM_OF_SQUARES, deviation, dims, true);
  THTensor *left = wideSum(s, deviation, dims);
  THTensor *excess = TH_mul(s, left, TH_divScalar(s, left, count));
  return TH_divScalar(s, TH_sub(s, squares, excess), fmax(count - correction, 0));
}

THTensor *TH_variance(THScope *s, THTensor *x, THDims dims, double correction, bool wide) {
  if (!checkFloating(x, "var")) return NULL;
  return TH_cast(s, wideVariance(s, x, dims, correction), wide ? TH_DOUBLE : x->dtype);
}

THTensor *TH_standardDeviation(THScope *s, THTensor *x, THDims dims, double correction, bool wide) {
  if (!checkFloating(x, "std")) return NULL;
  THTensor *root = power(s, wideVariance(s, x, dims, correction), 0.5);
  return TH_cast(s, root, wide ? TH_DOUBLE : x->dtype);
}

static THTensor *wideNorm(THScope *s, THTensor *x, double p, THDims dims) {
  if (p == 2) return power(s, TH_reduce(s, TH_SUM_OF_SQUARES, x, dims, true), 0.5);
  THTensor *size = TH_abs(s, x);
  if (p == 0) return wideSum(s, TH_maskedFill(s, size, TH_neScalar(s, x, 0), 1), dims);
  if (p == 1 || (p > 0 && TH_count(x) == 0)) return wideSum(s, size, dims);
  if (isinf(p)) return TH_reduce(s, p > 0 ? TH_MAXIMUM : TH_MINIMUM, size, dims, true);
  return power(s, wideSum(s, power(s, TH_cast(s, size, TH_DOUBLE), p), dims), 1 / p);
}

THTensor *TH_norm(THScope *s, THTensor *x, double p, THDims dims, bool wide) {
  if (!checkFloating(x, "norm")) return NULL;
  if (isnan(p)) return TH_fail("norm: p must be a number, not nan");
  return TH_cast(s, wideNorm(s, x, p, dims), wide ? TH_DOUBLE : x->dtype);
}

THTensor *TH_normalize(THScope *s, THTensor *x, double p, THDims dims, double epsilon) {
  if (!checkFloating(x, "normalize")) return NULL;
  return TH_div(s, x, TH_clamp(s, TH_norm(s, x, p, dims, false), epsilon, INFINITY));
}

THTensor *TH_logSumExp(THScope *s, THTensor *x, THDims dims) {
  if (!checkFloating(x, "logsumexp")) return NULL;
  if (TH_count(x) == 0) return TH_log(s, TH_sum(s, x, dims));
  /* The result does not depend on the shift, so no gradient need flow through that. */
  THTensor *shift = TH_reduce(s, TH_MAXIMUM, TH_detach(s, x), dims, false);
  shift = TH_maskedFill(s, shift, TH_eqScalar(s, TH_abs(s, shift), INFINITY), 0);
  return TH_add(s, TH_log(s, TH_sum(s, TH_exp(s, TH_sub(s, x, shift)), dims)), shift);
}

THTensor *TH_renorm(THScope *s, THTensor *x, double p, int dim, double limit) {
  const double margin = 1e-7; /* keeps rounding from leaving a norm just above the limit */
  if (!checkFloating(x, "renorm")) return NULL;
  if (!TH_checkDim(x, &dim)) return TH_failedIn("renorm");
  if (x->dim < 2) return TH_fail("renorm: expected at least 2 dimensions, got %s", TH_describe(x));
  if (!(p > 0)) return TH_fail("renorm: p must be positive, not %g", p);
  if (!(limit >= 0)) return TH_fail("renorm: the largest norm must be at least 0, not %g", limit);
  if (isinf(limit)) return TH_clone(s, x);
  THTensor *norm = wideNorm(s, x, p, TH_ALL_DIMS & ~(1u << dim));
  THTensor *factor = TH_scalarDiv(s, TH_addScalar(s, norm, margin), limit);
  THTensor *within = TH_eqScalar(s, TH_gtScalar(s, norm, limit), 0);
  return TH_mul(s, x, TH_cast(s, TH_maskedFill(s, factor, within, 1), x->dtype));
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

/* The bin of each element, counting from 0, or `bins` if it has none. The arithmetic is in x's
 * type, so that an element given as the same number as an end of the range is inside it. */
static THTensor *binOf(THScope *s, THTensor *x, int64_t bins, double low, double high) {
  if (TH_failed()) return NULL;
  THTensor *fromLow = TH_addScalar(s, x, -low);
  THTensor *width = TH_addScalar(s, TH_full(s, x->dtype, x->device, TH_SCALAR_SHAPE, high), -low);
  THTensor *place = TH_cast(s, TH_mulScalar(s, TH_div(s, fromLow, width), (double)bins), TH_LONG);
  THTensor *inside = TH_bitAnd(s, TH_geScalar(s, x, low), TH_leScalar(s, x, high));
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
