/* Least squares, eigenvalues, singular values and QR. Their derivatives are in factor_gradients.c.
 */
#include "TH/construct.h"
#include "TH/linalg.h"
#include "cpu/lapack.h"
#include "cpu/scratch.h"
#include "ops/columns.h"
#include "ops/factor_gradients.h"

TH_ATTRS(Options, bool upper, withVectors, all, left, transpose;);

/* Every result is tracked, so that without a derivative a backward pass is an error and not a zero.
 */
#define FACTORISATION(name, inputs, results, ...)            \
  static const THOp name##Op = {#name,                       \
                                &OptionsType,                \
                                TH_OP_WIDENED,               \
                                .extraOutputs = (results)-1, \
                                .extrasTracked = true,       \
                                .shape = name##Shape,        \
                                .run = name##Run,            \
                                __VA_ARGS__};                \
  TH_REGISTER(name##Op, inputs)

/* Applies a call, and gives its first two results. */
static THTensor *applyForTwo(THScope *s, THCall *c, THTensor **second) {
  TH_applyInFloat(s, c);
  *second = c->out[1];
  return c->out[0];
}

static bool declareAs(THTensor *x, const THTensor *like) {
  return TH_declareColumns(x, like, like->size[0], like->size[1]);
}

static int64_t shorterSide(const THTensor *a) { return TH_min(a->size[0], a->size[1]); }

static bool pstrfShape(const THCall *c) {
  const THTensor *a = c->in[0];
  return TH_checkSquare(a) && declareAs(c->out[0], a) &&
         TH_declare(c->out[1], TH_INT, TH_SHAPE(a->size[0]));
}

static bool pstrfRun(const THCall *c) {
  const Options *options = c->attrs;
  return THLapack_pstrf(TH_startFrom(c->out[0], c->in[0]), c->out[1], options->upper);
}

FACTORISATION(pstrf, 1, 2);

THTensor *TH_pstrf(THScope *s, THTensor *a, bool upper, THTensor **pivots) {
  return applyForTwo(s, &TH_CALL(&pstrfOp, &(Options){.upper = upper}, a), pivots);
}

static bool gelsShape(const THCall *c) {
  const THTensor *b = c->in[0], *a = c->in[1];
  return TH_checkMatrix(a) && TH_checkRightSide(b, a) &&
         TH_declareColumns(c->out[0], b, TH_max(a->size[0], a->size[1]), b->size[1]) &&
         declareAs(c->out[1], a);
}

static bool gelsRun(const THCall *c) {
  THTensor *x = c->out[0], top = *x;
  top.size[0] = c->in[0]->size[0];
  TH_kernels(x)->fill(x, 0);
  TH_startFrom(&top, c->in[0]);
  return THLapack_gels(x, TH_startFrom(c->out[1], c->in[1]));
}

FACTORISATION(gels, 2, 2, .reads = {TH_IN(1), TH_IN(0) | TH_IN(1) | TH_OUT(0)},
              .derive = TH_gelsDerive);

THTensor *TH_gels(THScope *s, THTensor *b, THTensor *a, THTensor **factors) {
  THTensor *x = applyForTwo(s, &TH_CALL(&gelsOp, &(Options){0}, TH_asColumns(s, b), a), factors);
  return x ? TH_narrow(s, x, 0, 0, a->size[1]) : NULL;
}

static bool symeigShape(const THCall *c) {
  const THTensor *a = c->in[0];
  return TH_checkSquare(a) && TH_declare(c->out[0], a->dtype, TH_SHAPE(a->size[0])) &&
         declareAs(c->out[1], a);
}

static bool symeigRun(const THCall *c) {
  const Options *options = c->attrs;
  return THLapack_syev(TH_startFrom(c->out[1], c->in[0]), c->out[0], options->withVectors,
                       options->upper);
}

static void symeigDerive(THScope *s, const THCall *c, THGradients *grad) {
  const Options *options = c->attrs;
  if (grad->out[1] && !options->withVectors) {
    TH_setError(TH_INVALID, "the eigenvectors were not asked for, so they have no derivative");
    return;
  }
  THTensor *vectors = c->out[1];
  if (!options->withVectors) TH_symeig(s, c->in[0], true, options->upper, &vectors);
  grad->in[0] = TH_symeigGradient(s, c->out[0], vectors, grad->out[0], grad->out[1]);
}

FACTORISATION(symeig, 1, 2, .reads = {TH_IN(0) | TH_OUT(0) | TH_OUT(1)}, .derive = symeigDerive);

THTensor *TH_symeig(THScope *s, THTensor *a, bool withVectors, bool upper, THTensor **vectors) {
  Options options = {.upper = upper, .withVectors = withVectors};
  return applyForTwo(s, &TH_CALL(&symeigOp, &options, a), vectors);
}

static bool eigShape(const THCall *c) {
  const Options *options = c->attrs;
  const THTensor *a = c->in[0];
  return TH_checkSquare(a) && TH_declareColumns(c->out[0], a, a->size[0], 2) &&
         (options->withVectors ? declareAs(c->out[1], a)
                               : TH_declare(c->out[1], a->dtype, TH_SHAPE(0)));
}

static bool eigRun(const THCall *c) {
  const Options *options = c->attrs;
  THScratch scratch = {0};
  const THTensor *a = TH_scratchColumns(&scratch, c->in[0]);
  if (a) THLapack_geev(a, c->out[0], options->withVectors ? c->out[1] : NULL);
  return THScratch_free(&scratch);
}

FACTORISATION(eig, 1, 2);

THTensor *TH_eig(THScope *s, THTensor *a, bool withVectors, THTensor **vectors) {
  Options options = {.withVectors = withVectors};
  return TH_contiguous(s, applyForTwo(s, &TH_CALL(&eigOp, &options, a), vectors));
}

static bool svdShape(const THCall *c) {
  const THTensor *a = c->in[0];
  if (!TH_checkMatrix(a)) return false;
  bool all = ((const Options *)c->attrs)->all;
  int64_t rows = a->size[0], columns = a->size[1], count = shorterSide(a);
  return TH_declareColumns(c->out[0], a, rows, all ? rows : count) &&
         TH_declare(c->out[1], a->dtype, TH_SHAPE(count)) &&
         TH_declareColumns(c->out[2], a, all ? columns : count, columns);
}

static bool svdRun(const THCall *c) {
  const Options *options = c->attrs;
  THScratch scratch = {0};
  const THTensor *a = TH_scratchColumns(&scratch, c->in[0]);
  if (a) THLapack_gesvd(a, c->out[0], c->out[1], c->out[2], options->all);
  return THScratch_free(&scratch);
}

FACTORISATION(svd, 1, 3, .reads = {TH_OUT(0) | TH_OUT(1) | TH_OUT(2)}, .derive = TH_svdDerive);

THTensor *TH_svd(THScope *s, THTensor *a, bool all, THTensor **values, THTensor **v) {
  THCall call = TH_CALL(&svdOp, &(Options){.all = all}, a);
  THTensor *u = applyForTwo(s, &call, values);
  *v = TH_transposed(s, call.out[2]);
  return u;
}

static bool geqrfShape(const THCall *c) {
  const THTensor *a = c->in[0];
  return TH_checkMatrix(a) && declareAs(c->out[0], a) &&
         TH_declare(c->out[1], a->dtype, TH_SHAPE(shorterSide(a)));
}

static bool geqrfRun(const THCall *c) {
  return THLapack_geqrf(TH_startFrom(c->out[0], c->in[0]), c->out[1]);
}

FACTORISATION(geqrf, 1, 2);

THTensor *TH_geqrf(THScope *s, THTensor *a, THTensor **tau) {
  return applyForTwo(s, &TH_CALL(&geqrfOp, &(Options){0}, a), tau);
}

static bool checkReflectors(const THTensor *reflectors, const THTensor *tau) {
  if (!TH_checkMatrix(reflectors) || !TH_checkSameType(reflectors, tau)) return false;
  return (tau->dim == 1 && tau->size[0] > 0 && tau->size[0] <= shorterSide(reflectors)) ||
         TH_fail("tau is %s, which does not suit the reflectors in %s", TH_describe(tau),
                 TH_describe(reflectors));
}

static bool orgqrShape(const THCall *c) {
  return checkReflectors(c->in[0], c->in[1]) && declareAs(c->out[0], c->in[0]);
}

static bool orgqrRun(const THCall *c) {
  return THLapack_orgqr(TH_startFrom(c->out[0], c->in[0]), c->in[1]);
}

FACTORISATION(orgqr, 2, 1, .contiguous = TH_IN(1));

THTensor *TH_orgqr(THScope *s, THTensor *reflectors, THTensor *tau) {
  return TH_applyInFloat(s, &TH_CALL(&orgqrOp, &(Options){0}, reflectors, TH_contiguous(s, tau)));
}

static bool ormqrShape(const THCall *c) {
  const Options *options = c->attrs;
  const THTensor *reflectors = c->in[0], *x = c->in[2];
  if (!checkReflectors(reflectors, c->in[1]) || !TH_checkSameType(reflectors, x) ||
      !TH_checkMatrix(x))
    return false;
  if (x->size[options->left ? 0 : 1] != reflectors->size[0])
    return TH_fail("cannot multiply %s on the %s by the reflectors in %s", TH_describe(x),
                   options->left ? "left" : "right", TH_describe(reflectors));
  return declareAs(c->out[0], x);
}

static bool ormqrRun(const THCall *c) {
  const Options *options = c->attrs;
  THScratch scratch = {0};
  const THTensor *reflectors = TH_scratchColumns(&scratch, c->in[0]);
  if (reflectors)
    THLapack_ormqr(TH_startFrom(c->out[0], c->in[2]), reflectors, c->in[1], options->left,
                   options->transpose);
  return THScratch_free(&scratch);
}

FACTORISATION(ormqr, 3, 1, .contiguous = TH_IN(1));

THTensor *TH_ormqr(THScope *s, THTensor *reflectors, THTensor *tau, THTensor *c, bool left,
                   bool transpose) {
  Options options = {.left = left, .transpose = transpose};
  return TH_applyInFloat(s, &TH_CALL(&ormqrOp, &options, reflectors, TH_contiguous(s, tau), c));
}

static bool qrShape(const THCall *c) {
  const THTensor *a = c->in[0];
  return TH_checkMatrix(a) && TH_declareColumns(c->out[0], a, a->size[0], shorterSide(a)) &&
         TH_declare(c->out[1], a->dtype, TH_SHAPE(shorterSide(a), a->size[1]));
}

/* One op, though made of others, since q and r have a derivative and the reflectors have none. */
static bool qrRun(const THCall *c) {
  THScope *s = TH_newScope();
  if (!s) return false;
  int64_t count = shorterSide(c->in[0]);
  THTensor *tau, *reflectors = TH_geqrf(s, TH_detach(s, c->in[0]), &tau);
  THTensor *r = TH_triu(s, TH_narrow(s, reflectors, 0, 0, count), 0);
  THTensor *q = TH_orgqr(s, TH_narrow(s, reflectors, 1, 0, count), tau);
  if (q) TH_startFrom(c->out[0], q);
  if (q) TH_startFrom(c->out[1], r);
  TH_freeScope(s);
  return !TH_failed();
}

FACTORISATION(qr, 1, 2, .reads = {TH_OUT(0) | TH_OUT(1)}, .derive = TH_qrDerive);

THTensor *TH_qr(THScope *s, THTensor *a, THTensor **r) {
  return applyForTwo(s, &TH_CALL(&qrOp, &(Options){0}, a), r);
}
