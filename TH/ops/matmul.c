#include "TH/matmul.h"

#include "ops/integers.h"
#include "ops/known.h"
#include "ops/linear.h"

static THTensor *addendOf(const THCall *call) { return call->inputCount > 2 ? call->in[2] : NULL; }

static bool gemmShape(const THCall *call) {
  const THTensor *a = call->in[0], *b = call->in[1], *c = addendOf(call);
  if (!TH_checkSameType(a, b) || !TH_checkSameType(a, c)) return false;
  int last = a->dim - 1;
  if (a->dim < 2 || a->dim > 3 || b->dim != a->dim || a->size[last] != b->size[last - 1] ||
      (a->dim == 3 && a->size[0] != b->size[0]))
    return TH_fail("cannot multiply %s by %s", TH_describe(a), TH_describe(b));
  THShape shape = a->shape;
  shape.size[last] = b->size[last];
  if (c && !TH_expandsTo(&c->shape, &shape))
    return TH_fail("cannot add %s to a %s product", TH_describe(c), TH_describeShape(&shape));
  return TH_declare(call->out[0], a->dtype, &shape);
}

static THTensor asBatch(const THTensor *x) {
  if (x->dim == 3) return *x;
  return (THTensor){x->storage,
                    x->offset,
                    x->dtype,
                    x->device,
                    .dim = 3,
                    .size = {1, x->size[0], x->size[1]},
                    .stride = {0, x->stride[0], x->stride[1]}};
}

static bool gemmRun(const THCall *call) {
  const Gemm *attrs = call->attrs;
  THTensor out = asBatch(call->out[0]), a = asBatch(call->in[0]), b = asBatch(call->in[1]);
  THTensor *c = attrs->beta != 0 ? addendOf(call) : NULL;
  const THKernels *kernels = TH_kernels(&out);
  if (!TH_isFloating(out.dtype) &&
      !(TH_checkWhole(&out, attrs->alpha) && TH_checkWhole(&out, attrs->beta) &&
        TH_checkProductCounts(call->in[0], call->in[1])))
    return false;

  if (call->adding && c)
    kernels->pointwise(TH_ROW_addScaled, &out, (THTensor *[]){&out, c, NULL}, attrs->beta, 0);
  if (call->adding) c = &out;
  double beta = call->adding ? 1 : c ? attrs->beta : 0;
  if (a.size[2] > 0) return kernels->gemm(&out, &a, &b, c, attrs->alpha, beta);
  if (c)
    kernels->pointwise(TH_ROW_mulScalar, &out, (THTensor *[]){c, NULL, NULL}, beta, 0);
  else
    kernels->fill(&out, 0);
  return true;
}

static double gemmFlops(const THCall *call) {
  return 2.0 * (double)TH_count(call->out[0]) * (double)call->in[0]->size[call->in[0]->dim - 1];
}

static THTensor *transposed(THScope *s, THTensor *x) { return TH_transpose(s, x, -2, -1); }

THTensor *TH_productLike(THScope *s, THTensor *left, THTensor *right, double alpha,
                         const THTensor *like) {
  if (!like || like->stride[like->dim - 1] == 1) return TH_gemm(s, left, right, NULL, alpha, 0);
  return transposed(s, TH_gemm(s, transposed(s, right), transposed(s, left), NULL, alpha, 0));
}

static void gemmDerive(THScope *s, const THCall *call, THGradients *grad) {
  const Gemm *attrs = call->attrs;
  THTensor *g = grad->out[0], *a = call->in[0], *b = call->in[1];
  if (grad->wanted[0]) grad->in[0] = TH_productLike(s, g, transposed(s, b), attrs->alpha, a);
  if (grad->wanted[1]) grad->in[1] = TH_productLike(s, transposed(s, a), g, attrs->alpha, b);
  if (grad->wanted[2]) grad->in[2] = attrs->beta == 1 ? g : TH_mulScalar(s, g, attrs->beta);
}

const THOp TH_gemmOp = {"mm",
                        &GemmType,
                        TH_OP_CAN_ADD,
                        .autocast = TH_ALWAYS_NARROW,
                        .optional = TH_IN(2),
                        .overwrites = TH_IN(2),
                        .reads = {TH_IN(1), TH_IN(0)},
                        .kernel = TH_KERNEL(gemm),
                        .shape = gemmShape,
                        .run = gemmRun,
                        .flops = gemmFlops,
                        .derive = gemmDerive,
                        .cuts = {"*rk *kc +*rc > *rc"}};
TH_REGISTER(TH_gemmOp, 3);

THTensor *TH_gemm(THScope *s, THTensor *a, THTensor *b, THTensor *c, double alpha, double beta) {
  return TH_apply(s, &TH_gemmOp, (&(Gemm){alpha, beta}), a, b, c);
}

THTensor *TH_mm(THScope *s, THTensor *a, THTensor *b) { return TH_gemm(s, a, b, NULL, 1, 0); }

static bool strongRun(const THCall *call) {
  double alpha = ((const Gemm *)call->attrs)->alpha;
  THTensor out = asBatch(call->out[0]), a = asBatch(call->in[0]), b = asBatch(call->in[1]);
  if (gemmRun(call)) TH_kernels(&out)->mendProduct(&out, &a, &b, alpha);
  return !TH_failed();
}

static void strongDerive(THScope *s, const THCall *call, THGradients *grad) {
  double alpha = ((const Gemm *)call->attrs)->alpha;
  THTensor *g = grad->out[0];
  if (grad->wanted[0]) grad->in[0] = TH_strongMm(s, g, transposed(s, call->in[1]), alpha);
  if (grad->wanted[1]) grad->in[1] = TH_strongMm(s, transposed(s, call->in[0]), g, alpha);
}

static const THOp strongOp = {"strongMm",
                              &GemmType,
                              .reads = {TH_IN(1), TH_IN(0)},
                              .kernel = TH_KERNEL(mendProduct),
                              .shape = gemmShape,
                              .run = strongRun,
                              .flops = gemmFlops,
                              .derive = strongDerive,
                              .autocast = TH_ALWAYS_NARROW,
                              .cuts = {"*rk *kc > *rc"}};
TH_REGISTER(strongOp, 2);

THTensor *TH_strongMm(THScope *s, THTensor *a, THTensor *b, double alpha) {
  return TH_apply(s, &strongOp, (&(Gemm){alpha}), a, b);
}
