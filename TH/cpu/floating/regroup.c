/* With a stride of 2, the four pixels of each square of the input become planes, and the kernel is
 * half as wide. In a volume, the slices that a window spans do. The copies that this takes are
 * channels-last, which saves the algorithm its own transpositions. */
#include "cpu/floating/regroup.h"

#include "cpu/floating/windows.h"
#include "cpu/floating/winograd.h"

/* The most elements of a regrouped input that exist at a time, unless one sample has more. */
enum { MOST_ELEMENTS = (4 << 20) / sizeof(real) };

static THTensor sliced(THTensor x, int d, int64_t first, int64_t count, int64_t step) {
  x.offset += first * x.stride[d];
  x.size[d] = count;
  x.stride[d] *= step;
  return x;
}

static THTensor viewOf(const THTensor *x, const THShape *shape, const THShape *strides) {
  THTensor view = *x;
  view.shape = *shape;
  memcpy(view.stride, strides->size, sizeof view.stride);
  return view;
}

static THTensor newChannelsLast(THScratch *scratch, const THShape *shape) {
  THTensor model = {0};
  const THTensor *x =
      TH_declareChannelsLast(&model, REAL_DTYPE, shape) ? THScratch_like(scratch, &model) : NULL;
  return x ? *x : model;
}

static void put(THTensor to, THTensor from, bool add) {
  if (TH_failed() || TH_count(&to) == 0) return;
  if (add)
    TH_kernels(&to)->pointwise(TH_ROW_add, &to, (THTensor *[]){&to, &from, NULL}, 0, 0);
  else
    TH_kernels(&to)->copy(&to, &from);
}

/* A copy transposes well, and a sum does not. */
static void putTransposed(THScratch *scratch, const THTensor *to, THTensor from, bool add) {
  const THTensor *alike =
      add && TH_isDense(to) && !TH_failed() ? THScratch_laidOutLike(scratch, &from, to) : &from;
  if (alike) put(*to, *alike, add);
}

static THTensor asChannelsLast(THScratch *scratch, const THTensor *x) {
  if (x->stride[1] == 1) return *x;
  THTensor copy = newChannelsLast(scratch, &x->shape);
  put(copy, *x, false);
  return copy;
}

/* ---- The regrouped input and weight ---- */

static bool isVolume(const THTensor *weight) { return weight->dim == 5; }

static THShape regroupedShape(const THTensor *weight) {
  const int64_t *n = weight->size;
  return isVolume(weight) ? *TH_SHAPE(n[0], n[2] * n[1], n[3], n[4])
                          : *TH_SHAPE(n[0], 4 * n[1], n[2] / 2, n[3] / 2);
}

/* Planes are in the order (column, row, plane of x). The padding is included. */
static THTensor regroupSquares(THScratch *scratch, const THTensor *x, const THTensor *out,
                               int64_t taps, const int64_t *padding) {
  int64_t planes = x->size[1], rows = out->size[2] + taps - 1, columns = out->size[3] + taps - 1;
  THTensor all = newChannelsLast(scratch, TH_SHAPE(x->size[0], 4 * planes, rows, columns));
  if (TH_failed()) return all;
  int64_t width = TH_min(x->size[3], 2 * columns - padding[1]);
  for (int64_t r = 0; r < 2; r++) {
    THTensor half = viewOf(&all, TH_SHAPE(x->size[0], planes, rows, 2 * columns),
                           TH_SHAPE(all.stride[0], 1, all.stride[2], 2 * planes));
    half.offset += r * planes;
    int64_t top = TH_ceilDiv(TH_max(padding[0] - r, 0), 2), first = 2 * top + r - padding[0];
    int64_t height = TH_min(TH_ceilDiv(TH_max(x->size[2] - first, 0), 2), rows - top);
    THTensor inside =
        TYPED(clearAround)(half, (int64_t[]){top, padding[1]}, (int64_t[]){height, width});
    put(inside, sliced(sliced(*x, 2, first, height, 2), 3, 0, width, 1), false);
  }
  return all;
}

/* An image for each of `depth` slices, with the planes of `taps` slices of x. The first of those
 * lies `before` slices ahead, and they go backwards if `reversed`. */
