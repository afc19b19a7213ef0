/* A patch is four results, and a triple three taps, spaced so that the next result and the next tap
 * move equally far along the input. Together they see six values, and become six points. At each
 * point the convolution is a matrix product, over the triples and the planes.
 *
 * The input and the result are copied so that each position is a row of planes. Results that fill
 * no patch, and patches that are uneven (see uneven.c), take the same steps with whole windows in
 * place of points. */
#include "cpu/floating/sequences.h"

#include "cpu/floating/patches.h"
#include "cpu/floating/winograd.h"
#include "cpu/scratch.h"

enum {
  TRIPLE = 3,
  MOST_ELEMENTS = (2 << 20) / sizeof(real), /* of the rows at hand, unless one sample has more */
  BLOCK_PLACES = 384                        /* that are multiplied at a time */
};

typedef struct Layout {
  int64_t tapStep, resultStep; /* within a triple, and within a patch */
  int64_t triples;
} Layout;

typedef struct Triple {
  int64_t first, taps; /* the last of those with one remainder may have fewer than three */
} Triple;

/* The first row of x, and of the result, of a patch or of a window. */
typedef struct Place {
  int64_t x, out;
} Place;

typedef struct Size {
  real sum, peak; /* of the absolute values in a row */
} Size;

/* By points, or by windows, which count as one point. */
typedef struct Method {
  int64_t points, depth;
  Matrix kernels; /* for each point, the depth by the planes of the result */
  Place *places;
  int64_t count;
} Method;

typedef struct Rows {
  real *data;
  int64_t length, pitch; /* the rows of a sample, and the planes in whole vectors */
} Rows;

typedef struct Work {
  Pass pass;
  const THConvolution *how;
  Layout layout;
  int64_t taps, valueStep; /* from one of a patch's six rows of x to the next */
  Triple *triples;
  Rows x, out;
  Size *sizes;
  real *bias;
  Method byPoints, byWindows;

  const Method *method; /* of the block at hand */
  const Place *places;
  int64_t count;
  real *values, *results; /* [point][place][depth], and [point][place][plane] */
  int64_t valuesStep, resultsStep;
} Work;

static Layout layoutOf(int64_t taps, const THConvolution *how) {
  int64_t common = how->stride[0];
  for (int64_t rest = how->dilation[0], next; rest > 0; rest = next)
    next = common % rest, common = rest;
  Layout layout = {how->stride[0] / common, how->dilation[0] / common};
  for (int64_t first = 0; first < TH_min(layout.tapStep, taps); first++)
    layout.triples += TH_ceilDiv(TH_ceilDiv(taps - first, layout.tapStep), TRIPLE);
  return layout;
}

static real *rowAt(Rows rows, int64_t row) { return rows.data + row * rows.pitch; }

/* Where a tap's values lie, from the first row of a window. */
static int64_t rowOfTap(const Work *w, int64_t tap) { return tap * w->how->dilation[0]; }

#define FOR_LANES_OF(v, rows) for (int64_t v = 0, end_ = (rows).pitch; (v) < end_; (v) += LANES)

/* ---- Even and uneven patches ---- */

/* The rows whose errors spread: those that the pass transforms and does not sum over. */
static Rows judgedRows(const Work *w) { return w->pass == FOR_INPUT ? w->out : w->x; }

static void measureRows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Work *w = context;
  const Rows rows = judgedRows(w);
  for (int64_t row = begin; row < end; row++) {
    Vector sums = {0}, peaks = {0};
    FOR_LANES_OF(v, rows) {
      Vector size = (Vector)((Mask)load(rowAt(rows, row) + v) & ~(Mask)splat(-0.0));
      sums += size, peaks = larger(peaks, size);
    }
    w->sizes[row] = (Size){sumOfLanes(sums), largestLane(peaks)};
  }
}

static Size joined(Size a, Size b) {
  return (Size){a.sum + b.sum, a.peak > b.peak ? a.peak : b.peak};
}

