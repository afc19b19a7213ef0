#include "cpu/floating/channels.h"

#include "cpu/floating/tile.h"
#include "cpu/parallel.h"
#include "cpu/typed/rows.h"

/* Up to BAND channels are summed at a time, over ROWS rows in registers and SPAN rows in `real`. */
enum { BAND = 2048, ROWS = 4, SPAN = 128, RUN = 4096 / sizeof(real) };

bool TYPED(prepareChannels)(Channels *c, THScratch *scratch) {
  int64_t length = c->samples * c->count;
  c->threads = THCpu_threadsFor(c->samples * c->rows, c->count / 4 + 4);
  c->pieces = c->samples % c->threads == 0 || c->samples >= 8L * c->threads ? 1 : c->threads;
  c->centre = THScratch_array(scratch, 5 * length, sizeof(real));
  c->sum = THScratch_array(scratch, 2 * length * c->pieces, sizeof(double));
  c->readings = THScratch_array(scratch, length, sizeof(Reading));
  if (TH_failed()) return false;
  c->slope = c->centre + length;
  c->scale = c->slope + length;
  c->shift = c->scale + length;
  c->zoom = c->shift + length;
  c->dot = c->sum + length * c->pieces;
  return true;
}

/* The rows of one piece, counted over all the samples. */
typedef struct Piece {
  int64_t sample, number, first, end;
} Piece;

static Piece pieceAt(const Channels *c, int64_t item) {
  int64_t sample = item / c->pieces, number = item % c->pieces, base = sample * c->rows;
  return (Piece){sample, number, base + number * c->rows / c->pieces,
                 base + (number + 1) * c->rows / c->pieces};
}

SPECIALISED void sumRows(const Channels *c, Elements x, int64_t at, int rows, int64_t width,
                         int64_t own, real *sums, real *dots, Terms terms) {
  Elements result = typedAs(x, c->result), unmasked = typedAs(x, c->unmasked),
           gradient = typedAs(x, c->g);
  const real *zoom = c->zoom + own, *centre = c->centre + own;
  int64_t count = c->count;
#pragma omp simd
  for (int64_t i = 0; i < width; i++) {
    real sum = 0, dot = 0;
    UNROLLED for (int r = 0; r < rows; r++) {
      int64_t k = at + r * count + i;
      real d = valueAt(x, k) * zoom[i] - centre[i];
      real g = terms == MOMENTS ? d : valueAt(terms == GRADIENTS ? gradient : unmasked, k);
      if (terms == MASKED_GRADIENTS) setValue(gradient, k, g = valueAt(result, k) <= 0 ? 0 : g);
      sum += g;
      dot += g * d;
    }
    sums[i] += sum;
    dots[i] += dot;
  }
}

SPECIALISED void sumBand(const Channels *c, Elements x, Piece piece, int64_t first, Terms terms) {
  int64_t width = TH_min(BAND, c->count - first), own = piece.sample * c->count + first;
  int64_t partial = piece.number * c->samples * c->count + own;
  double *sum = c->sum + partial, *dot = c->dot + partial;
  _Alignas(64) real sums[BAND], dots[BAND];
  for (int64_t i = 0; i < width; i++) sum[i] = dot[i] = 0;
  for (int64_t row = piece.first; row < piece.end;) {
    int64_t end = TH_min(row + SPAN, piece.end);
    for (int64_t i = 0; i < width; i++) sums[i] = dots[i] = 0;
    for (; row + ROWS <= end; row += ROWS)
      sumRows(c, x, row * c->count + first, ROWS, width, own, sums, dots, terms);
    for (; row < end; row++)
      sumRows(c, x, row * c->count + first, 1, width, own, sums, dots, terms);
    for (int64_t i = 0; i < width; i++) {
      sum[i] += sums[i];
      dot[i] += dots[i];
    }
  }
}

SPECIALISED void sumPiece(const Channels *c, Elements x, Piece piece) {
  for (int64_t first = 0; first < c->count; first += BAND) {
    if (c->result.data)
      sumBand(c, x, piece, first, MASKED_GRADIENTS);
    else if (c->g.data)
      sumBand(c, x, piece, first, GRADIENTS);
    else
      sumBand(c, x, piece, first, MOMENTS);
  }
}

static void sumPieces(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Channels *c = context;
  Elements x = c->x;
  for (int64_t item = begin; item < end; item++)
    WITH_KNOWN_TYPE(x, sumPiece(c, x, pieceAt(c, item)));
}

void TYPED(sumChannels)(const Channels *c) {
  int64_t length = c->samples * c->count;
  THCpu_split(c->threads, c->samples * c->pieces, sumPieces, (void *)c);
  for (int64_t piece = 1; piece < c->pieces; piece++)
    for (int64_t i = 0; i < length; i++) {
      c->sum[i] += c->sum[piece * length + i];
      c->dot[i] += c->dot[piece * length + i];
    }
}

SPECIALISED void mapRows(const Channels *c, Elements x, int64_t sample, int64_t first, int64_t end,
                         Extra extra, bool relu) {
  int64_t count = c->count, own = sample * count;
  const real *zoom = c->zoom + own, *centre = c->centre + own, *slope = c->slope + own,
             *scale = c->scale + own, *shift = c->shift + own;
  Elements other = typedAs(x, extra == GRADIENT ? c->g : c->residual), out = typedAs(x, c->out);
  for (int64_t at = first * count; at < end * count; at += count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
      real value = (valueAt(x, at + i) * zoom[i] - centre[i]) * slope[i] + shift[i];
      if (extra == GRADIENT) value += valueAt(other, at + i) * scale[i];
      if (extra == RESIDUAL) value += valueAt(other, at + i);
      setValue(out, at + i, relu && value <= 0 ? 0 : value);
    }
  }
}

SPECIALISED void mapRun(const Channels *c, Elements x, int64_t sample, int64_t first, int64_t end) {
  bool relu = c->activation == TH_ROW_relu;
  if (c->g.data)
    mapRows(c, x, sample, first, end, GRADIENT, false);
  else if (c->residual.data)
    mapRows(c, x, sample, first, end, RESIDUAL, relu);
  else
    mapRows(c, x, sample, first, end, NOTHING, relu);
  if (c->g.data || relu || c->activation == TH_NO_ROW) return;
  char *run = skip(c->out, first * c->count).data;
  TYPED(rowLoops)[c->activation]((char *[]){run, run, NULL, NULL}, (end - first) * c->count, 0, 0);
}

static void mapPieces(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Channels *c = context;
  /* Backwards by long stretches, each of which is read forwards, as the prefetchers like. */
  int64_t run = TH_ceilDiv(RUN, c->count), stretch = 32 * run;
  Elements x = c->x;
  for (int64_t item = end - 1; item >= begin; item--) {
    Piece piece = pieceAt(c, item);
    for (int64_t last = piece.end; last > piece.first; last -= stretch)
      for (int64_t row = TH_max(last - stretch, piece.first); row < last; row += run)
        WITH_KNOWN_TYPE(x, mapRun(c, x, piece.sample, row, TH_min(row + run, last)));
  }
}

void TYPED(mapChannels)(const Channels *c) {
  THCpu_split(c->threads, c->samples * c->pieces, mapPieces, (void *)c);
}
