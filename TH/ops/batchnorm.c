#include "TH/normalize.h"
#include "TH/statistics.h"
#include "core/scope.h"
#include "engine/lower.h"
#include "ops/channels.h"
#include "ops/known.h"
#include "ops/range.h"

/* The inputs of the ops below, in order. The gradient op has two others in the middle. */
enum { X, WEIGHT, BIAS, RESIDUAL, MEAN, VARIANCE, GRAD_OUT = BIAS, RESULT = RESIDUAL };

static const THDims ALL_BUT_CHANNELS = TH_ALL_DIMS & ~2u;

/* The inputs in the set `whole` are like x, and the others have an element for each channel. */
static bool checkOperands(const THCall *c, unsigned whole) {
  const THTensor *x = c->in[X];
  if (!TH_checkFloating(x)) return false;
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
      !TH_checkVariant(c->op == &(a->measured ? TH_measuredBatchNormOps : TH_batchNormOps)[a->relu],
                       "relu") ||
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
  THBatchNorm norm = {c->in[X],
                      c->in[WEIGHT],
                      c->in[BIAS],
                      statistic(c, MEAN),
                      statistic(c, VARIANCE),
                      a->epsilon,
                      a->relu,
                      c->in[RESIDUAL],
                      c->aside};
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

/* Only the lowered form can measure a channel that is spread over the ranks. */
static void keepMeasuredWhole(const THCall *c, THCuts *cuts) {
  if (!((const BatchNorm *)c->attrs)->measured) return;
  cuts->labels = c->op->lower ? ".c~ c c .c~ > .c~ c" : ".c~ c .c~ .c~ c > .c~ c c .c~";
  cuts->traits = c->op->lower ? TH_CUT_LOWERED : 0;
}

/* The gradients of x, the weight, the bias and perhaps a residual in two passes. Never recorded. */
#define GRAD_OP(opName, extra)                                                      \
  {                                                                                 \
    opName, &BatchNormType, .extraOutputs = (extra), .overwrites = TH_IN(GRAD_OUT), \
                            .optional = TH_IN(WEIGHT) | TH_IN(RESULT),              \
                            .kernel = TH_KERNEL(batchNormGrad), .shape = gradShape, \
                            .run = gradRun, .cuts = {                               \
                              "bc* c bc* bc* c > bc* c c bc*",                      \
                              .refine = keepMeasuredWhole                           \
                            }                                                       \
  }
static const THOp gradOp = GRAD_OP("batchNormGrad", 2);
TH_REGISTER(gradOp, VARIANCE + 1);
static const THOp gradWithResidualOp = GRAD_OP("batchNormResidualGrad", 3);
TH_REGISTER(gradWithResidualOp, VARIANCE + 1);

static THTensor *lowerBatchNorm(THScope *s, THCall *c) {
  const BatchNorm *a = c->attrs;
  THTensor *x = c->in[X], *y;
  if (a->measured) {
    THTensor *values = TH_detach(s, x);
    const THShape *channels = TH_SHAPE(x->size[1]);
    c->out[1] = TH_reshape(s, TH_mean(s, values, ALL_BUT_CHANNELS), channels);
    THTensor *variance =
        TH_reshape(s, TH_variance(s, values, ALL_BUT_CHANNELS, 0, false), channels);
    /* An infinite one would stay in a running mean for good. */
    c->out[2] = TH_clamp(s, variance, 0, TH_traitsOf(x->dtype)->largest);
    y = TH_standardised(s, x, ALL_BUT_CHANNELS, true, a->epsilon);
  } else {
    THTensor *inverse = TH_rsqrt(s, TH_addScalar(s, c->in[VARIANCE], a->epsilon));
    y = TH_scaleChannels(s, TH_sub(s, x, TH_perChannel(s, c->in[MEAN], x)), inverse, NULL);
  }
  y = TH_scaleChannels(s, y, c->in[WEIGHT], c->in[BIAS]);
  if (c->in[RESIDUAL]) y = TH_add(s, y, c->in[RESIDUAL]);
  return a->relu ? TH_relu(s, y) : y;
}

/* The ReLU is taken off first, as the tape has its result and not all that went into it. */
static void deriveRecorded(THScope *s, const THCall *c, THGradients *grad) {
  BatchNorm plain = *(const BatchNorm *)c->attrs;
  THTensor *g = plain.relu ? TH_thresholdGrad(s, grad->out[0], c->out[0], 0) : grad->out[0];
  THTensor *in[VARIANCE + 1] = {NULL};
  bool wanted[VARIANCE + 1] = {false};
  for (int i = X; i < c->inputCount; i++)
    if (i != RESIDUAL) in[i] = c->in[i], wanted[i] = grad->wanted[i];
  plain.relu = false;
  THCall call = *c;
  call.attrs = &plain, call.in = in;
  TH_deriveLowered(s, &call, &(THGradients){{g}, wanted, grad->in});
  grad->in[RESIDUAL] = g;
}

static void batchNormDerive(THScope *s, const THCall *c, THGradients *grad) {
  if (TH_isRecording(s)) {
    deriveRecorded(s, c, grad);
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
  PER_CHANNEL = TH_IN(WEIGHT) | TH_IN(BIAS) | TH_IN(MEAN) | TH_IN(VARIANCE),
  GIVEN = TH_IN(X) | TH_IN(WEIGHT) | TH_IN(MEAN) | TH_IN(VARIANCE),
  MEASURED = TH_IN(X) | TH_IN(WEIGHT) | TH_OUT(1) | TH_OUT(2)
};

#define NORM_OP(name, extra, readSet)                                                         \
  {                                                                                           \
    name, &BatchNormType, TH_OP_IMAGES,                                                       \
        .extraOutputs = (extra), .optional = TH_IN(WEIGHT) | TH_IN(BIAS) | TH_IN(RESIDUAL),   \
        .overwrites = TH_IN(X), .reads = {readSet, readSet, readSet, readSet},                \
        .kernel = TH_KERNEL(batchNorm), .shape = batchNormShape, .run = batchNormRun,         \
        .derive = batchNormDerive, .lower = lowerBatchNorm, .weights = PER_CHANNEL, .cuts = { \
          "bc* c c bc* c > bc*",                                                              \
          .refine = keepMeasuredWhole                                                         \
        }                                                                                     \
  }

/* Each without and with the ReLU, whose gradient reads the result. */
const THOp TH_batchNormOps[2] = {NORM_OP("batchNorm", 0, GIVEN),
                                 NORM_OP("batchNormRelu", 0, GIVEN | TH_OUT(0))};
TH_REGISTER_EACH(TH_batchNormOps, VARIANCE + 1);
const THOp TH_measuredBatchNormOps[2] = {NORM_OP("batchNormMeasured", 2, MEASURED),
                                         NORM_OP("batchNormMeasuredRelu", 2, MEASURED | TH_OUT(0))};
TH_REGISTER_EACH(TH_measuredBatchNormOps, RESIDUAL + 1);

/* `in` has all six inputs, the last two of which are NULL if they are to be measured. */
static THTensor *apply(THScope *s, THTensor **in, BatchNorm attrs, THTensor **statistics) {
  for (int i = MEAN; i <= VARIANCE; i++)
    if (in[i] && s->recording && TH_requiresGrad(in[i]))
      return TH_fail("batchNorm: the mean and the variance cannot require gradients");
  THCall call = {&(attrs.measured ? TH_measuredBatchNormOps : TH_batchNormOps)[attrs.relu], &attrs,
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
                               double epsilon, THTensor *statistics[2]) {
  return apply(s, (THTensor *[]){x, weight, bias, NULL, NULL, NULL}, (BatchNorm){epsilon, true},
               statistics);
}

THTensor *TH_batchNormRelu(THScope *s, THTensor *x, THTensor *weight, THTensor *bias,
                           THTensor *residual, THTensor *mean, THTensor *variance, double epsilon,
                           THTensor *statistics[2]) {
  return apply(s, (THTensor *[]){x, weight, bias, residual, mean, variance},
               (BatchNorm){epsilon, !mean, true}, statistics);
}

static bool isPlainVector(const THTensor *v, const THTensor *x) {
  return v->device == x->device && v->dtype == TH_computedType(x->dtype) && v->dim == 1 &&
         v->size[0] == x->size[1] && TH_isContiguous(v) && !TH_requiresGrad(v) && !TH_globalOf(v) &&
         TH_overlap(v, x) == TH_APART;
}

bool TH_canMoveAverages(const THScope *s, const THTensor *x, const THTensor *mean,
                        const THTensor *variance, const THTensor *inverse) {
  if (s->recorder || s->regions > 0 || s->deferringCall || x->dim < 2 || TH_count(x) == 0 ||
      TH_globalOf(x) || !TH_hasKernel(TH_measuredBatchNormOps, x))
    return false;
  const THTensor *vectors[] = {mean, variance, inverse};
  for (int i = 0; i < 3; i++)
    if (!isPlainVector(vectors[i], x) || TH_overlap(vectors[i], vectors[(i + 1) % 3]) != TH_APART)
      return false;
  return true;
}

THTensor *TH_batchNormTraining(THScope *s, THTensor *x, THTensor *weight, THTensor *bias,
                               THTensor *residual, THTensor *mean, THTensor *variance,
                               THTensor *inverse, double momentum, double epsilon, bool relu) {
  if (TH_failed()) return NULL;
  if (!TH_canMoveAverages(s, x, mean, variance, inverse))
    return TH_fail("batchNorm: %s cannot move those averages by itself", TH_describe(x));
  if (!TH_writable(s, mean) || !TH_writable(s, variance) || !TH_writable(s, inverse)) return NULL;
  double count = (double)TH_count(x) / (double)x->size[1];
  THCall call = TH_CALL(&TH_measuredBatchNormOps[relu], (&(BatchNorm){epsilon, true, relu}), x,
                        weight, bias, residual);
  call.aside = &(THAverages){inverse,      mean,     variance,
                             1 - momentum, momentum, momentum * count / (count - 1)};
  return TH_applyCall(s, &call);
}
