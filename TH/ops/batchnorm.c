#include "TH/normalize.h"
#include "ops/op.h"

TH_ATTRS(BatchNorm, double epsilon; bool measured;);

/* The inputs of the ops below, in order. The gradient op has the result's gradient for a bias. */
enum { X, WEIGHT, BIAS, MEAN, VARIANCE, GRAD_OUT = BIAS };

static const THDims ALL_BUT_CHANNELS = TH_ALL_DIMS & ~2u;

static bool batchNormShape(const THCall *c) {
  const THTensor *x = c->in[X];
  if (!TH_checkKernel(x, batchNorm)) return false;
  if (x->dim < 2) return TH_fail("expected a batch of channels, got %s", TH_describe(x));
  for (int i = WEIGHT; i < c->inputCount; i++) {
    const THTensor *vector = c->in[i];
    if (!TH_checkSameType(x, vector)) return false;
    if (vector && (vector->dim != 1 || vector->size[0] != x->size[1]))
      return TH_fail("expected %s channels, got %" PRId64 " in %s",
                     TH_describeShape(&vector->shape), x->size[1], TH_describe(x));
  }
  if (c->op->extraOutputs > 0 && TH_count(x) <= x->size[1])
    return TH_fail("training needs more than one value for each channel, got %s", TH_describe(x));
  for (int i = 1; i <= c->op->extraOutputs; i++)
    TH_declare(c->out[i], x->dtype, TH_SHAPE(x->size[1]));
  return TH_declareLike(c->out[0], x->dtype, &x->shape, x);
}

static THTensor *statistic(const THCall *c, int which) {
  return c->inputCount > which ? c->in[which] : c->out[1 + which - MEAN];
}

static bool batchNormRun(const THCall *c) {
  const BatchNorm *a = c->attrs;
  THBatchNorm norm = {c->in[X],           c->in[WEIGHT],          c->in[BIAS],
                      statistic(c, MEAN), statistic(c, VARIANCE), a->epsilon};
  return TH_kernels(norm.x)->batchNorm(c->out[0], &norm, a->measured);
}

static bool gradShape(const THCall *c) {
  const THTensor *x = c->in[X];
  return TH_declareLike(c->out[0], x->dtype, &x->shape, x) &&
         TH_declare(c->out[1], x->dtype, TH_SHAPE(x->size[1])) &&
         TH_declare(c->out[2], x->dtype, TH_SHAPE(x->size[1]));
}

static bool gradRun(const THCall *c) {
  const BatchNorm *a = c->attrs;
  THBatchNorm norm = {c->in[X], c->in[WEIGHT], NULL, c->in[MEAN], c->in[VARIANCE], a->epsilon};
  return TH_kernels(norm.x)->batchNormGrad(c->out[0], c->out[1], c->out[2], c->in[GRAD_OUT], &norm,
                                           a->measured);
}

/* The gradients of x, the weight and the bias in two passes. It is never recorded. */
static const THOp gradOp = {"batchNormGrad",
                            &BatchNormType,
                            .extraOutputs = 2,
                            .optional = TH_IN(WEIGHT),
                            .overwrites = TH_IN(GRAD_OUT),
                            .shape = gradShape,
                            .run = gradRun};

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
  THTensor *x = c->in[X], *g = grad->out[0];
  THTensor *mean = a->measured ? TH_mean(s, x, ALL_BUT_CHANNELS) : perChannel(s, c->in[MEAN], x);
  THTensor *centred = TH_sub(s, x, mean);
  THTensor *variance = a->measured ? TH_mean(s, TH_square(s, centred), ALL_BUT_CHANNELS)
                                   : perChannel(s, c->in[VARIANCE], x);
  THTensor *inverse = TH_rsqrt(s, TH_addScalar(s, variance, a->epsilon));
  THTensor *normal = TH_mul(s, centred, inverse), *product = TH_mul(s, g, normal);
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
  THCall call = TH_CALL(&gradOp, c->attrs, c->in[X], c->in[WEIGHT], grad->out[0],
                        statistic(c, MEAN), statistic(c, VARIANCE));
  TH_applyCall(s, &call);
  for (int i = X; i <= BIAS; i++) grad->in[i] = call.out[i];
}

enum {
  GIVEN = TH_IN(X) | TH_IN(WEIGHT) | TH_IN(MEAN) | TH_IN(VARIANCE),
  MEASURED = TH_IN(X) | TH_IN(WEIGHT) | TH_OUT(1) | TH_OUT(2)
};

static const THOp givenOp = {"batchNorm",
                             &BatchNormType,
                             .optional = TH_IN(WEIGHT) | TH_IN(BIAS),
                             .reads = {GIVEN, GIVEN, GIVEN},
                             .shape = batchNormShape,
                             .run = batchNormRun,
                             .derive = batchNormDerive};

static const THOp measuredOp = {"batchNormMeasured",
                                &BatchNormType,
                                .extraOutputs = 2,
                                .optional = TH_IN(WEIGHT) | TH_IN(BIAS),
                                .reads = {MEASURED, MEASURED, MEASURED},
                                .shape = batchNormShape,
                                .run = batchNormRun,
                                .derive = batchNormDerive};

THTensor *TH_batchNorm(THScope *s, THTensor *x, THTensor *weight, THTensor *bias, THTensor *mean,
                       THTensor *variance, double epsilon) {
  if (TH_failed()) return NULL;
  if (TH_isTracked(s, mean) || TH_isTracked(s, variance))
    return TH_fail("batchNorm: the mean and the variance cannot require gradients");
  return TH_apply(s, &givenOp, (&(BatchNorm){epsilon, false}), x, weight, bias, mean, variance);
}

THTensor *TH_batchNormMeasured(THScope *s, THTensor *x, THTensor *weight, THTensor *bias,
                               double epsilon, THTensor **statistics) {
  THCall call = TH_CALL(&measuredOp, (&(BatchNorm){epsilon, true}), x, weight, bias);
  TH_applyCall(s, &call);
  statistics[0] = call.out[1];
  statistics[1] = call.out[2];
  return call.out[0];
}
