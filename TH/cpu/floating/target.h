/* Where a contraction's tile goes once it has been summed over a block of the depth. */
#pragma once

#include "cpu/floating/pack.h"

enum { TILE_SIZE = TILE_ROWS * TILE_COLUMNS };

/* c = scale * sums + beta * c, or with a beta of 0, scale * sums + the bias. */
typedef struct Target {
  Elements c;
  real scale, beta;
  const int64_t *rows;
  int64_t rowCount;
  Offsets columns;
  const real *bias; /* or NULL */
  bool biasOnColumns;

  /* A c of reals holds the sums of the earlier blocks itself. A narrow one would round them, so
   * they wait in a tile of their own until the last. NULL if there is no need. */
  real *carry;
  bool first, last;
} Target;

/* Takes any tile, from memory: a ragged one, or one whose columns are scattered. It is scaled
 * already. The sums outside its rows and columns may be anything. */
void TYPED(finishAnyTile)(const Target *to, real *sums);

SPECIALISED bool isWhole(const Target *to) {
  return isContiguous(&to->columns) && to->columns.count == TILE_COLUMNS;
}

SPECIALISED void fetchTarget(const Target *to) {
  if (to->carry) {
    for (int i = 0; i < TILE_SIZE; i += LINE) __builtin_prefetch(to->carry + i, 1);
    if (!to->last) return;
  }
  for (int64_t i = 0; i < to->rowCount; i++) {
    __builtin_prefetch(skip(to->c, to->rows[i] + to->columns.at[0]).data, 1);
    __builtin_prefetch(skip(to->c, to->rows[i] + to->columns.largest).data, 1);
  }
}

SPECIALISED void finishWholeTile(const Target *target, Elements c, Tile tile) {
  const Target to = *target; /* a copy that the stores cannot alias */
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
    if (i >= to.rowCount) break;
    Elements row = skip(c, to.rows[i] + to.columns.at[0]);
    UNROLLED for (int64_t v = 0; v < TILE_VECTORS; v++) {
      Vector sum = tile.sums[i][v];
      if (to.beta != 0)
        sum += to.beta * loadFrom(row, v * LANES);
      else if (to.bias)
        sum += to.biasOnColumns ? load(to.bias + v * LANES) : splat(to.bias[i]);
      storeTo(row, v * LANES, sum);
    }
  }
}

SPECIALISED void finishTile(const Target *to, Tile tile) {
  if (to->scale != 1) scaleTile(&tile, to->scale);
  if (isNarrow(to->c) || !isWhole(to)) {
    real sums[TILE_SIZE];
    storeTile(sums, TILE_COLUMNS, &tile);
    TYPED(finishAnyTile)(to, sums);
  } else {
    finishWholeTile(to, ofReals(realsIn(to->c)), tile);
  }
}
