/* The parts of the convolution op that its fused forms share. */
#pragma once

#include "TH/convolution.h"
#include "engine/op.h"

/* Checks the operands, and declares the result. Of the weight it reads the type and the shape. */
bool TH_declareConvolution(THTensor *out, const THTensor *x, const THTensor *weight,
                           const THTensor *bias, const THConvolution *how);

/* For a call whose inputs begin with x, the weight and the bias, and whose attributes begin with a
 * THConvolution. */
void TH_deriveConvolution(THScope *s, const THCall *c, THGradients *grad);
