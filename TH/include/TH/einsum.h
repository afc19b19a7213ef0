/* Products of tensors of any number of dimensions. Each comes down to TH_mm. */
#pragma once

#include "TH/tensor.h"

/* The matrix product over the last two dimensions, with the others broadcast. A vector counts as a
 * row on the left and as a column on the right, and its dimension is left out of the result. */
TH_API THTensor *TH_matmul(THScope *s, THTensor *a, THTensor *b);

/* Einstein's summation, such as "ij,jk->ik". Each letter names a dimension and "..." stands for the
 * unnamed ones; both broadcast. Without "->" the result has the unnamed dimensions, and then in
 * ASCII order the letters that occur once. Operands are multiplied from left to right. */
TH_API THTensor *TH_einsum(THScope *s, const char *equation, int count, THTensor **operands);
