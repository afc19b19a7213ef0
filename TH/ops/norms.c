#include "TH/norms.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "TH/construct.h"
#include "TH/linalg.h"
#include "TH/statistics.h"
#include "engine/op.h"
#include "ops/range.h"

/* The set of the listed dimensions, which must differ. A scalar counts as a vector. */
static THDims setOf(const THTensor *x, const THShape *list) {
  THDims dims = list->dim == 0 ? TH_ALL_DIMS : 0;
  for (int i = 0; i < list->dim; i++) {
    int dim = (int)list->size[i];
    THDims one = x->dim == 0 && (dim == 0 || dim == -1) ? 1 : TH_dimOf(x, dim);
    if (dims & one)
      TH_setError(TH_INVALID, "dimension %d is given twice", __builtin_ctz(one) + TH_INDEX_BASE);
    dims |= one;
  }
  return dims;
}

/* Ends a reduction over `dims`, whose sizes are 1 in x. */
static THTensor *finish(THScope *s, THTensor *x, THDims dims, bool keep, const char *name) {
  if (!x || TH_failed()) return TH_failedIn(name);
  THShape shape = {0};
  for (int d = 0; d < x->dim; d++)
    if (keep || !(dims & 1u << d)) shape.size[shape.dim++] = x->size[d];
  return TH_reshape(s, x, &shape);
}

THTensor *TH_vectorNorm(THScope *s, THTensor *x, double p, const THShape *list, bool keep) {
  if (TH_failed()) return NULL;
  THDims dims = TH_checkFloating(x) ? setOf(x, list) : 0;
  if ((p < 0 || isinf(p)) && TH_countIn(x, dims) == 0)
    TH_setError(TH_INVALID, "%s has no elements to take a norm of order %g of", TH_describe(x), p);
  return finish(s, TH_norm(s, x, p, dims, false), dims, keep, "vectorNorm");
}

/* The p-norm of the singular values of each matrix, in the shape of a reduction over both sides. */
static THTensor *spectralNorm(THScope *s, THTensor *x, double p, int rows, int columns) {
  THShape order = {0}, reduced = x->shape;
  for (int d = 0; d < x->dim; d++)
    if (d != rows && d != columns) order.size[order.dim++] = d;
  order.size[order.dim++] = rows;
  order.size[order.dim++] = columns;
  reduced.size[rows] = reduced.size[columns] = 1;
  int64_t count = TH_product(&reduced, 0, reduced.dim);
  if (count > INT32_MAX) return TH_fail("%s holds too many matrices", TH_describe(x));
  THTensor *batch =
      TH_reshape(s, TH_permute(s, x, &order), TH_SHAPE(count, x->size[rows], x->size[columns]));
  batch = TH_toDevice(s, batch, TH_CPU); /* where LAPACK runs */
  THTensor **values = TH_calloc(count, sizeof(THTensor *)), *v;
  for (int64_t i = 0; i < count && !TH_failed(); i++)
    TH_svd(s, TH_select(s, batch, 0, i), false, &values[i], &v);
  THTensor *all = TH_failed() ? NULL : TH_cat(s, (int)count, values, 0);
  free(values);
  all = TH_toDevice(s, all, x->device);
  return TH_reshape(s, TH_norm(s, TH_reshape(s, all, TH_SHAPE(count, -1)), p, 1u << 1, false),
                    &reduced);
}

static THTensor *matrixNorm(THScope *s, THTensor *x, THMatrixNorm kind, double p, int rows,
                            int columns) {
  bool ordered = kind == TH_NORM_OF_ORDER;
  if (ordered && fabs(p) != 1 && fabs(p) != 2 && !isinf(p))
    return TH_fail("the order must be 1, 2, infinity or the negative of one, not %g", p);
  THDims both = 1u << rows | 1u << columns;
  if (ordered && p < 0 && TH_countIn(x, both) == 0)
    return TH_fail("%s has no elements to take a norm of order %g of", TH_describe(x), p);
  if (kind == TH_NORM_FROBENIUS || TH_count(x) == 0) return TH_norm(s, x, 2, both, false);
  if (kind == TH_NORM_NUCLEAR || fabs(p) == 2) {
    THTensor *wide = TH_widened(s, x);
    double order = ordered ? copysign(INFINITY, p) : 1;
    return TH_narrowedLike(s, wide ? spectralNorm(s, wide, order, rows, columns) : NULL, x,
                           TH_ALWAYS_FLOAT);
  }
  THTensor *sums = TH_norm(s, x, 1, 1u << (isinf(p) ? columns : rows), TH_isNarrow(x->dtype));
  THTensor *norm = TH_reduce(s, p > 0 ? TH_MAXIMUM : TH_MINIMUM, sums, both, false);
  return TH_narrowedLike(s, norm, x, TH_FLOAT_ON_GPU);
}

