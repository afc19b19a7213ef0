/* The product of a large matrix and a vector, which takes as long as reading the matrix does. */
#pragma once

#include "cpu/typed/real.h"

/* out = alpha * matrix * vector + beta * out, or the same with the matrix transposed. The vectors
 * and the matrix's rows are contiguous. If beta is 0, `out` is not read. */
typedef struct Gemv {
  real *out;
  const real *matrix, *vector;
  int64_t rows, columns, stride;
  bool transposed;
  real alpha, beta;
} Gemv;

/* Whether the matrix is large, and has rows that are long but fit the nearest caches. */
static inline bool suitsGemv(const Gemv *product) {
  return product->rows >= 64 && product->columns >= 128 && product->columns <= 16384 &&
         product->rows * product->columns >= 1 << 18;
}

bool TYPED(gemv)(const Gemv *product);
