/* Bags of embeddings. Two ops read the rows where they lie, and so never list them: one adds them
 * up, and the other finds those that have the maxima. */
#include <math.h>

#include "TH/arrange.h"
#include "TH/construct.h"
#include "TH/embedding.h"
#include "TH/index.h"
#include "TH/order.h"
#include "TH/scan.h"
#include "core/scope.h"
#include "ops/known.h"
#include "ops/values.h"

/* The inputs, as THBags describes them. */
enum { TABLE, LIST, BOUNDS, FACTORS };

TH_ATTRS(Bags, int64_t padding;);

static THBags bagsIn(const THCall *c) {
  return (THBags){c->in[TABLE], c->in[LIST], c->in[BOUNDS],
                  c->inputCount > FACTORS ? c->in[FACTORS] : NULL,
                  ((const Bags *)c->attrs)->padding};
}

static int64_t bagCount(const THCall *c) {
  return c->in[BOUNDS] ? c->in[BOUNDS]->size[0] - 1 : c->in[LIST]->size[0];
}

static bool declareBags(const THCall *c, THDtype dtype) {
  THBags b = bagsIn(c);
  if (b.table->dim != 2) return TH_fail("%s is no table of rows", TH_describe(b.table));
  if (b.list->dtype != TH_LONG || b.list->dim != (b.bounds ? 1 : 2))
    return TH_fail("%s is no list of bags", TH_describe(b.list));
  if (b.bounds && (b.bounds->dtype != TH_LONG || b.bounds->dim != 1 || b.bounds->size[0] == 0))
    return TH_fail("%s is no bounds of bags", TH_describe(b.bounds));
  return TH_checkFloating(b.table) &&
         TH_checkOperand(b.table, "factors", b.factors, &b.list->shape) &&
         TH_declare(c->out[0], dtype, TH_SHAPE(bagCount(c), b.table->size[1]));
}

/* ---- The bags, in simpler ops ---- */

static THTensor *longs(THScope *s, const THTensor *like, const THShape *shape, int64_t value) {
  return TH_failed() ? NULL : TH_full(s, TH_LONG, like->device, shape, (double)value);
}

static THTensor *joined(THScope *s, THTensor *first, THTensor *second) {
  return TH_cat(s, 2, (THTensor *[]){first, second}, 0);
}

/* Whether each bound is where it may be: the first at 1, and no other before the previous one. */
static THTensor *areOrdered(THScope *s, THTensor *bounds) {
  if (TH_failed()) return NULL;
  int64_t rest = bounds->size[0] - 1;
  return joined(s, TH_eqScalar(s, TH_narrow(s, bounds, 0, 0, 1), TH_INDEX_BASE),
                TH_ge(s, TH_narrow(s, bounds, 0, 1, rest), TH_narrow(s, bounds, 0, 0, rest)));
}

static THTensor *withoutPadding(THScope *s, const THCall *c, THTensor *x, int64_t instead) {
  int64_t padding = bagsIn(c).padding;
  x = TH_flatten(s, x, 0, -1);
  if (padding == 0) return x;
  THTensor *isPadding = TH_eqScalar(s, TH_flatten(s, c->in[LIST], 0, -1), (double)padding);
  return TH_maskedFill(s, x, isPadding, (double)instead);
}

/* The list as a vector, in which the padding too names a row. */
static THTensor *namedRows(THScope *s, const THCall *c) {
  return withoutPadding(s, c, c->in[LIST], TH_INDEX_BASE);
}

/* The bag of each entry. One more takes the padding, and whatever follows the last bound. */
static THTensor *ownersOf(THScope *s, const THCall *c) {
  THTensor *list = c->in[LIST], *bounds = c->in[BOUNDS], *starts;
  if (bounds) {
    /* A bound that is out of order becomes an index that is out of range. */
    THTensor *places = TH_mul(s, bounds, TH_cast(s, areOrdered(s, bounds), TH_LONG));
    starts = TH_indexAdd(s, longs(s, list, TH_SHAPE(list->size[0] + 1), 0), 0, places,
                         longs(s, list, &bounds->shape, 1));
    starts = TH_narrow(s, starts, 0, 0, list->size[0]);
  } else {
    starts = longs(s, list, &list->shape, 1);
  }
  return withoutPadding(s, c, TH_cumsum(s, starts, 0), bagCount(c) + TH_INDEX_BASE);
}

/* ---- Sums ---- */

static bool sumsShape(const THCall *c) { return declareBags(c, c->in[TABLE]->dtype); }

static bool sumsRun(const THCall *c) {
  THBags bags = bagsIn(c);
  return TH_kernels(bags.table)->bagSums(c->out[0], &bags);
}

static THTensor *factorsOf(THScope *s, const THCall *c) {
  return TH_reshape(s, c->in[FACTORS], TH_SHAPE(TH_count(c->in[LIST]), 1));
}

