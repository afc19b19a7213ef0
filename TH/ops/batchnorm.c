#include "TH/normalize.h"
#include "core/scope.h"
#include "ops/attrs.h"
#include "ops/range.h"

/* The inputs of the ops below, in order. The gradient op has two others in the middle. */
enum { X, WEIGHT, BIAS, RESIDUAL, MEAN, VARIANCE, GRAD_OUT = BIAS, RESULT = RESIDUAL };

static const THDims ALL_BUT_CHANNELS = TH_ALL_DIMS & ~2u;

static const THOp givenOps[2], measuredOps[2];

/* The inputs in the set `whole` are like x, and the others have an element for each channel. */
static bool checkOperands(const THCall *c, unsigned whole) {
  const THTensor *x = c->in[X];
  if (x->dim < 2) return TH_fail("expected a batch of channels, got %s", TH_describe(x));
  for (int i = WEIGHT; i < c->inputCount; i++) {
    const THTensor *y = c->in[i];
    if (!(whole & TH_IN(i) ? TH_checkSameType : TH_checkBeside)(x, y)) return false;
    if (y && (whole & TH_IN(i)) && !TH_sameShape(&y->shape, &x->shape))
      return TH_fail("cannot add %s to %s", TH_describe(y), TH_describe(x));
    if (y && !(whole & TH_IN(i)) && (y->dim != 1 || y->size[0] != x->size[1]))
      return TH_fail("expected %s channels, got %" PRId64 " in %s", TH_describeShape(&y->shape),
                     x->size[1], TH_describe(x));
  }
  return true;
}

static bool batchNormShape(const THCall *c) {
  const BatchNorm *a = c->attrs;
  const THTensor *x = c->in[X];
  if (!TH_checkVariant(a->measured == (c->op->extraOutputs > 0), "measured") ||
      !TH_checkVariant(c->op == &(a->measured ? measuredOps : givenOps)[a->relu], "relu") ||
      !checkOperands(c, TH_IN(RESIDUAL)))
    return false;
  if (c->in[RESIDUAL] && !a->relu) return TH_fail("a residual is added only before a ReLU");
  if (a->measured && TH_count(x) <= x->size[1])
    return TH_fail("training needs more than one value for each channel, got %s", TH_describe(x));
  for (int i = 1; i <= c->op->extraOutputs; i++)
    TH_declare(c->out[i], TH_computedType(x->dtype), TH_SHAPE(x->size[1]));
  return TH_declareLike(c->out[0], x->dtype, &x->shape, x);
}

static THTensor *statistic(const THCall *c, int which) {
  return c->inputCount > which ? c->in[which] : c->out[1 + which - MEAN];
}

static bool batchNormRun(const THCall *c) {
  const BatchNorm *a = c->attrs;
  THBatchNorm norm = {
      c->in[X],   c->in[WEIGHT], c->in[BIAS],    statistic(c, MEAN), statistic(c, VARIANCE),
      a->epsilon, a->relu,       c->in[RESIDUAL]};
  return TH_kernels(norm.x)->batchNorm(c->out[0], &norm, a->measured);
}

static bool gradShape(const THCall *c) {
  const THTensor *x = c->in[X];
  bool relu = ((const BatchNorm *)c->attrs)->relu;
  if (!TH_checkOperand(x, "gradient", c->in[GRAD_OUT], &x->shape) ||
      !TH_checkOperand(x, "result", c->in[RESULT], &x->shape) ||
      !checkOperands(c, TH_IN(GRAD_OUT) | TH_IN(RESULT)) ||
      !TH_checkVariant(relu || !c->out[RESIDUAL], "relu"))
    return false;
  if (relu == !c->in[RESULT])
    return TH_fail("it takes the result if, and only if, there is a ReLU");
  if (TH_count(x) == 0) return TH_fail("%s has no elements", TH_describe(x));
  return TH_declareLike(c->out[X], x->dtype, &x->shape, x) &&
         TH_declare(c->out[WEIGHT], TH_computedType(x->dtype), TH_SHAPE(x->size[1])) &&
         TH_declare(c->out[BIAS], TH_computedType(x->dtype), TH_SHAPE(x->size[1])) &&
         (!c->out[RESIDUAL] || TH_declareLike(c->out[RESIDUAL], x->dtype, &x->shape, x));
}

