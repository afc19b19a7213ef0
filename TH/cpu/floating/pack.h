/* Gathering the operands of a contraction into panels. */
#pragma once

#include "cpu/floating/contract.h"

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
  int64_t runs; /* how many stretches of consecutive offsets there are */
} Offsets;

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
