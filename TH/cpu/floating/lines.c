/* Moves the tensors to rows and back, a few samples at a time. linework.h has the algorithm. */
#include "cpu/floating/lines.h"

#include "cpu/floating/linework.h"
#include "cpu/floating/windows.h"
#include "cpu/floating/winograd.h"

static Layout layoutOf(const THShape *weight, const THConvolution *how) {
  const int last = weight->dim - 3;
  int64_t common = how->stride[last];
  for (int64_t rest = how->dilation[last], next; rest > 0; rest = next)
    next = common % rest, common = rest;
  Layout layout = {how->stride[last],
                   weight->size[2 + last],
                   TH_product(weight, 2, weight->dim),
                   0,
                   how->stride[last] / common,
                   how->dilation[last] / common};
  for (int64_t first = 0; first < TH_min(layout.tapStep, layout.width); first++)
    layout.triples += TH_ceilDiv(TH_ceilDiv(layout.width - first, layout.tapStep), TRIPLE);
  layout.triples *= layout.taps / layout.width;
  return layout;
}

static int64_t inVectors(int64_t count) { return TH_ceilDiv(count, LANES) * LANES; }

static THTensor newFlat(THScratch *scratch, int64_t count) {
  THTensor flat = {0};
  const THTensor *x =
      TH_declare(&flat, REAL_DTYPE, TH_SHAPE(count)) ? THScratch_like(scratch, &flat) : NULL;
  return x ? *x : flat;
}

static THTensor newZeros(THScratch *scratch, int64_t count) {
  THTensor x = newFlat(scratch, count);
  if (!TH_failed()) TH_kernels(&x)->fill(&x, 0);
  return x;
}

static Rows rowsFor(const THTensor *x, const int64_t *padding) {
  Rows rows = {NULL, 1, inVectors(x->size[1]), {x->dim}};
  for (int d = x->dim - 1; d >= 2; d--) {
    rows.steps.size[d] = rows.length;
    rows.first += padding[d - 2] * rows.length;
    rows.length *= x->size[d] + 2 * padding[d - 2];
  }
  rows.steps.size[0] = rows.length;
  return rows;
}

/* Copies between x and its place in `flat`, which has the layout of `rows`. */
static void move(THTensor flat, Rows rows, const THTensor *x, bool toFlat) {
  flat.offset += rows.first * rows.pitch;
  flat.shape = x->shape;
  for (int d = 0; d < x->dim; d++) flat.stride[d] = d == 1 ? 1 : rows.steps.size[d] * rows.pitch;
  if (!TH_failed()) TH_kernels(x)->copy(toFlat ? &flat : x, toFlat ? x : &flat);
}

static void moveSamples(THTensor flat, Rows rows, THTensor x, Range samples, bool toFlat) {
  x.offset += samples.first * x.stride[0];
  x.size[0] = samples.count;
  move(flat, rows, &x, toFlat);
}

/* A weight is laid out as a batch would be, with a sample for each plane of x. */
static void moveWeight(THTensor flat, THTensor weight, bool toFlat) {
  const THTensor given = weight;
  for (int d = 0; d < 2; d++)
    weight.size[d] = given.size[1 - d], weight.stride[d] = given.stride[1 - d];
  move(flat, rowsFor(&weight, NO_PADDING), &weight, toFlat);
}

static void locate(Work *w, THScratch *scratch, const THTensor *out, const THTensor *weight,
                   const THConvolution *how) {
  w->tapRows = THScratch_array(scratch, w->layout.taps, sizeof(int64_t));
  w->triples = THScratch_array(scratch, w->layout.triples, sizeof(Triple));
  if (TH_failed()) return;
  const int64_t step = w->layout.tapStep, width = w->layout.width, *steps = w->x.steps.size;
  Axis taps = {0};
  extendAxis(&w->lines, out->size[0], w->x.length);
  for (int d = 2; d < out->dim; d++) {
    extendAxis(&taps, weight->size[d], steps[d] * how->dilation[d - 2]);
    if (d < out->dim - 1) extendAxis(&w->lines, out->size[d], steps[d] * how->stride[d - 2]);
  }
  TYPED(listOffsets)(w->tapRows, &taps, 0, w->layout.taps);
  w->lineLength = out->size[out->dim - 1];
  w->valueStep = w->layout.resultStep * w->layout.stride;
  Triple *triple = w->triples;
  for (int64_t line = 0; line < w->layout.taps; line += width)
    for (int64_t remainder = 0; remainder < TH_min(step, width); remainder++)
      for (int64_t first = remainder; first < width; first += TRIPLE * step)
        *triple++ = (Triple){line + first, TH_min(TH_ceilDiv(width - first, step), TRIPLE)};
}

