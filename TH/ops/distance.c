#include "TH/distance.h"

#include <math.h>

#include "TH/arrange.h"
#include "TH/statistics.h"
#include "ops/mixed.h"

TH_ATTRS(Distances, double p;);

/* The inputs of the ops below, in order. Only the gradient op has the last two. */
enum { X, Y, GRAD_OUT, OUT };

static bool checkRows(const THCall *c) {
  const THTensor *x = c->in[X], *y = c->in[Y];
  double p = ((const Distances *)c->attrs)->p;
  if (!(p >= 0)) return TH_fail("p must be at least 0, not %g", p);
  if (x->dim != 3 || y->dim != 3 || x->size[0] != y->size[0] || x->size[2] != y->size[2])
    return TH_fail("%s and %s are no batches of like rows", TH_describe(x), TH_describe(y));
  return TH_checkFloating(x) && TH_checkSameType(x, y);
}

static THShape pairsOf(const THCall *c) {
  return *TH_SHAPE(c->in[X]->size[0], c->in[X]->size[1], c->in[Y]->size[1]);
}

/* The differences of all pairs, which only second derivatives and empty tensors come to. */
static THTensor *gapsOf(THScope *s, const THCall *c) {
  return TH_sub(s, TH_unsqueeze(s, c->in[X], 2), TH_unsqueeze(s, c->in[Y], 1));
}

/* ---- The gradient for x ---- */

static bool gradShape(const THCall *c) {
  const THTensor *x = c->in[X];
  if (!checkRows(c)) return false;
  THShape pairs = pairsOf(c);
  return TH_checkOperand(x, "gradient", c->in[GRAD_OUT], &pairs) &&
         TH_checkOperand(x, "distances", c->in[OUT], &pairs) &&
         TH_declare(c->out[0], x->dtype, &x->shape);
}

static bool gradRun(const THCall *c) {
  return TH_kernels(c->in[X])->distancesGrad(c->out[0], c->in[GRAD_OUT], c->in[OUT], c->in[X],
                                             c->in[Y], ((const Distances *)c->attrs)->p);
}

/* The derivatives of distances by their gaps: see gapGrad in formulas/distance.h. */
static THTensor *slopesOf(THScope *s, THTensor *gaps, THTensor *distances, double p) {
  if (p == 2)
    return TH_weighInverse(s, gaps,
                           TH_maskedFill(s, distances, TH_eqScalar(s, distances, 0), INFINITY), 1);
  THTensor *signs = TH_sign(s, gaps), *sizes = TH_abs(s, gaps);
  if (p == 0 || p == 1) return TH_mulScalar(s, signs, p);
  if (isinf(p)) return TH_maskedFill(s, signs, TH_ne(s, sizes, distances), 0);
  THTensor *shares =
      TH_maskedFill(s, TH_divOrZero(s, sizes, distances), TH_eqScalar(s, gaps, 0), 1);
  return TH_mul(s, signs, TH_powScalar(s, shares, p - 1));
}

static THTensor *lowerGrad(THScope *s, THCall *c) {
  double p = ((const Distances *)c->attrs)->p;
  THTensor *slopes = slopesOf(s, gapsOf(s, c), TH_unsqueeze(s, c->in[OUT], 3), p);
  THTensor *terms = TH_weigh(s, TH_unsqueeze(s, c->in[GRAD_OUT], 3), slopes, 1);
  return TH_squeeze(s, TH_sum(s, terms, 1u << 2), 2);
}

static const THOp gradOp = {"distancesGrad",    &DistancesType, .kernel = TH_KERNEL(distancesGrad),
                            .shape = gradShape, .run = gradRun, .lower = lowerGrad};
TH_REGISTER(gradOp, OUT + 1);

/* ---- The distances ---- */

static bool distancesShape(const THCall *c) {
  if (!checkRows(c)) return false;
  THShape pairs = pairsOf(c);
  return TH_declare(c->out[0], c->in[X]->dtype, &pairs);
}

static bool distancesRun(const THCall *c) {
  double p = ((const Distances *)c->attrs)->p;
  return TH_kernels(c->in[X])->distances(c->out[0], c->in[X], c->in[Y], p);
}

