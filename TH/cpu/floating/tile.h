/* The innermost loop of every matrix product here: one tile of the result, held in registers. */
#pragma once

#include "cpu/typed/vector.h"

/* The sums take three quarters of the registers; the rest hold a row of b and an element of a. */
enum {
  TILE_VECTORS = 2,
  TILE_COLUMNS = TILE_VECTORS * LANES,
  TILE_ROWS = VECTOR_REGISTERS * 3 / 8,
  SHORT_TILE_ROWS = TILE_ROWS * 2 / 3 /* the fewest whose sums keep the processor busy */
};

typedef struct Tile {
  Vector sums[TILE_ROWS][TILE_VECTORS];
} Tile;

#define UNROLLED _Pragma("GCC unroll 16")

/* Rows that do not fill their tiles are spread evenly over them, and a tile that is a little short
 * takes less time. This runs `statement` with `rows` as a constant that is `count` or more. */
#define WITH_TILE_ROWS(rows, count, statement) \
  do {                                         \
    if ((count) > TILE_ROWS * 5 / 6) {         \
      enum { rows = TILE_ROWS };               \
      statement;                               \
    } else if ((count) > SHORT_TILE_ROWS) {    \
      enum { rows = TILE_ROWS * 5 / 6 };       \
      statement;                               \
    } else {                                   \
      enum { rows = SHORT_TILE_ROWS };         \
      statement;                               \
    }                                          \
  } while (0)

SPECIALISED Vector rectified(Vector v) { return (Vector)((Mask)v & ~(Mask)(v <= 0)); }

/* Elements in a cache line. */
enum { LINE = 64 / sizeof(real) };

/* tile[i][j] += the sum over k of a[i * rowStep + k * aStep] * b[k * bStep + j]. Meanwhile as many
 * elements as it reads of a are fetched into the cache from `ahead`, unless that is NULL. */
SPECIALISED void accumulateRows(Tile *tile, int rows, const real *a, int64_t rowStep, int64_t aStep,
                                const real *b, int64_t bStep, int64_t depth, const real *ahead) {
#pragma GCC unroll 2
  for (int64_t k = 0; k < depth; k++, a += aStep, b += bStep) {
    Vector row[TILE_VECTORS];
    if (ahead) __builtin_prefetch(ahead + k * TILE_ROWS);
    UNROLLED for (int v = 0; v < TILE_VECTORS; v++) row[v] = load(b + v * LANES);
    UNROLLED for (int i = 0; i < rows; i++) {
      Vector factor = splat(a[i * rowStep]);
      UNROLLED for (int v = 0; v < TILE_VECTORS; v++) tile->sums[i][v] += factor * row[v];
    }
  }
}

SPECIALISED void accumulateTile(Tile *tile, const real *a, int64_t rowStep, int64_t aStep,
                                const real *b, int64_t bStep, int64_t depth, const real *ahead) {
  accumulateRows(tile, TILE_ROWS, a, rowStep, aStep, b, bStep, depth, ahead);
}

/* The same for the first vector of each row alone. Its sums are too few to keep the processor busy,
 * so odd k go to the second vector, which is added in at the end. */
SPECIALISED void accumulateHalfTile(Tile *tile, const real *a, int64_t rowStep, int64_t aStep,
                                    const real *b, int64_t bStep, int64_t depth) {
  for (int64_t k = 0; k < depth; k += 2, a += 2 * aStep, b += 2 * bStep) {
    UNROLLED for (int v = 0; v < 2; v++) {
      if (k + v == depth) break;
      Vector row = load(b + v * bStep);
      UNROLLED for (int i = 0; i < TILE_ROWS; i++) tile->sums[i][v] +=
          splat(a[i * rowStep + v * aStep]) * row;
    }
  }
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) tile->sums[i][0] += tile->sums[i][1];
}

SPECIALISED void clearTile(Tile *tile) {
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
    UNROLLED for (int v = 0; v < TILE_VECTORS; v++) tile->sums[i][v] = splat(0);
  }
}

SPECIALISED void scaleTile(Tile *tile, real scale) {
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
    UNROLLED for (int v = 0; v < TILE_VECTORS; v++) tile->sums[i][v] *= scale;
  }
}

SPECIALISED void loadRows(Tile *tile, const real *from, int64_t rowStep, int rows) {
  UNROLLED for (int i = 0; i < rows; i++) {
    UNROLLED for (int v = 0; v < TILE_VECTORS; v++) tile->sums[i][v] =
        load(from + i * rowStep + v * LANES);
  }
}

SPECIALISED void loadTile(Tile *tile, const real *from, int64_t rowStep) {
  loadRows(tile, from, rowStep, TILE_ROWS);
}

SPECIALISED void storeRows(real *to, int64_t rowStep, const Tile *tile, int rows) {
  UNROLLED for (int i = 0; i < rows; i++) {
    UNROLLED for (int v = 0; v < TILE_VECTORS; v++)
        store(to + i * rowStep + v * LANES, tile->sums[i][v]);
  }
}

SPECIALISED void storeTile(real *to, int64_t rowStep, const Tile *tile) {
  storeRows(to, rowStep, tile, TILE_ROWS);
}
