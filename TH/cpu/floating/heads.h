/* The matrices of attention's tensors, of any floating type and strides, to and from sheets. */
#pragma once

#include <math.h>

#include "cpu/floating/runs.h"

typedef struct Head {
  Elements x;
  int64_t rowStep, step;
} Head;

/* The rows from `first` of one head of x. Heads are counted over the whole batch. */
static inline Head headOf(const THTensor *x, int64_t head, int64_t first) {
  int64_t at = head / x->size[1] * x->stride[0] + head % x->size[1] * x->stride[1];
  return (Head){skip(elementsOf(x), at + first * x->stride[2]), x->stride[2], x->stride[3]};
}

/* A mask of -inf hides even a NaN. */
SPECIALISED real masked(real score, real mask) { return (mask == -INFINITY ? 0 : score) + mask; }

/* The sizes are those of the head. The second makes its rows the columns of the sheet. */
void TYPED(readRows)(Sheet to, Head from, int64_t rows, int64_t columns);
void TYPED(readColumns)(Sheet to, Head from, int64_t rows, int64_t columns);
void TYPED(writeRows)(Head to, Sheet from, int64_t rows, int64_t columns);

/* Whether the next two can read x's heads where they lie. */
static inline bool hasWholeVectors(const THTensor *x) {
  return x->stride[3] == 1 && x->size[3] % LANES == 0;
}

/* out = head vector, and out = vector head. The first writes whole vectors. */
void TYPED(headTimes)(real *out, Head head, const real *vector, int64_t rows, int64_t columns);
void TYPED(timesHead)(real *out, const real *vector, Head head, int64_t rows, int64_t columns);
