/* A convolution is linear in its input and in its weight. With its two adjoints it makes three ops,
 * and the derivatives of each are the other two. */
#include "TH/convolution.h"

#include "TH/resample.h"
#include "engine/op.h"
#include "ops/convolution.h"
#include "ops/fused.h"
#include "ops/known.h"
#include "ops/window.h"

/* `shape` is that of the result, for the adjoints: their inputs do not determine it. */
TH_ATTRS(Convolution, THConvolution how; THShape shape;);

static const THOp inputGradOp, weightGradOp;

static THTensor *applyAdjoint(THScope *s, const THOp *op, THTensor *gradOut, THTensor *other,
                              const THConvolution *how, const THShape *shape) {
  return TH_apply(s, op, (&(Convolution){*how, *shape}), gradOut, other);
}

static THWindow windowOf(const THConvolution *how, const THTensor *weight, int d) {
  return (THWindow){weight->size[2 + d], how->stride[d], how->padding[d], how->dilation[d]};
}

static bool checkOperands(const THTensor *x, const THTensor *weight, const THTensor *bias,
                          int64_t groups, bool transposed) {
  if (!TH_checkSameType(x, weight) || !TH_checkSameType(x, bias)) return false;
  if (weight->dim < 3 || weight->dim > 2 + TH_MAX_SPATIAL_DIMS || x->dim != weight->dim ||
      TH_count(weight) == 0)
    return TH_fail("cannot convolve %s with weights of size %s", TH_describe(x),
                   TH_describeShape(&weight->shape));
  if (groups < 1 || weight->size[0] % groups != 0)
    return TH_fail("cannot split %" PRId64 " planes into %" PRId64 " groups", weight->size[0],
                   groups);
  int64_t planes[] = {weight->size[1] * groups, weight->size[0]};
  if (x->size[1] != planes[transposed])
    return TH_fail("expected %" PRId64 " input planes, got %" PRId64 " in %s", planes[transposed],
                   x->size[1], TH_describe(x));
  if (bias && (bias->dim != 1 || bias->size[0] != planes[!transposed]))
    return TH_fail("the bias of %" PRId64 " planes cannot be %s", planes[!transposed],
                   TH_describe(bias));
  return true;
}

/* All three ops pair each element of the convolution's result with one plane's weights. */
static double convolutionFlops(const THCall *c) {
  const THTensor *result = c->op == &inputGradOp || c->op == &weightGradOp ? c->in[0] : c->out[0];
  const THTensor *weight = c->op == &weightGradOp ? c->out[0] : c->in[1];
  return 2.0 * (double)TH_count(result) * (double)TH_product(&weight->shape, 1, weight->dim);
}

bool TH_declareConvolution(THTensor *out, const THTensor *x, const THTensor *weight,
                           const THTensor *bias, const THConvolution *how) {
  if (!checkOperands(x, weight, bias, how->groups, false)) return false;
  THShape shape = x->shape;
  shape.size[1] = weight->size[0];
  for (int d = 0; d < x->dim - 2; d++)
    if (!(shape.size[2 + d] = TH_windowCount(windowOf(how, weight, d), x, 2 + d, false)))
      return false;
  return TH_declareLike(out, x->dtype, &shape, x);
}

static bool convolutionShape(const THCall *c) {
  return TH_declareConvolution(c->out[0], c->in[0], c->in[1], c->in[2], c->attrs);
}

static bool convolutionRun(const THCall *c) {
  return TH_kernels(c->in[0])->convolution(c->out[0], c->in[0], c->in[1], c->in[2], c->attrs);
}

void TH_deriveConvolution(THScope *s, const THCall *c, THGradients *grad) {
  THTensor *g = grad->out[0], *x = c->in[0], *weight = c->in[1];
  if (grad->wanted[0]) grad->in[0] = applyAdjoint(s, &inputGradOp, g, weight, c->attrs, &x->shape);
  if (grad->wanted[1]) grad->in[1] = applyAdjoint(s, &weightGradOp, g, x, c->attrs, &weight->shape);
  if (grad->wanted[2])
    grad->in[2] = TH_reshape(s, TH_sum(s, g, TH_ALL_DIMS & ~2u), &c->in[2]->shape);
}

