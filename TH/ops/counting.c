#include "TH/counting.h"

#include "TH/arrange.h"
#include "TH/construct.h"
#include "TH/graph.h"
#include "TH/index.h"
#include "TH/order.h"
#include "TH/scan.h"
#include "engine/op.h"
#include "ops/values.h"

static bool checkCanCount(THScope *s, const THTensor *x) {
  return TH_hasValues(s, x) || !(TH_staysTracked(s, x) || TH_isPlaceholder(x)) ||
         TH_fail(
             "the size of the result depends on values, which are unknown while a graph is being "
             "captured");
}

static bool checkIntegers(const THTensor *x, const char *noun) {
  return (x->dim == 1 && !TH_isFloating(x->dtype)) ||
         TH_fail("the %s must be a vector of integers, not %s", noun, TH_describe(x));
}

/* How often each of `bins` positions is in an index. */
static THTensor *tally(THScope *s, THTensor *index, int64_t bins) {
  if (TH_failed()) return NULL;
  THTensor *one = TH_full(s, TH_LONG, index->device, TH_SCALAR_SHAPE, 1);
  return TH_scatter(s, TH_zeros(s, index, TH_SHAPE(bins)), 0, index, one, true);
}

/* ---- Distinct slices ---- */

/* The place, from 1, of each element of a matrix among the distinct ones of its row. */
static THTensor *ranksInRows(THScope *s, THTensor *x) {
  THTensor *order, *sorted = TH_sort(s, x, 1, false, &order);
  if (!sorted) return NULL;
  int64_t pairs = x->size[1] - 1;
  THTensor *starts[] = {
      TH_full(s, TH_BYTE, x->device, TH_SHAPE(x->size[0], 1), 1),
      TH_ne(s, TH_narrow(s, sorted, 1, 0, pairs), TH_narrow(s, sorted, 1, 1, pairs))};
  THTensor *ranks = TH_cumsum(s, TH_cast(s, TH_cat(s, 2, starts, 1), TH_LONG), 1);
  return TH_scatter(s, ranks, 1, order, ranks, false);
}

/* The same for whole columns. Two rows of ranks make one row of keys, so each round halves them and
 * all rounds together take twice the first. */
static THTensor *ranksOfColumns(THScope *s, THTensor *x) {
  if (TH_failed()) return NULL;
  int64_t count = x->size[1];
  if (TH_count(x) == 0) return TH_full(s, TH_LONG, x->device, TH_SHAPE(count), 1);
  if (x->size[0] > 1 && count > INT32_MAX) return TH_fail("cannot order %" PRId64 " slices", count);
  THTensor *ranks = ranksInRows(s, x);
  while (ranks && ranks->size[0] > 1) {
    int64_t odd = ranks->size[0] % 2, pairs = ranks->size[0] / 2;
    THTensor *paired =
        TH_reshape(s, TH_narrow(s, ranks, 0, odd, 2 * pairs), TH_SHAPE(pairs, 2, count));
    THTensor *keys =
        TH_addScaled(s, TH_select(s, paired, 1, 1), TH_select(s, paired, 1, 0), (double)count);
    ranks = TH_cat(s, 2, (THTensor *[]){TH_narrow(s, ranks, 0, 0, odd), ranksInRows(s, keys)}, 0);
  }
  return TH_select(s, ranks, 0, 0);
}

THTensor *TH_unique(THScope *s, THTensor *x, int dim, THTensor **inverse, THTensor **counts) {
  if (inverse) *inverse = NULL;
  if (counts) *counts = NULL;
  if (TH_failed()) return NULL;
  if (!TH_checkDim(x, &dim) || !checkCanCount(s, x)) return TH_failedIn("unique");
  int64_t count = x->size[dim], before = TH_product(&x->shape, 0, dim);
  int64_t after = TH_product(&x->shape, dim + 1, x->dim);
  THTensor *slices = TH_reshape(s, TH_detach(s, x), TH_SHAPE(before, count, after));
  THTensor *places = ranksOfColumns(s, TH_flatten(s, TH_transpose(s, slices, 1, 2), 0, 1));
  double most = count > 0 ? TH_item(TH_reduce(s, TH_MAXIMUM, places, TH_ALL_DIMS, false)) : 0;
  if (TH_failed()) return TH_failedIn("unique");
  int64_t distinct = (int64_t)most;
  THTensor *all = TH_range(s, TH_LONG, x->device, TH_INDEX_BASE, 1, count);
  THTensor *chosen = TH_scatter(s, TH_zeros(s, all, TH_SHAPE(distinct)), 0, places, all, false);
  if (inverse) *inverse = places;
  if (counts) *counts = tally(s, places, distinct);
  return TH_indexSelect(s, x, dim, chosen);
}

