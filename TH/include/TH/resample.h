/* Changing the size of the last dimensions of a tensor, by padding, interpolating or pooling.
 * Arrays have an entry for each of the last `dims` dimensions, outermost first. Results are new
 * tensors. */
#pragma once

#include "TH/tensor.h"

/* What surrounds 1 2 3, when two elements are added on each side. */
typedef int32_t THPadding;
enum {
  TH_PAD_CONSTANT,  /* v v 1 2 3 v v */
  TH_PAD_REFLECT,   /* 3 2 1 2 3 2 1: the amounts must be less than the size */
  TH_PAD_REPLICATE, /* 1 1 1 2 3 3 3 */
  TH_PAD_CIRCULAR   /* 2 3 1 2 3 1 2: the amounts must not exceed the size */
};

/* A negative amount crops. `value` is the constant. */
TH_API THTensor *TH_pad(THScope *s, THTensor *x, int dims, const int64_t *before,
                        const int64_t *after, THPadding mode, double value);

typedef int32_t THInterpolation;
enum {
  TH_INTERPOLATE_NEAREST,
  TH_INTERPOLATE_NEAREST_EXACT, /* takes the cell that holds the centre of a cell of the result */
  TH_INTERPOLATE_LINEAR,
  TH_INTERPOLATE_CUBIC,

  /* Against aliasing, these widen their filters by as much as they shrink x, as Pillow does. */
  TH_INTERPOLATE_SMOOTH_LINEAR,
  TH_INTERPOLATE_SMOOTH_CUBIC,
  TH_INTERPOLATE_SMOOTH_LANCZOS
};

/* Elements are cells. The outer edges of the result meet those of x, or with `alignCorners` the
 * centres of their outermost cells do. `factors` is NULL, or holds the magnifications from which
 * `sizes` were rounded down. Nearest takes the cell in which a cell of the result starts. */
TH_API THTensor *TH_interpolate(THScope *s, THTensor *x, int dims, const int64_t *sizes,
                                const double *factors, THInterpolation mode, bool alignCorners);

/* Pooling to the given sizes. Of n windows over m elements, window i reaches from floor(i m / n) up
 * to ceil((i + 1) m / n). Maxima and *indices are as for TH_maxPool. */
TH_API THTensor *TH_adaptiveAveragePool(THScope *s, THTensor *x, int dims, const int64_t *sizes);
TH_API THTensor *TH_adaptiveMaxPool(THScope *s, THTensor *x, int dims, const int64_t *sizes,
                                    TH_OPTIONAL THTensor **indices);

/* Max pooling to the given sizes with windows of size `window`, whose strides are rounded from a
 * fraction. `phases` has a row for each plane of x, with a number in [0, 1) for each dimension that
 * decides where the longer strides fall. */
TH_API THTensor *TH_fractionalMaxPool(THScope *s, THTensor *x, int dims, const int64_t *sizes,
                                      const int64_t *window, THTensor *phases,
                                      TH_OPTIONAL THTensor **indices);

/* Planes of zeros of the given sizes, with each element of x where a max pooling's `indices` say.
 */
TH_API THTensor *TH_maxUnpool(THScope *s, THTensor *x, int dims, const int64_t *sizes,
                              THTensor *indices);