static THTensor regroupSlices(THScratch *scratch, const THTensor *x, int64_t depth, int64_t taps,
                              int64_t before, bool reversed) {
  const int64_t *n = x->size;
  THTensor all = newChannelsLast(scratch, TH_SHAPE(n[0] * depth, taps * n[1], n[3], n[4]));
  for (int64_t k = 0; k < taps && !TH_failed(); k++) {
    THTensor own =
        viewOf(&all, TH_SHAPE(n[0], n[1], depth, n[3], n[4]),
               TH_SHAPE(depth * all.stride[0], 1, all.stride[0], all.stride[2], all.stride[3]));
    own.offset += (reversed ? taps - 1 - k : k) * n[1];
    int64_t top = TH_min(TH_max(before - k, 0), depth), first = TH_max(k - before, 0);
    int64_t count = TH_max(TH_min(n[2] - first, depth - top), 0);
    THTensor inside =
        TYPED(clearAround)(own, (int64_t[]){top, 0, 0}, (int64_t[]){count, n[3], n[4]});
    put(inside, sliced(*x, 2, first, count, 1), false);
  }
  return all;
}

/* A weight of this shape whose first dimension is innermost, as its panels will be. */
static THTensor newWeight(THScratch *scratch, const THShape *shape) {
  THTensor flat =
      newChannelsLast(scratch, TH_SHAPE(TH_product(shape, 1, shape->dim), shape->size[0]));
  THTensor weight = viewOf(&flat, shape, TH_SHAPE(1));
  for (int64_t d = shape->dim - 1, stride = shape->size[0]; d > 0; stride *= shape->size[d--])
    weight.stride[d] = stride;
  return weight;
}

/* Copies a weight, laid out by newWeight, to its regrouped form or back. */
static void moveTaps(THTensor regrouped, THTensor weight, bool back) {
  const int64_t *n = weight.size, *to = regrouped.stride, *from = weight.stride;
  if (isVolume(&weight)) {
    regrouped = viewOf(&regrouped, &weight.shape, TH_SHAPE(1, to[1], n[1] * to[1], to[2], to[3]));
  } else {
    const THShape *split = TH_SHAPE(n[0], n[1], n[2] / 2, 2, n[3] / 2, 2);
    regrouped =
        viewOf(&regrouped, split, TH_SHAPE(1, to[1], to[2], n[1] * to[1], to[3], 2 * n[1] * to[1]));
    weight =
        viewOf(&weight, split, TH_SHAPE(1, from[1], 2 * from[2], from[2], 2 * from[3], from[3]));
  }
  put(back ? weight : regrouped, back ? regrouped : weight, false);
}

/* ---- The passes ---- */

typedef struct Job {
  Pass pass;
  THTensor weight; /* as the pass wants it */
  const THTensor *given;
  const real *bias;
  const int64_t *padding;
  bool add;
} Job;

/* A batch of images as the slices of a batch of volumes like `like`. */
static THTensor asVolumes(const THTensor *images, const THTensor *like) {
  const int64_t *step = images->stride;
  return viewOf(images, &like->shape,
                TH_SHAPE(like->size[2] * step[0], step[1], step[0], step[2], step[3]));
}

static THTensor newSlices(THScratch *scratch, const THTensor *volumes) {
  const int64_t *n = volumes->size;
  return newChannelsLast(scratch, TH_SHAPE(n[0] * n[2], n[1], n[3], n[4]));
}

static void doVolumes(THScratch *scratch, const Job *job, const THTensor *out, const THTensor *x) {
  const int64_t taps = job->given->size[2], *padding = job->padding + 1;
  if (job->pass == FOR_INPUT) {
    THTensor from = regroupSlices(scratch, out, x->size[2], taps, taps - 1 - job->padding[0], true),
             to = newSlices(scratch, x);
    if (!TH_failed() && TYPED(winogradInputGrad)(&to, &from, &job->weight, padding, false))
      putTransposed(scratch, x, asVolumes(&to, x), job->add);
    return;
  }
  THTensor from = regroupSlices(scratch, x, out->size[2], taps, job->padding[0], false),
           slices = newSlices(scratch, out);
  if (job->pass == FOR_WEIGHT) put(asVolumes(&slices, out), *out, false);
  if (TH_failed()) return;
  if (job->pass == FOR_WEIGHT)
    TYPED(winogradWeightGrad)(&job->weight, &slices, &from, padding, job->add);
  else if (TYPED(winograd)(&slices, &from, &job->weight, job->bias, padding))
    put(*out, asVolumes(&slices, out), false);
}

