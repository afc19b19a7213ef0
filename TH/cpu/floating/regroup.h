/* Convolutions that Winograd's algorithm takes once their taps are regrouped as planes: those of
 * stride 2 with an even kernel, and those of volumes. */
#pragma once

#include "cpu/floating/depthwise.h"

/* `out` is the convolution's result, or its gradient. */
bool TYPED(suitsRegrouping)(const THTensor *out, const THTensor *weight, const THConvolution *how);

/* The arguments are as for the depthwise kernel. */
bool TYPED(regrouped)(Pass pass, const THTensor *out, const THTensor *x, const THTensor *weight,
                      const real *bias, const THConvolution *how, bool add);
