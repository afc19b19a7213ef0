/* Linear systems and Cholesky factors. */
#include "TH/construct.h"
#include "TH/linalg.h"
#include "TH/matmul.h"
#include "cpu/lapack.h"
#include "cpu/scratch.h"
#include "ops/columns.h"
#include "ops/mixed.h"

static THTensor *identityLike(THScope *s, const THTensor *a) {
  return TH_eye(s, a->dtype, a->device, a->size[0], a->size[0]);
}

/* -left right' */
static THTensor *negatedOuter(THScope *s, THTensor *left, THTensor *right) {
  return TH_gemm(s, left, TH_transposed(s, right), NULL, -1, 0);
}

static bool systemShape(const THCall *c) {
  const THTensor *b = c->in[0], *a = c->in[1];
  return TH_checkSquare(a) && TH_checkRightSide(b, a) &&
         TH_declareColumns(c->out[0], b, b->size[0], b->size[1]);
}

static bool gesvShape(const THCall *c) {
  const THTensor *a = c->in[1];
  return systemShape(c) && TH_declareColumns(c->out[1], a, a->size[0], a->size[1]);
}

static bool gesvRun(const THCall *c) {
  return THLapack_gesv(TH_startFrom(c->out[0], c->in[0]), TH_startFrom(c->out[1], c->in[1]));
}

static void gesvDerive(THScope *s, const THCall *c, THGradients *grad) {
  if (grad->out[1]) {
    TH_setError(TH_INVALID, "the LU factors have no derivative");
    return;
  }
  THTensor *lu;
  grad->in[0] = TH_gesv(s, grad->out[0], TH_transposed(s, c->in[1]), &lu);
  if (grad->wanted[1]) grad->in[1] = negatedOuter(s, grad->in[0], c->out[0]);
}

#define GESV_OP(opName)                                                               \
  {                                                                                   \
    .name = opName, .flags = TH_OP_WIDENED, .extraOutputs = 1, .extrasTracked = true, \
    .reads = {TH_IN(1), TH_IN(1) | TH_OUT(0)}, .shape = gesvShape, .run = gesvRun,    \
    .derive = gesvDerive                                                              \
  }

/* The same op under two names, so that an error names the function that was called. */
static const THOp gesvOp = GESV_OP("gesv"), inverseOp = GESV_OP("inverse");
TH_REGISTER(gesvOp, 2);
TH_REGISTER(inverseOp, 2);

THTensor *TH_gesv(THScope *s, THTensor *b, THTensor *a, THTensor **lu) {
  THCall call = TH_CALL(&gesvOp, NULL, TH_asColumns(s, b), a);
  TH_applyInFloat(s, &call);
  *lu = call.out[1];
  return call.out[0];
}

THTensor *TH_inverse(THScope *s, THTensor *a) {
  if (TH_failed()) return NULL;
  if (!TH_checkSquare(a)) return TH_failedIn("inverse");
  return TH_applyInFloat(s, &TH_CALL(&inverseOp, NULL, identityLike(s, a), a));
}

TH_ATTRS(Triangle, bool upper, transpose, unit;);

static bool trtrsRun(const THCall *c) {
  const Triangle *t = c->attrs;
  THScratch scratch = {0};
  const THTensor *a = TH_scratchColumns(&scratch, c->in[1]);
  if (a) THLapack_trtrs(TH_startFrom(c->out[0], c->in[0]), a, t->upper, t->transpose, t->unit);
  return THScratch_free(&scratch);
}

static void trtrsDerive(THScope *s, const THCall *c, THGradients *grad) {
  const Triangle *t = c->attrs;
  THTensor *x = c->out[0];
  THTensor *g = TH_trtrs(s, grad->out[0], c->in[1], t->upper, !t->transpose, t->unit);
  grad->in[0] = g;
  if (!grad->wanted[1]) return;
  THTensor *whole = t->transpose ? negatedOuter(s, x, g) : negatedOuter(s, g, x);
  grad->in[1] = t->upper ? TH_triu(s, whole, t->unit) : TH_tril(s, whole, -t->unit);
}

