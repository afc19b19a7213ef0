#include "TH/arrange.h"

#include <stdlib.h>

#include "TH/construct.h"
#include "TH/index.h"
#include "engine/op.h"

THTensor *TH_dropDims(THScope *s, THTensor *x, THDims dims) {
  if (TH_failed()) return NULL;
  THShape shape = {0};
  for (int d = 0; d < x->dim; d++)
    if (!(dims & 1u << d)) shape.size[shape.dim++] = x->size[d];
  return TH_reshape(s, x, &shape);
}

THTensor *TH_broadcastWith(THScope *s, THTensor *x, THTensor *other) {
  if (TH_failed()) return NULL;
  THShape shape = x->shape;
  if (!TH_broadcast(&shape, &other->shape))
    return TH_fail("sizes %s and %s do not broadcast", TH_describeShape(&x->shape),
                   TH_describeShape(&other->shape));
  return TH_sameShape(&shape, &x->shape) ? x : TH_expand(s, x, &shape);
}

THTensor *TH_flatten(THScope *s, THTensor *x, int first, int last) {
  if (TH_failed() || (x->dim == 0 && !(x = TH_unsqueeze(s, x, 0)))) return NULL;
  if (!TH_checkDim(x, &first) || !TH_checkDim(x, &last)) return TH_failedIn("flatten");
  if (first > last)
    return TH_fail("flatten: dimension %d comes after dimension %d", first + TH_INDEX_BASE,
                   last + TH_INDEX_BASE);
  THShape shape = x->shape;
  shape.dim -= last - first;
  shape.size[first] = TH_product(&x->shape, first, last + 1);
  for (int d = first + 1; d < shape.dim; d++) shape.size[d] = x->size[d + last - first];
  return TH_reshape(s, x, &shape);
}

THTensor *TH_stack(THScope *s, int count, THTensor **tensors, int dim) {
  if (TH_failed()) return NULL;
  if (count < 1) return TH_fail("stack: the list of tensors is empty");
  for (int i = 1; i < count; i++)
    if (!TH_sameShape(&tensors[0]->shape, &tensors[i]->shape))
      return TH_fail("stack: tensor %d is %s, but the first is %s", i + TH_INDEX_BASE,
                     TH_describe(tensors[i]), TH_describe(tensors[0]));
  THTensor **slices = TH_calloc(count, sizeof(THTensor *));
  if (!slices) return NULL;
  for (int i = 0; i < count; i++) slices[i] = TH_unsqueeze(s, tensors[i], dim);
  THTensor *stack = TH_cat(s, count, slices, dim);
  free(slices);
  return stack ? stack : TH_failedIn("stack");
}

static THTensor *rollAlong(THScope *s, THTensor *x, int dim, int64_t shift) {
  if (TH_failed()) return NULL;
  if (!TH_checkDim(x, &dim)) return TH_failedIn("roll");
  int64_t size = x->size[dim], wrapped = size > 0 ? (shift % size + size) % size : 0;
  if (wrapped == 0) return x;
  THTensor *parts[] = {TH_narrow(s, x, dim, size - wrapped, wrapped),
                       TH_narrow(s, x, dim, 0, size - wrapped)};
  return TH_cat(s, 2, parts, dim);
}

THTensor *TH_roll(THScope *s, THTensor *x, const THShape *shifts, const THShape *dims) {
  if (TH_failed()) return NULL;
  if (shifts->dim != TH_max(dims->dim, 1))
    return TH_fail("roll: got %d shifts for %d dimensions", shifts->dim, dims->dim);
  if (dims->dim == 0)
    return TH_reshape(s, TH_roll(s, TH_flatten(s, x, 0, -1), shifts, TH_SHAPE(0)), &x->shape);
  THTensor *rolled = x;
  for (int i = 0; i < dims->dim; i++)
    rolled = rollAlong(s, rolled, (int)dims->size[i], shifts->size[i]);
  return rolled == x ? TH_clone(s, x) : rolled;
}

THTensor *TH_flipDims(THScope *s, THTensor *x, THDims dims) {
  if (TH_failed()) return NULL;
  THTensor *flipped = x;
  for (int d = 0; d < x->dim; d++)
    if (dims & 1u << d && x->size[d] > 1) flipped = TH_flip(s, flipped, d);
  return flipped == x ? TH_clone(s, x) : flipped;
}
