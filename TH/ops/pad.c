#include "TH/resample.h"
#include "core/scope.h"
#include "ops/planes.h"
#include "ops/strided.h"

static bool checkAmounts(const THTensor *x, int dim, int64_t before, int64_t after,
                         THPadding mode) {
  int64_t size = x->size[dim], most = TH_max(before, after), least = TH_min(before, after);
  if (most > INT32_MAX || least < -INT32_MAX)
    return TH_fail("cannot pad by %" PRId64 " and %" PRId64, before, after);
  int64_t kept = size + TH_min(before, 0) + TH_min(after, 0);
  bool cropsFirst = mode == TH_PAD_CONSTANT || mode == TH_PAD_CIRCULAR;
  if (cropsFirst ? kept < 0 : size == 0 || size + before + after < 1)
    return TH_fail("dimension %d of %s is too small to pad by %" PRId64 " and %" PRId64,
                   dim + TH_INDEX_BASE, TH_describe(x), before, after);
  int64_t limit = mode == TH_PAD_REFLECT ? size - 1 : mode == TH_PAD_CIRCULAR ? kept : most;
  return most <= limit ||
         TH_fail("dimension %d of %s can be %s by up to %" PRId64 ", not %" PRId64,
                 dim + TH_INDEX_BASE, TH_describe(x),
                 mode == TH_PAD_REFLECT ? "reflected" : "wrapped around", limit, most);
}

static THTensor *crop(THScope *s, THTensor *x, int dim, int64_t before, int64_t after) {
  if (!x || (before >= 0 && after >= 0)) return x;
  int64_t start = TH_max(-before, 0);
  return TH_narrow(s, x, dim, start, x->size[dim] - start + TH_min(after, 0));
}

static THTensor *padConstant(THScope *s, THTensor *x, int dims, const int64_t *before,
                             const int64_t *after, double value) {
  int first = x->dim - dims;
  THShape shape = x->shape;
  for (int d = 0; d < dims; d++) {
    shape.size[first + d] += before[d] + after[d];
    x = crop(s, x, first + d, before[d], after[d]);
  }
  THTensor place = {0};
  if (!x || !TH_checkShape(&shape)) return NULL;
  place.shape = shape;
  TH_setContiguousStrides(&place);
  place.shape = x->shape;
  for (int d = 0; d < dims; d++) place.offset += TH_max(before[d], 0) * place.stride[first + d];
  THTensor *padded = TH_spread(s, x, &place, &shape);
  if (value == 0) return padded;
  THTensor *ones = TH_expand(s, TH_full(s, TH_BYTE, x->device, TH_SCALAR_SHAPE, 1), &x->shape);
  return TH_maskedFill(s, padded, TH_eqScalar(s, TH_spread(s, ones, &place, &shape), 0), value);
}

static THTensor *padFromSlices(THScope *s, THTensor *x, int dim, int64_t before, int64_t after,
                               THPadding mode) {
  if (!x || (before == 0 && after == 0)) return x;
  int64_t count = x->size[dim] + before + after;
  if (mode == TH_PAD_CIRCULAR) {
    x = crop(s, x, dim, before, after);
    if (!x || count == 0) return TH_clone(s, x);
    before = TH_max(before, 0);
  }
  double last = (double)(x->size[dim] - 1);
  THTensor *at = TH_range(s, TH_LONG, x->device, (double)-before, 1, count);
  if (mode == TH_PAD_CIRCULAR) at = TH_remainderScalar(s, at, last + 1);
  if (mode == TH_PAD_REFLECT)
    at = TH_affine(s, TH_abs(s, TH_addScalar(s, TH_abs(s, at), -last)), -1, last);
  return TH_slicesAt(s, x, dim, at);
}

TH_ATTRS(Padding, int dims, mode; int64_t before[TH_MAX_DIMS], after[TH_MAX_DIMS]; double value;);

static bool checkPadding(const THTensor *x, const Padding *a) {
  if (a->mode < TH_PAD_CONSTANT || a->mode > TH_PAD_CIRCULAR) return TH_fail("no mode %d", a->mode);
  if (!TH_checkPlanes(x, a->dims)) return false;
  for (int d = 0; d < a->dims; d++)
    if (!checkAmounts(x, x->dim - a->dims + d, a->before[d], a->after[d], a->mode)) return false;
  return true;
}

static THTensor *pad(THScope *s, THTensor *x, const Padding *a) {
  if (a->mode == TH_PAD_CONSTANT) return padConstant(s, x, a->dims, a->before, a->after, a->value);
  THTensor *padded = x;
  /* Innermost first, as moving single elements is slowest and there are then fewest of them. */
  for (int d = a->dims - 1; d >= 0; d--)
    padded = padFromSlices(s, padded, x->dim - a->dims + d, a->before[d], a->after[d], a->mode);
  return padded == x ? TH_clone(s, x) : padded;
}

static bool padShape(const THCall *c) {
  const Padding *a = c->attrs;
  THShape shape = c->in[0]->shape;
  if (!checkPadding(c->in[0], a)) return false;
  for (int d = 0; d < a->dims; d++)
    shape.size[shape.dim - a->dims + d] += a->before[d] + a->after[d];
  return TH_declare(c->out[0], c->in[0]->dtype, &shape);
}

static THTensor *lowerPad(THScope *s, THCall *c) { return pad(s, c->in[0], c->attrs); }

static const THOp padOp = {"pad", &PaddingType, .shape = padShape, .lower = lowerPad,
                           .declines = TH_awaitsSizes};
TH_REGISTER(padOp, 1);

THTensor *TH_pad(THScope *s, THTensor *x, int dims, const int64_t *before, const int64_t *after,
                 THPadding mode, double value) {
  if (TH_failed()) return NULL;
  Padding a = {dims, mode, .value = value};
  for (int d = 0; d < TH_min(dims, x->dim); d++) a.before[d] = before[d], a.after[d] = after[d];
  if (!checkPadding(x, &a)) return TH_failedIn("pad");
  bool isListed = mode == TH_PAD_REFLECT ? dims < 3 : mode != TH_PAD_CIRCULAR; /* by PyTorch */
  if (mode != TH_PAD_CONSTANT && !TH_autocast(s, isListed ? TH_FLOAT_ON_CPU : 0, 0, 1, &x))
    return NULL;
  return TH_sizesVary(s) ? TH_apply(s, &padOp, &a, x) : pad(s, x, &a);
}
