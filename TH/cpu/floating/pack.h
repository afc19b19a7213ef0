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
void TYPED(pack)(real *panel, int64_t width, const real *data, const real *end,
                 const Offsets *lines, const Offsets *depth);

/* The reverse, from a panel of TILE_COLUMNS. It writes nothing but the elements named. */
void TYPED(unpack)(real *data, const real *panel, const Offsets *lines, const Offsets *depth);

/* Cache lines that a pack is going to read, to be fetched a few at a time beforehand. */
typedef struct Prefetch {
  const real *lines[TILE_COLUMNS];
  const int64_t *depth;
  int64_t lineCount, depthCount, next;
} Prefetch;

/* Copies to `buffer` enough of the offsets to touch every cache line that they do. Gives the count.
 */
int64_t TYPED(thinOffsets)(int64_t *buffer, const int64_t *at, int64_t count);

/* Fetches the lines at the next `count` depths. */
static inline void prefetchSome(Prefetch *ahead, int64_t count) {
  int64_t first = ahead->next, end = TH_min(first + count, ahead->depthCount);
  for (int64_t i = 0; i < ahead->lineCount; i++)
    for (int64_t k = first; k < end; k++)
      __builtin_prefetch(ahead->lines[i] + ahead->depth[k], 0, 2);
  ahead->next = end;
}
