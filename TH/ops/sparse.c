/* What optimizers ask of a sparse gradient. */
#include "engine/sparse.h"

#include <stdlib.h>

#include "TH/arrange.h"
#include "TH/construct.h"
#include "TH/index.h"
#include "TH/order.h"
#include "TH/scan.h"
#include "engine/op.h"

/* The rows of all the terms, or their values. */
static THTensor *joined(THScope *s, THTerm *terms, int count, bool values) {
  THTensor **parts = TH_calloc(count, sizeof(THTensor *));
  for (int i = 0; parts && i < count; i++) parts[i] = values ? &terms[i].values : &terms[i].rows;
  THTensor *all = !parts ? NULL : count == 1 ? TH_detach(s, parts[0]) : TH_cat(s, count, parts, 0);
  free(parts);
  return all;
}

/* Gives each row once, and adds up its values in the order in which they came. */
static THTensor *coalesce(THScope *s, THTensor *rows, THTensor **values) {
  THTensor *order, *sorted = TH_sort(s, rows, 0, false, &order);
  if (!sorted || rows->size[0] == 1) return sorted;
  int64_t count = rows->size[0];
  THTensor *changes =
      TH_ne(s, TH_narrow(s, sorted, 0, 1, count - 1), TH_narrow(s, sorted, 0, 0, count - 1));
  THTensor *first =
      TH_cat(s, 2, (THTensor *[]){TH_full(s, TH_BYTE, rows->device, TH_SHAPE(1), 1), changes}, 0);
  THTensor *distinct = TH_maskedSelect(s, sorted, first);
  THTensor *places = TH_indexCopy(s, rows, 0, order, TH_cumsum(s, TH_cast(s, first, TH_LONG), 0));
  if (!distinct || !places) return NULL;
  THTensor *zeros = TH_zeros(s, *values, TH_SHAPE(distinct->size[0], (*values)->size[1]));
  *values = TH_indexAdd(s, zeros, 0, places, *values);
  return distinct;
}

THTensor *TH_sparseRows(THScope *s, THTensor *grad, bool distinct, THTensor **values) {
  *values = NULL;
  if (TH_failed()) return NULL;
  if (!TH_isSparse(grad)) return TH_fail("%s is no sparse gradient", TH_describe(grad));
  int count;
  bool areDistinct;
  THTerm *terms = TH_termsOf(grad, &count, &areDistinct);
  THTensor *rows = joined(s, terms, count, false);
  *values = joined(s, terms, count, true);
  if (distinct && !areDistinct && !TH_failed()) rows = coalesce(s, rows, values);
  if (TH_failed()) return *values = NULL;
  TH_replaceTerms(grad, rows, *values, distinct || areDistinct);
  return rows;
}

THTensor *TH_reachedRows(THScope *s, THTensor *grad) {
  if (TH_failed()) return NULL;
  if (grad->dim == 0) return TH_fail("a scalar has no rows");
  THTensor *used = TH_neScalar(s, TH_reshape(s, grad, TH_SHAPE(grad->size[0], -1)), 0);
  THTensor *reached = TH_flatten(s, TH_reduce(s, TH_MAXIMUM, used, 1u << 1, false), 0, -1);
  int count;
  bool distinct;
  THTerm *terms = TH_termsOf(grad, &count, &distinct);
  if (terms) reached = TH_indexFill(s, reached, 0, joined(s, terms, count, false), 1);
  return TH_flatten(s, TH_nonzero(s, reached), 0, -1);
}
