/* Batch normalisation by given statistics is a scale and a shift for each channel. After a product
 * whose weights are fixed, it goes into those. */
#include "graph/passes/products.h"

enum { X, WEIGHT, BIAS, RESIDUAL, MEAN, VARIANCE };

static THTensor *foldNorm(THRewrite *r, THCall *c) {
  THScope *s = r->s;
  THProduct product;
  if ((c->op != &TH_batchNormOps[0] && c->op != &TH_batchNormOps[1]) ||
      !TH_matchProduct(TH_soleSource(c->in[X]), &product) || !TH_isBare(&product) ||
      (product.linear && product.x->dim != 2) ||
      !TH_mayCopy(product.weight, *(int64_t *)r->context))
    return NULL;
  THTensor *constants[] = {product.weight, product.bias, c->in[WEIGHT],
                           c->in[BIAS],    c->in[MEAN],  c->in[VARIANCE]};
  for (size_t i = 0; i < sizeof constants / sizeof(THTensor *); i++)
    if (!TH_isFixed(constants[i])) return NULL;

  /* Narrow weights are scaled in float, and rounded afterwards. */
  const BatchNorm *a = c->attrs;
  THTensor *mean = TH_widened(s, c->in[MEAN]), *weight = TH_widened(s, TH_weightOf(s, &product));
  THTensor *scale = TH_rsqrt(s, TH_addScalar(s, TH_widened(s, c->in[VARIANCE]), a->epsilon));
  if (c->in[WEIGHT]) scale = TH_mul(s, scale, TH_widened(s, c->in[WEIGHT]));
  THTensor *shift = TH_mul(
      s, scale, product.bias ? TH_sub(s, TH_widened(s, product.bias), mean) : TH_neg(s, mean));
  if (c->in[BIAS]) shift = TH_add(s, shift, TH_widened(s, c->in[BIAS]));
  THShape perRow = {product.weight->dim, {-1, 1, 1, 1, 1}};
  product.weight = TH_cast(s, TH_mul(s, weight, TH_reshape(s, scale, &perRow)), product.x->dtype);
  product.transposed = false;
  product.bias = TH_cast(s, shift, product.x->dtype);
  if (a->relu) product.residual = c->in[RESIDUAL], product.activation.row = TH_ROW_relu;
  return TH_failed() ? NULL : TH_emitProduct(s, &product);
}

THBlock *TH_foldNormPass(THBlock *block, bool automatic) {
  return TH_rewrite(block, foldNorm, automatic, &(int64_t){TH_largestCopy(block, automatic)});
}
