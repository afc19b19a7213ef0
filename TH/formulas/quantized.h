/* The layout of quantised weights, for every back end. Files hold it, so it never changes.
 *
 * With 8 bits, a block is *mixed* before it is rounded: some signs are flipped, and it is
 * multiplied by the Hadamard matrix, and for weights divided by 32. That leaves the dot product of
 * a block of weights and one of inputs as it is, but spreads an outlier over the whole block, whose
 * other elements would otherwise be lost between its steps. With 4 bits the weights' own error is
 * the greater, and mixing would add to it: the columns that meet outliers have small weights, which
 * round finely.
 *
 * A *panel* is 16 rows, and its *tile* is one block of each. A tile has a line of 64 bytes for each
 * four columns, in which each row has its four bytes: what one instruction of a processor
 * multiplies and adds up. A byte is its level plus 128. With 4 bits there are half as many lines,
 * whose high nibbles hold the second half of the block.
 *
 * The file that includes this defines SPECIALISED, the qualifiers of an inline function. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { TH_BLOCK = 32, TH_PANEL = 16, TH_TILE_LINE = 64, TH_LARGEST_STEP = 127 };

/* Whether the sign of element j is flipped. This spreads a block of equal elements evenly too. */
#define TH_IS_FLIPPED(j) ((((j) & (j) >> 1) ^ ((j) >> 2 & (j) >> 3)) & 1)

/* The levels of the 4-bit codes. Weights crowd around zero, so these do too: Lloyd's algorithm
 * fitted them to blocks from Student's t of 10 degrees, and they leave two thirds of the squared
 * error of even steps. A scale has a sign, which puts the largest weight on the longer side. They
 * fit 6 bits, so that four products fit 16. */
#define TH_LEVELS -32, -25, -19, -15, -11, -8, -5, -2, 0, 3, 6, 9, 12, 16, 20, 27

SPECIALISED bool TH_isMixed(int bits) { return bits == 8; }

SPECIALISED int64_t TH_tileBytes(int bits) { return TH_BLOCK * TH_PANEL * bits / 8; }

/* Where in its tile the code of a row and a column of that tile lies. */
SPECIALISED int TH_placeInTile(int bits, int row, int column) {
  return column % (TH_BLOCK * bits / 8) / 4 * TH_TILE_LINE + row * 4 + column % 4;
}

SPECIALISED int TH_levelAt(const uint8_t *tile, int bits, int row, int column) {
  const int8_t levels[] = {TH_LEVELS};
  uint8_t byte = tile[TH_placeInTile(bits, row, column)];
  return bits == 8 ? byte - 128 : levels[column < TH_BLOCK / 2 ? byte & 15 : byte >> 4];
}

/* A block of inputs is rounded to whole steps, of which its largest magnitude has TH_LARGEST_STEP.
 * If that is not finite, their size is NaN. If it is too small to divide by, all become zeros. */
#define TH_STEP_SIZE(largest) ((largest) / (float)TH_LARGEST_STEP + 0 * (largest))
#define TH_LEAST_ROUNDED 0x1p-120f