static bool isEvenPatch(const Work *w, Place patch) {
  Size whole = {0};
  real windows[PATCH] = {0}, least = MOST_MAGNITUDE;
  for (int i = 0; w->pass == FOR_INPUT && i < PATCH; i++) {
    Size own = w->sizes[patch.out + i * w->layout.resultStep];
    windows[i] = own.sum, whole = joined(whole, own);
  }
  for (int64_t n = 0; w->pass != FOR_INPUT && n < w->layout.triples; n++) {
    const Size *sizes = w->sizes + patch.x + rowOfTap(w, w->triples[n].first);
    for (int64_t j = 0; j < PATCH - 1 + w->triples[n].taps; j++)
      whole = joined(whole, sizes[j * w->valueStep]);
    for (int64_t k = 0; k < w->triples[n].taps; k++)
      for (int i = 0; i < PATCH; i++) windows[i] += sizes[(i + k) * w->valueStep].sum;
  }
  for (int i = 0; i < PATCH; i++) least = windows[i] < least ? windows[i] : least;
  return holdsItsShare(least, whole.sum, whole.peak);
}

/* Gives each result of these samples to one of the two methods. */
static void listPlaces(Work *w, int64_t samples) {
  const int64_t step = w->layout.resultStep, length = w->out.length, stride = w->how->stride[0];
  THCpu_parallel(samples * judgedRows(w).length, judgedRows(w).pitch / 2, measureRows, w);
  w->byPoints.count = w->byWindows.count = 0;
  for (int64_t n = 0; n < samples; n++)
    for (int64_t start = 0; start < length; start += PATCH * step)
      for (int64_t t = start; t < TH_min(start + step, length); t++) {
        Place patch = {n * w->x.length + t * stride, n * length + t};
        if (t + (PATCH - 1) * step < length && isEvenPatch(w, patch)) {
          w->byPoints.places[w->byPoints.count++] = patch;
          continue;
        }
        for (int64_t i = 0; i < PATCH * step && t + i < length; i += step)
          w->byWindows.places[w->byWindows.count++] = (Place){patch.x + i * stride, patch.out + i};
      }
}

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

static void readValues(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Work *w = context;
  const int64_t pitch = w->x.pitch;
  real *to = w->values + begin * w->method->depth;
  for (const Place *place = w->places + begin; place < w->places + end; place++)
    if (w->method == &w->byWindows)
      for (int64_t tap = 0; tap < w->taps; tap++, to += pitch)
        memcpy(to, rowAt(w->x, place->x + rowOfTap(w, tap)), pitch * sizeof(real));
    else
      for (int64_t n = 0; n < w->layout.triples; n++, to += pitch)
        transformRows(fromValues, pitch, rowAt(w->x, place->x + rowOfTap(w, w->triples[n].first)),
                      w->valueStep * pitch, PATCH - 1 + w->triples[n].taps, to, w->valuesStep, SIDE,
                      NULL);
}

static void readResults(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Work *w = context;
  const int64_t pitch = w->out.pitch;
  for (int64_t i = begin; i < end; i++) {
    const real *from = rowAt(w->out, w->places[i].out);
    if (w->method == &w->byWindows)
      memcpy(w->results + i * pitch, from, pitch * sizeof(real));
    else
      transformRows(fromResults, pitch, from, w->layout.resultStep * pitch, PATCH,
                    w->results + i * pitch, w->resultsStep, SIDE, NULL);
  }
}

static void writeResults(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Work *w = context;
  const int64_t pitch = w->out.pitch;
  for (int64_t i = begin; i < end; i++) {
    real *to = rowAt(w->out, w->places[i].out);
    const real *from = w->results + i * pitch;
    if (w->method == &w->byWindows)
      FOR_LANES_OF(v, w->out) store(to + v, load(from + v) + load(w->bias + v));
    else
      transformRows(toResults, pitch, from, w->resultsStep, SIDE, to, w->layout.resultStep * pitch,
                    PATCH, w->bias);
  }
}

