#include "graph/passes/products.h"

#include "TH/matmul.h"
#include "ops/attrs.h"

static bool matchMatrixProduct(const THCall *c, THProduct *product) {
  const Gemm *a = c->attrs;
  const THTensor *x = c->in[0], *bias = c->in[2];
  if (x->dim != 2 || a->alpha != 1 || !TH_kernels(x)->convolution || TH_count(c->in[1]) == 0)
    return false;
  if (bias && (a->beta != 1 || bias->dim != 1 || bias->size[0] != c->in[1]->size[1])) return false;
  const THCall *source = TH_sourceCall(product->weight);
  bool swaps = TH_isOp(source, "permute") && ((const THShape *)source->attrs)->size[0] % 2 != 0;
  if (swaps) product->weight = source->in[0];
  product->transposed = !swaps;
  return true;
}

bool TH_matchProduct(const THCall *c, THProduct *product) {
  bool fused = c && (TH_isOp(c, "fusedConvolution") || TH_isOp(c, "fusedLinear"));
  if (!c || !(fused || TH_isOp(c, "convolution") || TH_isOp(c, "mm"))) return false;
  *product = (THProduct){c->in[0], c->in[1], c->in[2], .activation.row = TH_NO_ROW};
  if (TH_isOp(c, "mm")) return matchMatrixProduct(c, product);
  product->how = *(const THConvolution *)c->attrs;
  if (!fused) return true;
  const Product *a = c->attrs;
  product->residual = c->in[3];
  product->activation = (THActivation){a->row, a->a, a->b};
  return true;
}

THTensor *TH_weightOf(THScope *s, const THProduct *product) {
  return product->transposed ? TH_transpose(s, product->weight, 0, 1) : product->weight;
}

THTensor *TH_emitProduct(THScope *s, const THProduct *p) {
  THTensor *weight = TH_weightOf(s, p);
  if (TH_isBare(p))
    return TH_isLinear(p) ? TH_linear(s, p->x, weight, p->bias)
                          : TH_convolution(s, p->x, weight, p->bias, &p->how);
  if (TH_isLinear(p)) return TH_fusedLinear(s, p->x, weight, p->bias, p->residual, &p->activation);
  return TH_fusedConvolution(s, p->x, weight, p->bias, p->residual, &p->how, &p->activation);
}
