/* Group normalisation, alone or followed by a SiLU. */
#include "TH/normalize.h"
#include "engine/op.h"
#include "ops/attrs.h"
#include "ops/fused.h"
#include "ops/range.h"

/* The inputs of the ops below, in order. Only the gradient op has the last two. */
enum { X, WEIGHT, BIAS, GRAD_OUT, MOMENTS };

static const THOp groupNormOps[2];

static bool checkOperands(THTensor *const *in, int64_t groups) {
  const THTensor *x = in[X];
  if (x->dim < 2 || groups < 1 || x->size[1] % groups != 0)
    return TH_fail("cannot split the channels of %s into %" PRId64 " groups", TH_describe(x),
                   groups);
  for (int i = WEIGHT; i <= BIAS; i++) {
    if (in[i] && (in[i]->dim != 1 || in[i]->size[0] != x->size[1]))
      return TH_fail("expected a weight or bias of size %" PRId64 ", got %s", x->size[1],
                     TH_describe(in[i]));
    if (!TH_checkBeside(x, in[i])) return false;
  }
  return TH_checkFloating(x);
}

static bool hasKernels(const THTensor *x) {
  return TH_hasKernel(&groupNormOps[0], x) && TH_count(x) > 0;
}

/* Checks a call of either op, and declares its first result, which is like x. */
static bool declareResult(const THCall *c) {
  const THTensor *x = c->in[X];
  if (!checkOperands(c->in, ((const GroupNorm *)c->attrs)->groups)) return false;
  if (!hasKernels(x)) return TH_fail("there is no kernel for %s", TH_describe(x));
  return (TH_isChannelsLast(x) ? TH_declareChannelsLast : TH_declare)(c->out[0], x->dtype,
                                                                      &x->shape);
}

static THShape momentsShape(const THCall *c) {
  return *TH_SHAPE(c->in[X]->size[0], ((const GroupNorm *)c->attrs)->groups, 2);
}

static THGroupNorm operandsOf(const THCall *c, const THTensor *moments) {
  const GroupNorm *a = c->attrs;
  return (THGroupNorm){c->in[X], c->in[WEIGHT], c->in[BIAS], moments, a->epsilon, a->silu};
}

static bool groupNormShape(const THCall *c) {
  bool silu = ((const GroupNorm *)c->attrs)->silu;
  if (!TH_checkVariant(c->op == &groupNormOps[silu], "silu") || !declareResult(c)) return false;
  THShape moments = momentsShape(c);
  return TH_declare(c->out[1], TH_computedType(c->in[X]->dtype), &moments);
}

static bool groupNormRun(const THCall *c) {
  THGroupNorm norm = operandsOf(c, c->out[1]);
  return TH_kernels(norm.x)->groupNorm(c->out[0], &norm);
}

static bool gradShape(const THCall *c) {
  const THTensor *x = c->in[X];
  if (!declareResult(c)) return false;
  THShape moments = momentsShape(c);
  return TH_checkOperand(x, "gradient", c->in[GRAD_OUT], &x->shape) &&
         TH_checkWeight(x, "moments", c->in[MOMENTS], &moments) &&
         TH_declare(c->out[WEIGHT], TH_computedType(x->dtype), TH_SHAPE(x->size[1])) &&
         TH_declare(c->out[BIAS], TH_computedType(x->dtype), TH_SHAPE(x->size[1]));
}

static bool gradRun(const THCall *c) {
  THGroupNorm norm = operandsOf(c, c->in[MOMENTS]);
  return TH_kernels(norm.x)->groupNormGrad(c->out, c->in[GRAD_OUT], &norm);
}

/* The gradients of x, the weight and the bias together. It is never recorded. */
static const THOp gradOp = {"groupNormGrad",
                            &GroupNormType,
                            .extraOutputs = 2,
                            .optional = TH_IN(WEIGHT) | TH_IN(BIAS),
                            .kernel = TH_KERNEL(groupNormGrad),
                            .shape = gradShape,
                            .run = gradRun};
TH_REGISTER(gradOp, MOMENTS + 1);

/* ---- The same from simple ops ---- */

/* x as (samples, groups, the elements of a group). */
static THTensor *byGroup(THScope *s, THTensor *x, int64_t groups) {
  if (!x) return NULL;
  return TH_reshape(s, x, TH_SHAPE(x->size[0], groups, TH_product(&x->shape, 1, x->dim) / groups));
}

static THTensor *perChannel(THScope *s, THTensor *vector, const THTensor *x) {
  THShape shape = {.dim = x->dim};
  for (int d = 0; d < x->dim; d++) shape.size[d] = d == 1 ? x->size[1] : 1;
  return TH_reshape(s, vector, &shape);
}

