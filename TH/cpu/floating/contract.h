/* Matrix products whose rows and columns each run over several dimensions of a tensor.
 *
 * A convolution and both its adjoints are such products, on any layout. Operands are gathered a
 * panel at a time into the form that the inner loop reads, so no unfolded copy ever exists whole,
 * nor a widened one of a narrow operand. */
#pragma once

#include "cpu/typed/elements.h"

enum { AXIS_DIMS = 4 };

/* One index of a matrix, as nested dimensions, outermost first. Strides may be negative. */
typedef struct Axis {
  int dims;
  int64_t size[AXIS_DIMS], stride[AXIS_DIMS];
} Axis;

static inline void extendAxis(Axis *axis, int64_t size, int64_t stride) {
  axis->size[axis->dims] = size;
  axis->stride[axis->dims++] = stride;
}

static inline const char *storageEnd(const THTensor *x) {
  return (const char *)x->storage->data + (x->storage->size << TH_dtypeShift(x->dtype));
}

typedef struct Matrix {
  Elements x;
  const char *end; /* of the memory that may be read, which may lie past the matrix's own */
  Axis rows, columns;
  int64_t batchStride;
} Matrix;

/* For each of `batch` products, c[i][j] = bias[i] + scale * the sum over k of a[i][k] b[j][k]. A
 * narrow c is rounded once. */
typedef struct Contraction {
  Matrix a, b, c;
  int64_t batch;
  real scale;
  const real *bias;   /* NULL, or contiguous, for all the rows of the batch in turn */
  real beta;          /* unless 0, this times c takes the place of a bias */
  bool biasOnColumns; /* bias[j], not bias[i] */
} Contraction;

bool TYPED(contract)(const Contraction *product);
