/* The matrices are taken to have full rank. Vectors have a derivative only where their eigenvalues
 * or singular values are distinct. */
#include "ops/factor_gradients.h"

#include "TH/construct.h"
#include "TH/linalg.h"
#include "TH/matmul.h"
#include "ops/columns.h"

/* a' b and a b' */
static THTensor *inner(THScope *s, THTensor *a, THTensor *b) {
  return TH_mm(s, TH_transposed(s, a), b);
}

static THTensor *outer(THScope *s, THTensor *a, THTensor *b) {
  return TH_mm(s, a, TH_transposed(s, b));
}

static THTensor *skew(THScope *s, THTensor *a) { return TH_sub(s, a, TH_transposed(s, a)); }

/* A sum in which NULL stands for zero. */
static THTensor *plus(THScope *s, THTensor *a, THTensor *b) {
  return a && b ? TH_add(s, a, b) : a ? a : b;
}

static THTensor *columns(THScope *s, THTensor *a, int64_t start, int64_t count) {
  return a ? TH_narrow(s, a, 1, start, count) : NULL;
}

/* Divides element (i, j) of a matrix whose diagonal is zero by values[j] - values[i]. */
static THTensor *overGaps(THScope *s, THTensor *a, THTensor *values) {
  if (TH_failed()) return NULL;
  THTensor *ones = TH_eye(s, a->dtype, a->device, a->size[0], a->size[0]);
  return TH_div(s, a, TH_add(s, TH_sub(s, values, TH_unsqueeze(s, values, 1)), ones));
}

static THTensor *leastSquares(THScope *s, THTensor *b, THTensor *a) {
  THTensor *factors;
  return TH_gels(s, b, a, &factors);
}

/* x is the pseudo-inverse of a times b. Besides the term of a square system, a tall one has a term
 * for its residual, and a wide one a term for its null space. */
void TH_gelsDerive(THScope *s, const THCall *c, THGradients *grad) {
  if (grad->out[1]) {
    TH_setError(TH_INVALID, "the factors have no derivative");
    return;
  }
  THTensor *b = c->in[0], *a = c->in[1], *across = TH_transposed(s, a);
  THTensor *g = TH_narrow(s, grad->out[0], 0, 0, a->size[1]);
  THTensor *gB = grad->in[0] = leastSquares(s, g, across);
  if (!grad->wanted[1]) return;
  THTensor *x = TH_narrow(s, c->out[0], 0, 0, a->size[1]);
  THTensor *rest = a->size[0] >= a->size[1]
                       ? outer(s, TH_sub(s, b, TH_mm(s, a, x)), leastSquares(s, gB, a))
                       : outer(s, leastSquares(s, x, across), TH_sub(s, g, inner(s, a, gB)));
  grad->in[1] = TH_sub(s, rest, outer(s, gB, x));
}

THTensor *TH_symeigGradient(THScope *s, THTensor *values, THTensor *vectors, THTensor *gValues,
                            THTensor *gVectors) {
  THTensor *core = gValues ? TH_diag(s, gValues, 0) : NULL;
  if (gVectors) {
    THTensor *turn = TH_mulScalar(s, skew(s, inner(s, vectors, gVectors)), 0.5);
    core = plus(s, core, overGaps(s, turn, values));
  }
  return outer(s, TH_mm(s, vectors, core), vectors);
}

/* What the gradient g of u adds to that of u diag(values) v': a part for u's turning within its own
 * span, and one for its leaving that. */
static THTensor *throughVectors(THScope *s, THTensor *u, THTensor *values, THTensor *v,
                                THTensor *g) {
  THTensor *within = inner(s, u, g);
  THTensor *turn = overGaps(s, TH_mul(s, skew(s, within), values), TH_square(s, values));
  THTensor *left = TH_mm(s, u, turn);
  if (left && u->size[0] > u->size[1])
    left = TH_add(s, left, TH_div(s, TH_sub(s, g, TH_mm(s, u, within)), values));
  return outer(s, left, v);
}

void TH_svdDerive(THScope *s, const THCall *c, THGradients *grad) {
  THTensor *values = c->out[1], *total = NULL;
  int64_t count = values->size[0];
  THTensor *u = columns(s, c->out[0], 0, count);
  THTensor *v = columns(s, TH_transposed(s, c->out[2]), 0, count);
  if (grad->out[1]) total = outer(s, TH_mul(s, u, grad->out[1]), v);
  if (grad->out[0])
    total = plus(s, total, throughVectors(s, u, values, v, columns(s, grad->out[0], 0, count)));
  if (grad->out[2]) {
    THTensor *gV = columns(s, TH_transposed(s, grad->out[2]), 0, count);
    total = plus(s, total, TH_transposed(s, throughVectors(s, v, values, u, gV)));
  }
  grad->in[0] = total;
}

/* For a square r: (gQ + q m) r'^-1, where m is the symmetric matrix that has the lower triangle of
 * r gR' - gQ' q. */
static THTensor *tallQrGradient(THScope *s, THTensor *q, THTensor *r, THTensor *gQ, THTensor *gR) {
  THTensor *m = plus(s, gR ? outer(s, r, gR) : NULL, gQ ? TH_neg(s, inner(s, gQ, q)) : NULL);
  m = TH_add(s, TH_tril(s, m, 0), TH_transposed(s, TH_tril(s, m, -1)));
  THTensor *product = TH_transposed(s, plus(s, gQ, TH_mm(s, q, m)));
  return TH_transposed(s, TH_trtrs(s, product, r, true, false, false));
}

/* The leading columns of a wide matrix decide q, and the rest of r is q' times the others. */
void TH_qrDerive(THScope *s, const THCall *c, THGradients *grad) {
  THTensor *q = c->out[0], *r = c->out[1], *gQ = grad->out[0], *gR = grad->out[1];
  int64_t count = r->size[0], extra = r->size[1] - count;
  if (extra == 0) {
    grad->in[0] = tallQrGradient(s, q, r, gQ, gR);
    return;
  }
  THTensor *gRest = gR ? columns(s, gR, count, extra) : TH_zeros(s, r, TH_SHAPE(count, extra));
  gQ = plus(s, gQ, TH_mm(s, q, outer(s, columns(s, r, count, extra), gRest)));
  THTensor *parts[] = {tallQrGradient(s, q, columns(s, r, 0, count), gQ, columns(s, gR, 0, count)),
                       TH_mm(s, q, gRest)};
  if (!TH_failed()) grad->in[0] = TH_cat(s, 2, parts, 1);
}
