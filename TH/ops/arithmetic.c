#include "TH/arithmetic.h"

#include <math.h>

#include "ops/mixed.h"

typedef THTensor *Division(THScope *s, THTensor *x, THTensor *y);

/* A narrow quotient would be rounded to the nearest before it is rounded as was asked. */
static THTensor *inFloat(THScope *s, Division *divide, THTensor *x, THTensor *y) {
  if (!TH_autocastPair(s, 0, &x, &y)) return NULL;
  if (!TH_checkSameType(x, y)) return TH_failedIn("div");
  return TH_narrowedLike(s, divide(s, TH_widened(s, x), TH_widened(s, y)), x, 0);
}

static THTensor *truncDiv(THScope *s, THTensor *x, THTensor *y) {
  THTensor *quotient = TH_div(s, x, y);
  return quotient && TH_isFloating(x->dtype) ? TH_trunc(s, quotient) : quotient;
}

/* By way of the remainder, which is exact: x / y itself may round up to a whole number. */
static THTensor *floorDiv(THScope *s, THTensor *x, THTensor *y) {
  THTensor *rest = TH_fmod(s, x, y);
  if (!rest) return NULL;
  THTensor *opposed = TH_ne(s, TH_ltScalar(s, rest, 0), TH_ltScalar(s, y, 0));
  THTensor *borrow = TH_cast(s, TH_bitAnd(s, TH_neScalar(s, rest, 0), opposed), x->dtype);
  THTensor *quotient = TH_sub(s, TH_div(s, TH_sub(s, x, rest), y), borrow);
  if (!TH_isFloating(x->dtype)) return quotient;
  return TH_round(s, TH_where(s, TH_div(s, x, y), quotient, TH_eqScalar(s, y, 0)));
}

THTensor *TH_truncDiv(THScope *s, THTensor *x, THTensor *y) { return inFloat(s, truncDiv, x, y); }

THTensor *TH_floorDiv(THScope *s, THTensor *x, THTensor *y) { return inFloat(s, floorDiv, x, y); }

THTensor *TH_nanMask(THScope *s, THTensor *x) { return TH_ne(s, x, x); }

THTensor *TH_infiniteMask(THScope *s, THTensor *x) {
  return TH_gt(s, TH_eq(s, x, x), TH_finiteMask(s, x));
}

THTensor *TH_finiteMask(THScope *s, THTensor *x) { return TH_eqScalar(s, TH_sub(s, x, x), 0); }

/* |x - y| in a floating type. Integers are subtracted first, as a double could not tell
 * neighbouring longs apart, and a difference that has wrapped around is put right. */
static THTensor *gapBetween(THScope *s, THTensor *x, THTensor *y) {
  if (TH_isFloating(x->dtype)) return TH_abs(s, TH_sub(s, TH_widened(s, x), TH_widened(s, y)));
  x = TH_cast(s, x, TH_LONG), y = TH_cast(s, y, TH_LONG);
  THTensor *gap = TH_cast(s, TH_sub(s, TH_maximum(s, x, y), TH_minimum(s, x, y)), TH_DOUBLE);
  return TH_where(s, TH_addScalar(s, gap, 0x1p64), gap, TH_ltScalar(s, gap, 0));
}

THTensor *TH_closeMask(THScope *s, THTensor *x, THTensor *y, double relative, double absolute,
                       bool equalNan) {
  x = TH_detach(s, x), y = TH_detach(s, y);
  if (!TH_autocastPair(s, 0, &x, &y) || TH_failed() || !TH_checkSameType(x, y)) return NULL;
  THTensor *gap = gapBetween(s, x, y);
  if (!gap) return NULL;
  THTensor *allowed = TH_affine(s, TH_abs(s, TH_cast(s, y, gap->dtype)), relative, absolute);
  THTensor *isNear = TH_bitAnd(s, TH_le(s, gap, allowed), TH_ltScalar(s, gap, INFINITY));
  THTensor *isClose = TH_bitOr(s, isNear, TH_eq(s, x, y));
  if (!equalNan) return isClose;
  return TH_bitOr(s, isClose, TH_bitAnd(s, TH_nanMask(s, x), TH_nanMask(s, y)));
}

THTensor *TH_replaceNonFinite(THScope *s, THTensor *x, double nan, double highest, double lowest) {
  if (TH_failed() || !TH_isFloating(x->dtype)) return TH_clone(s, x);
  double largest = TH_traitsOf(x->dtype)->largest;
  if (highest == largest && lowest == -largest) /* The usual case takes half the passes. */
    return TH_maskedFill(s, TH_clamp(s, x, lowest, highest), TH_nanMask(s, x), nan);
  THTensor *result = TH_maskedFill(s, x, TH_nanMask(s, x), nan);
  result = TH_maskedFill(s, result, TH_eqScalar(s, x, INFINITY), highest);
  return TH_maskedFill(s, result, TH_eqScalar(s, x, -INFINITY), lowest);
}
