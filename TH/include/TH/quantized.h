/* Weights in 8 or 4 bits.
 *
 * Each row of a matrix is cut into *blocks* of 32 numbers, each of which is stored as its block's
 * scale times the level that a code stands for. A quantised matrix is two contiguous tensors, and
 * formulas/quantized.h has the rest:
 *
 *   codes    bytes,     (rows / 16, columns / 32, 64 * bits)
 *   scales   bfloat16s, (rows / 16, columns / 32, 16)
 *
 * The quotients are rounded up, so each function is also told the size of the matrix. */
#pragma once

#include "TH/tensor.h"

/* The codes of a floating matrix. Each block gets the scale, of several that are tried, with the
 * least squared error. A block that is not finite becomes NaNs. */
TH_API THTensor *TH_quantize(THScope *s, THTensor *weight, int bits, THTensor **scales);

/* The matrix in floats, or those of its rows that a vector of longs names. */
TH_API THTensor *TH_dequantize(THScope *s, THTensor *codes, THTensor *scales, int64_t rows,
                               int64_t columns, TH_OPTIONAL THTensor *chosen);

/* x weight' + bias over the last dimension of x, in x's type. The products are of integers: each
 * block of x is first rounded to 255 even steps between plus and minus its largest
 * element. The gradient of x passes straight through that. */
TH_API THTensor *TH_quantizedLinear(THScope *s, THTensor *x, THTensor *codes, THTensor *scales,
                                    int64_t rows, int64_t columns, TH_OPTIONAL THTensor *bias);