static THTensor *scaleAndShift(THScope *s, THTensor *normal, THTensor *const *in) {
  THTensor *y = TH_reshape(s, normal, &in[X]->shape);
  if (in[WEIGHT]) y = TH_mul(s, y, perChannel(s, in[WEIGHT], in[X]));
  return in[BIAS] ? TH_add(s, y, perChannel(s, in[BIAS], in[X])) : y;
}

static THTensor *bySteps(THScope *s, THTensor *const *in, const GroupNorm *a) {
  THTensor *rows = byGroup(s, in[X], a->groups);
  if (!rows) return NULL;
  THTensor *normal = TH_layerNorm(s, rows, TH_SHAPE(rows->size[2]), NULL, NULL, a->epsilon);
  THTensor *y = scaleAndShift(s, normal, in);
  return a->silu ? TH_silu(s, y) : y;
}

static THTensor *channelSums(THScope *s, THTensor *x) {
  return TH_reshape(s, TH_sum(s, x, TH_ALL_DIMS & ~2u), TH_SHAPE(-1));
}

/* For gradients that are to be differentiated in turn. */
static void deriveBySteps(THScope *s, const THCall *c, THGradients *grad) {
  const GroupNorm *a = c->attrs;
  const THDims within = 1u << 2;
  THTensor *x = c->in[X], *rows = byGroup(s, x, a->groups), *g = grad->out[0];
  if (!rows) return;
  THTensor *inverse, *normal = TH_standardised(s, rows, within, true, a->epsilon, &inverse);
  if (a->silu) g = TH_siluGrad(s, g, scaleAndShift(s, normal, c->in));
  grad->in[WEIGHT] = channelSums(s, TH_mul(s, g, TH_reshape(s, normal, &x->shape)));
  grad->in[BIAS] = channelSums(s, g);
  g = byGroup(s, c->in[WEIGHT] ? TH_mul(s, g, perChannel(s, c->in[WEIGHT], x)) : g, a->groups);
  THTensor *along = TH_mean(s, TH_mul(s, g, normal), within);
  g = TH_addcmul(s, TH_sub(s, g, TH_mean(s, g, within)), normal, along, -1);
  grad->in[X] = TH_reshape(s, TH_mul(s, g, inverse), &x->shape);
}

/* ---- The ops ---- */

static void groupNormDerive(THScope *s, const THCall *c, THGradients *grad) {
  THTensor *bias = ((const GroupNorm *)c->attrs)->silu ? c->in[BIAS] : NULL;
  THCall call = TH_CALL(&gradOp, c->attrs, c->in[X], c->in[WEIGHT], bias, grad->out[0], c->out[1]);
  for (int i = X; i <= GRAD_OUT; i++)
    if (call.in[i] && TH_isTracked(s, call.in[i])) {
      deriveBySteps(s, c, grad);
      return;
    }
  TH_applyCall(s, &call);
  for (int i = X; i <= BIAS; i++) grad->in[i] = call.out[i];
}

enum { READ = TH_IN(X) | TH_IN(WEIGHT) | TH_OUT(1) };

#define NORM_OP(opName, readSet)                                                   \
  {                                                                                \
    .name = opName, .attrs = &GroupNormType, .extraOutputs = 1,                    \
    .optional = TH_IN(WEIGHT) | TH_IN(BIAS), .reads = {readSet, readSet, readSet}, \
    .kernel = TH_KERNEL(groupNorm), .shape = groupNormShape, .run = groupNormRun,  \
    .derive = groupNormDerive                                                      \
  }
static const THOp groupNormOps[2] = {NORM_OP("groupNorm", READ),
                                     NORM_OP("groupNormSilu", READ | TH_IN(BIAS))};
TH_REGISTER_EACH(groupNormOps, BIAS + 1);

static THTensor *apply(THScope *s, THTensor **in, GroupNorm attrs) {
  if (TH_failed()) return NULL;
  const THOp *op = &groupNormOps[attrs.silu];
  if (hasKernels(in[X])) return TH_applyCall(s, &(THCall){op, &attrs, BIAS + 1, in, {NULL}});
  return checkOperands(in, attrs.groups) ? bySteps(s, in, &attrs) : TH_failedIn(op->name);
}

THTensor *TH_groupNorm(THScope *s, THTensor *x, int64_t groups, THTensor *weight, THTensor *bias,
                       double epsilon) {
  return apply(s, (THTensor *[]){x, weight, bias}, (GroupNorm){groups, epsilon, false});
}

THTensor *TH_groupNormSilu(THScope *s, THTensor *x, int64_t groups, THTensor *weight,
                           THTensor *bias, double epsilon) {
  return apply(s, (THTensor *[]){x, weight, bias}, (GroupNorm){groups, epsilon, true});
}
