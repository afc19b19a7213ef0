#include "ops/values.h"

#include "TH/graph.h"
#include "core/scope.h"
#include "engine/op.h"

THSpan TH_spanOf(THScope *s, THTensor *x) {
  if (!TH_failed() && TH_count(x) == 1) return (THSpan){TH_item(x), TH_item(x)};
  return (THSpan){TH_item(TH_reduce(s, TH_MINIMUM, x, TH_ALL_DIMS, false)),
                  TH_item(TH_reduce(s, TH_MAXIMUM, x, TH_ALL_DIMS, false))};
}

bool TH_checkSpan(THSpan span, const char *noun, double first, double last) {
  if (span.lowest >= first && span.highest <= last) return true;
  return TH_fail("the %s %.15g is not between %.15g and %.15g", noun,
                 span.lowest >= first ? span.highest : span.lowest, first, last);
}

static bool checkWhole(THScope *s, THTensor *x, bool labels) {
  THTensor *fractions = TH_frac(s, x);
  if (TH_item(TH_reduce(s, TH_SUM_OF_SQUARES, fractions, TH_ALL_DIMS, true)) == 0) return true;
  THSpan odd = TH_spanOf(s, TH_maskedFill(s, x, TH_eqScalar(s, fractions, 0), 0));
  return TH_fail(labels ? TH_FRACTIONAL_LABEL : TH_FRACTIONAL_NUMBER,
                 odd.highest != 0 ? odd.highest : odd.lowest);
}

TH_ATTRS(Check, double first, last; bool labels, whole;);

static bool checkNow(THScope *s, THTensor *x, const Check *a) {
  if (TH_count(x) == 0) return true;
  if (TH_kernels(x)->checkValues) {
    THValueRule rule = {a->first, a->last, a->labels, a->whole};
    return !TH_failed() && TH_readable(x) && TH_kernels(x)->checkValues(x, &rule);
  }
  x = TH_detach(s, x);
  if (a->whole) return checkWhole(s, x, a->labels);
  return TH_checkSpan(TH_spanOf(s, x), a->labels ? "label" : "probability", a->first, a->last);
}

static bool checkShape(const THCall *c) { return TH_declare(c->out[0], TH_BYTE, TH_SCALAR_SHAPE); }

static bool checkRun(const THCall *c) {
  TH_kernels(c->out[0])->fill(c->out[0], 0);
  THScope *s = TH_newScope();
  bool ok = s && checkNow(s, c->in[0], c->attrs);
  TH_freeScope(s);
  return ok;
}

/* Its result means nothing. */
static const THOp checkOp = {"check", &CheckType,
                             TH_OP_CONSTANT | TH_OP_EFFECT | TH_OP_CHECKS | TH_OP_AUXILIARY,
                             .shape = checkShape, .run = checkRun};
TH_REGISTER(checkOp, 1);

/* What is checked of a global tensor is its extremes, which need no gathering. */
static bool checkGlobal(THScope *s, THTensor *x, Check how) {
  x = TH_detach(s, x);
  if (how.whole) x = TH_frac(s, x);
  for (THReduction kind = TH_MAXIMUM; kind <= TH_MINIMUM; kind++)
    TH_apply(s, &checkOp, &how, TH_reduce(s, kind, x, TH_ALL_DIMS, false));
  return !TH_failed();
}

static bool check(THScope *s, THTensor *x, Check how) {
  if (TH_globalOf(x) && TH_count(x) > 0) return checkGlobal(s, x, how);
  if (s->recorder && (TH_isTracked(s, x) || TH_isPlaceholder(x)))
    return TH_apply(s, &checkOp, &how, x);
  return checkNow(s, x, &how);
}

bool TH_checkProbabilities(THScope *s, THTensor *x) { return check(s, x, (Check){0, 1}); }

bool TH_checkWholeLabels(THScope *s, THTensor *labels) {
  return check(s, labels, (Check){.labels = true, .whole = true});
}

bool TH_checkWholeNumbers(THScope *s, THTensor *x) { return check(s, x, (Check){.whole = true}); }

bool TH_checkLabels(THScope *s, THTensor *labels, int64_t first, int64_t last) {
  return check(s, labels, (Check){(double)first, (double)last, .labels = true});
}

bool TH_hasValues(const THScope *s, const THTensor *x) {
  if (!s->recorder) return true;
  return !(TH_sizesVary(s) ? TH_isTracked : TH_staysTracked)(s, x) && !TH_isPlaceholder(x);
}

bool TH_checkBetween(THScope *s, THTensor *x, const char *noun, int64_t first, int64_t last) {
  if (TH_failed()) return false;
  if (TH_count(x) == 0 || !TH_hasValues(s, x)) return TH_checkLabels(s, x, first, last);
  THSpan span = TH_spanOf(s, x);
  if (first == last && span.highest != (double)last)
    return TH_fail("the %s must be %" PRId64 ", not %.15g", noun, last, span.highest);
  return TH_checkSpan(span, noun, (double)first, (double)last);
}
