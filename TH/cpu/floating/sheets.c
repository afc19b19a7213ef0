#include "cpu/floating/sheets.h"

#include "cpu/floating/tile.h"

void TYPED(clearSheet)(Sheet x, int64_t rows) {
  memset(x.data, 0, (rows + TILE_ROWS) * x.rowStep * sizeof(real));
}

/* The margins start as zeros, since arithmetic on stray subnormal values is slow. Rows are an odd
 * number of tiles long, so that a column does not crowd into a few sets of the cache. */
Sheet TYPED(newSheet)(THScratch *scratch, int64_t rows, int64_t columns) {
  Sheet x = {NULL, (TH_ceilDiv(columns, TILE_COLUMNS) | 1) * TILE_COLUMNS, 1};
  x.data = THScratch_array(scratch, rows + TILE_ROWS, x.rowStep * sizeof(real));
  if (x.data) TYPED(clearSheet)(x, rows);
  return x;
}

SPECIALISED void multiplyStrip(int rows, real *c, int64_t cStep, const real *a, int64_t rowStep,
                               int64_t step, Sheet b, int64_t columns, int64_t depth, bool add) {
  for (int64_t j = 0; j < columns; j += TILE_COLUMNS) {
    Tile tile;
    clearTile(&tile);
    if (columns - j <= LANES)
      accumulateHalfTile(&tile, a, rowStep, step, b.data + j, b.rowStep, depth);
    else
      accumulateRows(&tile, rows, a, rowStep, step, b.data + j, b.rowStep, depth, NULL);
    UNROLLED for (int i = 0; i < rows; i++) {
      UNROLLED for (int64_t v = 0; v < TILE_VECTORS; v++) {
        real *at = c + i * cStep + j + v * LANES;
        store(at, add ? load(at) + tile.sums[i][v] : tile.sums[i][v]);
      }
    }
  }
}

SPECIALISED void multiplyAs(Sheet c, const real *a, int64_t rowStep, int64_t step, Sheet b,
                            int64_t rows, int64_t columns, int64_t depth, bool add) {
  for (int64_t i = 0; i < rows; i += TILE_ROWS) {
    if (rows - i > SHORT_TILE_ROWS)
      multiplyStrip(TILE_ROWS, rowOf(c, i), c.rowStep, a + i * rowStep, rowStep, step, b, columns,
                    depth, add);
    else
      multiplyStrip(SHORT_TILE_ROWS, rowOf(c, i), c.rowStep, a + i * rowStep, rowStep, step, b,
                    columns, depth, add);
  }
}

void TYPED(multiplySheets)(Sheet c, Sheet a, Sheet b, int64_t rows, int64_t columns, int64_t depth,
                           bool add) {
  if (a.step == 1)
    multiplyAs(c, a.data, a.rowStep, 1, b, rows, columns, depth, add);
  else
    multiplyAs(c, a.data, 1, a.step, b, rows, columns, depth, add);
}

void TYPED(multiplySheetsStrongly)(Sheet c, Sheet a, Sheet b, int64_t rows, int64_t columns,
                                   int64_t depth, bool add) {
  for (int64_t i = 0; i < rows; i++) {
    if (!add) memset(rowOf(c, i), 0, columns * sizeof(real));
    TYPED(addStrongProduct)(rowOf(c, i), columns, below(a, i), b, depth);
  }
}

bool TYPED(isSpoilt)(Sheet x, int64_t rows, int64_t columns) {
  Mask found = {0};
  for (int64_t j = 0; j < columns; j += LANES) {
    Mask counted = laneNumbers() < (Lane)TH_min(columns - j, LANES);
    for (int64_t i = 0; i < rows; i++) found |= counted & isNanIn(load(rowOf(x, i) + j));
  }
  return sumOfLanes(blend(found, splat(1), splat(0))) > 0;
}
