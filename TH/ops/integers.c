#include "ops/integers.h"

#include <math.h>

#include "TH/matmul.h"
#include "engine/op.h"
#include "ops/values.h"

/* ---- Numbers ---- */

static bool isWhole(double a) { return TH_holds(TH_LONG, a); }

bool TH_needsFractions(THRow row, double a, double b) {
  if (row == TH_ROW_maskedFill) return false;                     /* which converts, as `fill` */
  if (row == TH_ROW_clamp) return a != trunc(a) || b != trunc(b); /* a limit may be infinite */
  return !isWhole(a) || !isWhole(b) || (row == TH_ROW_powScalar && a < 0);
}

static bool refuse(const THTensor *x, const char *noun, double number) {
  return TH_fail("%s cannot hold the results for the %s %.15g; convert it first, as by x:double()",
                 TH_describeType(x), noun, number);
}

bool TH_checkWhole(const THTensor *x, double number) {
  return isWhole(number) || refuse(x, "number", number);
}

void TH_compareWithWhole(THRow *row, double *a) {
  bool below = *row == TH_ROW_ltScalar || *row == TH_ROW_leScalar;
  bool above = *row == TH_ROW_gtScalar || *row == TH_ROW_geScalar;
  if (below || above)
    *a = *row == TH_ROW_ltScalar || *row == TH_ROW_geScalar ? ceil(*a) : floor(*a);
  if (isWhole(*a)) return;
  bool always = below ? *a > 0 : above ? *a < 0 : *row == TH_ROW_neScalar;
  *row = always ? TH_ROW_geScalar : TH_ROW_ltScalar;
  *a = (double)INT64_MIN;
}

/* ---- Elements ---- */

bool TH_checkDivisors(THTensor *x) {
  THScope *s = TH_newScope();
  double zeros = s ? TH_item(TH_reduce(s, TH_SUM, TH_eqScalar(s, x, 0), TH_ALL_DIMS, true)) : 0;
  TH_freeScope(s);
  return !TH_failed() &&
         (zeros == 0 || TH_fail("integer division by zero (%.0f of the divisors)", zeros));
}

static bool checkExponents(THTensor *x) {
  if (x->dtype == TH_BYTE || TH_count(x) == 0) return true;
  THScope *s = TH_newScope();
  double lowest = s ? TH_item(TH_reduce(s, TH_MINIMUM, x, TH_ALL_DIMS, false)) : 0;
  TH_freeScope(s);
  return !TH_failed() && (lowest >= 0 || refuse(x, "exponent", lowest));
}

bool TH_checkWholeResults(THRow row, THTensor *const in[3], double a, double b) {
  if (TH_needsFractions(row, a, b))
    return refuse(in[0], "number", a == trunc(a) && !isWhole(b) ? b : a);
  switch (row) {
    case TH_ROW_clamp: /* a limit beyond the far end of the type would be stored, and wrap around */
      if (a > 0 && !TH_holds(in[0]->dtype, a)) return refuse(in[0], "number", a);
      return b >= 0 || TH_holds(in[0]->dtype, b) || refuse(in[0], "number", b);
    case TH_ROW_pow: return checkExponents(in[1]);
    case TH_ROW_scalarPow: return a == 1 || a == -1 || checkExponents(in[0]);
    default: return true;
  }
}

/* ---- Counts ---- */

static bool mayMiscount(const THTensor *x, double terms) {
  return !TH_holds(x->dtype, terms) && TH_count(x) > 0;
}

static bool isMask(THScope *s, THTensor *x) {
  THSpan span = TH_spanOf(s, x);
  return span.lowest >= 0 && span.highest == 1;
}

static void checkFits(THScope *s, THTensor *counts, const THTensor *mask) {
  double most = TH_item(TH_reduce(s, TH_MAXIMUM, counts, TH_ALL_DIMS, false));
  if (!TH_failed() && !TH_holds(mask->dtype, most))
    TH_setError(TH_INVALID, "a count of %.0f does not fit %s; convert it first, as by mask:long()",
                most, TH_describeType(mask));
}

bool TH_checkCounts(THTensor *x, THDims dims) {
  if (!mayMiscount(x, TH_countIn(x, dims))) return true;
  THScope *s = TH_newScope();
  if (s && isMask(s, x)) checkFits(s, TH_reduce(s, TH_SUM, x, dims, true), x);
  TH_freeScope(s);
  return !TH_failed();
}

bool TH_checkProductCounts(THTensor *a, THTensor *b) {
  if (!mayMiscount(a, (double)a->size[a->dim - 1])) return true;
  THScope *s = TH_newScope();
  if (s && isMask(s, a) && isMask(s, b))
    checkFits(s, TH_mm(s, TH_cast(s, a, TH_DOUBLE), TH_cast(s, b, TH_DOUBLE)), a);
  TH_freeScope(s);
  return !TH_failed();
}
