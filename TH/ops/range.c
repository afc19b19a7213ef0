#include "ops/range.h"

#include <float.h>
#include <math.h>

#include "TH/construct.h"
#include "core/scope.h"
#include "engine/op.h"
#include "ops/values.h"

bool TH_canLook(const THScope *s, const THTensor *x) {
  return TH_count(x) == 0 || (!s->recorder && x->device == TH_CPU && !TH_globalOf(x));
}

bool TH_looksModerate(THScope *s, THTensor *sizes, const THTensor *x) {
  if (TH_failed() || TH_count(x) == 0) return true;
  sizes = TH_detach(s, sizes);
  double most = TH_computedType(x->dtype) == TH_FLOAT ? 0x1p42 : 0x1p330;
  THSpan span = TH_spanOf(s, sizes);
  return span.lowest >= 1 / most && span.highest <= most;
}

THTensor *TH_moderated(THScope *s, THTensor *x, THDims dims, double least, THTensor **unit) {
  if (TH_computedType(x->dtype) == TH_FLOAT) {
    *unit = TH_full(s, TH_DOUBLE, x->device, TH_SCALAR_SHAPE, 1);
    return TH_cast(s, x, TH_DOUBLE);
  }
  THTensor *largest = TH_reduce(s, TH_MAXIMUM, TH_abs(s, TH_detach(s, x)), dims, false);
  *unit = TH_binade(s, TH_clamp(s, largest, least, INFINITY));
  return TH_div(s, x, *unit);
}

THTensor *TH_clippedNorm(THScope *s, THTensor *norm, double limit, double margin) {
  THTensor *excess =
      TH_minimum(s, TH_scalarDiv(s, norm, margin), TH_mulScalar(s, norm, 1e-4 / margin));
  return TH_scalarDiv(s, TH_addScalar(s, excess, 1), limit);
}

/* Twice, since the mean of large values that lie close is rounded by as much as they differ. */
static THTensor *centre(THScope *s, THTensor *x, THDims dims, bool centred) {
  for (int i = 0; centred && i < 2; i++) x = TH_sub(s, x, TH_mean(s, x, dims));
  return x;
}

THTensor *TH_standardised(THScope *s, THTensor *x, THDims dims, bool centred, double epsilon) {
  if (TH_count(x) == 0) return TH_clone(s, x);
  if (TH_canLook(s, x)) {
    THTensor *offsets = centre(s, x, dims, centred);
    THTensor *inverse =
        TH_rsqrt(s, TH_addScalar(s, TH_mean(s, TH_square(s, offsets), dims), epsilon));
    if (TH_looksModerate(s, inverse, x)) return TH_mul(s, offsets, inverse);
  }
  THTensor *unit,
      *offsets = centre(s, TH_moderated(s, x, dims, sqrt(epsilon), &unit), dims, centred);
  THTensor *added = TH_div(s, TH_scalarDiv(s, unit, epsilon), unit);
  THTensor *variance = TH_add(s, TH_mean(s, TH_square(s, offsets), dims), added);
  THTensor *scale = TH_rsqrt(s, epsilon > 0 ? TH_clamp(s, variance, DBL_MIN, INFINITY) : variance);
  return TH_cast(s, TH_mul(s, offsets, scale), x->dtype);
}
