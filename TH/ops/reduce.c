#include "core/scope.h"
#include "engine/op.h"
#include "ops/integers.h"

THDims TH_dimOf(const THTensor *x, int dim) {
  return !TH_failed() && TH_checkDim(x, &dim) ? 1u << dim : 0;
}

double TH_countIn(const THTensor *x, THDims dims) {
  double count = 1;
  for (int d = 0; d < x->dim; d++) count *= dims & 1u << d ? (double)x->size[d] : 1;
  return count;
}

TH_ATTRS(Reduce, THReduction kind; THDims dims; bool wide;);

static const THOp reduceOps[TH_MINIMUM + 1];

static bool reduceShape(const THCall *c) {
  const Reduce *a = c->attrs;
  const THTensor *x = c->in[0];
  if (!TH_checkVariant(c->op == &reduceOps[a->kind], "kind")) return false;
  bool extreme = a->kind == TH_MAXIMUM || a->kind == TH_MINIMUM;
  THShape shape = x->shape;
  for (int d = 0; d < x->dim; d++) {
    if (!(a->dims & 1u << d)) continue;
    if (extreme && x->size[d] == 0)
      return TH_fail("%s has no %s", TH_describe(x), a->kind == TH_MAXIMUM ? "maximum" : "minimum");
    shape.size[d] = 1;
  }
  return TH_declare(c->out[0], a->wide ? TH_wideDtype(x->dtype) : x->dtype, &shape);
}

static bool reduceRun(const THCall *c) {
  const Reduce *a = c->attrs;
  if (a->kind == TH_SUM && !a->wide && !TH_checkCounts(c->in[0], a->dims)) return false;
  if (TH_count(c->in[0]) > 0) return TH_kernels(c->in[0])->reduce(a->kind, c->out[0], c->in[0]);
  TH_kernels(c->out[0])->fill(c->out[0], a->kind == TH_PRODUCT);
  return true;
}

/* For each element, the product of the others. Dividing the whole product would fail on zeros: with
 * one zero only that element has a gradient, and with more none has. */
static THTensor *productOfOthers(THScope *s, THTensor *x, THDims dims) {
  THTensor *isZero = TH_eqScalar(s, x, 0), *nonZero = TH_maskedFill(s, x, isZero, 1);
  THTensor *others = TH_div(s, TH_reduce(s, TH_PRODUCT, nonZero, dims, false), nonZero);
  THTensor *zero = TH_cast(s, isZero, x->dtype);
  THTensor *otherZeros = TH_sub(s, TH_sum(s, zero, dims), zero);
  /* A single other zero enters as itself, not as a constant, for the sake of second derivatives. */
  THTensor *zeros = TH_maskedFill(s, x, TH_neScalar(s, x, 0), 0);
  THTensor *lone =
      TH_maskedFill(s, TH_sub(s, TH_sum(s, zeros, dims), zeros), TH_gtScalar(s, otherZeros, 1), 0);
  return TH_mul(s, others, TH_maskedFill(s, lone, TH_eqScalar(s, otherZeros, 0), 1));
}

/* Tied extremes share the gradient equally. */
static THTensor *shareOfExtreme(THScope *s, THTensor *x, THTensor *extreme, THDims dims) {
  THTensor *wins = TH_bitOr(s, TH_eq(s, x, TH_cast(s, extreme, x->dtype)), TH_ne(s, x, x));
  THTensor *share = TH_cast(s, wins, x->dtype);
  return TH_div(s, share, TH_sum(s, share, dims));
}