static bool gradRun(const THCall *c) {
  const BatchNorm *a = c->attrs;
  THBatchNorm norm = {c->in[X],        c->in[WEIGHT], NULL,   c->in[MEAN],
                      c->in[VARIANCE], a->epsilon,    a->relu};
  return TH_kernels(norm.x)->batchNormGrad(c->out, c->in[GRAD_OUT], c->in[RESULT], &norm,
                                           a->measured);
}

/* The gradients of x, the weight, the bias and perhaps a residual in two passes. Never recorded. */
#define GRAD_OP(opName, extra)                                                                     \
  {                                                                                                \
    opName, &BatchNormType, .extraOutputs = (extra), .overwrites = TH_IN(GRAD_OUT),                \
                            .optional = TH_IN(WEIGHT) | TH_IN(RESULT),                             \
                            .kernel = TH_KERNEL(batchNormGrad), .shape = gradShape, .run = gradRun \
  }
static const THOp gradOp = GRAD_OP("batchNormGrad", 2);
TH_REGISTER(gradOp, VARIANCE + 1);
static const THOp gradWithResidualOp = GRAD_OP("batchNormResidualGrad", 3);
TH_REGISTER(gradWithResidualOp, VARIANCE + 1);

/* A vector, shaped to broadcast along the channels of x. */
static THTensor *perChannel(THScope *s, THTensor *vector, const THTensor *x) {
  THShape shape = {.dim = x->dim};
  for (int d = 0; d < x->dim; d++) shape.size[d] = d == 1 ? x->size[1] : 1;
  return TH_reshape(s, vector, &shape);
}

static THTensor *channelSums(THScope *s, THTensor *x) {
  return TH_reshape(s, TH_sum(s, x, ALL_BUT_CHANNELS), TH_SHAPE(-1));
}

/* The same gradients from simple ops, for when they are to be differentiated in turn. */
static void deriveBySteps(THScope *s, const THCall *c, THGradients *grad) {
  const BatchNorm *a = c->attrs;
  THTensor *x = c->in[X],
           *g = a->relu ? TH_thresholdGrad(s, grad->out[0], c->out[0], 0) : grad->out[0];
  grad->in[RESIDUAL] = g;
  THTensor *normal, *inverse;
  if (a->measured) {
    normal = TH_standardised(s, x, ALL_BUT_CHANNELS, true, a->epsilon, &inverse);
  } else {
    inverse = TH_rsqrt(s, TH_addScalar(s, perChannel(s, c->in[VARIANCE], x), a->epsilon));
    normal = TH_mul(s, TH_sub(s, x, perChannel(s, c->in[MEAN], x)), inverse);
  }
  THTensor *product = TH_mul(s, g, normal);
  THTensor *scale = c->in[WEIGHT] ? TH_mul(s, inverse, perChannel(s, c->in[WEIGHT], x)) : inverse;
  grad->in[WEIGHT] = channelSums(s, product);
  grad->in[BIAS] = channelSums(s, g);
  if (a->measured)
    g = TH_addcmul(s, TH_sub(s, g, TH_mean(s, g, ALL_BUT_CHANNELS)), normal,
                   TH_mean(s, product, ALL_BUT_CHANNELS), -1);
  grad->in[X] = TH_mul(s, g, scale);
}

