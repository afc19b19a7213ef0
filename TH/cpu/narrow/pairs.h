/* Products by AVX-512's instruction for bfloat16, which multiplies two steps of the depth at once.
 * A *pair* holds both in the room of a float, so panels keep their layout at half the depth. The
 * instruction takes subnormal factors and sums as zero. */
#pragma once

#include "cpu/isa.h"
#include "cpu/typed/real.h"

/* Whether to multiply these so. MOONFLOW_BFLOAT16_PAIRS may insist, and where the instruction is
 * missing then gets a slow imitation, by which any processor can check the rest. */
static inline bool suitsPairs(THDtype a, THDtype b) {
  return REAL_SERVES_NARROW && a == TH_BFLOAT16 && b == TH_BFLOAT16 && THCpu_prefersPairs();
}

/* In place, makes rows 2k and 2k + 1 of widened bfloat16s row k of pairs. Rows are `width` long,
 * and whole vectors are moved. */
void TYPED(pairRows)(real *panel, int64_t width, int64_t rows);

/* The same along one row, into another. */
void TYPED(pairNeighbours)(real *pairs, const real *row, int64_t length);

/* A tile of the product, as accumulateTile would add it, from operands that are paired along a
 * depth of `depth` elements. The tile's rows go `sumsStep` apart. */
void TYPED(multiplyPairs)(real *sums, int64_t sumsStep, const real *a, int64_t rowStep,
                          int64_t aStep, const real *b, int64_t bStep, int64_t depth);
