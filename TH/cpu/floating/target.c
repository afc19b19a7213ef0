#include "cpu/floating/target.h"

SPECIALISED void finishAs(Target to, real *restrict sums) {
  if (isWhole(&to)) {
    Tile tile;
    loadTile(&tile, sums, TILE_COLUMNS);
    finishWholeTile(to, tile);
    return;
  }
  const int64_t *columns = to.columns.at, count = to.columns.count;
  for (int64_t i = 0; i < to.rowCount; i++, sums += TILE_COLUMNS) {
    Elements row = skip(to.c, to.rows[i]);
    if (to.beta != 0)
      for (int64_t j = 0; j < count; j++) sums[j] += to.beta * valueAt(row, columns[j]);
    else if (to.bias)
      for (int64_t j = 0; j < count; j++) sums[j] += to.bias[to.biasOnColumns ? j : i];
    for (int64_t j = 0; j < count; j++) setValue(row, columns[j], sums[j]);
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
  Target target = *to;
  WITH_KNOWN_TYPE(target.c, finishAs(target, sums));
}
