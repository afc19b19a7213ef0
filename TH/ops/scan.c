#include "TH/scan.h"

#include "engine/op.h"
#include "ops/integers.h"

TH_ATTRS(Scan, THReduction kind; int dim; bool reverse;);

static THTensor *scan(THScope *s, THReduction kind, THTensor *x, int dim, bool reverse);

static const THOp cumsumOp;

static bool scanShape(const THCall *c) {
  const Scan *a = c->attrs;
  const THTensor *x = c->in[0];
  return TH_checkVariant(a->kind == (c->op == &cumsumOp ? TH_SUM : TH_PRODUCT), "kind") &&
         TH_checkAxis(x, a->dim) && TH_declare(c->out[0], x->dtype, &x->shape);
}

static bool scanRun(const THCall *c) {
  const Scan *a = c->attrs;
  if (a->kind == TH_SUM && !TH_checkCounts(c->in[0], 1u << a->dim)) return false;
  return TH_kernels(c->in[0])->scan(a->kind, c->out[0], c->in[0], a->dim, a->reverse);
}

/* For each element, the sum of x over the results that it entered. */
static THTensor *sumOnward(THScope *s, const Scan *a, THTensor *x) {
  return scan(s, TH_SUM, x, a->dim, !a->reverse);
}

static void cumsumDerive(THScope *s, const THCall *c, THGradients *grad) {
  grad->in[0] = sumOnward(s, c->attrs, grad->out[0]);
}

/* An element is divided out of the products that it entered. A zero cannot be, so the products are
 * made again without it. Only a slice's first zero has a gradient, and only its first two have
 * second derivatives. */
static void cumprodDerive(THScope *s, const THCall *c, THGradients *grad) {
  const Scan *a = c->attrs;
  THTensor *x = TH_widened(s, c->in[0]), *g = TH_widened(s, grad->out[0]);
  THTensor *products = x == c->in[0] ? c->out[0] : scan(s, TH_PRODUCT, x, a->dim, a->reverse);
  THTensor *isZero = TH_eqScalar(s, x, 0);
  if (!isZero) return;
  THTensor *zerosSoFar = scan(s, TH_SUM, TH_cast(s, isZero, TH_LONG), a->dim, a->reverse);
  THTensor *result =
      TH_div(s, sumOnward(s, a, TH_mul(s, g, products)), TH_maskedFill(s, x, isZero, 1));
  result = TH_maskedFill(s, result, isZero, 0);
  for (int rank = 1; rank <= (TH_isTracked(s, x) ? 2 : 1); rank++) {
    THTensor *chosen = TH_bitAnd(s, isZero, TH_eqScalar(s, zerosSoFar, rank));
    THTensor *without = scan(s, TH_PRODUCT, TH_maskedFill(s, x, chosen, 1), a->dim, a->reverse);
    result = TH_where(s, sumOnward(s, a, TH_mul(s, g, without)), result, chosen);
  }
  grad->in[0] = result;
}

static void alongScan(const THCall *c, THCuts *cuts) {
  cuts->along = 1u << ((const Scan *)c->attrs)->dim;
}

static const THOp cumsumOp = {"cumsum",
                              &ScanType,
                              .autocast = TH_FLOAT_ON_GPU,
                              .kernel = TH_KERNEL(scan),
                              .shape = scanShape,
                              .run = scanRun,
                              .derive = cumsumDerive,
                              .cuts = {"* > *", TH_CUT_LINEAR, .refine = alongScan}};
TH_REGISTER(cumsumOp, 1);
static const THOp cumprodOp = {"cumprod",
                               &ScanType,
                               .autocast = TH_FLOAT_ON_GPU,
                               .reads = {TH_IN(0) | TH_OUT(0)},
                               .kernel = TH_KERNEL(scan),
                               .shape = scanShape,
                               .run = scanRun,
                               .derive = cumprodDerive,
                               .cuts = {"* > *", .refine = alongScan}};
TH_REGISTER(cumprodOp, 1);

static THTensor *scan(THScope *s, THReduction kind, THTensor *x, int dim, bool reverse) {
  if (TH_failed()) return NULL;
  const THOp *op = kind == TH_SUM ? &cumsumOp : &cumprodOp;
  if (!TH_checkDim(x, &dim)) return TH_failedIn(op->name);
  return TH_apply(s, op, (&(Scan){kind, dim, reverse}), x);
}

THTensor *TH_cumsum(THScope *s, THTensor *x, int dim) { return scan(s, TH_SUM, x, dim, false); }

THTensor *TH_cumprod(THScope *s, THTensor *x, int dim) {
  return scan(s, TH_PRODUCT, x, dim, false);
}
