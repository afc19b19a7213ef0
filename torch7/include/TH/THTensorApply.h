/* Loops over the elements of tensors, or over their slices along a dimension. For a tensor named x,
 * the code in a loop has x_data, which points to the element or the slice, and x_size and x_stride,
 * which describe the slice or the run of evenly spaced elements that it is in. */
#ifndef TH7_TENSOR_APPLY_H
#define TH7_TENSOR_APPLY_H

#include "TH.h"

/* Counts through the first `dims` dimensions but `skipped`. */
typedef struct THCursor {
  const long *size, *stride;
  int dims, skipped;
  long count, offset, position[16];
} THCursor;

static __inline__ THCursor THCursor_start(const long *size, const long *stride, int dims,
                                          int skip) {
  THCursor cursor = {size, stride, dims, skip, dims > 0, 0, {0}};
  while (dims-- > 0) cursor.count *= size[dims];
  return cursor;
}

/* Leaves out the last dimensions, as far as they form one run. Returns the length of that. */
static __inline__ long THCursor_takeRun(THCursor *cursor, long step) {
  long length = 1;
  while (cursor->dims > 0 && cursor->stride[cursor->dims - 1] == length * step)
    length *= cursor->size[--cursor->dims];
  return length;
}

static __inline__ int THCursor_next(THCursor *cursor) {
  int d = cursor->dims;
  while (d-- > 0) {
    if (d == cursor->skipped) continue;
    cursor->offset += cursor->stride[d];
    if (++cursor->position[d] < cursor->size[d]) return 1;
    cursor->offset -= cursor->size[d] * cursor->stride[d];
    cursor->position[d] = 0;
  }
  return 0;
}

static __inline__ void THCursor_checkPaired(const THCursor *a, const THCursor *b) {
  int d = a->skipped < 0 ? 0 : a->dims;
  if (a->skipped < 0 && a->count != b->count)
    THError("inconsistent tensor size: %ld elements and %ld", a->count, b->count);
  if (a->skipped >= 0 && a->dims != b->dims)
    THError("inconsistent tensor size: %d dimensions and %d", a->dims, b->dims);
  while (d-- > 0)
    if (d != a->skipped && a->size[d] != b->size[d])
      THError("inconsistent tensor size: %ld and %ld in dimension %d", a->size[d], b->size[d],
              d + 1);
}

static __inline__ int THCursor_checkDimension(int dim, int dims) {
  if (dim < 0 || dim >= dims) THError("invalid dimension %d of %d", dim + 1, dims);
  return dim;
}

#define TH_LOOP_VARIABLE __attribute__((unused))
#define TH_LOOP_AT(x) (x->storage->data + x->storageOffset + x##_cursor.offset)
#define TH_LOOP_PAIR(x, y) THCursor_checkPaired(&x##_cursor, &y##_cursor);

/* ---- Over elements, which pair off in row-major order ---- */

#define TH_ELEMENTS(T, x)                                                      \
  THCursor x##_cursor = THCursor_start(x->size, x->stride, x->nDimension, -1); \
  T *x##_data = x##_cursor.count > 0 ? TH_LOOP_AT(x) : NULL;                   \
  long x##_stride = x##_data ? x->stride[x->nDimension - 1] : 0;               \
  long x##_size = THCursor_takeRun(&x##_cursor, x##_stride), x##_i = 0;

#define TH_IN_RUN(x) (x##_i < x##_size)
#define TH_STEP(x) x##_i++, x##_data += x##_stride

#define TH_NEXT_RUN(x)                      \
  if (!TH_IN_RUN(x)) {                      \
    if (!THCursor_next(&x##_cursor)) break; \
    x##_data = TH_LOOP_AT(x), x##_i = 0;    \
  }

#define TH_RUNS(x, inRun, step, nextRun, ...)    \
  {                                              \
    int TH_TENSOR_APPLY_hasFinished = !x##_data; \
    while (!TH_TENSOR_APPLY_hasFinished) {       \
      for (; inRun; step) {                      \
        __VA_ARGS__                              \
      }                                          \
      nextRun                                    \
    }                                            \
  }

/* clang-format off */
#define TH_TENSOR_APPLY(T, x, ...) { \
  TH_ELEMENTS(T, x) \
  TH_RUNS(x, TH_IN_RUN(x), (TH_STEP(x)), TH_NEXT_RUN(x), __VA_ARGS__) }

#define TH_TENSOR_APPLY2(T, x, U, y, ...) { \
  TH_ELEMENTS(T, x) TH_ELEMENTS(U, y) TH_LOOP_PAIR(x, y) \
  TH_RUNS(x, TH_IN_RUN(x) && TH_IN_RUN(y), (TH_STEP(x), TH_STEP(y)), \
          TH_NEXT_RUN(x) TH_NEXT_RUN(y), __VA_ARGS__) }

#define TH_TENSOR_APPLY3(T, x, U, y, V, z, ...) { \
  TH_ELEMENTS(T, x) TH_ELEMENTS(U, y) TH_ELEMENTS(V, z) TH_LOOP_PAIR(x, y) TH_LOOP_PAIR(x, z) \
  TH_RUNS(x, TH_IN_RUN(x) && TH_IN_RUN(y) && TH_IN_RUN(z), (TH_STEP(x), TH_STEP(y), TH_STEP(z)), \
          TH_NEXT_RUN(x) TH_NEXT_RUN(y) TH_NEXT_RUN(z), __VA_ARGS__) }

/* ---- Over slices ---- */

#define TH_SLICES(x, dim) \
  THCursor x##_cursor = THCursor_start(x->size, x->stride, x->nDimension, \
                                       THCursor_checkDimension(dim, x->nDimension)); \
  long x##_size TH_LOOP_VARIABLE = x->size[dim], x##_stride TH_LOOP_VARIABLE = x->stride[dim];

#define TH_SLICE(T, x) T *x##_data TH_LOOP_VARIABLE = TH_LOOP_AT(x);
#define TH_NEXT_SLICE(x) THCursor_next(&x##_cursor)

#define TH_TENSOR_DIM_APPLY(T, x, dim, ...) { \
  TH_SLICES(x, dim) \
  if (x##_cursor.count > 0) do { TH_SLICE(T, x) { __VA_ARGS__ } } while (TH_NEXT_SLICE(x)); }

#define TH_TENSOR_DIM_APPLY2(T, x, U, y, dim, ...) { \
  TH_SLICES(x, dim) TH_SLICES(y, dim) TH_LOOP_PAIR(x, y) \
  if (x##_cursor.count > 0) do { TH_SLICE(T, x) TH_SLICE(U, y) { __VA_ARGS__ } } \
  while (TH_NEXT_SLICE(x) && TH_NEXT_SLICE(y)); }

#define TH_TENSOR_DIM_APPLY3(T, x, U, y, V, z, dim, ...) { \
  TH_SLICES(x, dim) TH_SLICES(y, dim) TH_SLICES(z, dim) TH_LOOP_PAIR(x, y) TH_LOOP_PAIR(x, z) \
  if (x##_cursor.count > 0) do { TH_SLICE(T, x) TH_SLICE(U, y) TH_SLICE(V, z) { __VA_ARGS__ } } \
  while (TH_NEXT_SLICE(x) && TH_NEXT_SLICE(y) && TH_NEXT_SLICE(z)); }
/* clang-format on */

#endif