/* Returns the memory of the kernels as they are given, of which the first set is the weight's. */
static THTensor equipMethods(Work *w, THScratch *scratch, int64_t results) {
  const int64_t pitch = w->out.pitch, taps = w->layout.taps, depth = w->layout.triples * w->x.pitch;
  const int64_t step = spreadOut(depth * pitch), size = taps * w->x.pitch * pitch;
  const int64_t sets = w->pass == FOR_WEIGHT ? w->threads : 1;
  THTensor given = newZeros(scratch, sets * size);
  THTensor points = (w->pass == FOR_WEIGHT ? newZeros : newFlat)(scratch, sets * SIDE * step);
  Place *places = THScratch_array(scratch, results + results / PATCH, sizeof(Place));
  if (TH_failed()) return given;
  w->byPoints = (Method){SIDE, depth, matrixOf(realData(&points), SIDE, step, depth, pitch),
                         sets > 1 ? SIDE * step : 0, places + results};
  w->byWindows = (Method){1, taps * w->x.pitch, matrixOf(realData(&given), 1, size, 0, pitch),
                          sets > 1 ? size : 0, places};
  w->byWindows.kernels.rows = (Axis){2, {taps, w->x.pitch}, {pitch, taps * pitch}};
  return given;
}

static int threadsFor(const THTensor *out, const THShape *weight) {
  return THCpu_threadsFor(TH_count(out) / LANES, TH_product(weight, 1, weight->dim));
}

bool TYPED(convolveLines)(Pass pass, const THTensor *out, const THTensor *x, const THTensor *weight,
                          const real *bias, const THConvolution *how, bool add) {
  Work w = {pass, layoutOf(&weight->shape, how), .x = rowsFor(x, how->padding),
            .out = rowsFor(out, NO_PADDING), .threads = threadsFor(out, &weight->shape)};
  const int64_t each = w.x.length * w.x.pitch + w.out.length * w.out.pitch;
  /* Each block packs the kernels again, so there should be samples enough to fill one. */
  const int64_t least = TH_ceilDiv((int64_t)w.threads * BLOCK_PLACES * PATCH, w.out.length);
  const int64_t most = TH_min(TH_max(THREAD_ELEMENTS * w.threads / each, least), x->size[0]);
  THScratch scratch = {0};
  THTensor xRows = newZeros(&scratch, most * w.x.length * w.x.pitch),
           outRows = newZeros(&scratch, most * w.out.length * w.out.pitch),
           kernels = equipMethods(&w, &scratch, most * w.out.length);
  w.shares = THScratch_array(&scratch, w.threads, sizeof(Share));
  w.sizes = THScratch_array(&scratch, most * judgedRows(&w).length, sizeof(Size));
  w.inPatch = THScratch_array(&scratch, out->size[out->dim - 1], sizeof(bool));
  w.bias = THScratch_array(&scratch, w.out.pitch, sizeof(real));
  locate(&w, &scratch, out, weight, how);
  TYPED(equipShares)(&w, &scratch, most * w.out.length);
  if (TH_failed()) return THScratch_free(&scratch);
  w.x.data = realData(&xRows), w.out.data = realData(&outRows);
  for (int64_t i = 0; i < w.out.pitch; i++) w.bias[i] = bias && i < out->size[1] ? bias[i] : 0;

  if (pass != FOR_WEIGHT || add) moveWeight(kernels, *weight, true);
  if (pass != FOR_WEIGHT) TYPED(moveLineKernels)(&w);
  Range samples;
  FOR_BLOCKS(samples, ((Range){0, x->size[0]}), most, 1) {
    if (pass != FOR_INPUT || add)
      moveSamples(xRows, w.x, *x, samples, true);
    else if (samples.first > 0)
      TH_kernels(x)->fill(&xRows, 0);
    if (pass != FOR_RESULT) moveSamples(outRows, w.out, *out, samples, true);
    TYPED(listPlaces)(&w, samples.count);
    TYPED(doMethod)(&w, &w.byPoints, samples.count);
    TYPED(doMethod)(&w, &w.byWindows, samples.count);
    if (pass == FOR_RESULT) moveSamples(outRows, w.out, *out, samples, false);
    if (pass == FOR_INPUT) moveSamples(xRows, w.x, *x, samples, false);
  }
  if (pass == FOR_WEIGHT) {
    TYPED(moveLineKernels)(&w);
    moveWeight(kernels, *weight, false);
  }
  return THScratch_free(&scratch);
}

bool TYPED(suitsLines)(const THTensor *out, const THShape *weight, const THConvolution *how) {
  if (weight->dim < 3 || how->groups != 1 || TH_isNarrow(out->dtype) ||
      TH_min(weight->size[0], weight->size[1]) < LEAST_PLANES)
    return false;
  /* Costs are in multiplications, for one line. Copying an element takes as long as MOVE. */
  const double MOVE = 2.0 * LANES;
  const Layout layout = layoutOf(weight, how);
  const int64_t length = out->size[out->dim - 1], span = PATCH * layout.resultStep;
  const int64_t patches = length / span * layout.resultStep,
                lines = TH_count(out) / out->size[1] / length;
  const double planes = (double)weight->size[0], inputs = (double)weight->size[1],
               taps = (double)layout.taps, points = SIDE * (double)layout.triples;
  double read = inputs;
  for (int d = 0; d < weight->dim - 2; d++) read *= (double)how->stride[d];
  double saved = (double)patches * (PATCH * taps - points) * inputs * planes;
  double moved =
      (double)length * (read + planes) + (double)patches * (points * inputs + SIDE * planes) / 2;
  double kernels = (taps + points) * inputs * planes * threadsFor(out, weight);
  return (double)lines * (saved - MOVE * moved) > MOVE * kernels && TYPED(mayUseWinograd)();
}
