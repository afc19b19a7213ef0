/* Running sums and products. They accumulate in double or in 64-bit integers, and the result has
 * x's type and shape. A negative dimension counts from the end. */
#pragma once

#include "TH/tensor.h"

TH_API THTensor *TH_cumsum(THScope *s, THTensor *x, THDim dim);
TH_API THTensor *TH_cumprod(THScope *s, THTensor *x, THDim dim);