/* Adds a triple's six values, but for those outside the rows [begin, end) of x. */
static void addTriple(const Work *w, const real *points, int64_t row, int64_t taps, int64_t begin,
                      int64_t end) {
  real *to[SIDE], *any = NULL;
  for (int j = 0; j < SIDE; j++, row += w->valueStep) {
    to[j] = j < PATCH - 1 + taps && row >= begin && row < end ? rowAt(w->x, row) : NULL;
    if (to[j]) any = to[j];
  }
  const int64_t step = w->valuesStep;
  if (any) FOR_LANES_OF(v, w->x) {
      Vector given[SIDE], made[SIDE];
      UNROLLED for (int j = 0; j < SIDE; j++) given[j] = load(points + j * step + v);
      toValues(made, given);
      UNROLLED for (int j = 0; j < SIDE; j++) {
        if (to[j]) store(to[j] + v, load(to[j] + v) + made[j]);
      }
    }
}

/* The rows of x that the block at hand reaches. */
static Range reachOf(const Work *w) {
  int64_t first = INT64_MAX, last = 0;
  for (int64_t i = 0; i < w->count; i++)
    first = TH_min(first, w->places[i].x), last = TH_max(last, w->places[i].x);
  return (Range){first, last - first + (PATCH - 1) * w->valueStep + rowOfTap(w, w->taps - 1) + 1};
}

/* Windows overlap, so the items are rows of x, and each thread looks through every place. */
static void addValues(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Work *w = context;
  const int64_t first = reachOf(w).first, pitch = w->x.pitch;
  const real *from = w->values;
  begin += first, end += first;
  for (const Place *place = w->places; place < w->places + w->count; place++) {
    for (int64_t n = 0; w->method == &w->byPoints && n < w->layout.triples; n++, from += pitch)
      addTriple(w, from, place->x + rowOfTap(w, w->triples[n].first), w->triples[n].taps, begin,
                end);
    for (int64_t tap = 0; w->method == &w->byWindows && tap < w->taps; tap++, from += pitch) {
      int64_t row = place->x + rowOfTap(w, tap);
      if (row < begin || row >= end) continue;
      real *to = rowAt(w->x, row);
      FOR_LANES_OF(v, w->x) store(to + v, load(to + v) + load(from + v));
    }
  }
}

/* Items are the planes of each triple. The gradient of a tap is added to what the windows have
 * given it. */
static void moveKernels(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Work *w = context;
  const int64_t pitch = w->out.pitch, step = w->byPoints.kernels.batchStride;
  const int64_t tapStep = w->layout.tapStep * pitch;
  for (int64_t row = begin; row < end; row++) {
    Triple triple = w->triples[row / w->x.pitch];
    real *taps =
        realsIn(w->byWindows.kernels.x) + (row % w->x.pitch * w->taps + triple.first) * pitch;
    real *points = realsIn(w->byPoints.kernels.x) + row * pitch;
    if (w->pass != FOR_WEIGHT) {
      transformRows(fromTaps, pitch, taps, tapStep, triple.taps, points, step, SIDE, NULL);
      continue;
    }
    transformRows(toTaps, pitch, points, step, SIDE, points, step, triple.taps, NULL);
    for (int64_t k = 0; k < triple.taps; k++, taps += tapStep, points += step)
      FOR_LANES_OF(v, w->out) store(taps + v, load(taps + v) + load(points + v));
  }
}

/* ---- Products ---- */

static Matrix matrixOf(const real *data, int64_t points, int64_t step, int64_t rows,
                       int64_t columns) {
  return (Matrix){ofReals(data),
                  (const char *)(data + points * step),
                  {1, {rows}, {columns}},
                  {1, {columns}, {1}},
                  step};
}

static Matrix turned(Matrix m) { return (Matrix){m.x, m.end, m.columns, m.rows, m.batchStride}; }

static void doBlock(Work *w) {
  const Method *m = w->method;
  const int64_t planes = w->out.pitch;
  w->valuesStep = spreadOut(w->count * m->depth);
  w->resultsStep = spreadOut(w->count * planes);
  Matrix values = matrixOf(w->values, m->points, w->valuesStep, w->count, m->depth),
         results = matrixOf(w->results, m->points, w->resultsStep, w->count, planes),
         kernels = m->kernels;
  if (w->pass != FOR_INPUT) THCpu_parallel(w->count, m->points * m->depth / 2, readValues, w);
  if (w->pass != FOR_RESULT) THCpu_parallel(w->count, m->points * planes / 2, readResults, w);
  if (w->pass == FOR_WEIGHT) {
    TYPED(contract)
    (&(Contraction){turned(values), turned(results), kernels, m->points, 1, .beta = 1});
  } else if (w->pass == FOR_RESULT) {
    if (TYPED(contract)(&(Contraction){values, turned(kernels), results, m->points, 1}))
      THCpu_parallel(w->count, m->points * planes / 2, writeResults, w);
  } else if (TYPED(contract)(&(Contraction){results, kernels, values, m->points, 1})) {
    THCpu_split(THCpu_threadsFor(w->count, m->points * m->depth / 2), reachOf(w).count, addValues,
                w);
  }
}

