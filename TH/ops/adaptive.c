/* Pooling whose windows are not evenly spaced, and unpooling. The windows are gathered by position.
 */
#include "TH/order.h"
#include "TH/pooling.h"
#include "TH/resample.h"
#include "core/scope.h"
#include "ops/planes.h"

static bool checkPooling(THShape *shape, const THTensor *x, int dims, const int64_t *sizes) {
  if (dims < 1 || dims > TH_MAX_SPATIAL_DIMS) return TH_fail("cannot pool %d dimensions", dims);
  if (!TH_resizedShape(shape, x, dims, sizes) || !TH_checkFloating(x)) return false;
  return TH_product(&x->shape, x->dim - dims, x->dim) <= INT32_MAX ||
         TH_fail("the planes of %s have more than %d elements", TH_describe(x), INT32_MAX);
}

/* The shape of a matrix with a row for each plane. */
static THShape asRows(const THShape *shape, int dims) {
  int first = shape->dim - dims;
  return (THShape){2, {TH_product(shape, 0, first), TH_product(shape, first, shape->dim)}};
}

/* ---- Maxima of any windows ---- */

/* Joins the windows of each dimension into those of planes. windows[d] is (1 or planes, windows,
 * elements) and holds positions from 0 along dimension d. The result has the same form, and holds
 * indices into planes. */
static THTensor *joinWindows(THScope *s, const THTensor *x, int dims, THTensor **windows) {
  THTensor *joined = windows[0];
  for (int d = 1; d < dims; d++) {
    THTensor *outer = TH_unsqueeze(s, TH_unsqueeze(s, joined, 3), 2);
    THTensor *inner = TH_unsqueeze(s, TH_unsqueeze(s, windows[d], 2), 1);
    THTensor *all = TH_addScaled(s, inner, outer, (double)x->size[x->dim - dims + d]);
    if (!all) return NULL;
    const int64_t *n = all->size;
    joined = TH_reshape(s, all, TH_SHAPE(n[0], n[1] * n[2], n[3] * n[4]));
  }
  return TH_addScalar(s, joined, TH_INDEX_BASE);
}

/* The maxima are read through *indices, so a caller that knows those is spared the search. */
static THTensor *maxima(THScope *s, THTensor *x, int dims, const THShape *shape, THTensor **windows,
                        THTensor **indices) {
  THTensor *places = joinWindows(s, x, dims, windows), *best = NULL;
  if (!places) return NULL;
  THShape whole = asRows(&x->shape, dims), pooled = asRows(shape, dims), each = places->shape;
  each.size[0] = whole.size[0];
  THTensor *planes = TH_reshape(s, x, &whole);
  places = TH_expand(s, places, &each);
  THTensor *listed = TH_reshape(s, places, TH_SHAPE(each.size[0], each.size[1] * each.size[2]));
  TH_maxAlong(s, TH_reshape(s, TH_gather(s, planes, 1, listed), &each), 2, &best);
  THTensor *winners = TH_cast(s, TH_reshape(s, TH_gather(s, places, 2, best), shape), TH_INT);
  if (indices) *indices = winners;
  winners = TH_reshape(s, TH_cast(s, winners, TH_LONG), &pooled);
  return TH_reshape(s, TH_gather(s, planes, 1, winners), shape);
}

/* ---- Adaptive windows ---- */

/* Whether the windows tile the planes, in which case `how` describes them. */
static bool tiles(THPooling *how, const THTensor *x, int dims, const int64_t *sizes) {
  *how = (THPooling){.dims = dims};
  for (int d = 0, dim = x->dim - dims; d < dims; d++, dim++) {
    if (x->size[dim] % sizes[d] != 0) return false;
    how->size[d] = how->stride[d] = x->size[dim] / sizes[d];
    how->dilation[d] = 1;
  }
  return true;
}

/* A row of positions for each of `count` windows along `dim`, of which the shorter ones overshoot.
 * *last is a column with the last position that belongs to each. */
static THTensor *adaptiveWindows(THScope *s, const THTensor *x, int dim, int64_t count,
                                 THTensor **last) {
  int64_t size = x->size[dim], longest = TH_min(TH_ceilDiv(size, count) + 1, size);
  THTensor *scaled = TH_unsqueeze(s, TH_range(s, TH_LONG, x->device, 0, (double)size, count), 1);
  *last = TH_divScalar(s, TH_addScalar(s, scaled, (double)(size - 1)), (double)count);
  return TH_add(s, TH_divScalar(s, scaled, (double)count),
                TH_range(s, TH_LONG, x->device, 0, 1, longest));
}

