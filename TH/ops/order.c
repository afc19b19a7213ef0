#include "TH/order.h"

#include "TH/construct.h"
#include "TH/index.h"
#include "TH/scan.h"
#include "engine/op.h"

TH_ATTRS(Sort, int dim; int64_t count; bool descending;);

static bool sortShape(const THCall *c) {
  const Sort *a = c->attrs;
  const THTensor *x = c->in[0];
  if (!TH_checkAxis(x, a->dim)) return false;
  if (a->count < 0 || a->count > x->size[a->dim])
    return TH_fail("dimension %d of %s has no %" PRId64 " elements", a->dim + TH_INDEX_BASE,
                   TH_describe(x), a->count);
  if (a->count > 1 && x->size[a->dim] > UINT32_MAX)
    return TH_fail("a slice can have up to %" PRIu32 " elements, not %" PRId64, UINT32_MAX,
                   x->size[a->dim]);
  THShape shape = x->shape;
  shape.size[a->dim] = a->count;
  return TH_declare(c->out[0], x->dtype, &shape) && TH_declare(c->out[1], TH_LONG, &shape);
}

static bool sortRun(const THCall *c) {
  const Sort *a = c->attrs;
  return TH_kernels(c->in[0])->sort(c->out[0], c->out[1], c->in[0], a->dim, a->descending);
}

static void sortDerive(THScope *s, const THCall *c, THGradients *grad) {
  const Sort *a = c->attrs;
  THTensor *zeros = TH_zeros(s, grad->out[0], &c->in[0]->shape);
  grad->in[0] = TH_scatter(s, zeros, a->dim, c->out[1], grad->out[0], false);
}

static const THOp sortOp = {"sort",
                            &SortType,
                            .extraOutputs = 1,
                            .reads = {TH_OUT(1)},
                            .kernel = TH_KERNEL(sort),
                            .shape = sortShape,
                            .run = sortRun,
                            .derive = sortDerive,
                            .cuts = {"* > *", .refine = TH_alongItsDim}};
TH_REGISTER(sortOp, 1);

/* Elements of a tensor and their positions. Both are NULL after a failure. */
typedef struct Picks {
  THTensor *values, *indices;
} Picks;

static Picks firstInOrder(THScope *s, THTensor *x, int dim, int64_t count, bool descending) {
  Sort attrs = {dim, count, descending};
  THCall call = TH_CALL(&sortOp, &attrs, x);
  TH_applyCall(s, &call);
  return (Picks){call.out[0], call.out[1]};
}

static THTensor *deliver(Picks picks, THTensor **indices) {
  if (TH_failed()) picks = (Picks){NULL, NULL};
  if (indices) *indices = picks.indices;
  return picks.values;
}

static THTensor *failure(THTensor **indices) { return deliver((Picks){NULL, NULL}, indices); }

/* Checks that x has the dimension *dim, which it makes count from the start. */
static bool checkDim(const char *name, const THTensor *x, int *dim) {
  return !TH_failed() && (TH_checkDim(x, dim) || TH_failedIn(name));
}

/* The same, and that the slices have something to pick. */
static bool checkSlices(const char *name, const THTensor *x, int *dim) {
  return checkDim(name, x, dim) &&
         (x->size[*dim] > 0 || TH_fail("%s: %s has no elements along dimension %d", name,
                                       TH_describe(x), *dim + TH_INDEX_BASE));
}

static bool checkRank(const char *name, const THTensor *x, int dim, int64_t k, int64_t least) {
  return (k >= least && k <= x->size[dim]) ||
         TH_fail("%s: k = %" PRId64 " is out of range for dimension %d of %s", name, k,
                 dim + TH_INDEX_BASE, TH_describe(x));
}

THTensor *TH_sort(THScope *s, THTensor *x, int dim, bool descending, THTensor **indices) {
  if (!checkDim("sort", x, &dim)) return failure(indices);
  return deliver(firstInOrder(s, x, dim, x->size[dim], descending), indices);
}

