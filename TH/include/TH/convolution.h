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

/* A batch of images in the type and the layout in which its device would convolve it fastest. The
 * ops on images keep that layout. */
TH_API TH_INTERNAL THTensor *TH_convolvable(THScope *s, THTensor *x);

/* The adjoint: weight is (planes, result planes / groups, ...). Several sizes of result convolve to
 * x's size; `extra` says by how much each spatial dimension exceeds the smallest. */
TH_API THTensor *TH_transposedConvolution(THScope *s, THTensor *x, THTensor *weight,
                                          TH_OPTIONAL THTensor *bias, const THConvolution *how,
                                          const int64_t *extra);