static const THOp trtrsOp = {"trtrs",
                             &TriangleType,
                             TH_OP_WIDENED,
                             .reads = {TH_IN(1), TH_IN(1) | TH_OUT(0)},
                             .shape = systemShape,
                             .run = trtrsRun,
                             .derive = trtrsDerive};
TH_REGISTER(trtrsOp, 2);

THTensor *TH_trtrs(THScope *s, THTensor *b, THTensor *a, bool upper, bool transpose, bool unit) {
  return TH_applyInFloat(
      s, &TH_CALL(&trtrsOp, (&(Triangle){upper, transpose, unit}), TH_asColumns(s, b), a));
}

TH_ATTRS(Cholesky, bool upper;);

static bool potrfShape(const THCall *c) {
  const THTensor *a = c->in[0];
  return TH_checkSquare(a) && TH_declareColumns(c->out[0], a, a->size[0], a->size[1]);
}

static bool potrfRun(const THCall *c) {
  return THLapack_potrf(TH_startFrom(c->out[0], c->in[0]), ((const Cholesky *)c->attrs)->upper);
}

/* l'^-1 p l^-1, where p is half of the symmetric matrix that has the lower triangle of l' g. See
 * Murray, "Differentiation of the Cholesky decomposition" (2016). */
static void potrfDerive(THScope *s, const THCall *c, THGradients *grad) {
  bool upper = ((const Cholesky *)c->attrs)->upper;
  THTensor *l = upper ? TH_transposed(s, c->out[0]) : c->out[0];
  THTensor *g = upper ? TH_transposed(s, grad->out[0]) : grad->out[0];
  THTensor *half = TH_gemm(s, TH_transposed(s, l), g, NULL, 0.5, 0);
  THTensor *p = TH_add(s, TH_tril(s, half, 0), TH_transposed(s, TH_tril(s, half, -1)));
  THTensor *left = TH_trtrs(s, p, l, false, true, false);
  grad->in[0] = TH_trtrs(s, TH_transposed(s, left), l, false, true, false);
}

static const THOp potrfOp = {
    "potrf",         &CholeskyType,        TH_OP_WIDENED, .reads = {TH_OUT(0)}, .shape = potrfShape,
    .run = potrfRun, .derive = potrfDerive};
TH_REGISTER(potrfOp, 1);

THTensor *TH_potrf(THScope *s, THTensor *a, bool upper) {
  return TH_applyInFloat(s, &TH_CALL(&potrfOp, &(Cholesky){upper}, a));
}

THTensor *TH_potrs(THScope *s, THTensor *b, THTensor *factor, bool upper) {
  b = TH_asColumns(s, b);
  if (!TH_autocastPair(s, TH_ALWAYS_FLOAT, &b, &factor)) return NULL;
  if (!TH_checkSquare(factor) || !TH_checkRightSide(b, factor)) return TH_failedIn("potrs");
  factor = TH_widened(s, factor);
  THTensor *halfway = TH_trtrs(s, TH_widened(s, b), factor, upper, upper, false);
  return TH_narrowedLike(s, TH_trtrs(s, halfway, factor, upper, !upper, false), b, 0);
}

THTensor *TH_potri(THScope *s, THTensor *factor, bool upper) {
  if (TH_failed()) return NULL;
  if (!TH_checkSquare(factor)) return TH_failedIn("potri");
  THTensor *identity = TH_widened(s, identityLike(s, factor));
  THTensor *root = TH_trtrs(s, identity, TH_widened(s, factor), upper, !upper, false);
  THTensor *inverse = TH_gemmUnder(s, 0, root, TH_transposed(s, root), NULL, 1, 0);
  return TH_transposed(s, TH_narrowedLike(s, inverse, factor, TH_ALWAYS_FLOAT));
}
