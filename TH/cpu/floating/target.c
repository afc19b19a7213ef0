#include "cpu/floating/target.h"

/* A narrow row is rounded as whole vectors, and then dealt out. */
SPECIALISED void scatterRow(Elements row, const int64_t *columns, int64_t count, const real *sums) {
  if (!isNarrow(row)) {
    for (int64_t j = 0; j < count; j++) realsIn(row)[columns[j]] = sums[j];
    return;
  }
  uint16_t bits[TILE_COLUMNS];
  for (int64_t j = 0; j < count; j += LANES)
    storeTo((Elements){(char *)bits, row.dtype}, j, load(sums + j));
  for (int64_t j = 0; j < count; j++) ((uint16_t *)row.data)[columns[j]] = bits[j];
}

SPECIALISED void finishAs(const Target *to, Elements c, real *restrict sums) {
  if (isWhole(to)) {
    Tile tile;
    loadTile(&tile, sums, TILE_COLUMNS);
    finishWholeTile(to, c, tile);
    return;
  }
  const int64_t *columns = to->columns.at, count = to->columns.count;
  const real beta = to->beta;
  for (int64_t i = 0; i < to->rowCount; i++, sums += TILE_COLUMNS) {
    Elements row = skip(c, to->rows[i]);
    if (beta != 0) {
      for (int64_t j = 0; j < count; j++)
        setValue(row, columns[j], sums[j] + beta * valueAt(row, columns[j]));
      continue;
    }
    for (int64_t j = 0; to->bias && j < count; j++) sums[j] += to->bias[to->biasOnColumns ? j : i];
    scatterRow(row, columns, count, sums);
  }
}

void TYPED(finishAnyTile)(const Target *to, real *sums) {
  if (to->carry) {
    real *total = to->last ? sums : to->carry;
    const real *earlier = to->first ? NULL : to->carry;
    for (int i = 0; i < TILE_SIZE; i += LANES)
      store(total + i, earlier ? load(sums + i) + load(earlier + i) : load(sums + i));
    if (!to->last) return;
  }
  Elements c = to->c;
  WITH_KNOWN_TYPE(c, finishAs(to, c, sums));
}
