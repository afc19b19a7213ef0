/* The products of a large matrix and a few vectors, which take about as long as reading the matrix
 * does. */
#pragma once

#include "cpu/typed/elements.h"

enum { MOST_VECTORS = 8 };

/* Element i of vector v is x[v * step + i * stride], for the first matrix of the batch. */
typedef struct Vectors {
  Elements x;
  int64_t step, stride, batchStride;
} Vectors;

/* For each of `batch` matrices and each of its `count` vectors, out = alpha * matrix * in + beta *
 * out, or the same with the matrix transposed. The matrix's rows are contiguous. If beta is 0,
 * `out` is not read. */
typedef struct Gemv {
  Vectors out, in;
  int64_t batch, count;
  Elements matrix;
  int64_t rows, columns, stride, batchStride;
  bool transposed;
  real alpha, beta;
} Gemv;

/* Whether the matrix is large, and has long rows. With one vector of reals the rival is BLAS, which
 * is better than a contraction on the smaller ones. */
static inline bool suitsGemv(const Gemv *p) {
  if (p->count == 1 && isNarrow(p->matrix)) return p->rows >= 8 && p->columns >= 32;
  return p->count <= MOST_VECTORS && (p->count > 1 || p->batch == 1) && p->rows >= 64 &&
         p->columns >= 128 && p->rows * p->columns >= 1 << 18;
}

bool TYPED(gemv)(const Gemv *product);
