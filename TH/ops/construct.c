/* Progressions, and matrices that are made from a diagonal or cut along one. */
#include "TH/construct.h"

#include <math.h>

#include "engine/op.h"
#include "ops/strided.h"

/* ---- Progressions ---- */

TH_ATTRS(Count, THDtype dtype; THDevice device; int64_t count;);

static bool countShape(const THCall *c) {
  const Count *a = c->attrs;
  c->out[0]->device = a->device;
  return TH_declare(c->out[0], a->dtype, TH_SHAPE(a->count));
}

/* Needs no kernel of its own: adding n to the first n elements gives the next n, exactly. */
static bool countRun(const THCall *c) {
  const THKernels *kernels = TH_kernels(c->out[0]);
  THTensor known = *c->out[0], next = known;
  known.size[0] = 1;
  kernels->fill(&known, 0);
  for (int64_t n = 1, count = c->out[0]->size[0]; n < count; n *= 2) {
    known.size[0] = next.size[0] = TH_min(n, count - n);
    next.offset = known.offset + n;
    kernels->pointwise(TH_ROW_addScalar, &next, (THTensor *[]){&known, NULL, NULL}, (double)n, 0);
  }
  return true;
}

/* 0, 1, 2, ... */
static const THOp countOp = {"range", &CountType, .optional = TH_IN(0), .shape = countShape,
                             .run = countRun};
TH_REGISTER(countOp, 0);

THTensor *TH_range(THScope *s, THDtype dtype, THDevice device, double first, double step,
                   int64_t count) {
  THTensor *x = TH_apply(s, &countOp, (&(Count){TH_wideDtype(dtype), device, count}), NULL);
  if (step != 1) x = TH_mulScalar(s, x, step);
  if (first != 0 || step < 0) x = TH_addScalar(s, x, first); /* 0 times a negative step is -0 */
  return TH_cast(s, x, dtype);
}

THTensor *TH_rangeTo(THScope *s, THDtype dtype, THDevice device, double first, double step,
                     double last) {
  bool whole = !TH_isFloating(dtype);
  if (whole) first = trunc(first); /* as every element is when it is stored */
  double steps = (last - first) / step;
  if (!(steps >= 0 && steps < 0x1p62) || isinf(step) || (whole && step != trunc(step)))
    return TH_fail("range: a torch.%sTensor cannot go from %.14g to %.14g in steps of %.14g",
                   TH_dtypeName(dtype), first, last, step);
  return TH_range(s, dtype, device, first, step, (int64_t)(steps + 1));
}

static THTensor *points(THScope *s, const char *name, THDevice device, double first, double last,
                        int64_t count) {
  if (count < (first == last ? 1 : 2))
    return TH_fail("%s: cannot go from %.14g to %.14g in %" PRId64 " points", name, first, last,
                   count);
  THTensor *distances = TH_range(s, TH_DOUBLE, device, 0, last - first, count);
  return TH_addScalar(s, TH_divScalar(s, distances, (double)TH_max(count - 1, 1)), first);
}

THTensor *TH_linspace(THScope *s, THDtype dtype, THDevice device, double first, double last,
                      int64_t count) {
  return TH_cast(s, points(s, "linspace", device, first, last, count), dtype);
}

THTensor *TH_logspace(THScope *s, THDtype dtype, THDevice device, double first, double last,
                      int64_t count) {
  return TH_cast(s, TH_scalarPow(s, points(s, "logspace", device, first, last, count), 10), dtype);
}

/* ---- Diagonals and triangles ---- */

/* A matrix of zeros, but for `vector` in its elements (i, i + offset). */
static THTensor *onDiagonal(THScope *s, THTensor *vector, int64_t offset, const THShape *shape) {
  if (TH_failed() || !TH_checkShape(shape)) return NULL;
  int64_t columns = shape->size[1];
  THTensor place = {.offset = offset >= 0 ? offset : -offset * columns,
                    .shape = vector->shape,
                    .stride = {columns + 1}};
  return TH_spread(s, vector, &place, shape);
}

THTensor *TH_eye(THScope *s, THDtype dtype, THDevice device, int64_t rows, int64_t columns) {
  if (!TH_checkShape(TH_SHAPE(rows, columns))) return TH_failedIn("eye");
  THTensor *one = TH_full(s, dtype, device, TH_SCALAR_SHAPE, 1);
  THTensor *ones = TH_expand(s, one, TH_SHAPE(TH_min(rows, columns)));
  return onDiagonal(s, ones, 0, TH_SHAPE(rows, columns));
}

THTensor *TH_diag(THScope *s, THTensor *x, int64_t offset) {
  if (TH_failed()) return NULL;
  if (x->dim == 2) return TH_clone(s, TH_diagonal(s, x, offset));
  if (x->dim != 1) return TH_fail("diag: expected a vector or a matrix, got %s", TH_describe(x));
  int64_t side = x->size[0] + TH_max(offset, -offset);
  return onDiagonal(s, x, offset, TH_SHAPE(side, side));
}

typedef THTensor *Comparison(THScope *s, THTensor *x, THTensor *y);

/* Clears the elements whose column is `beyond` the one where their row meets the diagonal. */
static THTensor *triangle(THScope *s, const char *name, THTensor *x, int64_t offset,
                          Comparison *beyond) {
  if (TH_failed()) return NULL;
  if (x->dim < 2) return TH_fail("%s: expected a matrix, got %s", name, TH_describe(x));
  THTensor *diagonal = TH_range(s, TH_LONG, x->device, (double)offset, 1, x->size[x->dim - 2]);
  THTensor *columns = TH_range(s, TH_LONG, x->device, 0, 1, x->size[x->dim - 1]);
  return TH_maskedFill(s, x, beyond(s, columns, TH_unsqueeze(s, diagonal, 1)), 0);
}

THTensor *TH_tril(THScope *s, THTensor *x, int64_t offset) {
  return triangle(s, "tril", x, offset, TH_gt);
}

THTensor *TH_triu(THScope *s, THTensor *x, int64_t offset) {
  return triangle(s, "triu", x, offset, TH_lt);
}