static void doMethod(Work *w, const Method *method) {
  Range block, all = {0, method->count};
  w->method = method;
  if (all.count > 0) FOR_BLOCKS(block, all, BLOCK_PLACES, TILE_ROWS) {
      w->places = method->places + block.first, w->count = block.count;
      if (!TH_failed()) doBlock(w);
    }
}

/* ---- The tensors ---- */

static int64_t inVectors(int64_t count) { return TH_ceilDiv(count, LANES) * LANES; }

static THTensor newZeros(THScratch *scratch, int64_t count) {
  THTensor flat = {0};
  const THTensor *x =
      TH_declare(&flat, REAL_DTYPE, TH_SHAPE(count)) ? THScratch_like(scratch, &flat) : NULL;
  if (x) TH_kernels(x)->fill(x, 0);
  return x ? *x : flat;
}

/* Copies between a tensor and `flat`, where from `offset` on it has these strides. */
static void move(THTensor flat, int64_t offset, const THShape *strides, const THTensor *x,
                 bool toFlat) {
  flat.offset += offset;
  flat.shape = x->shape;
  memcpy(flat.stride, strides->size, sizeof flat.stride);
  if (!TH_failed()) TH_kernels(x)->copy(toFlat ? &flat : x, toFlat ? x : &flat);
}

static void moveSamples(THTensor flat, Rows rows, int64_t padding, THTensor x, Range samples,
                        bool toFlat) {
  x.offset += samples.first * x.stride[0];
  x.size[0] = samples.count;
  move(flat, padding * rows.pitch, TH_SHAPE(rows.length * rows.pitch, 1, rows.pitch), &x, toFlat);
}

static void listTriples(Work *w) {
  const int64_t step = w->layout.tapStep;
  Triple *triple = w->triples;
  for (int64_t remainder = 0; remainder < TH_min(step, w->taps); remainder++)
    for (int64_t first = remainder; first < w->taps; first += TRIPLE * step)
      *triple++ = (Triple){first, TH_min(TH_ceilDiv(w->taps - first, step), TRIPLE)};
}

static void equip(Work *w, THScratch *scratch, int64_t samples) {
  const int64_t results = samples * w->out.length, places = TH_min(results, BLOCK_PLACES);
  w->byPoints = (Method){SIDE, w->layout.triples * w->x.pitch};
  w->byWindows = (Method){1, w->taps * w->x.pitch};
  int64_t step = spreadOut(w->byPoints.depth * w->out.pitch);
  real *points = THScratch_array(scratch, SIDE * step, sizeof(real));
  if (!points) return;
  if (w->pass == FOR_WEIGHT) memset(points, 0, SIDE * step * sizeof(real));
  w->byPoints.kernels = matrixOf(points, SIDE, step, w->byPoints.depth, w->out.pitch);
  w->byPoints.places = THScratch_array(scratch, results / PATCH + 1, sizeof(Place));
  w->byWindows.places = THScratch_array(scratch, results, sizeof(Place));
  w->triples = THScratch_array(scratch, w->layout.triples, sizeof(Triple));
  w->sizes = THScratch_array(scratch, samples * judgedRows(w).length, sizeof(Size));
  w->values = THScratch_array(scratch, SIDE * spreadOut(places * w->byPoints.depth), sizeof(real));
  w->results = THScratch_array(scratch, SIDE * spreadOut(places * w->out.pitch), sizeof(real));
  w->bias = THScratch_array(scratch, w->out.pitch, sizeof(real));
}