static THTensor *lowerSums(THScope *s, THCall *c) {
  THTensor *table = c->in[TABLE], *rows = TH_indexSelect(s, table, 0, namedRows(s, c));
  if (c->in[FACTORS]) rows = TH_mul(s, rows, factorsOf(s, c));
  THTensor *zeros = TH_zeros(s, table, TH_SHAPE(bagCount(c) + 1, table->size[1]));
  return TH_narrow(s, TH_indexAdd(s, zeros, 0, ownersOf(s, c), rows), 0, 0, bagCount(c));
}

static void sumsDerive(THScope *s, const THCall *c, THGradients *grad) {
  THTensor *table = c->in[TABLE], *g = grad->out[0], *list = namedRows(s, c);
  g = joined(s, g, TH_zeros(s, g, TH_SHAPE(1, table->size[1])));
  g = TH_indexSelect(s, g, 0, ownersOf(s, c));
  if (grad->wanted[FACTORS]) {
    THTensor *sums = TH_sum(s, TH_weigh(s, g, TH_indexSelect(s, table, 0, list), 1), 1u << 1);
    grad->in[FACTORS] = TH_reshape(s, sums, &c->in[LIST]->shape);
  }
  if (!grad->wanted[TABLE]) return;
  if (c->in[FACTORS]) g = TH_weigh(s, g, factorsOf(s, c), 1);
  grad->in[TABLE] = TH_unselect(s, table, list, g);
}

#define WHICH (TH_IN(LIST) | TH_IN(BOUNDS))

static const THOp sumsOp = {
    "bagSums",
    &BagsType,
    .kernel = TH_KERNEL(bagSums),
    .optional = TH_IN(BOUNDS) | TH_IN(FACTORS),
    .reads = {[TABLE] = WHICH | TH_IN(FACTORS), [FACTORS] = WHICH | TH_IN(TABLE)},
    .shape = sumsShape,
    .run = sumsRun,
    .derive = sumsDerive,
    .lower = lowerSums};
TH_REGISTER(sumsOp, FACTORS + 1);

/* ---- Maxima ---- */

static bool winnersShape(const THCall *c) { return declareBags(c, TH_LONG); }

static bool winnersRun(const THCall *c) {
  THBags bags = bagsIn(c);
  return TH_kernels(bags.table)->bagWinners(c->out[0], &bags);
}

/* For bags that are the rows of a matrix, and have no padding. */
static THTensor *winnersOfFull(THScope *s, THTensor *rows, THTensor *list) {
  THTensor *places = NULL;
  if (TH_failed()) return NULL;
  rows = TH_reshape(s, rows, TH_SHAPE(list->size[0], list->size[1], rows->size[1]));
  TH_maxAlong(s, rows, 1, &places);
  return TH_gather(s, list, 1, TH_squeeze(s, places, 1));
}

/* Each column is sorted, and its rows are written to their bags in turn, so the last one stays. */
static THTensor *lowerWinners(THScope *s, THCall *c) {
  THTensor *list = namedRows(s, c), *order = NULL;
  THTensor *rows = TH_indexSelect(s, TH_detach(s, c->in[TABLE]), 0, list);
  if (!rows) return NULL;
  if (!c->in[BOUNDS] && bagsIn(c).padding == 0 && TH_count(list) > 0)
    return winnersOfFull(s, rows, c->in[LIST]);
  TH_sort(s, rows, 0, true, &order);
  order = TH_flatten(s, TH_flip(s, order, 0), 0, -1);
  THTensor *owners = TH_reshape(s, TH_gather(s, ownersOf(s, c), 0, order), &rows->shape);
  THTensor *named = TH_reshape(s, TH_gather(s, list, 0, order), &rows->shape);
  THTensor *none = longs(s, list, TH_SHAPE(bagCount(c) + 1, rows->size[1]), TH_INDEX_BASE);
  return TH_narrow(s, TH_scatter(s, none, 0, owners, named, false), 0, 0, bagCount(c));
}

static bool isTooLong(const THCall *c, unsigned wanted) {
  return (void)wanted, TH_count(c->in[LIST]) > INT32_MAX;
}

static const THOp winnersOp = {"bagWinners",
                               &BagsType,
                               TH_OP_CONSTANT,
                               .kernel = TH_KERNEL(bagWinners),
                               .optional = TH_IN(BOUNDS),
                               .shape = winnersShape,
                               .run = winnersRun,
                               .lower = lowerWinners,
                               .declines = isTooLong};
TH_REGISTER(winnersOp, BOUNDS + 1);

/* ---- The composite ---- */

