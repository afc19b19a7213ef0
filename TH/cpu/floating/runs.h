/* Work on runs of contiguous elements, for the kernels that go row by row. */
#pragma once

#include "core/backend.h"
#include "cpu/scratch.h"
#include "cpu/typed/real.h"

/* The elements of x in row-major order, or NULL for want of memory. */
static inline const real *elements(THScratch *scratch, const THTensor *x) {
  x = THScratch_contiguous(scratch, x);
  return x ? realData(x) : NULL;
}

enum { SUM_RUN = 512 };

/* The sum of `term` for i from 0 to below `length`. Short runs add up in `real`, which is fast, and
 * their sums in double, which is accurate. */
/* clang-format off */
#define SUM(i, length, term) __extension__({                \
  double sum_ = 0;                                          \
  for (int64_t at_ = 0; at_ < (length); at_ += SUM_RUN) {   \
    int64_t end_ = TH_min(at_ + SUM_RUN, length);           \
    real part_ = 0;                                         \
    _Pragma("omp simd reduction(+ : part_)")                \
    for (int64_t i = at_; i < end_; i++) part_ += (term);   \
    sum_ += part_;                                          \
  }                                                         \
  sum_;                                                     \
})
/* clang-format on */

static inline bool hasNan(const real *x, int64_t length) {
  int found = 0;
#pragma omp simd reduction(| : found)
  for (int64_t i = 0; i < length; i++) found |= isNan(x[i]);
  return found;
}

/* A view of a matrix. */
typedef struct Sheet {
  real *data;
  int64_t rowStep, step;
} Sheet;

static inline real *rowOf(Sheet x, int64_t i) { return x.data + i * x.rowStep; }

/* out += the first row of a times b, without the terms in which a factor is zero. */
void TYPED(addStrongProduct)(real *out, int64_t columns, Sheet a, Sheet b, int64_t depth);

/* Applies a dropout to `count` elements, the first of which has this position. out may be x. */
void TYPED(dropRun)(real *out, const real *x, int64_t count, int64_t position,
                    const THDropout *how);
