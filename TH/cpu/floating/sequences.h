/* Convolution along one dimension, and its adjoints, by Winograd's algorithm: up to half the
 * products, for any number of taps, stride and dilation. */
#pragma once

#include "cpu/floating/depthwise.h"

/* Whether the algorithm applies to the convolution that gives `out`, and would be faster. */
bool TYPED(suitsSequences)(const THTensor *out, const THShape *weight, const THConvolution *how);

/* The pass says which of the three tensors it writes. `bias` is NULL or contiguous. */
bool TYPED(convolveSequences)(Pass pass, const THTensor *out, const THTensor *x,
                              const THTensor *weight, const real *bias, const THConvolution *how,
                              bool add);
