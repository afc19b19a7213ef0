/* Convolutions and linear layers that go on to add a residual and apply an activation, from plain
 * or packed weights. A linear layer is taken as a convolution with no spatial dimensions. */
#include "TH/matmul.h"
#include "engine/op.h"
#include "ops/convolution.h"
#include "ops/fused.h"
#include "ops/known.h"
#include "ops/linear.h"

TH_ATTRS(Packing, THConvolution how;);

enum { X, WEIGHT, BIAS, RESIDUAL };

static const THConvolution LINEAR = {.groups = 1};
static const THOp packedLinearOp, packedConvolutionOp;

static bool isLinear(const THCall *c) {
  return c->op == &TH_fusedLinearOp || c->op == &packedLinearOp;
}

static bool isPacked(const THCall *c) {
  return c->op == &packedConvolutionOp || c->op == &packedLinearOp;
}

static const THShape *weightShapeOf(const THCall *c) {
  return isPacked(c) ? &((const Product *)c->attrs)->weight : &c->in[WEIGHT]->shape;
}

static THEpilogue epilogueOf(const THCall *c) {
  const Product *p = c->attrs;
  return (THEpilogue){c->in[BIAS], c->in[RESIDUAL], {p->row, p->a, p->b}};
}

/* ---- Checks ---- */

/* How many elements the back end of `like` would pack a weight into; 0 if it would not. */
static int64_t packedSize(const THTensor *like, const THShape *weight, const THConvolution *how) {
  bool sound = weight->dim >= 2 && weight->dim <= 2 + TH_MAX_SPATIAL_DIMS && how->groups >= 1 &&
               TH_product(weight, 0, weight->dim) > 0 && weight->size[0] % how->groups == 0;
  return sound && TH_kernels(like)->packedSize ? TH_kernels(like)->packedSize(weight, how) : 0;
}

static bool checkPacked(const THTensor *packed, const THShape *weight, const THConvolution *how) {
  int64_t size = packedSize(packed, weight, how);
  return (size > 0 && packed->dim == 1 && packed->size[0] == size && packed->stride[0] == 1) ||
         TH_fail("%s is not a packed weight of size %s", TH_describe(packed),
                 TH_describeShape(weight));
}

static bool productShape(const THCall *c) {
  const Product *p = c->attrs;
  const THTensor *x = c->in[X], *residual = c->in[RESIDUAL];
  THTensor weight = {.device = c->in[WEIGHT]->device};
  if (!TH_declare(&weight, c->in[WEIGHT]->dtype, weightShapeOf(c)) ||
      !(isLinear(c) ? TH_declareLinear(c->out[0], x, &weight, c->in[BIAS])
                    : TH_declareConvolution(c->out[0], x, &weight, c->in[BIAS], &p->how)) ||
      !TH_checkSameType(x, residual))
    return false;
  if (residual && !TH_sameShape(&residual->shape, &c->out[0]->shape))
    return TH_fail("cannot add %s to a result of size %s", TH_describe(residual),
                   TH_describeShape(&c->out[0]->shape));
  if (isLinear(c) && p->how.groups != 1) return TH_fail("a linear layer has one group");
  if (p->row != TH_NO_ROW && TH_floatingOperands(p->row) != 1)
    return TH_fail("row %d is not an activation", p->row);
  return !isPacked(c) || checkPacked(c->in[WEIGHT], &p->weight, &p->how);
}

/* ---- Running ---- */

static bool runUnfused(const THTensor *result, const THTensor *x, const THTensor *weight,
                       const THConvolution *how, const THEpilogue *epilogue) {
  const THKernels *kernels = TH_kernels(x);
  const THActivation *f = &epilogue->activation;
  THTensor *out = (THTensor *)result, *residual = (THTensor *)epilogue->residual;
  if (!(x->dim == 2 ? TH_multiplyRows(out, x, weight, epilogue->bias)
                    : kernels->convolution(out, x, weight, epilogue->bias, how)))
    return false;
  if (residual) kernels->pointwise(TH_ROW_add, out, (THTensor *[]){out, residual, NULL}, 0, 0);
  if (f->row != TH_NO_ROW)
    kernels->pointwise(f->row, out, (THTensor *[]){out, NULL, NULL}, f->a, f->b);
  return true;
}