THTensor *TH_matrixNorm(THScope *s, THTensor *x, THMatrixNorm kind, double p, const THShape *list,
                        bool keep) {
  if (TH_failed()) return NULL;
  if (x->dim < 2)
    return TH_fail("matrixNorm: expected at least 2 dimensions, got %s", TH_describe(x));
  if (list->dim != 2) return TH_fail("matrixNorm: dim must list 2 dimensions, not %d", list->dim);
  THDims dims = TH_checkFloating(x) ? setOf(x, list) : 0;
  int rows = (int)list->size[0], columns = (int)list->size[1];
  bool valid = !TH_failed() && TH_checkDim(x, &rows) && TH_checkDim(x, &columns);
  THTensor *norm = valid ? matrixNorm(s, x, kind, p, rows, columns) : NULL;
  return finish(s, norm, dims, keep, "matrixNorm");
}

/* The norm of the norms, as a double. */
static THTensor *totalNorm(THScope *s, int count, THTensor **gradients, double p) {
  if (count == 0) return TH_full(s, TH_DOUBLE, TH_CPU, TH_SCALAR_SHAPE, 0);
  THTensor **norms = TH_calloc(count, sizeof(THTensor *));
  for (int i = 0; i < count && !TH_failed(); i++)
    norms[i] = TH_reshape(s, TH_norm(s, gradients[i], p, TH_ALL_DIMS, true), TH_SHAPE(1));
  THTensor *all = TH_failed() ? NULL : TH_cat(s, count, norms, 0);
  free(norms);
  return TH_reshape(s, TH_norm(s, all, p, TH_ALL_DIMS, true), TH_SCALAR_SHAPE);
}

THTensor *TH_clipFactor(THScope *s, THTensor *total, double limit) {
  return TH_clamp(s, TH_weighInverse(s, TH_clippedNorm(s, total, limit, 1e-6), total, 1), 0, 1);
}

/* Floats enough for the largest of the narrow gradients. */
static THTensor *roomToWiden(THScope *s, int count, THTensor **gradients, THDevice device) {
  int64_t most = 0;
  for (int i = 0; i < count; i++)
    if (TH_isNarrow(gradients[i]->dtype)) most = TH_max(most, TH_count(gradients[i]));
  return most > 0 ? TH_empty(s, TH_FLOAT, device, TH_SHAPE(most)) : NULL;
}

/* A narrow gradient is multiplied as floats, since its own type would round the factor, or lose it.
 */
static void scale(THScope *s, THTensor *g, THTensor *factor, THTensor *room) {
  if (TH_count(g) == 0) return;
  THTensor *wide = g;
  if (TH_isNarrow(g->dtype)) {
    wide = TH_reshape(s, TH_narrow(s, room, 0, 0, TH_count(g)), &g->shape);
    if (!wide || !TH_copy(s, wide, g)) return;
  }
  if (TH_pairedInto(s, wide, TH_ROW_mul, wide, factor, NULL, 0, 0) && wide != g)
    TH_copy(s, g, wide);
}

/* Multiplying by 1 too spares the reading back that a branch would need. Where a look is free, a
 * factor that is too small for a float is applied as its root, twice. */
static void scaleAll(THScope *s, int count, THTensor **gradients, THTensor *factor) {
  if (!factor) return;
  bool twice = TH_canLook(s, factor) && TH_item(factor) < FLT_MIN;
  if (twice) factor = TH_sqrt(s, factor);
  THTensor *factors[TH_DTYPE_COUNT] = {NULL};
  THTensor *room = factor ? roomToWiden(s, count, gradients, factor->device) : NULL;
  for (int i = 0; i < count << twice && !TH_failed(); i++) {
    THTensor *g = gradients[i % count];
    THDtype computed = TH_computedType(g->dtype);
    if (!factors[computed]) factors[computed] = TH_cast(s, factor, computed);
    if (factors[computed]) scale(s, g, factors[computed], room);
  }
}

/* The most precise of the types in which the gradients are computed. */
static THDtype typeOfTotal(int count, THTensor **gradients) {
  THDtype best = count == 0 ? TH_DOUBLE : TH_computedType(gradients[0]->dtype);
  for (int i = 1; i < count; i++) {
    THDtype own = TH_computedType(gradients[i]->dtype);
    if (TH_traitsOf(own)->digits > TH_traitsOf(best)->digits) best = own;
  }
  return best;
}

THTensor *TH_clipGradNorm(THScope *s, int count, THTensor **gradients, double limit, double p,
                          bool mustBeFinite) {
  if (TH_failed()) return NULL;
  if (!(limit >= 0)) return TH_fail("clipGradNorm: maxNorm must be at least 0, not %g", limit);
  bool recording = TH_setRecording(s, false);
  THTensor *total = totalNorm(s, count, gradients, p);
  double value = mustBeFinite ? TH_item(total) : 0;
  if (!isfinite(value))
    TH_setError(TH_INVALID, "the total norm of order %g is non-finite (%g), so nothing is clipped",
                p, fabs(value));
  scaleAll(s, count, gradients, TH_clipFactor(s, total, limit));
  total = TH_cast(s, total, typeOfTotal(count, gradients));
  TH_setRecording(s, recording);
  return TH_failed() ? TH_failedIn("clipGradNorm") : total;
}
