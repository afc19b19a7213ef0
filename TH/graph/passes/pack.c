/* A product whose weight is fixed reads it in the kernel's own order. The packing is an instruction
 * like any other on fixed values, so it is hoisted out of the runs. */
#include "graph/passes/products.h"

static THTensor *pack(THRewrite *r, THCall *c) {
  THProduct p;
  if (!TH_matchProduct(c, &p) || !TH_isFixed(p.weight) || TH_isFixed(p.x) ||
      r->old->results->differentiable || !TH_mayCopy(p.weight, *(int64_t *)r->context))
    return NULL;
  THTensor *weight = TH_weightOf(r->s, &p);
  THTensor *packed = TH_packWeight(r->s, weight, p.linear ? NULL : &p.how);
  if (!packed || packed == weight) return NULL;
  if (p.linear)
    return TH_packedLinear(r->s, p.x, packed, &weight->shape, p.bias, p.residual, &p.activation);
  return TH_packedConvolution(r->s, p.x, packed, &weight->shape, p.bias, p.residual, &p.how,
                              &p.activation);
}

THBlock *TH_packPass(THBlock *block, bool automatic) {
  return TH_rewrite(block, pack, automatic, &(int64_t){TH_largestCopy(block, automatic)});
}
