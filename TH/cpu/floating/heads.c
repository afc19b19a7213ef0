#include "cpu/floating/heads.h"

#include "cpu/floating/tile.h"

/* A head's rows are short and far apart, which the processor does not foresee. */
SPECIALISED void fetchLaterRow(Head x, int64_t row, int64_t columns) {
  enum { AHEAD = 8 };
  for (int64_t j = 0; x.step == 1 && j < columns; j += LINE)
    __builtin_prefetch(skip(x.x, (row + AHEAD) * x.rowStep + j).data);
}

void TYPED(readRows)(Sheet to, Head from, int64_t rows, int64_t columns) {
  int64_t whole = from.step == 1 ? columns / LANES * LANES : 0;
  for (int64_t i = 0; i < rows; i++) {
    Elements row = skip(from.x, i * from.rowStep);
    fetchLaterRow(from, i, columns);
    for (int64_t j = 0; j < whole; j += LANES) store(rowOf(to, i) + j, loadFrom(row, j));
    for (int64_t j = whole; j < columns; j++) rowOf(to, i)[j] = valueAt(row, j * from.step);
  }
}

/* Squares are transposed in registers where the rows are contiguous. */
SPECIALISED void readColumnsAs(Sheet to, Head from, int64_t rows, int64_t columns) {
  int64_t wholeRows = rows / LANES * LANES, whole = from.step == 1 ? columns / LANES * LANES : 0;
  for (int64_t i = 0; i < wholeRows; i += LANES)
    for (int64_t j = 0; j < whole; j += LANES) {
      Vector square[LANES];
      UNROLLED for (int n = 0; n < LANES; n++) square[n] =
          loadFrom(from.x, (i + n) * from.rowStep + j);
      transposeSquare(square);
      UNROLLED for (int n = 0; n < LANES; n++) store(rowOf(to, j + n) + i, square[n]);
    }
  for (int64_t i = 0; i < rows; i++)
    for (int64_t j = i < wholeRows ? whole : 0; j < columns; j++)
      rowOf(to, j)[i] = valueAt(from.x, i * from.rowStep + j * from.step);
}

void TYPED(readColumns)(Sheet to, Head from, int64_t rows, int64_t columns) {
  WITH_KNOWN_TYPE(from.x, readColumnsAs(to, from, rows, columns));
}

void TYPED(writeRows)(Head to, Sheet from, int64_t rows, int64_t columns) {
  int64_t whole = to.step == 1 ? columns / LANES * LANES : 0;
  for (int64_t i = 0; i < rows; i++) {
    Elements row = skip(to.x, i * to.rowStep);
    fetchLaterRow(to, i, columns);
    for (int64_t j = 0; j < whole; j += LANES) storeTo(row, j, load(rowOf(from, i) + j));
    for (int64_t j = whole; j < columns; j++) setValue(row, j * to.step, rowOf(from, i)[j]);
  }
}

/* A vector's worth of rows at a time, so that one transposition sums the lanes of all. */
SPECIALISED void headTimesAs(real *out, Head head, const real *vector, int64_t rows,
                             int64_t columns) {
  for (int64_t i = 0; i < rows; i += LANES) {
    Vector dots[LANES] = {0}, sums = {0};
    for (int64_t j = 0; j < columns; j += LANES) {
      UNROLLED for (int n = 0; n < LANES; n++) dots[n] +=
          loadFrom(head.x, TH_min(i + n, rows - 1) * head.rowStep + j) * load(vector + j);
    }
    transposeSquare(dots);
    UNROLLED for (int n = 0; n < LANES; n++) sums += dots[n];
    store(out + i, sums);
  }
}

void TYPED(headTimes)(real *out, Head head, const real *vector, int64_t rows, int64_t columns) {
  WITH_KNOWN_TYPE(head.x, headTimesAs(out, head, vector, rows, columns));
}

SPECIALISED void addRows(real *out, const real *vector, Head head, int64_t first, int count,
                         int64_t columns) {
  for (int64_t j = 0; j < columns; j += LANES) {
    Vector sum = {0};
    UNROLLED for (int n = 0; n < count; n++) sum +=
        vector[first + n] * loadFrom(head.x, (first + n) * head.rowStep + j);
    store(out + j, load(out + j) + sum);
  }
}

void TYPED(timesHead)(real *restrict out, const real *vector, Head head, int64_t rows,
                      int64_t columns) {
  enum { ROWS = 8 };
  memset(out, 0, columns * sizeof(real));
  int64_t i = 0;
  for (; i + ROWS <= rows; i += ROWS)
    WITH_KNOWN_TYPE(head.x, addRows(out, vector, head, i, ROWS, columns));
  for (; i < rows; i++) addRows(out, vector, head, i, 1, columns);
}