/* With groups, a plane of the result has only some of the input's. */
static void keepGroupsWhole(const THCall *c, THCuts *cuts) {
  if (((const THConvolution *)c->attrs)->groups > 1)
    cuts->labels = c->op == &weightGradOp ? "b~ b~ > ~" : "b~ ~ > b~";
}

#define ADJOINT_CUTS(labels) \
  .cuts = {labels, .shapeAt = offsetof(Convolution, shape), .refine = keepGroupsWhole}

const THOp TH_convolutionOp = {"convolution",
                               &ConvolutionType,
                               TH_OP_IMAGES | TH_OP_CONVOLVES,
                               .autocast = TH_ALWAYS_NARROW,
                               .weights = TH_IN(1) | TH_IN(2),
                               .optional = TH_IN(2),
                               .reads = {TH_IN(1), TH_IN(0)},
                               .kernel = TH_KERNEL(convolution),
                               .shape = convolutionShape,
                               .run = convolutionRun,
                               .flops = convolutionFlops,
                               .derive = TH_deriveConvolution,
                               .cuts = {"bi~ oi~ +o > bo~", .refine = keepGroupsWhole}};
TH_REGISTER(TH_convolutionOp, 3);

THTensor *TH_convolution(THScope *s, THTensor *x, THTensor *weight, THTensor *bias,
                         const THConvolution *how) {
  return TH_apply(s, &TH_convolutionOp, &(Convolution){*how}, x, weight, bias);
}

THTensor *TH_convolvable(THScope *s, THTensor *x) {
  if (TH_failed()) return NULL;
  if (!TH_backend(x->device)->prefersChannelsLast) return x;
  return TH_autocast(s, TH_convolutionOp.autocast, 0, 1, &x) ? TH_channelsLast(s, x, x->dtype)
                                                             : NULL;
}

/* Checks that the first input of an adjoint is like the result of convolving x with the weight. */
static bool checkAdjoint(const THCall *c, const THTensor *x, const THTensor *weight) {
  THTensor result;
  return TH_declareConvolution(&result, x, weight, NULL, c->attrs) &&
         TH_checkOperand(x, "first input", c->in[0], &result.shape);
}

/* ---- The gradient of the input, from that of the result and the weight ---- */

static bool inputGradShape(const THCall *c) {
  const THShape *shape = &((const Convolution *)c->attrs)->shape;
  THTensor *x = c->out[0];
  return TH_declare(x, c->in[0]->dtype, shape) && checkAdjoint(c, x, c->in[1]) &&
         TH_declareLike(x, x->dtype, shape, c->in[0]);
}

static bool inputGradRun(const THCall *c) {
  return TH_kernels(c->in[0])->convolutionInputGrad(c->out[0], c->in[0], c->in[1], c->attrs,
                                                    c->adding);
}

static void inputGradDerive(THScope *s, const THCall *c, THGradients *grad) {
  THTensor *g = grad->out[0], *gradOut = c->in[0], *weight = c->in[1];
  if (grad->wanted[0]) grad->in[0] = TH_convolution(s, g, weight, NULL, c->attrs);
  if (grad->wanted[1])
    grad->in[1] = applyAdjoint(s, &weightGradOp, gradOut, g, c->attrs, &weight->shape);
}

static const THOp inputGradOp = {"transposedConvolution",
                                 &ConvolutionType,
                                 TH_OP_CAN_ADD | TH_OP_IMAGES | TH_OP_CONVOLVES,
                                 .reads = {TH_IN(1), TH_IN(0)},
                                 .kernel = TH_KERNEL(convolutionInputGrad),
                                 .shape = inputGradShape,
                                 .run = inputGradRun,
                                 .flops = convolutionFlops,
                                 .derive = inputGradDerive,
                                 ADJOINT_CUTS("bo~ oi~ > bi~")};
TH_REGISTER(inputGradOp, 2);

