/* Group normalisation, alone or followed by a SiLU. */
#include "TH/normalize.h"
#include "engine/lower.h"
#include "ops/channels.h"
#include "ops/fused.h"
#include "ops/known.h"

/* The inputs of the ops below, in order. Only the gradient op has the last two. */
enum { X, WEIGHT, BIAS, GRAD_OUT, MOMENTS };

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

/* Checks a call of either op, and declares its first result, which is like x. */
static bool declareResult(const THCall *c) {
  const THTensor *x = c->in[X];
  if (!checkOperands(c->in, ((const GroupNorm *)c->attrs)->groups)) return false;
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
  if (!TH_checkVariant(c->op == &TH_groupNormOps[silu], "silu") || !declareResult(c)) return false;
  THShape moments = momentsShape(c);
  return TH_declare(c->out[1], TH_computedType(c->in[X]->dtype), &moments);
}

static bool groupNormRun(const THCall *c) {
  THGroupNorm norm = operandsOf(c, c->out[1]);
  return TH_kernels(norm.x)->groupNorm(c->out[0], &norm);
}

static bool gradShape(const THCall *c) {
  const THTensor *x = c->in[X];
  if (TH_count(x) == 0) return TH_fail("%s has no elements", TH_describe(x));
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
                            .contiguous = TH_IN(MOMENTS),
                            .kernel = TH_KERNEL(groupNormGrad),
                            .shape = gradShape,
                            .run = gradRun,
                            .cuts = {"b~ . . b~ > b~ ."}};
TH_REGISTER(gradOp, MOMENTS + 1);

static THTensor *lowerGroupNorm(THScope *s, THCall *c) {
  const GroupNorm *a = c->attrs;
  THTensor *x = c->in[X];
  int64_t members = TH_product(&x->shape, 1, x->dim) / a->groups;
  THTensor *y = TH_reshape(s, x, TH_SHAPE(x->size[0], a->groups, members));
  y = TH_reshape(s, TH_layerNorm(s, y, TH_SHAPE(members), NULL, NULL, a->epsilon), &x->shape);
  y = TH_scaleChannels(s, y, c->in[WEIGHT], c->in[BIAS]);
  return a->silu ? TH_silu(s, y) : y;
}

static void groupNormDerive(THScope *s, const THCall *c, THGradients *grad) {
  if (TH_isRecording(s)) {
    TH_deriveLowered(s, c, grad);
    return;
  }
  THTensor *bias = ((const GroupNorm *)c->attrs)->silu ? c->in[BIAS] : NULL;
  THCall call = TH_CALL(&gradOp, c->attrs, c->in[X], c->in[WEIGHT], bias, grad->out[0], c->out[1]);
  TH_applyCall(s, &call);
  for (int i = X; i <= BIAS; i++) grad->in[i] = call.out[i];
}

enum { READ = TH_IN(X) | TH_IN(WEIGHT) | TH_OUT(1) };

#define NORM_OP(opName, readSet)                                                   \
  {                                                                                \
    .name = opName, .attrs = &GroupNormType, .extraOutputs = 1,                    \
    .optional = TH_IN(WEIGHT) | TH_IN(BIAS), .reads = {readSet, readSet, readSet}, \
    .kernel = TH_KERNEL(groupNorm), .shape = groupNormShape, .run = groupNormRun,  \
    .derive = groupNormDerive, .lower = lowerGroupNorm, .flags = TH_OP_IMAGES,     \
    .autocast = TH_FLOAT_ON_GPU, .weights = TH_IN(WEIGHT) | TH_IN(BIAS), .cuts = { \
      "b~ . > b~"                                                                  \
    }                                                                              \
  }
const THOp TH_groupNormOps[2] = {NORM_OP("groupNorm", READ),
                                 NORM_OP("groupNormSilu", READ | TH_IN(BIAS))};
TH_REGISTER_EACH(TH_groupNormOps, BIAS + 1);

THTensor *TH_groupNorm(THScope *s, THTensor *x, int64_t groups, THTensor *weight, THTensor *bias,
                       double epsilon) {
  return TH_apply(s, &TH_groupNormOps[0], (&(GroupNorm){groups, epsilon, false}), x, weight, bias);
}

THTensor *TH_groupNormSilu(THScope *s, THTensor *x, int64_t groups, THTensor *weight,
                           THTensor *bias, double epsilon) {
  return TH_apply(s, &TH_groupNormOps[1], (&(GroupNorm){groups, epsilon, true}), x, weight, bias);
}
