#include "TH/pooling.h"

#include "TH/index.h"
#include "TH/resample.h"
#include "ops/planes.h"
#include "ops/window.h"

/* The last two describe the pooled input, for the gradient. */
TH_ATTRS(Pooling, THPooling how; THShape shape; bool channelsLast;);

static const THOp poolGradOp;

static bool keepsChannelsLast(const THTensor *x, const THPooling *how) {
  return x->dim == how->dims + 2 && TH_isChannelsLast(x);
}

static bool declare(THTensor *x, THDtype dtype, const THShape *shape, bool channelsLast) {
  return (channelsLast && shape->dim >= 2 ? TH_declareChannelsLast : TH_declare)(x, dtype, shape);
}

/* Checks that x can be pooled, and gives the shape of the result. */
static bool checkPooling(const THTensor *x, const THPooling *how, THShape *shape) {
  if (how->dims < 1 || how->dims > TH_MAX_SPATIAL_DIMS || x->dim < how->dims)
    return TH_fail("cannot pool %s over %d dimensions", TH_describe(x), how->dims);
  *shape = x->shape;
  for (int d = 0, dim = x->dim - how->dims; d < how->dims; d++, dim++) {
    THWindow w = {how->size[d], how->stride[d], how->padding[d], how->dilation[d]};
    if (!(shape->size[dim] = TH_windowCount(w, x, dim, how->ceil))) return false;
    if (w.padding > w.size / 2 || (w.padding > 0 && x->size[dim] < w.dilation))
      return TH_fail("with padding %" PRId64 " a kernel of size %" PRId64 " could miss the input",
                     w.padding, w.size);
  }
  if (TH_product(&x->shape, x->dim - how->dims, x->dim) > INT32_MAX / 2)
    return TH_fail("the planes of %s have more than %d elements", TH_describe(x), INT32_MAX / 2);
  return true;
}

static bool poolShape(const THCall *c) {
  const THTensor *x = c->in[0];
  THShape shape;
  if (!checkPooling(x, c->attrs, &shape)) return false;
  bool channelsLast = keepsChannelsLast(x, c->attrs);
  return declare(c->out[0], x->dtype, &shape, channelsLast) &&
         (!c->out[1] || declare(c->out[1], TH_INT, &shape, channelsLast));
}

static bool poolRun(const THCall *c) {
  return TH_kernels(c->in[0])->pool(c->out[0], c->out[1], c->in[0], c->attrs);
}

static void poolDerive(THScope *s, const THCall *c, THGradients *grad) {
  Pooling attrs = {*(const THPooling *)c->attrs, c->in[0]->shape,
                   keepsChannelsLast(c->in[0], c->attrs)};
  grad->in[0] = TH_apply(s, &poolGradOp, &attrs, grad->out[0], c->out[1]);
}

static void keepPlanesWhole(const THCall *c, THCuts *cuts) {
  cuts->along = TH_ALL_DIMS << (c->in[0]->dim - ((const THPooling *)c->attrs)->dims);
}

#define BY_PLANES(...) .cuts = {"* > *", .refine = keepPlanesWhole, __VA_ARGS__}

static const THOp maxPoolOp = {"maxPool",          &PoolingType,         TH_OP_IMAGES,
                               .extraOutputs = 1,  .reads = {TH_OUT(1)}, .kernel = TH_KERNEL(pool),
                               .shape = poolShape, .run = poolRun,       .derive = poolDerive,
                               BY_PLANES()};
TH_REGISTER(maxPoolOp, 1);

static const THOp averagePoolOp = {
    "averagePool",      &PoolingType,   TH_OP_IMAGES,         .kernel = TH_KERNEL(pool),
    .shape = poolShape, .run = poolRun, .derive = poolDerive, BY_PLANES()};
TH_REGISTER(averagePoolOp, 1);