static bool runKernel(const THCall *c) {
  const Product *p = c->attrs;
  const THTensor *x = c->in[X], *weight = c->in[WEIGHT];
  const THKernels *kernels = TH_kernels(x);
  THEpilogue epilogue = epilogueOf(c);
  if (isPacked(c))
    return kernels->packedConvolution(c->out[0], x, weight, &p->weight, &p->how, &epilogue);
  return (kernels->fusedConvolution ? kernels->fusedConvolution : runUnfused)(c->out[0], x, weight,
                                                                              &p->how, &epilogue);
}

/* The kernels take a linear layer's tensors as matrices. */
static bool productRun(const THCall *c) {
  if (!isLinear(c) || c->in[X]->dim == 2) return runKernel(c);
  THWorkspace rooms[2] = {0};
  THTensor x, residual, out;
  THCall rows = TH_CALL(c->op, c->attrs, TH_asRows(&x, &rooms[0], c->in[X]), c->in[WEIGHT],
                        c->in[BIAS], TH_asRows(&residual, &rooms[1], c->in[RESIDUAL]));
  rows.out[0] = TH_asRows(&out, NULL, c->out[0]);
  bool ok = !TH_failed() && runKernel(&rows);
  for (int i = 0; i < 2; i++) TH_giveBack(&rooms[i]);
  return ok;
}

static double productFlops(const THCall *c) {
  const THShape *weight = weightShapeOf(c);
  return 2.0 * (double)TH_count(c->out[0]) * (double)TH_product(weight, 1, weight->dim);
}

/* ---- Derivatives ---- */

bool TH_derivesFromResult(const THActivation *f) {
  return !f || f->row == TH_NO_ROW || f->row == TH_ROW_relu || f->row == TH_ROW_hardTanh ||
         f->row == TH_ROW_tanh || f->row == TH_ROW_sigmoid ||
         (f->row == TH_ROW_leakyRelu && f->a > 0);
}

static THTensor *throughActivation(THScope *s, THTensor *g, THTensor *out, THActivation f) {
  switch (f.row) {
    case TH_ROW_relu: return TH_thresholdGrad(s, g, out, 0);
    case TH_ROW_hardTanh: return TH_hardTanhGrad(s, g, out, f.a, f.b);
    case TH_ROW_tanh: return TH_tanhGrad(s, g, out);
    case TH_ROW_sigmoid: return TH_sigmoidGrad(s, g, out);
    case TH_ROW_leakyRelu: return TH_leakyReluGrad(s, g, out, f.a);
    default: return g;
  }
}

static void productDerive(THScope *s, const THCall *c, THGradients *grad) {
  THTensor *g = throughActivation(s, grad->out[0], c->out[0], epilogueOf(c).activation);
  if (!g) return;
  grad->in[RESIDUAL] = g;
  THGradients ofProduct = {{g}, grad->wanted, grad->in};
  (isLinear(c) ? TH_deriveLinear : TH_deriveConvolution)(s, c, &ofProduct);
}

static bool productDeclines(const THCall *c, unsigned wanted) {
  THEpilogue epilogue = epilogueOf(c);
  return wanted && !TH_derivesFromResult(&epilogue.activation);
}

static THTensor *lowerProduct(THScope *s, THCall *c) {
  const Product *p = c->attrs;
  THTensor *y = isLinear(c) ? TH_linear(s, c->in[X], c->in[WEIGHT], c->in[BIAS])
                            : TH_convolution(s, c->in[X], c->in[WEIGHT], c->in[BIAS], &p->how);
  if (c->in[RESIDUAL]) y = TH_add(s, y, c->in[RESIDUAL]);
  return p->row == TH_NO_ROW ? y
                             : TH_applyRow(s, p->row, (THTensor *[]){y, NULL, NULL}, p->a, p->b);
}

/* ---- The ops ---- */

#define PRODUCT_OP(opName, ...)                                                       \
  {                                                                                   \
    .name = opName, .attrs = &ProductType, .optional = TH_IN(BIAS) | TH_IN(RESIDUAL), \
    .shape = productShape, .run = productRun, .flops = productFlops, __VA_ARGS__      \
  }
