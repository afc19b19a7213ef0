/* Places in a sorted order: where a value belongs, and which value lies at a share of the way. */
#include <math.h>

#include "TH/arithmetic.h"
#include "TH/arrange.h"
#include "TH/index.h"
#include "TH/order.h"
#include "engine/op.h"
#include "ops/values.h"

/* ---- Searching ---- */

TH_ATTRS(Search, bool right;);

static bool searchShape(const THCall *c) {
  const THTensor *sorted = c->in[0], *values = c->in[1];
  if (sorted->dim != 2 || values->dim != 2 || sorted->size[0] != values->size[0])
    return TH_fail("%s has no rows to go with %s", TH_describe(values), TH_describe(sorted));
  return TH_checkSameType(sorted, values) && TH_declare(c->out[0], TH_LONG, &values->shape);
}

static bool searchRun(const THCall *c) {
  bool right = ((const Search *)c->attrs)->right;
  return TH_kernels(c->in[0])->searchSorted(c->out[0], c->in[0], c->in[1], right);
}

static THTensor *isLess(THScope *s, THTensor *a, THTensor *b) {
  return TH_bitOr(s, TH_lt(s, a, b), TH_lt(s, TH_nanMask(s, a), TH_nanMask(s, b)));
}

/* All the searches take each step together. The answer is at most `left` places past `low`. */
static THTensor *lowerSearch(THScope *s, THCall *c) {
  bool right = ((const Search *)c->attrs)->right;
  THTensor *sorted = c->in[0], *values = c->in[1];
  THTensor *low = TH_full(s, TH_LONG, values->device, &values->shape, TH_INDEX_BASE);
  for (int64_t left = sorted->size[1], half; left > 0; left -= half) {
    half = TH_max(left / 2, 1);
    THTensor *middle = TH_gather(s, sorted, 1, TH_addScalar(s, low, (double)(half - 1)));
    THTensor *isBefore =
        right ? TH_eqScalar(s, isLess(s, values, middle), 0) : isLess(s, middle, values);
    low = TH_addScaled(s, low, TH_cast(s, isBefore, TH_LONG), (double)half);
  }
  return low;
}

static const THOp searchOp = {"searchsorted",          &SearchType,          TH_OP_CONSTANT,
                              TH_KERNEL(searchSorted), .shape = searchShape, .run = searchRun,
                              .lower = lowerSearch};
TH_REGISTER(searchOp, 2);

static bool checkSearch(const THTensor *sorted, const THTensor *values) {
  if (sorted->dim == 0) return TH_fail("a scalar is no sorted sequence");
  bool fits = sorted->dim == 1 || values->dim == sorted->dim;
  for (int d = 0; fits && d < sorted->dim - 1; d++) fits = sorted->size[d] == values->size[d];
  return fits || TH_fail("%s and %s must agree in all sizes but the last", TH_describe(sorted),
                         TH_describe(values));
}

THTensor *TH_searchSorted(THScope *s, THTensor *sorted, THTensor *values, bool right) {
  if (TH_failed()) return NULL;
  if (!checkSearch(sorted, values)) return TH_failedIn("searchsorted");
  bool isWhole = !TH_isFloating(sorted->dtype) && !TH_isFloating(values->dtype);
  THDtype dtype = sorted->dtype == values->dtype ? sorted->dtype : isWhole ? TH_LONG : TH_DOUBLE;
  int last = sorted->dim - 1;
  int64_t rows = TH_product(&sorted->shape, 0, last);
  THTensor *sequences =
      TH_reshape(s, TH_cast(s, TH_detach(s, sorted), dtype), TH_SHAPE(rows, sorted->size[last]));
  THTensor *wanted = TH_reshape(s, TH_cast(s, TH_detach(s, values), dtype),
                                TH_SHAPE(rows, TH_product(&values->shape, last, values->dim)));
  return TH_reshape(s, TH_apply(s, &searchOp, &(Search){right}, sequences, wanted), &values->shape);
}

/* ---- Quantiles ---- */