THTensor *TH_maxPool(THScope *s, THTensor *x, const THPooling *how, THTensor **indices) {
  TH_autocast(s, TH_poolingPolicy(how->dims), 0, 1, &x);
  THCall call = TH_CALL(&maxPoolOp, &(Pooling){*how}, x);
  TH_applyCall(s, &call);
  if (indices) *indices = call.out[1];
  return call.out[0];
}

THTensor *TH_averagePool(THScope *s, THTensor *x, const THPooling *how) {
  TH_autocast(s, TH_poolingPolicy(how->dims), 0, 1, &x);
  return TH_apply(s, &averagePoolOp, &(Pooling){*how}, x);
}

/* Once the padding is spelled out every window is whole, so all averages have one divisor. With
 * `ceil` there is room for any window that could be kept, so that no size is in the padding. */
THTensor *TH_sumPool(THScope *s, THTensor *x, const THPooling *how, double divisor) {
  if (TH_failed()) return NULL;
  THShape result;
  if (!checkPooling(x, how, &result)) return TH_failedIn("sumPool");
  THPooling whole = *how;
  int64_t after[TH_MAX_SPATIAL_DIMS];
  double area = 1;
  whole.ceil = false;
  for (int d = 0; d < how->dims; d++) {
    THWindow w = {how->size[d], how->stride[d], how->padding[d], how->dilation[d]};
    after[d] = how->ceil ? TH_min(w.padding + w.stride, TH_windowSpan(w)) - 1 : w.padding;
    whole.padding[d] = 0;
    area *= (double)w.size;
  }
  THTensor *padded =
      TH_pad(s, TH_widened(s, x), how->dims, how->padding, after, TH_PAD_CONSTANT, 0);
  THTensor *sums = TH_mulScalar(s, TH_averagePool(s, padded, &whole), area / divisor);
  return TH_narrowedLike(s, sums, x, TH_poolingPolicy(how->dims));
}

static bool poolGradShape(const THCall *c) {
  const Pooling *a = c->attrs;
  const THTensor *g = c->in[0], *indices = c->in[1];
  THShape pooled;
  if (!declare(c->out[0], g->dtype, &a->shape, a->channelsLast) ||
      !checkPooling(c->out[0], &a->how, &pooled) || !TH_checkOperand(g, "gradient", g, &pooled))
    return false;
  if (a->channelsLast && a->shape.dim != a->how.dims + 2)
    return TH_fail("%s has no channels to put last", TH_describe(c->out[0]));
  return !indices || (indices->dtype == TH_INT && TH_sameShape(&indices->shape, &pooled)) ||
         TH_fail("the indices must be ints of size %s, and cannot be %s", TH_describeShape(&pooled),
                 TH_describe(indices));
}

static bool poolGradRun(const THCall *c) {
  return TH_kernels(c->in[0])->poolGrad(c->out[0], c->in[0], c->in[1], c->attrs);
}

static void poolGradDerive(THScope *s, const THCall *c, THGradients *grad) {
  const THPooling *how = c->attrs;
  THTensor *g = grad->out[0], *indices = c->in[1];
  if (!indices) {
    grad->in[0] = TH_averagePool(s, g, how);
    return;
  }
  const THShape *planes = TH_SHAPE(TH_product(&g->shape, 0, g->dim - how->dims), -1);
  THTensor *winners = TH_reshape(s, TH_cast(s, indices, TH_LONG), planes);
  grad->in[0] = TH_reshape(s, TH_gather(s, TH_reshape(s, g, planes), 1, winners), &indices->shape);
}

static const THOp poolGradOp = {"poolGrad",
                                &PoolingType,
                                .optional = TH_IN(1),
                                .reads = {TH_IN(1)},
                                .kernel = TH_KERNEL(poolGrad),
                                .shape = poolGradShape,
                                .run = poolGradRun,
                                .derive = poolGradDerive,
                                BY_PLANES(.shapeAt = offsetof(Pooling, shape))};
TH_REGISTER(poolGradOp, 2);
