/* Takes blocks of places from rows to points, through their products, and back. */
#include "cpu/floating/linework.h"

/* ---- Rows to points and back ---- */

/* For each vector of a row, transforms `count` of them into `wanted` others, plus `bias` if that is
 * not NULL. Any more that the transform takes are zero. */
SPECIALISED void transformRows(Transform *transform, int64_t pitch, const real *from,
                               int64_t fromStep, int64_t count, real *to, int64_t toStep,
                               int64_t wanted, const real *bias) {
  for (int64_t v = 0; v < pitch; v += LANES) {
    Vector given[SIDE], made[SIDE] = {0};
    UNROLLED for (int i = 0; i < SIDE; i++) given[i] =
        i < count ? load(from + i * fromStep + v) : splat(0);
    transform(made, given);
    UNROLLED for (int i = 0; i < SIDE; i++) {
      if (i < wanted) store(to + i * toStep + v, bias ? made[i] + load(bias + v) : made[i]);
    }
  }
}

static void readValues(const Work *w, const Share *own) {
  const int64_t pitch = w->x.pitch;
  real *to = own->values;
  for (const Place *place = own->places; place < own->places + own->count; place++)
    if (w->method == &w->byWindows)
      for (int64_t tap = 0; tap < w->layout.taps; tap++, to += pitch)
        memcpy(to, rowAt(w->x, place->x + w->tapRows[tap]), pitch * sizeof(real));
    else
      for (int64_t n = 0; n < w->layout.triples; n++, to += pitch)
        transformRows(fromValues, pitch, rowAt(w->x, place->x + w->tapRows[w->triples[n].first]),
                      w->valueStep * pitch, PATCH - 1 + w->triples[n].taps, to, w->valuesStep, SIDE,
                      NULL);
}

static void readResults(const Work *w, const Share *own) {
  const int64_t pitch = w->out.pitch;
  for (int64_t i = 0; i < own->count; i++) {
    const real *from = rowAt(w->out, own->places[i].out);
    if (w->method == &w->byWindows)
      memcpy(own->results + i * pitch, from, pitch * sizeof(real));
    else
      transformRows(fromResults, pitch, from, w->layout.resultStep * pitch, PATCH,
                    own->results + i * pitch, w->resultsStep, SIDE, NULL);
  }
}

static void addRow(real *to, const real *a, const real *b, int64_t count) {
  for (int64_t v = 0; v < count; v += LANES) store(to + v, load(a + v) + load(b + v));
}

static void writeResults(const Work *w, const Share *own) {
  const int64_t pitch = w->out.pitch;
  for (int64_t i = 0; i < own->count; i++) {
    real *to = rowAt(w->out, own->places[i].out);
    const real *from = own->results + i * pitch;
    if (w->method == &w->byWindows)
      addRow(to, from, w->bias, pitch);
    else
      transformRows(toResults, pitch, from, w->resultsStep, SIDE, to, w->layout.resultStep * pitch,
                    PATCH, w->bias);
  }
}

static real *gradientAt(const Work *w, const Share *own, int64_t row) {
  return row < own->spillFrom ? rowAt(w->x, row) : own->spill + (row - own->spillFrom) * w->x.pitch;
}

static void addTriple(const Work *w, const Share *own, const real *points, int64_t row,
                      int64_t taps) {
  real *to[SIDE];
  for (int j = 0; j < SIDE; j++)
    to[j] = j < PATCH - 1 + taps ? gradientAt(w, own, row + j * w->valueStep) : NULL;
  const int64_t step = w->valuesStep;
  FOR_LANES_OF(v, w->x) {
    Vector given[SIDE], made[SIDE];
    UNROLLED for (int j = 0; j < SIDE; j++) given[j] = load(points + j * step + v);
    toValues(made, given);
    UNROLLED for (int j = 0; j < SIDE; j++) {
      if (to[j]) store(to[j] + v, load(to[j] + v) + made[j]);
    }
  }
}

static void addValues(const Work *w, const Share *own) {
  const int64_t pitch = w->x.pitch;
  const real *from = own->values;
  for (const Place *place = own->places; place < own->places + own->count; place++)
    if (w->method == &w->byWindows)
      for (int64_t tap = 0; tap < w->layout.taps; tap++, from += pitch) {
        real *to = gradientAt(w, own, place->x + w->tapRows[tap]);
        addRow(to, to, from, pitch);
      }
    else
      for (int64_t n = 0; n < w->layout.triples; n++, from += pitch)
        addTriple(w, own, from, place->x + w->tapRows[w->triples[n].first], w->triples[n].taps);
}

/* Items are the planes of each triple. The gradient of a tap is the sum of what each thread and
 * each method has found. */
static void moveKernels(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Work *w = context;
  const int64_t pitch = w->out.pitch, step = w->byPoints.kernels.batchStride;
  const int64_t tapStep = w->layout.tapStep * pitch;
  for (int64_t row = begin; row < end; row++) {
    Triple triple = w->triples[row / w->x.pitch];
    real *taps = realsIn(w->byWindows.kernels.x) +
                 (row % w->x.pitch * w->layout.taps + triple.first) * pitch;
    real *points = realsIn(w->byPoints.kernels.x) + row * pitch;
    if (w->pass != FOR_WEIGHT)
      transformRows(fromTaps, pitch, taps, tapStep, triple.taps, points, step, SIDE, NULL);
    for (int t = 0; w->pass == FOR_WEIGHT && t < w->threads;
         t++, points += w->byPoints.threadStep) {
      transformRows(toTaps, pitch, points, step, SIDE, points, step, triple.taps, NULL);
      for (int64_t k = 0; k < triple.taps; k++) {
        real *tap = taps + k * tapStep;
        addRow(tap, tap, points + k * step, pitch);
        if (t > 0) addRow(tap, tap, tap + t * w->byWindows.threadStep, pitch);
      }
    }
  }
}