static bool transposedSizes(THShape *shape, const THTensor *x, const THTensor *weight,
                            const THConvolution *how, const int64_t *extra) {
  *shape = x->shape;
  shape->size[1] = weight->size[1] * how->groups;
  for (int d = 0; d < x->dim - 2; d++) {
    THWindow w = windowOf(how, weight, d);
    if (!TH_checkWindow(w)) return false;
    if (extra[d] < 0 || extra[d] >= TH_max(w.stride, w.dilation))
      return TH_fail("the output padding %" PRId64 " must be less than the stride %" PRId64
                     " or the dilation %" PRId64,
                     extra[d], w.stride, w.dilation);
    shape->size[2 + d] =
        (x->size[2 + d] - 1) * w.stride + TH_windowSpan(w) - 2 * w.padding + extra[d];
    if (x->size[2 + d] < 1 || x->size[2 + d] > INT32_MAX || shape->size[2 + d] < 1)
      return TH_fail("dimension %d of %s would have size %" PRId64, 2 + d + TH_INDEX_BASE,
                     TH_describe(x), shape->size[2 + d]);
  }
  return true;
}

/* With an extra of a stride or more, the result convolves to more than x. Zeros stand for that. */
static THTensor *lengthened(THScope *s, THTensor *x, const THConvolution *how,
                            const int64_t *extra) {
  int64_t before[TH_MAX_SPATIAL_DIMS] = {0}, after[TH_MAX_SPATIAL_DIMS], added = 0;
  for (int d = 0; d < x->dim - 2; d++) added += after[d] = extra[d] / how->stride[d];
  return added > 0 ? TH_pad(s, x, x->dim - 2, before, after, TH_PAD_CONSTANT, 0) : x;
}

THTensor *TH_transposedConvolution(THScope *s, THTensor *x, THTensor *weight, THTensor *bias,
                                   const THConvolution *how, const int64_t *extra) {
  THTensor *in[] = {x, weight, bias};
  if (!TH_autocast(s, TH_convolutionOp.autocast, TH_convolutionOp.weights, 3, in)) return NULL;
  x = in[0], weight = in[1], bias = in[2];
  THShape shape;
  if (!checkOperands(x, weight, bias, how->groups, true) ||
      !transposedSizes(&shape, x, weight, how, extra))
    return TH_failedIn(inputGradOp.name);
  THTensor *result =
      applyAdjoint(s, &inputGradOp, lengthened(s, x, how, extra), weight, how, &shape);
  THShape perPlane = {x->dim - 1, {-1, 1, 1, 1}};
  return bias ? TH_add(s, result, TH_reshape(s, bias, &perPlane)) : result;
}

/* ---- The gradient of the weight, from that of the result and the input ---- */

static bool weightGradShape(const THCall *c) {
  return TH_declare(c->out[0], c->in[0]->dtype, &((const Convolution *)c->attrs)->shape) &&
         checkAdjoint(c, c->in[1], c->out[0]);
}

static bool weightGradRun(const THCall *c) {
  const THKernels *kernels = TH_kernels(c->in[0]);
  if (TH_count(c->in[0]) > 0)
    return kernels->convolutionWeightGrad(c->out[0], c->in[0], c->in[1], c->attrs, c->adding);
  if (!c->adding) kernels->fill(c->out[0], 0);
  return true;
}

static void weightGradDerive(THScope *s, const THCall *c, THGradients *grad) {
  THTensor *g = grad->out[0], *gradOut = c->in[0], *x = c->in[1];
  if (grad->wanted[0]) grad->in[0] = TH_convolution(s, x, g, NULL, c->attrs);
  if (grad->wanted[1]) grad->in[1] = applyAdjoint(s, &inputGradOp, gradOut, g, c->attrs, &x->shape);
}

static const THOp weightGradOp = {"convolutionWeightGrad",
                                  &ConvolutionType,
                                  TH_OP_CAN_ADD,
                                  .reads = {TH_IN(1), TH_IN(0)},
                                  .kernel = TH_KERNEL(convolutionWeightGrad),
                                  .shape = weightGradShape,
                                  .run = weightGradRun,
                                  .flops = convolutionFlops,
                                  .derive = weightGradDerive,
                                  ADJOINT_CUTS("bo~ bi~ > oi~")};
TH_REGISTER(weightGradOp, 2);
