/* Picking by a mask: it becomes a list of positions, and gather and scatter do the rest. */
#include "TH/construct.h"
#include "TH/index.h"
#include "TH/scan.h"
#include "engine/op.h"
#include "engine/write.h"

static THTensor *flat(THScope *s, THTensor *x) {
  return TH_failed() ? NULL : TH_reshape(s, x, TH_SHAPE(TH_count(x)));
}

/* The row-major positions, as an index, of the elements of x that are not 0. A running count gives
 * each its place in the list, and all others are sent to one spare place in front of it. */
static THTensor *nonzeroPositions(THScope *s, THTensor *x) {
  THTensor *picked = TH_cast(s, flat(s, TH_neScalar(s, x, 0)), TH_LONG);
  double total = TH_item(TH_sum(s, picked, TH_ALL_DIMS));
  if (TH_failed()) return NULL;
  int64_t count = (int64_t)total;
  THTensor *places = TH_addScalar(s, TH_mul(s, TH_cumsum(s, picked, 0), picked), TH_INDEX_BASE);
  THTensor *all = TH_range(s, TH_LONG, x->device, TH_INDEX_BASE, 1, TH_count(x));
  THTensor *list = TH_scatter(s, TH_zeros(s, all, TH_SHAPE(1 + count)), 0, places, all, false);
  return TH_narrow(s, list, 0, 1, count);
}

static THTensor *pickedPositions(THScope *s, const char *name, const THTensor *x, THTensor *mask) {
  if (!(mask = TH_selectorFor(s, x, mask, TH_BYTE))) return NULL;
  if (mask->dtype != TH_BYTE)
    return TH_fail("%s: a mask must be a torch.ByteTensor, not %s", name, TH_describe(mask));
  if (!(mask = TH_pairWith(s, mask, x))) return TH_failedIn(name);
  return nonzeroPositions(s, TH_expand(s, mask, &x->shape));
}

THTensor *TH_maskedSelect(THScope *s, THTensor *x, THTensor *mask) {
  THTensor *positions = pickedPositions(s, "maskedSelect", x, mask);
  return TH_gather(s, flat(s, x), 0, positions);
}

THTensor *TH_maskedCopy(THScope *s, THTensor *x, THTensor *mask, THTensor *source) {
  THTensor *positions = pickedPositions(s, "maskedCopy", x, mask);
  if (!positions) return NULL;
  if (TH_count(source) < positions->size[0])
    return TH_fail("maskedCopy: the mask picks %" PRId64 " elements, but the source is %s",
                   positions->size[0], TH_describe(source));
  return TH_view(s, TH_scatter(s, flat(s, x), 0, positions, flat(s, source), false), &x->shape);
}

THTensor *TH_nonzero(THScope *s, THTensor *x) {
  THTensor *rest = TH_addScalar(s, nonzeroPositions(s, x), -TH_INDEX_BASE);
  if (!rest) return NULL;
  if (rest->size[0] == 0) return rest;
  if (x->dim == 0) return TH_zeros(s, rest, TH_SHAPE(1, 0));
  /* The coordinates are the digits of a position, with the sizes as their bases. */
  THTensor *columns[TH_MAX_DIMS];
  rest = TH_unsqueeze(s, rest, 1);
  for (int d = x->dim - 1; d > 0; d--) {
    THTensor *quotient = TH_divScalar(s, rest, (double)x->size[d]);
    columns[d] = TH_addScaled(s, rest, quotient, -(double)x->size[d]);
    rest = quotient;
  }
  columns[0] = rest;
  return TH_addScalar(s, TH_cat(s, x->dim, columns, 1), TH_INDEX_BASE);
}
