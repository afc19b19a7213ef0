/* The cross product. */
#pragma once

#include "TH/tensor.h"

/* The cross products of the vectors that lie along `dim` of a and b, which have one shape. */
TH_API THTensor *TH_cross(THScope *s, THTensor *a, THTensor *b, THDim dim);