static void batchNormDerive(THScope *s, const THCall *c, THGradients *grad) {
  bool recorded = TH_isTracked(s, grad->out[0]) || TH_isTracked(s, c->in[X]) ||
                  (c->in[WEIGHT] && TH_isTracked(s, c->in[WEIGHT]));
  if (recorded || TH_count(c->in[X]) == 0) {
    deriveBySteps(s, c, grad);
    return;
  }
  bool relu = ((const BatchNorm *)c->attrs)->relu;
  THCall call = TH_CALL(grad->wanted[RESIDUAL] ? &gradWithResidualOp : &gradOp, c->attrs, c->in[X],
                        c->in[WEIGHT], grad->out[0], relu ? c->out[0] : NULL, statistic(c, MEAN),
                        statistic(c, VARIANCE));
  TH_applyCall(s, &call);
  for (int i = X; i <= RESIDUAL; i++) grad->in[i] = call.out[i];
}

enum {
  GIVEN = TH_IN(X) | TH_IN(WEIGHT) | TH_IN(MEAN) | TH_IN(VARIANCE),
  MEASURED = TH_IN(X) | TH_IN(WEIGHT) | TH_OUT(1) | TH_OUT(2)
};

#define NORM_OP(name, extra, readSet)                                                       \
  {                                                                                         \
    name, &BatchNormType,                                                                   \
        .extraOutputs = (extra), .optional = TH_IN(WEIGHT) | TH_IN(BIAS) | TH_IN(RESIDUAL), \
        .overwrites = TH_IN(X), .reads = {readSet, readSet, readSet, readSet},              \
        .kernel = TH_KERNEL(batchNorm), .shape = batchNormShape, .run = batchNormRun,       \
        .derive = batchNormDerive                                                           \
  }

/* Each without and with the ReLU, whose gradient reads the result. */
static const THOp givenOps[2] = {NORM_OP("batchNorm", 0, GIVEN),
                                 NORM_OP("batchNormRelu", 0, GIVEN | TH_OUT(0))};
TH_REGISTER_EACH(givenOps, VARIANCE + 1);
static const THOp measuredOps[2] = {NORM_OP("batchNormMeasured", 2, MEASURED),
                                    NORM_OP("batchNormMeasuredRelu", 2, MEASURED | TH_OUT(0))};
TH_REGISTER_EACH(measuredOps, RESIDUAL + 1);

/* `in` has all six inputs, the last two of which are NULL if they are to be measured. */
static THTensor *apply(THScope *s, THTensor **in, BatchNorm attrs, THTensor **statistics) {
  for (int i = MEAN; i <= VARIANCE; i++)
    if (in[i] && s->recording && TH_requiresGrad(in[i]))
      return TH_fail("batchNorm: the mean and the variance cannot require gradients");
  THCall call = {&(attrs.measured ? measuredOps : givenOps)[attrs.relu], &attrs,
                 attrs.measured ? MEAN : VARIANCE + 1, in};
  TH_applyCall(s, &call);
  for (int i = 0; statistics && i < 2; i++) statistics[i] = call.out[1 + i];
  return call.out[0];
}

THTensor *TH_batchNorm(THScope *s, THTensor *x, THTensor *weight, THTensor *bias, THTensor *mean,
                       THTensor *variance, double epsilon) {
  return apply(s, (THTensor *[]){x, weight, bias, NULL, mean, variance}, (BatchNorm){epsilon},
               NULL);
}

THTensor *TH_batchNormMeasured(THScope *s, THTensor *x, THTensor *weight, THTensor *bias,
                               double epsilon, THTensor **statistics) {
  return apply(s, (THTensor *[]){x, weight, bias, NULL, NULL, NULL}, (BatchNorm){epsilon, true},
               statistics);
}

THTensor *TH_batchNormRelu(THScope *s, THTensor *x, THTensor *weight, THTensor *bias,
                           THTensor *residual, THTensor *mean, THTensor *variance, double epsilon,
                           THTensor **statistics) {
  return apply(s, (THTensor *[]){x, weight, bias, residual, mean, variance},
               (BatchNorm){epsilon, !mean, true}, statistics);
}