static THTensor *averageAlong(THScope *s, THTensor *x, int dim, int64_t count) {
  if (!x) return NULL;
  THTensor *last, *places = adaptiveWindows(s, x, dim, count, &last);
  THTensor *outside = TH_withTrailing(s, TH_gt(s, places, last), 1);
  if (!outside) return NULL;
  THTensor *slices = TH_slicesAt(s, x, dim, TH_reshape(s, places, TH_SHAPE(-1)));
  slices = TH_reshape(s, slices,
                      TH_SHAPE(TH_product(&x->shape, 0, dim), count, places->size[1],
                               TH_product(&x->shape, dim + 1, x->dim)));
  THTensor *sums = TH_sum(s, TH_maskedFill(s, slices, outside, 0), 1u << 2);
  THTensor *lengths = TH_sum(s, TH_cast(s, TH_eqScalar(s, outside, 0), x->dtype), 1u << 1);
  THShape shape = x->shape;
  shape.size[dim] = count;
  return TH_reshape(s, TH_div(s, sums, lengths), &shape);
}

static THTensor *averages(THScope *s, THTensor *x, int dims, const int64_t *sizes) {
  THPooling how;
  if (tiles(&how, x, dims, sizes)) return TH_averagePool(s, x, &how);
  THTensor *means = TH_widened(s, x);
  for (int d = 0; d < dims; d++) means = averageAlong(s, means, x->dim - dims + d, sizes[d]);
  return TH_narrowedLike(s, means, x, TH_poolingPolicy(dims));
}

static THTensor *largest(THScope *s, THTensor *x, int dims, const int64_t *sizes,
                         THTensor **indices) {
  THShape shape;
  THPooling how;
  if (tiles(&how, x, dims, sizes)) return TH_maxPool(s, x, &how, indices);
  THTensor *windows[TH_MAX_SPATIAL_DIMS] = {NULL};
  for (int d = 0; d < dims; d++) {
    THTensor *last, *places = adaptiveWindows(s, x, x->dim - dims + d, sizes[d], &last);
    windows[d] = TH_unsqueeze(s, TH_minimum(s, places, last), 0);
  }
  return TH_resizedShape(&shape, x, dims, sizes) ? maxima(s, x, dims, &shape, windows, indices)
                                                 : NULL;
}

TH_ATTRS(Adaptive, int dims; int64_t size[3];);

static bool adaptiveShape(const THCall *c) {
  const Adaptive *a = c->attrs;
  THShape shape;
  return checkPooling(&shape, c->in[0], a->dims, a->size) &&
         TH_declare(c->out[0], c->in[0]->dtype, &shape) &&
         (c->op->extraOutputs == 0 || TH_declare(c->out[1], TH_INT, &shape));
}

static THTensor *lowerAdaptive(THScope *s, THCall *c) {
  const Adaptive *a = c->attrs;
  return c->op->extraOutputs == 0 ? averages(s, c->in[0], a->dims, a->size)
                                  : largest(s, c->in[0], a->dims, a->size, &c->out[1]);
}

#define ADAPTIVE_OP(opName, extra)                                            \
  {                                                                           \
    opName, &AdaptiveType, .extraOutputs = (extra), .shape = adaptiveShape,   \
                           .lower = lowerAdaptive, .declines = TH_awaitsSizes \
  }

static const THOp adaptiveOps[] = {ADAPTIVE_OP("adaptiveAveragePool", 0),
                                   ADAPTIVE_OP("adaptiveMaxPool", 1)};
TH_REGISTER_EACH(adaptiveOps, 1);

static THTensor *adapt(THScope *s, bool max, THTensor *x, int dims, const int64_t *sizes,
                       THTensor **indices) {
  THShape shape;
  if (!TH_autocast(s, TH_poolingPolicy(dims), 0, 1, &x)) return NULL;
  if (!checkPooling(&shape, x, dims, sizes)) return TH_failedIn(adaptiveOps[max].name);
  bool isGlobal = TH_product(&shape, shape.dim - dims, shape.dim) == 1;
  if (!TH_sizesVary(s) || isGlobal)
    return max ? largest(s, x, dims, sizes, indices) : averages(s, x, dims, sizes);
  Adaptive attrs = {dims};
  memcpy(attrs.size, sizes, dims * sizeof *sizes);
  THCall call = TH_CALL(&adaptiveOps[max], &attrs, x);
  TH_applyCall(s, &call);
  if (indices) *indices = call.out[1];
  return call.out[0];
}

