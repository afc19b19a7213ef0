/* Convolution and its adjoints by Winograd's algorithm along the last dimension alone: down to half
 * the products, for any kernel, stride and dilation. */
#pragma once

#include "cpu/floating/depthwise.h"

/* Whether the algorithm applies to the convolution that gives `out`, and would be faster. */
bool TYPED(suitsLines)(const THTensor *out, const THShape *weight, const THConvolution *how);

/* The pass says which of the three tensors it writes. `bias` is NULL or contiguous. */
bool TYPED(convolveLines)(Pass pass, const THTensor *out, const THTensor *x, const THTensor *weight,
                          const real *bias, const THConvolution *how, bool add);
