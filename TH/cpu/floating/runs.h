/* Work on runs of contiguous elements, for the kernels that go row by row. */
#pragma once

#include "core/backend.h"
#include "cpu/scratch.h"
#include "cpu/typed/elements.h"

/* The elements of x in row-major order. The data is NULL for want of memory. */
static inline Elements rowMajor(THScratch *scratch, const THTensor *x) {
  return elementsOf(THScratch_contiguous(scratch, x));
}

/* The same as reals, for a small tensor such as a bias. NULL also if x is. */
static inline const real *realsOf(THScratch *scratch, const THTensor *x) {
  Elements all = x ? rowMajor(scratch, x) : ofReals(NULL);
  if (!isNarrow(all)) return realsIn(all);
  real *buffer = THScratch_array(scratch, TH_count(x), sizeof(real));
  return buffer ? readRun(all, 0, TH_count(x), buffer) : NULL;
}

/* The same for any type, such as that of indices. */
static inline void *dataOf(THScratch *scratch, const THTensor *x) {
  return x && (x = THScratch_contiguous(scratch, x)) ? TH_data(x) : NULL;
}

/* Room in which threads work on runs of narrow elements. Reals need none, and get none. */
typedef struct Buffers {
  real *data;
  int64_t step;
} Buffers;

static inline Buffers buffersFor(THScratch *scratch, Elements x, int64_t count, int64_t length) {
  if (!isNarrow(x)) return (Buffers){0};
  int64_t step = TH_ceilDiv(length, 16) * 16; /* whole cache lines */
  return (Buffers){THScratch_array(scratch, count, step * sizeof(real)), step};
}

static inline real *bufferOf(Buffers all, int64_t i) {
  return all.data ? all.data + i * all.step : NULL;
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