/* A column with the number of rows in each bag. */
static THTensor *sizesOf(THScope *s, const THCall *c) {
  THTensor *table = c->in[TABLE], *list = c->in[LIST], *bounds = c->in[BOUNDS];
  int64_t count = bagCount(c);
  if (bagsIn(c).padding != 0) {
    THTensor *one = TH_full(s, table->dtype, table->device, TH_SCALAR_SHAPE, 1);
    return TH_apply(s, &sumsOp, c->attrs, TH_expand(s, one, TH_SHAPE(table->size[0], 1)), list,
                    bounds, NULL);
  }
  THTensor *sizes =
      bounds ? TH_sub(s, TH_narrow(s, bounds, 0, 1, count), TH_narrow(s, bounds, 0, 0, count))
             : longs(s, list, TH_SHAPE(count), list->size[1]);
  return TH_unsqueeze(s, TH_cast(s, sizes, table->dtype), 1);
}

/* `sums` is the call that would add up the bags. */
static THTensor *reduce(THScope *s, THCall *sums, THBagMode mode) {
  if (TH_failed()) return NULL;
  THTensor *table = sums->in[TABLE], *list = sums->in[LIST];
  if (mode == TH_BAG_SUM || TH_count(list) == 0) return TH_applyCall(s, sums);
  THTensor *sizes = sizesOf(s, sums);
  if (mode == TH_BAG_MEAN) return TH_div(s, TH_applyCall(s, sums), TH_clamp(s, sizes, 1, INFINITY));
  THTensor *winners = TH_apply(s, &winnersOp, sums->attrs, table, list, sums->in[BOUNDS]);
  return TH_maskedFill(s, TH_gather(s, table, 0, winners), TH_eqScalar(s, sizes, 0), 0);
}

/* The offsets as longs beside the list, with one for the end of the last bag. */
static THTensor *boundsOf(THScope *s, THTensor *offsets, const THTensor *list, bool hasLast) {
  if (TH_failed()) return NULL;
  int64_t end = TH_count(list) + TH_INDEX_BASE;
  if (offsets->dim != 1 || (offsets->dtype != TH_LONG && offsets->dtype != TH_INT))
    return TH_fail("the offsets must be a vector of longs or ints, not %s", TH_describe(offsets));
  THTensor *bounds = TH_cast(s, offsets, TH_LONG);
  if (!hasLast) bounds = joined(s, bounds, longs(s, offsets, TH_SHAPE(1), end));
  if (!bounds) return NULL;
  if (bounds->size[0] == 0) return TH_fail("there is no last offset");
  bool isReadable = !s->recorder && offsets->device == TH_CPU;
  if (isReadable && (TH_spanOf(s, areOrdered(s, bounds)).lowest == 0 ||
                     TH_spanOf(s, bounds).highest > (double)end))
    return TH_fail(TH_UNORDERED_OFFSETS, end);
  return TH_toDevice(s, bounds, list->device);
}

/* Makes the table a copy of the rows that are named, and the list their places in that. */
static void listRows(THScope *s, THTensor **in, Bags *attrs, bool byFrequency, bool sparse) {
  THTensor *list = in[LIST], *all = TH_flatten(s, list, 0, -1);
  if (!all) return;
  THTensor *rows = (sparse ? TH_sparseEmbedding : TH_embedding)(s, in[TABLE], all, 0, byFrequency);
  in[TABLE] = TH_widened(s, rows);
  in[LIST] = TH_range(s, TH_LONG, list->device, TH_INDEX_BASE, 1, all->size[0]);
  if (attrs->padding != 0) {
    in[LIST] = TH_maskedFill(s, in[LIST], TH_eqScalar(s, all, (double)attrs->padding), -1);
    attrs->padding = -1;
  }
  in[LIST] = TH_reshape(s, in[LIST], &list->shape);
}

THTensor *TH_embeddingBag(THScope *s, THTensor *weight, THTensor *indices, THTensor *offsets,
                          THTensor *factors, const THBagging *how) {
  if (TH_failed()) return NULL;
  if (indices->dim != (offsets ? 1 : 2))
    return TH_fail("embeddingBag: expected a matrix of indices, or a vector with offsets, got %s",
                   TH_describe(indices));
  if (factors && how->mode != TH_BAG_SUM) return TH_fail("embeddingBag: only sums have factors");
  THTensor *list = TH_rowNumbers(s, "embeddingBag", weight, indices);
  if (!list) return NULL;
  THTensor *bounds = offsets ? boundsOf(s, offsets, list, how->hasLastOffset) : NULL;
  if (TH_failed()) return TH_failedIn("embeddingBag");
  THTensor *in[] = {weight, list, bounds, TH_widened(s, factors)};
  Bags attrs = {how->padding};
  /* The ops would widen all of a narrow weight, and have only the plain gradient. */
  if (TH_isNarrow(weight->dtype) || ((how->sparse || how->byFrequency) && TH_isTracked(s, weight)))
    listRows(s, in, &attrs, how->byFrequency, how->sparse);
  THCall sums = {&sumsOp, &attrs, FACTORS + 1, in, {NULL}};
  return TH_cast(s, reduce(s, &sums, how->mode), weight->dtype);
}