void TYPED(moveLineKernels)(Work *w) {
  THCpu_parallel(w->byPoints.depth, w->out.pitch, moveKernels, w);
}

/* ---- Products ---- */

static Matrix turned(Matrix m) { return (Matrix){m.x, m.end, m.columns, m.rows, m.batchStride}; }

/* The product of a thread's block at the first point. */
static Contraction productOf(const Work *w, const Method *m, int thread, int64_t *length) {
  const Share *own = &w->shares[thread];
  Matrix values = matrixOf(own->values, SIDE, w->valuesStep, own->count, m->depth),
         results = matrixOf(own->results, SIDE, w->resultsStep, own->count, w->out.pitch),
         kernels = m->kernels;
  kernels.x = skip(kernels.x, thread * m->threadStep);
  Contraction p = w->pass == FOR_RESULT  ? (Contraction){values, turned(kernels), results}
                  : w->pass == FOR_INPUT ? (Contraction){results, kernels, values}
                                         : (Contraction){turned(values), turned(results), kernels};
  p.scale = 1, p.beta = w->pass == FOR_WEIGHT;
  length[BATCH] = p.batch = 1;
  length[ROWS] = TYPED(axisLength)(&p.c.rows);
  length[COLUMNS] = TYPED(axisLength)(&p.c.columns);
  length[DEPTH] = TYPED(axisLength)(&p.a.columns);
  return p;
}

static void multiply(const Work *w, int thread) {
  int64_t n[INDICES];
  Contraction p = productOf(w, w->method, thread, n);
  const Range all[] = {{0, n[BATCH]}, {0, n[ROWS]}, {0, n[COLUMNS]}, {0, n[DEPTH]}};
  for (int64_t point = 0; point < w->method->points; point++) {
    TYPED(multiplyShare)(&p, w->shares[thread].workspace, all);
    p.a.x = skip(p.a.x, p.a.batchStride);
    p.b.x = skip(p.b.x, p.b.batchStride);
    p.c.x = skip(p.c.x, p.c.batchStride);
  }
}

/* How many rows of x a patch spans. */
static int64_t reachOf(const Work *w) {
  return (PATCH - 1) * w->valueStep + w->tapRows[w->layout.taps - 1] + 1;
}

static void doShare(void *context, int64_t begin, int64_t end, int thread) {
  const Work *w = context;
  Share *own = &w->shares[thread];
  if (w->pass == FOR_INPUT && end < w->method->count) {
    own->spillFrom = w->method->places[end].x;
    memset(own->spill, 0, reachOf(w) * w->x.pitch * sizeof(real));
  }
  Range block;
  FOR_BLOCKS(block, ((Range){begin, end - begin}), BLOCK_PLACES, TILE_ROWS) {
    own->places = w->method->places + block.first, own->count = block.count;
    if (w->pass != FOR_INPUT) readValues(w, own);
    if (w->pass != FOR_RESULT) readResults(w, own);
    multiply(w, thread);
    if (w->pass == FOR_RESULT) writeResults(w, own);
    if (w->pass == FOR_INPUT) addValues(w, own);
  }
}

void TYPED(doMethod)(Work *w, const Method *method, int64_t samples) {
  if (method->count == 0) return;
  w->method = method;
  for (int t = 0; t < w->threads; t++) w->shares[t].spillFrom = INT64_MAX;
  THCpu_split(w->threads, method->count, doShare, w);
  for (const Share *own = w->shares; own < w->shares + w->threads; own++) {
    int64_t rows = TH_min(reachOf(w), samples * w->x.length - own->spillFrom);
    if (rows > 0)
      addRow(rowAt(w->x, own->spillFrom), rowAt(w->x, own->spillFrom), own->spill,
             rows * w->x.pitch);
  }
}

void TYPED(equipShares)(Work *w, THScratch *scratch, int64_t results) {
  const int64_t places = TH_min(results, BLOCK_PLACES);
  w->valuesStep = spreadOut(places * w->byPoints.depth);
  w->resultsStep = spreadOut(places * w->out.pitch);
  for (int t = 0; t < w->threads && !TH_failed(); t++) {
    int64_t length[INDICES];
    w->shares[t] = (Share){.count = places,
                           .values = THScratch_array(scratch, SIDE * w->valuesStep, sizeof(real)),
                           .results = THScratch_array(scratch, SIDE * w->resultsStep, sizeof(real)),
                           .spill = THScratch_array(scratch, w->pass == FOR_INPUT ? reachOf(w) : 1,
                                                    w->x.pitch * sizeof(real))};
    Contraction largest = productOf(w, &w->byWindows, t, length);
    w->shares[t].workspace = TYPED(newWorkspace)(scratch, &largest, length);
  }
}
