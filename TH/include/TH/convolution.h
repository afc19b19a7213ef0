/* Convolution (strictly, correlation) over one to three dimensions. */
#pragma once

#include "TH/tensor.h"

enum { TH_MAX_SPATIAL_DIMS = 3 };

/* The arrays have an entry for each spatial dimension, outermost first. */
typedef struct THConvolution {
  int64_t stride[TH_MAX_SPATIAL_DIMS], padding[TH_MAX_SPATIAL_DIMS], dilation[TH_MAX_SPATIAL_DIMS];
  int64_t groups;
} THConvolution;

/* x is (batch, planes, ...) and weight (result planes, planes / groups, ...). bias may be NULL. */
TH_API THTensor *TH_convolution(THScope *s, THTensor *x, THTensor *weight,
                                TH_OPTIONAL THTensor *bias, const THConvolution *how);

/* The adjoint: weight is (planes, result planes / groups, ...). Several sizes of result convolve to
 * x's size; `extra` says by how much each spatial dimension exceeds the smallest. */
TH_API THTensor *TH_transposedConvolution(THScope *s, THTensor *x, THTensor *weight,
                                          TH_OPTIONAL THTensor *bias, const THConvolution *how,
                                          const int64_t *extra);