static void reduceDerive(THScope *s, const THCall *c, THGradients *grad) {
  const Reduce *a = c->attrs;
  THTensor *x = c->in[0], *g = grad->out[0];
  if (a->kind == TH_SUM) {
    grad->in[0] = TH_expand(s, TH_cast(s, g, x->dtype), &x->shape);
    return;
  }
  /* A narrow type may not hold g, or the products and counts below, where it holds the gradient. */
  THDtype dtype = TH_isNarrow(x->dtype) ? TH_computedType(g->dtype) : x->dtype;
  if (!(g = TH_cast(s, g, dtype)) || !(x = TH_cast(s, x, dtype))) return;
  if (a->kind == TH_SUM_OF_SQUARES)
    grad->in[0] = TH_weigh(s, g, x, 2);
  else if (a->kind == TH_PRODUCT)
    grad->in[0] = TH_weigh(s, g, productOfOthers(s, x, a->dims), 1);
  else
    grad->in[0] = TH_mul(s, g, shareOfExtreme(s, x, c->out[0], a->dims));
}

#define REDUCTION(name, readSet, cutting)                                                     \
  {                                                                                           \
    name, &ReduceType, .reads = {readSet}, .kernel = TH_KERNEL(reduce), .shape = reduceShape, \
                       .run = reduceRun, .derive = reduceDerive, .cuts = {                    \
                         "* > *",                                                             \
                         cutting                                                              \
                       }                                                                      \
  }

static const THOp reduceOps[TH_MINIMUM + 1] = {
    [TH_SUM] = REDUCTION("sum", 0, TH_CUT_LINEAR),
    [TH_SUM_OF_SQUARES] = REDUCTION("sumOfSquares", TH_IN(0), 0),
    [TH_PRODUCT] = REDUCTION("prod", TH_IN(0), TH_CUT_IN_STAGES),
    [TH_MAXIMUM] = REDUCTION("max", TH_IN(0) | TH_OUT(0), TH_CUT_IN_STAGES),
    [TH_MINIMUM] = REDUCTION("min", TH_IN(0) | TH_OUT(0), TH_CUT_IN_STAGES),
};
TH_REGISTER_EACH(reduceOps, 1);

THTensor *TH_reduce(THScope *s, THReduction kind, THTensor *x, THDims dims, bool wide) {
  static const THPolicy policies[TH_MINIMUM + 1] = {
      [TH_SUM] = TH_FLOAT_ON_GPU, [TH_PRODUCT] = TH_ALWAYS_FLOAT};
  /* The policy is no trait of the op, since a wide result spares the widened copy of x. */
  if (s->autocast && !wide && !TH_failed() && TH_isNarrow(x->dtype) && policies[kind])
    return TH_narrowedLike(s, TH_reduce(s, kind, x, dims, true), x, policies[kind]);
  return TH_apply(s, &reduceOps[kind], (&(Reduce){kind, dims, wide}), x);
}

THTensor *TH_sum(THScope *s, THTensor *x, THDims dims) {
  return TH_reduce(s, TH_SUM, x, dims, false);
}

THTensor *TH_wideMean(THScope *s, THTensor *x, THDims dims) {
  if (TH_failed()) return NULL;
  if (!TH_checkFloating(x)) return TH_failedIn("mean");
  return TH_divScalar(s, TH_reduce(s, TH_SUM, x, dims, true), TH_countIn(x, dims));
}

/* The sum stays wide until it is divided: it may not fit where the mean does. */
THTensor *TH_mean(THScope *s, THTensor *x, THDims dims) {
  return TH_failed() ? NULL : TH_cast(s, TH_wideMean(s, x, dims), x->dtype);
}

THTensor *TH_sumTo(THScope *s, THTensor *x, const THShape *shape) {
  if (TH_failed()) return NULL;
  if (TH_sameShape(&x->shape, shape)) return x;
  if (!TH_expandsTo(shape, &x->shape))
    return TH_fail("cannot sum %s to %s", TH_describe(x), TH_describeShape(shape));
  THDims dims = 0;
  for (int d = 0, to = shape->dim - x->dim; d < x->dim; d++, to++)
    if (x->size[d] != (to < 0 ? 1 : shape->size[to])) dims |= 1u << d;
  return TH_reshape(s, dims ? TH_cast(s, TH_sum(s, x, dims), x->dtype) : x, shape);
}
