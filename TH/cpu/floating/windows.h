/* What the kernels of convolution share: padding an input, and walking over its windows. */
#pragma once

#include "TH/convolution.h"
#include "cpu/floating/contract.h"
#include "cpu/scratch.h"

/* A copy of x with before[d] zeros ahead of spatial dimension d, and zeros after it, in the shape
 * and the layout of `model`. It is followed by `margin` more zeros. NULL for want of memory. */
const THTensor *TYPED(paddedLike)(THScratch *scratch, const THTensor *x, const int64_t *before,
                                  const THTensor *model, int64_t margin);

/* x with its padding and its channels innermost, copied only if it has to be. `margin` more
 * elements can be read after it. */
const THTensor *TYPED(paddedChannelsLast)(THScratch *scratch, const THTensor *x,
                                          const int64_t *padding, int64_t margin);

/* Zeroes all of x but the box that has these places and sizes in its spatial dimensions, which it
 * returns. */
THTensor TYPED(clearAround)(THTensor x, const int64_t *first, const int64_t *count);

static const int64_t ONES[TH_MAX_SPATIAL_DIMS] = {1, 1, 1}, NO_PADDING[TH_MAX_SPATIAL_DIMS] = {0};

/* The batch and the spatial dimensions of `counted`, stepping through x by `steps` elements. */
static inline Axis positions(const THTensor *x, const THTensor *counted, const int64_t *steps) {
  Axis axis = {0};
  extendAxis(&axis, counted->size[0], x->stride[0]);
  for (int d = 0; d < TH_MAX_SPATIAL_DIMS && 2 + d < x->dim; d++)
    extendAxis(&axis, counted->size[2 + d], x->stride[2 + d] * steps[d]);
  return axis;
}