/* Each of the four pixels of the input's squares is reached by taps of its own. */
static void doPhases(THScratch *scratch, const Job *job, const THTensor *gradOut,
                     const THTensor *gradX) {
  THTensor from = asChannelsLast(scratch, gradOut), all = newChannelsLast(scratch, &gradX->shape);
  for (int phase = 0; phase < 4 && !TH_failed(); phase++) {
    THTensor to = all, taps = job->weight;
    int64_t padding[2];
    for (int d = 0; d < 2; d++) {
      int64_t first = phase >> d & 1, padded = first + job->padding[d];
      to = sliced(to, 2 + d, first, TH_ceilDiv(to.size[2 + d] - first, 2), 2);
      taps = sliced(taps, 2 + d, padded % 2, taps.size[2 + d] / 2, 2);
      padding[d] = padded / 2;
    }
    TYPED(winogradInputGrad)(&to, &from, &taps, padding, false);
  }
  putTransposed(scratch, gradX, all, job->add);
}

static void doSquares(THScratch *scratch, const Job *job, const THTensor *out, const THTensor *x) {
  THTensor from = regroupSquares(scratch, x, out, job->weight.size[2], job->padding);
  if (TH_failed()) return;
  if (job->pass == FOR_WEIGHT)
    TYPED(winogradWeightGrad)(&job->weight, out, &from, NO_PADDING, job->add);
  else
    TYPED(winograd)(out, &from, &job->weight, job->bias, NO_PADDING);
}

/* The weight as a pass wants it. For the input's gradient its planes are innermost, and a volume's
 * taps join the result's planes. */
static THTensor weightFor(THScratch *scratch, Pass pass, const THTensor *weight) {
  const int64_t *n = weight->size;
  if (pass == FOR_INPUT && !isVolume(weight)) return asChannelsLast(scratch, weight);
  if (pass == FOR_INPUT) {
    THTensor joined = newChannelsLast(scratch, TH_SHAPE(n[2] * n[0], n[1], n[3], n[4]));
    const int64_t *step = joined.stride;
    put(viewOf(&joined, &weight->shape, TH_SHAPE(step[0], 1, n[0] * step[0], step[2], step[3])),
        *weight, false);
    return joined;
  }
  THShape shape = regroupedShape(weight);
  THTensor regrouped = newWeight(scratch, &shape);
  if (pass == FOR_WEIGHT) return regrouped;
  THTensor transposed = newWeight(scratch, &weight->shape);
  put(transposed, *weight, false);
  moveTaps(regrouped, transposed, false);
  return regrouped;
}

bool TYPED(regrouped)(Pass pass, const THTensor *out, const THTensor *x, const THTensor *weight,
                      const real *bias, const THConvolution *how, bool add) {
  THScratch scratch = {0};
  Job job = {pass,         weightFor(&scratch, pass, weight), weight, bias,
             how->padding, add && pass == FOR_INPUT};
  int64_t batch = x->size[0], each = TH_count(x) / batch * (isVolume(weight) ? weight->size[2] : 1);
  int64_t most = TH_ceilDiv(batch, TH_ceilDiv(batch, TH_max(MOST_ELEMENTS / each, 1)));
  for (int64_t first = 0; first < batch && !TH_failed(); first += most) {
    THScratch own = {0};
    int64_t count = TH_min(most, batch - first);
    THTensor someOut = sliced(*out, 0, first, count, 1), some = sliced(*x, 0, first, count, 1);
    (isVolume(weight)    ? doVolumes
     : pass == FOR_INPUT ? doPhases
                         : doSquares)(&own, &job, &someOut, &some);
    THScratch_free(&own);
    job.add |= pass == FOR_WEIGHT;
  }
  if (pass == FOR_WEIGHT) {
    THTensor transposed = newWeight(&scratch, &weight->shape);
    moveTaps(job.weight, transposed, true);
    putTransposed(&scratch, weight, transposed, add);
  }
  return THScratch_free(&scratch);
}

bool TYPED(suitsRegrouping)(const THTensor *out, const THTensor *weight, const THConvolution *how) {
  bool volume = isVolume(weight);
  if (weight->dim < 4 || TH_isNarrow(out->dtype) || weight->size[1] < LEAST_PLANES) return false;
  THShape shape = regroupedShape(weight);
  THConvolution plain = {{1, 1}, {0, 0}, {1, 1}, how->groups};
  THTensor images = *out;
  for (int d = 0; d < weight->dim - 2; d++)
    if (how->dilation[d] != 1 || how->stride[d] != (volume ? 1 : 2) ||
        (volume ? how->padding[d] >= weight->size[2 + d]
                : weight->size[2 + d] % 2 || how->padding[d] > weight->size[2 + d] - 2))
      return false;
  if (volume)
    images.shape = *TH_SHAPE(out->size[0] * out->size[2], out->size[1], out->size[3], out->size[4]);
  return TYPED(suitsWinograd)(&images, &shape, &plain);
}
