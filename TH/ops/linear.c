/* x weight' + bias over the last dimension of x, as one op. */
#include "ops/linear.h"

#include "TH/matmul.h"
#include "ops/known.h"

enum { X, WEIGHT, BIAS };

static int64_t columnsOf(const THTensor *x) { return x->size[x->dim - 1]; }

static THShape matrixShape(const THTensor *x) {
  return *TH_SHAPE(TH_product(&x->shape, 0, x->dim - 1), columnsOf(x));
}

static THTensor *flattened(THScope *s, THTensor *x) {
  THShape shape = matrixShape(x);
  return x->dim == 2 ? x : TH_reshape(s, x, &shape);
}

/* The step from each row of x to the next, or -1 if they are not evenly spaced. */
static int64_t rowStride(const THTensor *x) {
  int64_t stride = columnsOf(x), rows = 1;
  for (int d = x->dim - 2; d >= 0; rows *= x->size[d--]) {
    if (rows == 1) stride = x->stride[d];
    if (x->size[d] > 1 && x->stride[d] != rows * stride) return -1;
  }
  return stride;
}

static bool checkWeight(const THTensor *x, const THTensor *weight) {
  return (x->dim >= 1 && weight->dim == 2 && columnsOf(x) == weight->size[1]) ||
         TH_fail("the input is %s, which does not fit weights of size %s", TH_describe(x),
                 TH_describeShape(&weight->shape));
}

static bool isVectorFor(const THTensor *bias, const THTensor *weight) {
  return bias->dim == 1 && bias->size[0] == weight->size[0];
}

bool TH_declareLinear(THTensor *out, const THTensor *x, const THTensor *weight,
                      const THTensor *bias) {
  if (!checkWeight(x, weight) || !TH_checkSameType(x, weight) || !TH_checkSameType(x, bias) ||
      !TH_checkFloating(x))
    return false;
  if (bias && !isVectorFor(bias, weight))
    return TH_fail("the bias of %" PRId64 " outputs cannot be %s", weight->size[0],
                   TH_describe(bias));
  THShape shape = x->shape;
  shape.size[x->dim - 1] = weight->size[0];
  return TH_declare(out, x->dtype, &shape);
}

static bool linearShape(const THCall *c) {
  return TH_declareLinear(c->out[0], c->in[X], c->in[WEIGHT], c->in[BIAS]);
}

THTensor *TH_asRows(THTensor *rows, THWorkspace *room, const THTensor *x) {
  if (!x) return NULL;
  if (rowStride(x) < 0) {
    *rows = *x;
    TH_setContiguousStrides(rows);
    const THTensor *copy = TH_takeWorkspace(room, rows, x->dtype);
    if (!copy) return NULL;
    TH_kernels(x)->copy(copy, x);
    x = copy;
  }
  *rows = (THTensor){x->storage,
                     x->offset,
                     x->dtype,
                     x->device,
                     .shape = matrixShape(x),
                     .stride = {rowStride(x), x->stride[x->dim - 1]}};
  return rows;
}

static THTensor asBatch(const THTensor *x, int rows, int columns) {
  return (THTensor){x->storage,
                    x->offset,
                    x->dtype,
                    x->device,
                    .dim = 3,
                    .size = {1, x->size[rows], x->size[columns]},
                    .stride = {0, x->stride[rows], x->stride[columns]}};
}

bool TH_multiplyRows(const THTensor *out, const THTensor *x, const THTensor *weight,
                     const THTensor *bias) {
  THTensor result = asBatch(out, 0, 1), a = asBatch(x, 0, 1), b = asBatch(weight, 1, 0);
  return TH_kernels(x)->gemm(&result, &a, &b, bias, 1, bias ? 1 : 0);
}

static bool linearRun(const THCall *c) {
  THTensor out, x;
  THWorkspace room;
  room.tensor.storage = NULL;
  bool ok = TH_asRows(&out, NULL, c->out[0]) && TH_asRows(&x, &room, c->in[X]) &&
            TH_multiplyRows(&out, &x, c->in[WEIGHT], c->in[BIAS]);
  TH_giveBack(&room);
  return ok;
}

static double linearFlops(const THCall *c) {
  return 2.0 * (double)TH_count(c->out[0]) * (double)columnsOf(c->in[X]);
}

void TH_deriveLinear(THScope *s, const THCall *c, THGradients *grad) {
  THTensor *x = c->in[X], *weight = c->in[WEIGHT], *g = flattened(s, grad->out[0]);
  if (!g) return;
  if (grad->wanted[X]) {
    THTensor *rows = TH_productLike(s, g, weight, 1, x->dim == 2 ? x : NULL);
    grad->in[X] = x->dim == 2 ? rows : TH_reshape(s, rows, &x->shape);
  }
  if (grad->wanted[WEIGHT])
    grad->in[WEIGHT] = TH_productLike(s, TH_transpose(s, g, 0, 1), flattened(s, x), 1, weight);
  grad->in[BIAS] = g;
}

static THTensor *lowerLinear(THScope *s, THCall *c) {
  THTensor *weight = TH_transpose(s, c->in[WEIGHT], 0, 1);
  THShape shape = c->in[X]->shape;
  shape.size[shape.dim - 1] = c->in[WEIGHT]->size[0];
  return TH_reshape(s, TH_gemm(s, flattened(s, c->in[X]), weight, c->in[BIAS], 1, 1), &shape);
}

const THOp TH_linearOp = {"linear",
                          .kernel = TH_KERNEL(gemm),
                          .autocast = TH_ALWAYS_NARROW,
                          .optional = TH_IN(BIAS),
                          .weights = TH_IN(WEIGHT) | TH_IN(BIAS),
                          .reads = {TH_IN(WEIGHT), TH_IN(X)},
                          .shape = linearShape,
                          .run = linearRun,
                          .flops = linearFlops,
                          .derive = TH_deriveLinear,
                          .lower = lowerLinear,
                          .cuts = {"*i oi +o > *o"}};
TH_REGISTER(TH_linearOp, BIAS + 1);

THTensor *TH_linear(THScope *s, THTensor *x, THTensor *weight, THTensor *bias) {
  if (TH_failed()) return NULL;
  if (!checkWeight(x, weight)) return TH_failedIn(TH_linearOp.name);
  THCall call = TH_CALL(&TH_linearOp, NULL, x, weight, bias);
  /* A plain product also takes integers, and a bias that broadcasts in another way. */
  if (!TH_isFloating(x->dtype) || (bias && !isVectorFor(bias, weight)))
    return lowerLinear(s, &call);
  /* One copy then serves both passes. */
  if (rowStride(x) < 0) call.in[X] = TH_contiguous(s, x);
  return TH_applyCall(s, &call);
}