/* The elements of the sorted slices at whole ranks, which count from 0. */
static THTensor *atRanks(THScope *s, THTensor *sorted, THTensor *ranks) {
  if (TH_failed()) return NULL;
  THTensor *index = TH_addScalar(s, TH_cast(s, TH_detach(s, ranks), TH_LONG), TH_INDEX_BASE);
  /* A graph may check the shares only afterwards. */
  index = TH_clamp(s, index, TH_INDEX_BASE, (double)sorted->size[sorted->dim - 1]);
  return TH_indexSelect(s, sorted, -1, index);
}

/* The first form is exact between equal ends, and the second right for infinite or far ones. */
static THTensor *between(THScope *s, THTensor *low, THTensor *high, THTensor *share) {
  THTensor *rise = TH_sub(s, high, low);
  THTensor *blend =
      TH_add(s, TH_weigh(s, TH_affine(s, share, -1, 1), low, 1), TH_weigh(s, share, high, 1));
  return TH_where(s, TH_addcmul(s, low, share, rise, 1), blend, TH_finiteMask(s, rise));
}

static THTensor *interpolated(THScope *s, THTensor *sorted, THTensor *ranks, THQuantileMode mode) {
  if (TH_failed()) return NULL;
  if (mode == TH_QUANTILE_NEAREST) return atRanks(s, sorted, TH_roundEven(s, ranks));
  THTensor *below = TH_floor(s, TH_detach(s, ranks)), *above = TH_ceil(s, ranks);
  if (mode == TH_QUANTILE_LOWER) return atRanks(s, sorted, below);
  if (mode == TH_QUANTILE_HIGHER) return atRanks(s, sorted, above);
  THTensor *share = mode == TH_QUANTILE_MIDPOINT
                        ? TH_full(s, sorted->dtype, sorted->device, TH_SCALAR_SHAPE, 0.5)
                        : TH_cast(s, TH_sub(s, ranks, below), sorted->dtype);
  return between(s, atRanks(s, sorted, below), atRanks(s, sorted, above), share);
}

static bool checkQuantile(const THTensor *x, const THTensor *shares, int *dim) {
  if (!TH_checkFloating(x) || !TH_checkDim(x, dim)) return false;
  if (x->size[*dim] == 0)
    return TH_fail("%s has no elements along dimension %d", TH_describe(x), *dim + TH_INDEX_BASE);
  return (shares->dim <= 1 && TH_isFloating(shares->dtype)) ||
         TH_fail("q must be a floating scalar or vector, not %s", TH_describe(shares));
}

THTensor *TH_quantile(THScope *s, THTensor *x, THTensor *shares, int dim, THQuantileMode mode) {
  if (TH_failed() || !TH_autocast(s, TH_FLOAT_ON_CPU, 0, 1, &x)) return NULL;
  if (!checkQuantile(x, shares, &dim) || !TH_checkProbabilities(s, shares))
    return TH_failedIn("quantile");
  int64_t last = x->size[dim] - 1;
  /* In x's own digits a share such as 0.3 of 10 is whole, as long as they can count the ranks. */
  THDtype counted = last < 1 << 24 ? TH_computedType(x->dtype) : TH_DOUBLE;
  THTensor *ranks = TH_toDevice(s, TH_cast(s, TH_flatten(s, shares, 0, -1), counted), x->device);
  THTensor *slices = TH_transpose(s, TH_unsqueeze(s, TH_widened(s, x), -1), dim, -1);
  THTensor *sorted = TH_sort(s, slices, -1, false, NULL), *top = TH_narrow(s, sorted, -1, last, 1);
  THTensor *found = interpolated(s, sorted, TH_mulScalar(s, ranks, (double)last), mode);
  found = TH_where(s, top, found, TH_nanMask(s, top));
  THShape order = {x->dim + 1, {x->dim}};
  for (int d = 0; d < x->dim; d++) order.size[d + 1] = d;
  found = TH_contiguous(s, TH_cast(s, TH_permute(s, found, &order), x->dtype));
  return shares->dim == 0 ? TH_squeeze(s, found, 0) : found;
}
