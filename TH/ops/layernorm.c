/* Layer and RMS normalisation: one op on the rows of a matrix, under different views. */
#include "TH/normalize.h"
#include "engine/lower.h"
#include "ops/range.h"

TH_ATTRS(LayerNorm, double epsilon; bool centred;);

/* The inputs of the ops below, in order. The gradient op has the result's gradient for a bias. */
enum { X, WEIGHT, BIAS, MOMENTS, GRAD_OUT = BIAS };

static const THOp layerNormOp;

static bool checkRows(const THTensor *x, const THTensor *weight) {
  if (x->dim != 2) return TH_fail("expected a matrix, got %s", TH_describe(x));
  return TH_checkFloating(x) && TH_checkWeight(x, "weight", weight, TH_SHAPE(x->size[1]));
}

static bool layerNormShape(const THCall *c) {
  const THTensor *x = c->in[X];
  bool centred = ((const LayerNorm *)c->attrs)->centred;
  return TH_checkVariant(centred == (c->op == &layerNormOp), "centred") &&
         checkRows(x, c->in[WEIGHT]) &&
         TH_checkWeight(x, "bias", c->in[BIAS], TH_SHAPE(x->size[1])) &&
         TH_declare(c->out[0], x->dtype, &x->shape) &&
         TH_declare(c->out[1], TH_computedType(x->dtype),
                    TH_SHAPE(x->size[1] > 0 ? x->size[0] : 0, 2));
}

static bool layerNormRun(const THCall *c) {
  const LayerNorm *a = c->attrs;
  THLayerNorm norm = {c->in[X], c->in[WEIGHT], c->in[BIAS], c->out[1], a->epsilon, a->centred};
  return TH_kernels(norm.x)->layerNorm(c->out[0], &norm);
}

static bool gradShape(const THCall *c) {
  const THTensor *x = c->in[X];
  if (TH_count(x) == 0) return TH_fail("%s has no elements", TH_describe(x));
  return checkRows(x, c->in[WEIGHT]) &&
         TH_checkOperand(x, "gradient", c->in[GRAD_OUT], &x->shape) &&
         TH_checkWeight(x, "moments", c->in[MOMENTS], TH_SHAPE(x->size[0], 2)) &&
         TH_declare(c->out[0], x->dtype, &x->shape) &&
         TH_declare(c->out[1], TH_computedType(x->dtype), TH_SHAPE(x->size[1])) &&
         TH_declare(c->out[2], TH_computedType(x->dtype), TH_SHAPE(x->size[1]));
}

static bool gradRun(const THCall *c) {
  const LayerNorm *a = c->attrs;
  THLayerNorm norm = {c->in[X], c->in[WEIGHT], NULL, c->in[MOMENTS], a->epsilon, a->centred};
  return TH_kernels(norm.x)->layerNormGrad(c->out[0], c->out[1], c->out[2], c->in[GRAD_OUT], &norm);
}

/* The gradients of x, the weight and the bias in one pass. It is never recorded. */
static const THOp gradOp = {"layerNormGrad",
                            &LayerNormType,
                            .extraOutputs = 2,
                            .optional = TH_IN(WEIGHT),
                            .contiguous = TH_IN(MOMENTS),
                            .kernel = TH_KERNEL(layerNormGrad),
                            .shape = gradShape,
                            .run = gradRun,
                            .cuts = {"r. . r. > r. ."}};
TH_REGISTER(gradOp, MOMENTS + 1);

static THTensor *lowerLayerNorm(THScope *s, THCall *c) {
  const LayerNorm *a = c->attrs;
  THTensor *y = TH_standardised(s, c->in[X], 1u << 1, a->centred, a->epsilon);
  if (c->in[WEIGHT]) y = TH_mul(s, y, c->in[WEIGHT]);
  return c->in[BIAS] ? TH_add(s, y, c->in[BIAS]) : y;
}

static void layerNormDerive(THScope *s, const THCall *c, THGradients *grad) {
  if (TH_isRecording(s)) {
    TH_deriveLowered(s, c, grad);
    return;
  }
  THCall call = TH_CALL(&gradOp, c->attrs, c->in[X], c->in[WEIGHT], grad->out[0], c->out[1]);
  TH_applyCall(s, &call);
  for (int i = X; i <= BIAS; i++) grad->in[i] = call.out[i];
}

enum { READ = TH_IN(X) | TH_IN(WEIGHT) | TH_OUT(1) };

#define NORM_OP(opName)                                                              \
  {                                                                                  \
    .name = opName, .attrs = &LayerNormType, .extraOutputs = 1,                      \
    .optional = TH_IN(WEIGHT) | TH_IN(BIAS), .reads = {READ, READ, READ},            \
    .kernel = TH_KERNEL(layerNorm), .shape = layerNormShape, .run = layerNormRun,    \
    .derive = layerNormDerive, .lower = lowerLayerNorm, .autocast = TH_FLOAT_ON_GPU, \
    .weights = TH_IN(WEIGHT) | TH_IN(BIAS), .cuts = {                                \
      "r. . > r.",                                                                   \
      TH_CUT_LOWERED                                                                 \
    }                                                                                \
  }

static const THOp layerNormOp = NORM_OP("layerNorm"), rmsNormOp = NORM_OP("rmsNorm");
TH_REGISTER(layerNormOp, BIAS + 1);
TH_REGISTER(rmsNormOp, BIAS + 1);

static bool endsWith(const THShape *shape, const THShape *end) {
  int first = shape->dim - end->dim;
  return first >= 0 && memcmp(shape->size + first, end->size, end->dim * sizeof(int64_t)) == 0;
}

/* A weight or a bias, which must have this shape, as a vector. */
static THTensor *asVector(THScope *s, THTensor *x, const THShape *shape, const char *name) {
  if (!x) return NULL;
  if (x->dim != shape->dim || !endsWith(&x->shape, shape))
    return TH_fail("%s: expected a weight or bias of size %s, got %s", name,
                   TH_describeShape(shape), TH_describe(x));
  return TH_reshape(s, x, TH_SHAPE(TH_count(x)));
}

static THTensor *normalise(THScope *s, const THOp *op, THTensor *x, const THShape *shape,
                           THTensor *weight, THTensor *bias, double epsilon) {
  if (TH_failed()) return NULL;
  if (shape->dim < 1 || !endsWith(&x->shape, shape))
    return TH_fail("%s: expected an input whose last sizes are %s, got %s", op->name,
                   TH_describeShape(shape), TH_describe(x));
  int first = x->dim - shape->dim;
  THTensor *rows = TH_reshape(
      s, x, TH_SHAPE(TH_product(&x->shape, 0, first), TH_product(&x->shape, first, x->dim)));
  weight = asVector(s, weight, shape, op->name);
  bias = asVector(s, bias, shape, op->name);
  LayerNorm attrs = {epsilon, op == &layerNormOp};
  return TH_reshape(s, TH_apply(s, op, &attrs, rows, weight, bias), &x->shape);
}

THTensor *TH_layerNorm(THScope *s, THTensor *x, const THShape *shape, THTensor *weight,
                       THTensor *bias, double epsilon) {
  return normalise(s, &layerNormOp, x, shape, weight, bias, epsilon);
}

THTensor *TH_rmsNorm(THScope *s, THTensor *x, const THShape *shape, THTensor *weight,
                     double epsilon) {
  return normalise(s, &rmsNormOp, x, shape, weight, NULL, epsilon);
}