static void distancesDerive(THScope *s, const THCall *c, THGradients *grad) {
  THTensor *x = c->in[X], *y = c->in[Y], *g = grad->out[0], *out = c->out[0];
  if (grad->wanted[X]) grad->in[X] = TH_apply(s, &gradOp, c->attrs, x, y, g, out);
  if (grad->wanted[Y])
    grad->in[Y] =
        TH_apply(s, &gradOp, c->attrs, y, x, TH_transpose(s, g, 1, 2), TH_transpose(s, out, 1, 2));
}

static THTensor *lowerDistances(THScope *s, THCall *c) {
  double p = ((const Distances *)c->attrs)->p;
  return TH_squeeze(s, TH_norm(s, gapsOf(s, c), p, 1u << 3, false), 3);
}

enum { EVERYTHING = TH_IN(X) | TH_IN(Y) | TH_OUT(0) };

static const THOp distancesOp = {"cdist",
                                 &DistancesType,
                                 .kernel = TH_KERNEL(distances),
                                 .reads = {EVERYTHING, EVERYTHING},
                                 .shape = distancesShape,
                                 .run = distancesRun,
                                 .derive = distancesDerive,
                                 .lower = lowerDistances};
TH_REGISTER(distancesOp, Y + 1);

static THShape withMatrix(THShape batch, int64_t rows, int64_t columns) {
  batch.size[batch.dim++] = rows;
  batch.size[batch.dim++] = columns;
  return batch;
}

/* x, widened, with a matrix for each place in the batch along its one leading dimension. */
static THTensor *asBatch(THScope *s, THTensor *x, const THShape *batch) {
  int64_t rows = x->size[x->dim - 2], width = x->size[x->dim - 1];
  THShape shape = withMatrix(*batch, rows, width);
  return TH_reshape(s, TH_expand(s, TH_widened(s, x), &shape),
                    TH_SHAPE(TH_product(batch, 0, batch->dim), rows, width));
}

THTensor *TH_distances(THScope *s, THTensor *x, THTensor *y, double p) {
  if (!TH_autocastPair(s, TH_ALWAYS_FLOAT, &x, &y)) return NULL;
  if (!TH_checkSameType(x, y)) return TH_failedIn("cdist");
  THShape batch = x->shape, other = y->shape;
  batch.dim -= 2, other.dim -= 2;
  if (x->dim < 2 || y->dim < 2 || x->size[x->dim - 1] != y->size[y->dim - 1])
    return TH_fail("cdist: expected matrices with equally many columns, got %s and %s",
                   TH_describe(x), TH_describe(y));
  if (!TH_broadcast(&batch, &other))
    return TH_fail("cdist: the batches of %s and %s do not broadcast", TH_describe(x),
                   TH_describe(y));
  THShape pairs = withMatrix(batch, x->size[x->dim - 2], y->size[y->dim - 2]);
  THTensor *distances =
      TH_apply(s, &distancesOp, &(Distances){p}, asBatch(s, x, &batch), asBatch(s, y, &batch));
  return TH_cast(s, TH_reshape(s, distances, &pairs), x->dtype);
}

/* ---- Cosines ---- */

/* x at unit length. Only `dim` is broadcast first, so a vector that repeats is measured once. */
static THTensor *direction(THScope *s, THTensor *x, const THShape *both, int dim, double epsilon) {
  THShape shape = *both;
  for (int d = 0, own = x->dim - both->dim; d < both->dim; d++, own++)
    if (d != dim) shape.size[d] = own >= 0 ? x->size[own] : 1;
  return TH_normalize(s, TH_expand(s, TH_widened(s, x), &shape), 2, 1u << dim, epsilon);
}

THTensor *TH_cosineSimilarity(THScope *s, THTensor *x, THTensor *y, int dim, double epsilon) {
  if (!TH_autocastPair(s, TH_FLOAT_ON_GPU, &x, &y)) return NULL;
  THTensor *both = TH_broadcastWith(s, x->dim > 0 ? x : TH_unsqueeze(s, x, 0), y);
  if (!both || !TH_checkFloating(x) || !TH_checkSameType(x, y) || !TH_checkDim(both, &dim))
    return TH_failedIn("cosineSimilarity");
  THTensor *terms = TH_mul(s, direction(s, x, &both->shape, dim, epsilon),
                           direction(s, y, &both->shape, dim, epsilon));
  return TH_cast(s, TH_squeeze(s, TH_sum(s, terms, 1u << dim), dim), x->dtype);
}
