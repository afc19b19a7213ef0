/* Matrix products. */
#pragma once

#include "TH/tensor.h"

/* alpha * a b + beta * c, for two matrices or two equally long batches of them. c may be NULL, and
 * otherwise expands to the product's shape. It is not read if beta is 0. */
TH_API THTensor *TH_gemm(THScope *s, THTensor *a, THTensor *b, THTensor *c, double alpha,
                         double beta);

/* a b, for two matrices or two batches. */
TH_API THTensor *TH_mm(THScope *s, THTensor *a, THTensor *b);

/* x weight' + bias over the last dimension of x. bias may be NULL. */
TH_API THTensor *TH_linear(THScope *s, THTensor *x, THTensor *weight, THTensor *bias);