THTensor *TH_adaptiveAveragePool(THScope *s, THTensor *x, int dims, const int64_t *sizes) {
  return adapt(s, false, x, dims, sizes, NULL);
}

THTensor *TH_adaptiveMaxPool(THScope *s, THTensor *x, int dims, const int64_t *sizes,
                             THTensor **indices) {
  return adapt(s, true, x, dims, sizes, indices);
}

/* ---- Fractional windows ---- */

/* With a stride of a, window i starts at floor((i + phase) a) - floor(phase a). The last one ends
 * with the dimension whatever the rounding. */
static THTensor *fractionalWindows(THScope *s, int64_t size, int64_t count, int64_t window,
                                   THTensor *phase) {
  if (TH_failed()) return NULL;
  double room = (double)(size - window), stride = room / (double)TH_max(count - 1, 1);
  THTensor *turn = TH_range(s, TH_DOUBLE, phase->device, 0, 1, count);
  THTensor *starts = TH_sub(s, TH_floor(s, TH_mulScalar(s, TH_add(s, phase, turn), stride)),
                            TH_floor(s, TH_mulScalar(s, phase, stride)));
  starts = TH_maskedFill(s, starts, TH_eqScalar(s, turn, (double)(count - 1)), room);
  return TH_add(s, TH_unsqueeze(s, TH_cast(s, starts, TH_LONG), 2),
                TH_range(s, TH_LONG, phase->device, 0, 1, window));
}

THTensor *TH_fractionalMaxPool(THScope *s, THTensor *x, int dims, const int64_t *sizes,
                               const int64_t *window, THTensor *phases, THTensor **indices) {
  if (!TH_autocast(s, TH_FLOAT_ON_CPU, 0, 1, &x)) return NULL;
  THShape shape;
  if (!checkPooling(&shape, x, dims, sizes)) return TH_failedIn("fractionalMaxPool");
  int64_t planes = asRows(&shape, dims).size[0];
  if (!TH_sameShape(&phases->shape, TH_SHAPE(planes, dims)))
    return TH_fail("fractionalMaxPool: %" PRId64 " planes cannot have %s as their phases", planes,
                   TH_describe(phases));
  phases = TH_cast(s, phases, TH_DOUBLE);
  THTensor *windows[TH_MAX_SPATIAL_DIMS] = {NULL};
  for (int d = 0, dim = x->dim - dims; d < dims; d++, dim++) {
    if (window[d] < 1 || window[d] > x->size[dim] - sizes[d] + 1)
      return TH_fail("fractionalMaxPool: dimension %d of %s has no room for %" PRId64
                     " windows of size %" PRId64,
                     dim + TH_INDEX_BASE, TH_describe(x), sizes[d], window[d]);
    windows[d] =
        fractionalWindows(s, x->size[dim], sizes[d], window[d], TH_narrow(s, phases, 1, d, 1));
  }
  return maxima(s, x, dims, &shape, windows, indices);
}

/* ---- Unpooling ---- */

THTensor *TH_maxUnpool(THScope *s, THTensor *x, int dims, const int64_t *sizes, THTensor *indices) {
  if (!TH_autocast(s, TH_FLOAT_ON_CPU, 0, 1, &x)) return NULL;
  THShape shape;
  if (!TH_resizedShape(&shape, x, dims, sizes)) return TH_failedIn("maxUnpool");
  if (!TH_sameShape(&indices->shape, &x->shape))
    return TH_fail("maxUnpool: the pooling gave a result of size %s, so the input cannot be %s",
                   TH_describeShape(&indices->shape), TH_describe(x));
  THShape pooled = asRows(&x->shape, dims), whole = asRows(&shape, dims);
  THTensor *places = TH_reshape(s, TH_cast(s, indices, TH_LONG), &pooled);
  return TH_reshape(
      s, TH_scatter(s, TH_zeros(s, x, &whole), 1, places, TH_reshape(s, x, &pooled), false),
      &shape);
}
