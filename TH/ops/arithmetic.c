#include "TH/arithmetic.h"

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
