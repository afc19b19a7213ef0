/* Matrix products. */
#pragma once

#include "TH/tensor.h"

/* alpha * a b + beta * c, for two matrices or two equally long batches of them. c may be NULL, and
 * otherwise expands to the product's shape. It is not read if beta is 0. */
TH_API THTensor *TH_gemm(THScope *s, THTensor *a, THTensor *b, TH_OPTIONAL THTensor *c,
                         double alpha, double beta);

/* a b, for two matrices or two batches. */
TH_API THTensor *TH_mm(THScope *s, THTensor *a, THTensor *b);

/* alpha * a b, where a zero cancels an infinity or a NaN, in the gradients too. */
TH_API THTensor *TH_strongMm(THScope *s, THTensor *a, THTensor *b, double alpha);

/* x weight' + bias over the last dimension of x. bias may be NULL. */
TH_API THTensor *TH_linear(THScope *s, THTensor *x, THTensor *weight, TH_OPTIONAL THTensor *bias);

/* Torch7's products: beta * c + alpha * the product. As in TH_gemm, c may be NULL. */

/* Of two matrices. */
TH_API THTensor *TH_addmm(THScope *s, THTensor *a, THTensor *b, TH_OPTIONAL THTensor *c,
                          double alpha, double beta);

/* Of a matrix and a vector. */
TH_API THTensor *TH_addmv(THScope *s, THTensor *a, THTensor *b, TH_OPTIONAL THTensor *c,
                          double alpha, double beta);

/* The outer product of two vectors. */
TH_API THTensor *TH_addr(THScope *s, THTensor *a, THTensor *b, TH_OPTIONAL THTensor *c,
                         double alpha, double beta);

/* Of two batches of matrices, pair by pair. */
TH_API THTensor *TH_baddbmm(THScope *s, THTensor *a, THTensor *b, TH_OPTIONAL THTensor *c,
                            double alpha, double beta);

/* The sum of those over the batch. */
TH_API THTensor *TH_addbmm(THScope *s, THTensor *a, THTensor *b, TH_OPTIONAL THTensor *c,
                           double alpha, double beta);

/* The sum of the products of equally many elements, as a 1x1 matrix. Integers give a long. */
TH_API THTensor *TH_dot(THScope *s, THTensor *x, THTensor *y);

/* gain * the squared distance from each x[i] to each y[j]. */
TH_API THTensor *TH_match(THScope *s, THTensor *x, THTensor *y, double gain);