#define DERIVED                                                                     \
  .reads = {TH_IN(WEIGHT) | TH_OUT(0), TH_IN(X) | TH_OUT(0), TH_OUT(0), TH_OUT(0)}, \
  .derive = productDerive, .lower = lowerProduct, .declines = productDeclines

const THOp TH_fusedConvolutionOp =
    PRODUCT_OP("fusedConvolution", .flags = TH_OP_IMAGES | TH_OP_CONVOLVES,
               .kernel = TH_KERNEL(convolution), DERIVED);
TH_REGISTER(TH_fusedConvolutionOp, RESIDUAL + 1);
const THOp TH_fusedLinearOp = PRODUCT_OP("fusedLinear", .kernel = TH_KERNEL(gemm), DERIVED);
TH_REGISTER(TH_fusedLinearOp, RESIDUAL + 1);
static const THOp packedConvolutionOp = PRODUCT_OP("packedConvolution", );
TH_REGISTER(packedConvolutionOp, RESIDUAL + 1);
static const THOp packedLinearOp = PRODUCT_OP("packedLinear", );
TH_REGISTER(packedLinearOp, RESIDUAL + 1);

static THTensor *apply(THScope *s, const THOp *op, THTensor **in, const THShape *weight,
                       const THConvolution *how, const THActivation *f) {
  Product attrs = {
      .how = *how, .row = f ? f->row : TH_NO_ROW, .a = f ? f->a : 0, .b = f ? f->b : 0};
  for (int d = 0; weight && d < weight->dim; d++)
    attrs.weight.size[attrs.weight.dim++] = weight->size[d];
  return TH_applyCall(s, &(THCall){op, &attrs, RESIDUAL + 1, in, {NULL}});
}

THTensor *TH_fusedConvolution(THScope *s, THTensor *x, THTensor *weight, THTensor *bias,
                              THTensor *residual, const THConvolution *how,
                              const THActivation *activation) {
  return apply(s, &TH_fusedConvolutionOp, (THTensor *[]){x, weight, bias, residual}, NULL, how,
               activation);
}

THTensor *TH_fusedLinear(THScope *s, THTensor *x, THTensor *weight, THTensor *bias,
                         THTensor *residual, const THActivation *activation) {
  return apply(s, &TH_fusedLinearOp, (THTensor *[]){x, weight, bias, residual}, NULL, &LINEAR,
               activation);
}

THTensor *TH_packedConvolution(THScope *s, THTensor *x, THTensor *packed,
                               const THShape *weightShape, THTensor *bias, THTensor *residual,
                               const THConvolution *how, const THActivation *activation) {
  if (TH_failed()) return NULL;
  if (packed->dim != 1) return TH_fusedConvolution(s, x, packed, bias, residual, how, activation);
  return apply(s, &packedConvolutionOp, (THTensor *[]){x, packed, bias, residual}, weightShape, how,
               activation);
}

THTensor *TH_packedLinear(THScope *s, THTensor *x, THTensor *packed, const THShape *weightShape,
                          THTensor *bias, THTensor *residual, const THActivation *activation) {
  if (TH_failed()) return NULL;
  if (packed->dim != 1) return TH_fusedLinear(s, x, packed, bias, residual, activation);
  return apply(s, &packedLinearOp, (THTensor *[]){x, packed, bias, residual}, weightShape, &LINEAR,
               activation);
}

/* ---- Packing ---- */

static bool packShape(const THCall *c) {
  const THTensor *weight = c->in[0];
  int64_t size = packedSize(weight, &weight->shape, c->attrs);
  if (size == 0) return TH_fail("cannot pack %s", TH_describe(weight));
  return TH_declare(c->out[0], weight->dtype, TH_SHAPE(size));
}

static bool packRun(const THCall *c) {
  return TH_kernels(c->in[0])->packWeight(c->out[0], c->in[0], c->attrs);
}

static const THOp packOp = {"packWeight", &PackingType, .shape = packShape, .run = packRun};
TH_REGISTER(packOp, 1);

THTensor *TH_packWeight(THScope *s, THTensor *weight, const THConvolution *how) {
  if (TH_failed()) return NULL;
  Packing attrs = {how ? *how : LINEAR};
  if (packedSize(weight, &weight->shape, &attrs.how) == 0) return weight;
  return TH_apply(s, &packOp, &attrs, weight);
}