bool TYPED(convolveSequences)(Pass pass, const THTensor *out, const THTensor *x,
                              const THTensor *weight, const real *bias, const THConvolution *how,
                              bool add) {
  const int64_t padding = how->padding[0], taps = weight->size[2];
  Work w = {pass,
            how,
            layoutOf(taps, how),
            taps,
            .x = {NULL, x->size[2] + 2 * padding, inVectors(x->size[1])},
            .out = {NULL, out->size[2], inVectors(out->size[1])}};
  w.valueStep = w.layout.resultStep * how->stride[0];
  const int64_t each = w.x.length * w.x.pitch + w.out.length * w.out.pitch;
  const int64_t most = TH_min(TH_max(MOST_ELEMENTS / each, 1), x->size[0]);
  THScratch scratch = {0};
  THTensor xRows = newZeros(&scratch, most * w.x.length * w.x.pitch),
           outRows = newZeros(&scratch, most * w.out.length * w.out.pitch),
           kernels = newZeros(&scratch, taps * w.x.pitch * w.out.pitch);
  equip(&w, &scratch, most);
  if (TH_failed()) return THScratch_free(&scratch);
  w.x.data = realData(&xRows), w.out.data = realData(&outRows);
  w.byWindows.kernels = matrixOf(realData(&kernels), 1, kernels.size[0], 0, w.out.pitch);
  w.byWindows.kernels.rows = (Axis){2, {taps, w.x.pitch}, {w.out.pitch, taps * w.out.pitch}};
  for (int64_t i = 0; i < w.out.pitch; i++) w.bias[i] = bias && i < out->size[1] ? bias[i] : 0;
  listTriples(&w);

  const THShape *kernelStrides = TH_SHAPE(1, taps * w.out.pitch, w.out.pitch);
  if (pass != FOR_WEIGHT || add) move(kernels, 0, kernelStrides, weight, true);
  if (pass != FOR_WEIGHT) THCpu_parallel(w.byPoints.depth, w.out.pitch, moveKernels, &w);
  Range samples;
  FOR_BLOCKS(samples, ((Range){0, x->size[0]}), most, 1) {
    if (pass != FOR_INPUT || add)
      moveSamples(xRows, w.x, padding, *x, samples, true);
    else if (samples.first > 0)
      TH_kernels(x)->fill(&xRows, 0);
    if (pass != FOR_RESULT) moveSamples(outRows, w.out, 0, *out, samples, true);
    listPlaces(&w, samples.count);
    doMethod(&w, &w.byPoints);
    doMethod(&w, &w.byWindows);
    if (pass == FOR_RESULT) moveSamples(outRows, w.out, 0, *out, samples, false);
    if (pass == FOR_INPUT) moveSamples(xRows, w.x, padding, *x, samples, false);
  }
  if (pass == FOR_WEIGHT) {
    THCpu_parallel(w.byPoints.depth, w.out.pitch, moveKernels, &w);
    move(kernels, 0, kernelStrides, weight, false);
  }
  return THScratch_free(&scratch);
}

bool TYPED(suitsSequences)(const THTensor *out, const THShape *weight, const THConvolution *how) {
  if (weight->dim != 3 || how->groups != 1 || TH_isNarrow(out->dtype) ||
      TH_min(weight->size[0], weight->size[1]) < LEAST_PLANES)
    return false;
  /* Costs are in multiplications. Copying and transforming an element takes as long as MOVE. */
  const double MOVE = 2.0 * LANES;
  const Layout layout = layoutOf(weight->size[2], how);
  const int64_t span = PATCH * layout.resultStep, patches = out->size[2] / span * layout.resultStep;
  const double planes = (double)weight->size[0], inputs = (double)weight->size[1],
               taps = (double)weight->size[2], points = SIDE * (double)layout.triples;
  double saved = (double)patches * (PATCH * taps - points) * inputs * planes;
  double moved = (double)out->size[2] * (inputs * (double)how->stride[0] + planes) +
                 (double)patches * (points * inputs + SIDE * planes) / 2;
  return (double)out->size[0] * (saved - MOVE * moved) > MOVE * (taps + points) * inputs * planes &&
         TYPED(mayUseWinograd)();
}
