/* Gathering the operands of a contraction into panels. */
#pragma once

#include "cpu/floating/contract.h"
#include "cpu/floating/tile.h"

typedef struct Range {
  int64_t first, count;
} Range;

/* The block of `whole` that starts at `first`. Blocks are about equal, and multiples of `unit`. */
static inline Range blockAt(Range whole, int64_t first, int64_t most, int64_t unit) {
  int64_t even = TH_ceilDiv(TH_ceilDiv(whole.count, TH_ceilDiv(whole.count, most)), unit) * unit;
  return (Range){first, TH_min(even, whole.first + whole.count - first)};
}

#define FOR_BLOCKS(block, whole, most, unit)                                   \
  for ((block) = blockAt(whole, (whole).first, most, unit); (block).count > 0; \
       (block) = blockAt(whole, (block).first + (block).count, most, unit))

/* At least `count` elements, in an odd number of cache lines, so rows spread over the sets. */
static inline int64_t spreadOut(int64_t count) { return (TH_ceilDiv(count, LINE) | 1) * LINE; }

/* A stretch of an axis: the offset of each index. */
typedef struct Offsets {
  const int64_t *at;
  int64_t count, largest;
  int64_t step; /* 1 or 2, whichever lies between more neighbours */
  int64_t runs; /* how many stretches of offsets that far apart there are */
} Offsets;

static inline bool isContiguous(const Offsets *offsets) {
  return offsets->runs == 1 && offsets->step == 1;
}

int64_t TYPED(axisLength)(const Axis *axis);

/* Writes the offsets of `count` indices from `first` to `buffer`. */
void TYPED(listOffsets)(int64_t *buffer, const Axis *axis, int64_t first, int64_t count);

Offsets TYPED(surveyOffsets)(const int64_t *at, int64_t count);

/* panel[k * width + i] = data[lines.at[i] + depth.at[k]]. Whole vectors are moved, so the rest of
 * each row of the panel, and up to LANES rows after it, get values that mean nothing. */
void TYPED(pack)(real *panel, int64_t width, Elements data, const char *end, const Offsets *lines,
                 const Offsets *depth);

/* The same for many lines, into panels that lie `step` apart. */
void TYPED(packBlock)(real *panels, int64_t width, int64_t step, const Matrix *x,
                      const Offsets *lines, const Offsets *depth);

/* The reverse, from a panel of TILE_COLUMNS. It writes, or adds to, only the elements named. */
void TYPED(unpack)(Elements data, const real *panel, const Offsets *lines, const Offsets *depth,
                   bool add);

/* Copies to `buffer`, which may be `at`, enough of the offsets into x to touch every cache line
 * that they do, and counts them in bytes. Returns how many that is. */
int64_t TYPED(thinOffsets)(int64_t *buffer, const int64_t *at, int64_t count, Elements x);

/* Lists the cache lines of the elements x[lines[i] + depth[k]], or the first `most` of them, and
 * returns how many that is. It spoils both lists of offsets. */
int64_t TYPED(listLines)(const char **list, int64_t most, Elements x, int64_t *lines,
                         int64_t lineCount, int64_t *depth, int64_t depthCount);
