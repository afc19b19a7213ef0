#include "graph/passes/products.h"

#include <stdlib.h>

#include "graph/structure.h"

#include "TH/matmul.h"

/* A program may write a linear layer as a plain product. */
static bool matchMatrixProduct(const THCall *c, THProduct *product) {
  const Gemm *a = c->attrs;
  const THTensor *x = c->in[0], *bias = c->in[2];
  if (x->dim != 2 || a->alpha != 1 || !TH_isFloating(x->dtype)) return false;
  if (bias && (a->beta != 1 || bias->dim != 1 || bias->size[0] != c->in[1]->size[1])) return false;
  const THCall *source = TH_sourceCall(product->weight);
  bool swaps = source->op == &TH_permuteOp && ((const THShape *)source->attrs)->size[0] % 2 != 0;
  if (swaps) product->weight = source->in[0];
  product->transposed = !swaps;
  return true;
}

bool TH_matchProduct(const THCall *c, THProduct *product) {
  if (!c) return false;
  bool convolves = c->op == &TH_convolutionOp || c->op == &TH_fusedConvolutionOp;
  bool linear = c->op == &TH_linearOp || c->op == &TH_fusedLinearOp || c->op == &TH_gemmOp;
  if (!(convolves || linear) || TH_count(c->in[1]) == 0) return false;
  *product =
      (THProduct){c->in[0], c->in[1], c->in[2], .activation.row = TH_NO_ROW, .linear = linear};
  if (c->op == &TH_gemmOp) return matchMatrixProduct(c, product);
  if (convolves) product->how = *(const THConvolution *)c->attrs;
  if (c->op == &TH_linearOp || c->op == &TH_convolutionOp) return true;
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
    return p->linear ? TH_linear(s, p->x, weight, p->bias)
                     : TH_convolution(s, p->x, weight, p->bias, &p->how);
  if (p->linear) return TH_fusedLinear(s, p->x, weight, p->bias, p->residual, &p->activation);
  return TH_fusedConvolution(s, p->x, weight, p->bias, p->residual, &p->how, &p->activation);
}

static int bySize(const void *a, const void *b) {
  return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

int64_t TH_largestCopy(const THBlock *block, bool automatic) {
  int64_t *sizes = automatic ? TH_calloc(block->count, sizeof *sizes) : NULL, total = 0;
  int count = 0;
  for (int i = 0; sizes && i < block->count; i++)
    if (block->at[i]->call.op == &TH_stateOp)
      total += sizes[count++] = TH_bytesOf(block->at[i]->results);
  int64_t room = TH_max(total / 4, 16 << 20), largest = INT64_MAX;
  if (sizes) qsort(sizes, count, sizeof *sizes, bySize);
  for (int i = 0; i < count && room >= 0; i++)
    if ((room -= sizes[i]) < 0) largest = sizes[i] - 1;
  free(sizes);
  return largest;
}

bool TH_mayCopy(const THTensor *weight, int64_t largestCopy) {
  if (weight->dim > 2 && TH_backend(weight->device)->prefersChannelsLast) return true;
  const THValue *memory = TH_value(weight)->memory;
  return memory->source->call.op != &TH_stateOp || TH_bytesOf(memory) <= largestCopy;
}
