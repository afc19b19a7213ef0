#include "TH/embedding.h"

#include "TH/arrange.h"
#include "TH/index.h"
#include "TH/statistics.h"
#include "core/scope.h"
#include "ops/known.h"
#include "ops/values.h"

/* Where the indices can be read at no cost, this says more than the kernel that meets them. */
static bool checkRows(THScope *s, THTensor *indices, int64_t rows) {
  if (s->recorder || indices->device != TH_CPU || TH_count(indices) == 0) return true;
  THSpan span = TH_spanOf(s, indices);
  double stray = span.lowest < TH_INDEX_BASE ? span.lowest : span.highest;
  bool fits = stray >= TH_INDEX_BASE && stray <= (double)rows;
  return !TH_failed() && (fits || TH_fail(TH_NO_SUCH_ROW, TH_toInteger(stray), rows));
}

THTensor *TH_rowNumbers(THScope *s, const char *name, const THTensor *weight, THTensor *indices) {
  THTensor *near = TH_selectorFor(s, weight, indices, TH_LONG);
  if (!near) return NULL;
  if (weight->dim != 2)
    return TH_fail("%s: the weight must be a matrix, not %s", name, TH_describe(weight));
  if (near->dtype != TH_LONG && near->dtype != TH_INT)
    return TH_fail("%s: expected longs or ints as indices, got %s", name, TH_describe(near));
  if (!checkRows(s, indices, weight->size[0])) return TH_failedIn(name);
  return TH_cast(s, near, TH_LONG);
}

/* The same as a vector. */
static THTensor *listed(THScope *s, const THTensor *weight, THTensor *indices) {
  return TH_flatten(s, TH_rowNumbers(s, "embedding", weight, indices), 0, -1);
}

static bool addDim(THShape *shape, int64_t size) {
  if (shape->dim == TH_MAX_DIMS)
    return TH_fail("a tensor can have up to %d dimensions", TH_MAX_DIMS);
  shape->size[shape->dim++] = size;
  return true;
}

THTensor *TH_embeddingShares(THScope *s, THTensor *weight, THTensor *indices, int64_t padding,
                             bool byFrequency) {
  THTensor *list = listed(s, weight, indices);
  if (!list) return NULL;
  THDtype computed = TH_computedType(weight->dtype);
  THTensor *shares = TH_cast(s, TH_neScalar(s, list, (double)padding), computed);
  if (byFrequency) {
    THTensor *one = TH_full(s, TH_LONG, list->device, TH_SCALAR_SHAPE, 1);
    THTensor *uses =
        TH_scatter(s, TH_zeros(s, list, TH_SHAPE(weight->size[0])), 0, list, one, true);
    shares = TH_div(s, shares, TH_cast(s, TH_gather(s, uses, 0, list), computed));
  }
  return TH_unsqueeze(s, TH_cast(s, shares, weight->dtype), 1);
}

static THTensor *embed(THScope *s, THTensor *weight, THTensor *indices, int64_t padding,
                       bool byFrequency, bool sparse) {
  THTensor *list = listed(s, weight, indices);
  if (!list) return NULL;
  THShape shape = indices->shape;
  THTensor *rows = sparse ? TH_sparseSelect(s, weight, list) : TH_indexSelect(s, weight, 0, list);
  if (!rows || !addDim(&shape, weight->size[1])) return TH_failedIn("embedding");
  if (TH_isTracked(s, rows) && (padding != 0 || byFrequency)) {
    /* Both forms leave the values as they are, and scale only their gradient. */
    THTensor *shares = TH_embeddingShares(s, weight, list, padding, byFrequency);
    THTensor *values = TH_detach(s, rows);
    rows = byFrequency ? TH_addcmul(s, values, TH_sub(s, rows, values), shares, 1)
                       : TH_where(s, values, rows, TH_eqScalar(s, shares, 0));
  }
  return TH_reshape(s, rows, &shape);
}

THTensor *TH_embedding(THScope *s, THTensor *weight, THTensor *indices, int64_t padding,
                       bool byFrequency) {
  return embed(s, weight, indices, padding, byFrequency, false);
}

THTensor *TH_sparseEmbedding(THScope *s, THTensor *weight, THTensor *indices, int64_t padding,
                             bool byFrequency) {
  return embed(s, weight, indices, padding, byFrequency, true);
}

bool TH_renormRows(THScope *s, THTensor *weight, THTensor *indices, double p, double limit) {
  THTensor *list = listed(s, weight, indices), *table = TH_detach(s, weight);
  THTensor *rows = TH_renorm(s, TH_indexSelect(s, table, 0, list), p, 0, limit);
  if (!(rows = TH_cast(s, rows, weight->dtype))) return false;
  TH_deferCall(s);
  return TH_assign(s, table, TH_indexCopy(s, table, 0, list, rows));
}

THTensor *TH_oneHot(THScope *s, THTensor *indices, int64_t classes) {
  if (TH_failed()) return NULL;
  if (indices->dtype != TH_LONG)
    return TH_fail("oneHot: expected a torch.LongTensor, got %s", TH_describe(indices));
  if (classes == -1)
    classes =
        TH_max(TH_toInteger(TH_item(TH_reduce(s, TH_MAXIMUM, indices, TH_ALL_DIMS, false))), 1);
  if (classes < 1) return TH_fail("oneHot: there cannot be %" PRId64 " classes", classes);
  THShape shape = indices->shape;
  if (!addDim(&shape, classes)) return TH_failedIn("oneHot");
  THTensor *zeros = TH_zeros(s, indices, &shape);
  THTensor *ones = TH_scatterFill(s, zeros, -1, TH_unsqueeze(s, indices, -1), 1);
  return ones ? ones : TH_failedIn("oneHot");
}