/* ---- Labels ---- */

THTensor *TH_bincount(THScope *s, THTensor *labels, THTensor *weights, int64_t least) {
  if (TH_failed()) return NULL;
  if (!checkIntegers(labels, "labels") || !checkCanCount(s, labels)) return TH_failedIn("bincount");
  if (weights && !TH_sameShape(&weights->shape, &labels->shape))
    return TH_fail("bincount: %s cannot weigh %s", TH_describe(weights), TH_describe(labels));
  THSpan span = TH_count(labels) > 0 ? TH_spanOf(s, labels) : (THSpan){TH_INDEX_BASE, 0};
  if (TH_failed()) return NULL;
  if (span.lowest < TH_INDEX_BASE)
    return TH_fail("bincount: %.15g is no label, as counting starts at %d", span.lowest,
                   TH_INDEX_BASE);
  if (span.highest > 0x1p47) return TH_fail("bincount: cannot make %.15g bins", span.highest);
  int64_t bins = TH_max((int64_t)span.highest, least);
  THTensor *index = TH_cast(s, labels, TH_LONG);
  if (!weights) return tally(s, index, bins);
  THTensor *sums = TH_full(s, TH_DOUBLE, weights->device, TH_SHAPE(bins), 0);
  sums = TH_scatter(s, sums, 0, index, TH_cast(s, weights, TH_DOUBLE), true);
  return weights->dtype == TH_FLOAT ? TH_cast(s, sums, TH_FLOAT) : sums;
}

/* ---- Repeats ---- */

THTensor *TH_repeatEach(THScope *s, THTensor *x, int dim, int64_t times) {
  if (TH_failed()) return NULL;
  if (!TH_checkDim(x, &dim)) return TH_failedIn("repeatInterleave");
  if (times < 0) return TH_fail("repeatInterleave: cannot repeat %" PRId64 " times", times);
  /* A copy goes along the repeats of single elements, which are too short a loop if they are few.
   */
  enum { FEW = 8 };
  if (dim == x->dim - 1 && times > 0 && times <= FEW) {
    THTensor *copies[FEW] = {x, x, x, x, x, x, x, x};
    return TH_flatten(s, TH_stack(s, (int)times, copies, -1), dim, dim + 1);
  }
  THTensor *spaced = TH_unsqueeze(s, x, dim + 1);
  if (!spaced) return NULL;
  THShape shape = spaced->shape;
  shape.size[dim + 1] = times;
  return TH_flatten(s, TH_clone(s, TH_expand(s, spaced, &shape)), dim, dim + 1);
}

/* The sum of a vector of counts, which are checked against any `total` that is given. */
static int64_t totalOf(THScope *s, THTensor *counts, int64_t total) {
  if (!TH_checkBetween(s, counts, "count", 0, total < 0 ? INT32_MAX : total)) return -1;
  THTensor *sum = TH_sum(s, counts, TH_ALL_DIMS);
  if (total >= 0) return TH_checkBetween(s, sum, "sum of the counts", total, total) ? total : -1;
  double found = sum && checkCanCount(s, sum) ? TH_item(sum) : -1;
  return TH_failed() ? -1 : (int64_t)found;
}

THTensor *TH_repeatBy(THScope *s, THTensor *x, int dim, THTensor *counts, int64_t total) {
  if (TH_failed() || (counts->dim == 0 && !(counts = TH_unsqueeze(s, counts, 0)))) return NULL;
  if (!TH_checkDim(x, &dim) || !checkIntegers(counts, "counts"))
    return TH_failedIn("repeatInterleave");
  if (counts->size[0] != 1 && counts->size[0] != x->size[dim])
    return TH_fail("repeatInterleave: got %" PRId64 " counts for dimension %d of %s",
                   counts->size[0], dim + TH_INDEX_BASE, TH_describe(x));
  counts = TH_expand(s, TH_cast(s, counts, TH_LONG), TH_SHAPE(x->size[dim]));
  if ((total = totalOf(s, counts, total)) < 0) return TH_failedIn("repeatInterleave");
  /* A place takes its slice from after all those whose repeats have ended by then. */
  THTensor *ends = TH_addScalar(s, TH_cumsum(s, counts, 0), TH_INDEX_BASE);
  THTensor *ended = TH_cumsum(s, TH_narrow(s, tally(s, ends, total + 1), 0, 0, total), 0);
  return TH_indexSelect(s, x, dim, TH_addScalar(s, ended, TH_INDEX_BASE));
}
