/* Joining and tiling. */
#include <stdlib.h>

#include "TH/construct.h"
#include "ops/known.h"

static bool catShape(const THCall *c) {
  int dim = ((const Cat *)c->attrs)->dim;
  const THTensor *first = c->in[0];
  if (!TH_checkAxis(first, dim)) return false;
  THShape shape = first->shape;
  int64_t length = 0;
  bool channelsLast = !((const Cat *)c->attrs)->contiguous;
  for (int i = 0; i < c->inputCount; i++) {
    const THTensor *x = c->in[i];
    if (!TH_checkSameType(first, x)) return false;
    if (x->dim == shape.dim) shape.size[dim] = x->size[dim];
    if (!TH_sameShape(&x->shape, &shape))
      return TH_fail("sizes %s and %s differ outside dimension %d", TH_describeShape(&first->shape),
                     TH_describeShape(&x->shape), dim + TH_INDEX_BASE);
    if (__builtin_add_overflow(length, x->size[dim], &length))
      return TH_fail("the result would have too many elements");
    channelsLast &= TH_isChannelsLast(x);
  }
  shape.size[dim] = length;
  return (channelsLast ? TH_declareChannelsLast : TH_declare)(c->out[0], first->dtype, &shape);
}

static bool catRun(const THCall *c) {
  int dim = ((const Cat *)c->attrs)->dim;
  THTensor place = *c->out[0];
  for (int i = 0; i < c->inputCount; i++) {
    place.size[dim] = c->in[i]->size[dim];
    if (place.size[dim] > 0) TH_kernels(&place)->copy(&place, c->in[i]);
    place.offset += place.size[dim] * place.stride[dim];
  }
  return true;
}

static void catDerive(THScope *s, const THCall *c, THGradients *grad) {
  int dim = ((const Cat *)c->attrs)->dim;
  int64_t start = 0;
  for (int i = 0; i < c->inputCount; start += c->in[i++]->size[dim])
    if (grad->wanted[i]) grad->in[i] = TH_narrow(s, grad->out[0], dim, start, c->in[i]->size[dim]);
}

const THOp TH_catOp = {"cat",
                       &CatType,
                       .shape = catShape,
                       .run = catRun,
                       .derive = catDerive,
                       .cuts = {"* > *", TH_CUT_LINEAR, .refine = TH_alongItsDim}};
TH_REGISTER(TH_catOp, TH_VARIADIC);

static THTensor *join(THScope *s, int count, THTensor **tensors, int dim, bool contiguous) {
  if (TH_failed()) return NULL;
  if (count < 1) return TH_fail("cat: the list of tensors is empty");
  if (!TH_checkDim(tensors[0], &dim)) return TH_failedIn("cat");
  return TH_applyCall(s, &(THCall){&TH_catOp, &(Cat){dim, contiguous}, count, tensors, {NULL}});
}

THTensor *TH_cat(THScope *s, int count, THTensor **tensors, int dim) {
  return join(s, count, tensors, dim, false);
}

static THTensor *padded(THScope *s, THTensor *x, int dims) {
  for (int d = x->dim; d < dims; d++) x = TH_unsqueeze(s, x, d);
  return x;
}

THTensor *TH_catPadded(THScope *s, int count, THTensor **tensors, int dim) {
  if (TH_failed() || count < 1) return TH_cat(s, count, tensors, dim);
  if (dim >= TH_MAX_DIMS)
    return TH_fail("cat: a tensor can have up to %d dimensions, not %d", TH_MAX_DIMS, dim + 1);
  int dims = dim < 0 ? 1 : dim + 1, kept = 0;
  for (int i = 0; i < count; i++) {
    if (TH_promotedType(s, tensors[0]->dtype, tensors[i]->dtype) < 0 &&
        !TH_checkSameType(tensors[0], tensors[i]))
      return TH_failedIn("cat");
    if (TH_count(tensors[i]) > 0 && tensors[i]->dim > dims) dims = tensors[i]->dim;
  }
  THTensor **parts = TH_calloc(count, sizeof(THTensor *));
  if (!parts) return NULL;
  for (int i = 0; i < count; i++)
    if (TH_count(tensors[i]) > 0) parts[kept++] = padded(s, tensors[i], dims);
  THTensor *joined =
      kept > 0 ? join(s, kept, parts, dim, true) : TH_zeros(s, tensors[0], TH_SHAPE(0));
  free(parts);
  return joined;
}

/* Each dimension that repeats gets an expanded one before it, and a copy then merges the pairs. */
THTensor *TH_repeat(THScope *s, THTensor *x, const THShape *times) {
  if (TH_failed()) return NULL;
  if (times->dim < x->dim)
    return TH_fail("repeatTensor: %s needs at least %d counts, not %d", TH_describe(x), x->dim,
                   times->dim);
  THShape tile = {0}, tiles = {0}, whole = {.dim = times->dim};
  for (int d = 0, own = x->dim - times->dim; d < times->dim; d++, own++) {
    int64_t count = times->size[d], size = own < 0 ? 1 : x->size[own];
    if (count < 0 || __builtin_mul_overflow(count, size, &whole.size[d]))
      return TH_fail("repeatTensor: cannot repeat %s %" PRId64 " times", TH_describe(x), count);
    if (tiles.dim + (count != 1) + (size != 1) > TH_MAX_DIMS)
      return TH_fail("repeatTensor: more than %d sizes and counts differ from 1", TH_MAX_DIMS);
    if (count != 1) {
      tile.size[tile.dim++] = 1;
      tiles.size[tiles.dim++] = count;
    }
    if (size != 1) tile.size[tile.dim++] = tiles.size[tiles.dim++] = size;
  }
  return TH_view(s, TH_clone(s, TH_expand(s, TH_view(s, x, &tile), &tiles)), &whole);
}