THTensor *TH_topk(THScope *s, THTensor *x, int64_t k, int dim, bool largest, THTensor **indices) {
  if (!checkDim("topk", x, &dim) || !checkRank("topk", x, dim, k, 0)) return failure(indices);
  return deliver(firstInOrder(s, x, dim, k, largest), indices);
}

/* Copies, as views would keep all the smaller elements in memory. */
static Picks kthSmallest(THScope *s, THTensor *x, int dim, int64_t k) {
  Picks first = firstInOrder(s, x, dim, k, false);
  return (Picks){TH_clone(s, TH_narrow(s, first.values, dim, k - 1, 1)),
                 TH_clone(s, TH_narrow(s, first.indices, dim, k - 1, 1))};
}

THTensor *TH_kthValue(THScope *s, THTensor *x, int64_t k, int dim, THTensor **indices) {
  if (!checkDim("kthvalue", x, &dim) || !checkRank("kthvalue", x, dim, k, 1))
    return failure(indices);
  return deliver(kthSmallest(s, x, dim, k), indices);
}

THTensor *TH_maxAlong(THScope *s, THTensor *x, int dim, THTensor **indices) {
  if (!checkSlices("max", x, &dim)) return failure(indices);
  return deliver(firstInOrder(s, x, dim, 1, true), indices);
}

/* An ascending order would pass over a NaN, which stays the largest when x is negated. */
THTensor *TH_minAlong(THScope *s, THTensor *x, int dim, THTensor **indices) {
  if (!checkSlices("min", x, &dim)) return failure(indices);
  if (!TH_isFloating(x->dtype)) return deliver(firstInOrder(s, x, dim, 1, false), indices);
  Picks negated = firstInOrder(s, TH_neg(s, x), dim, 1, true);
  return deliver((Picks){TH_neg(s, negated.values), negated.indices}, indices);
}

THTensor *TH_median(THScope *s, THTensor *x, int dim, THTensor **indices) {
  if (!checkSlices("median", x, &dim)) return failure(indices);
  Picks middle = kthSmallest(s, x, dim, (x->size[dim] + 1) / 2);
  if (!TH_isFloating(x->dtype)) return deliver(middle, indices);
  Picks top = firstInOrder(s, x, dim, 1, true);
  THTensor *hasNan = TH_ne(s, top.values, top.values);
  return deliver((Picks){TH_where(s, top.values, middle.values, hasNan),
                         TH_where(s, top.indices, middle.indices, hasNan)},
                 indices);
}

/* Where the first of the longest runs of equal elements ends, in each slice. */
static THTensor *endOfLongestRun(THScope *s, THTensor *x, int dim) {
  if (TH_failed()) return NULL;
  int64_t pairs = x->size[dim] - 1;
  THTensor *ones = TH_full(s, TH_LONG, x->device, &x->shape, 1);
  THTensor *changes = TH_ne(s, TH_narrow(s, x, dim, 0, pairs), TH_narrow(s, x, dim, 1, pairs));
  THTensor *starts[] = {TH_narrow(s, ones, dim, 0, 1), TH_cast(s, changes, TH_LONG)};
  THTensor *run = TH_cumsum(s, TH_cat(s, 2, starts, dim), dim);
  THTensor *lengths = TH_scatter(s, TH_zeros(s, ones, &x->shape), dim, run, ones, true);
  THTensor *longest = firstInOrder(s, lengths, dim, 1, true).indices;
  return TH_gather(s, TH_cumsum(s, lengths, dim), dim, longest);
}

THTensor *TH_mode(THScope *s, THTensor *x, int dim, THTensor **indices) {
  if (!checkSlices("mode", x, &dim)) return failure(indices);
  if (x->size[dim] == 1) return TH_maxAlong(s, x, dim, indices);
  Picks sorted = firstInOrder(s, x, dim, x->size[dim], false);
  THTensor *end = endOfLongestRun(s, sorted.values, dim);
  return deliver(
      (Picks){TH_gather(s, sorted.values, dim, end), TH_gather(s, sorted.indices, dim, end)},
      indices);
}
