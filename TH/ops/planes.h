/* A plane is the last `dims` dimensions of a tensor. This is what the ops that resize planes share.
 */
#pragma once

#include "TH/construct.h"
#include "TH/index.h"
#include "engine/op.h"

static inline bool TH_checkPlanes(const THTensor *x, int dims) {
  return (dims >= 0 && dims <= x->dim) ||
         TH_fail("%s does not have %d dimensions to resize", TH_describe(x), dims);
}

/* Under an autocast, the CPU pools volumes in float. */
static inline THPolicy TH_poolingPolicy(int dims) { return dims == 3 ? TH_FLOAT_ON_CPU : 0; }

/* Sets `shape` to that of x with planes of these sizes. Neither kind of plane may be empty. */
static inline bool TH_resizedShape(THShape *shape, const THTensor *x, int dims,
                                   const int64_t *sizes) {
  if (!TH_checkPlanes(x, dims)) return false;
  *shape = x->shape;
  for (int d = 0, dim = x->dim - dims; d < dims; d++, dim++) {
    if (x->size[dim] < 1 || sizes[d] < 1 || sizes[d] > INT32_MAX)
      return TH_fail("cannot resize dimension %d of %s to %" PRId64, dim + TH_INDEX_BASE,
                     TH_describe(x), sizes[d]);
    shape->size[dim] = sizes[d];
  }
  return TH_checkShape(shape);
}

/* The slices of x along `dim` at whole positions of any type, which count from 0. One that is out
 * of range stands for the nearer end. */
static inline THTensor *TH_slicesAt(THScope *s, THTensor *x, int dim, THTensor *positions) {
  if (TH_failed()) return NULL;
  positions = TH_clamp(s, positions, 0, (double)(x->size[dim] - 1));
  return TH_indexSelect(s, x, dim, TH_addScalar(s, TH_cast(s, positions, TH_LONG), TH_INDEX_BASE));
}

/* `values` with `count` more dimensions of size 1 at its end, to broadcast over those. */
static inline THTensor *TH_withTrailing(THScope *s, THTensor *values, int count) {
  for (; count > 0 && values; count--) values = TH_unsqueeze(s, values, values->dim);
  return values;
}
