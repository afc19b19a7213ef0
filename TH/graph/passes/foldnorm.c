/* Batch normalisation by given statistics is a scale and a shift for each channel. After a product
 * whose weights are fixed, it goes into those. */
#include "graph/passes/products.h"
#include "ops/attrs.h"

enum { X, WEIGHT, BIAS, RESIDUAL, MEAN, VARIANCE };

static THTensor *foldNorm(THRewrite *r, THCall *c) {
  THScope *s = r->s;
  THProduct product;
  if (!(TH_isOp(c, "batchNorm") || TH_isOp(c, "batchNormRelu")) ||
      !TH_matchProduct(TH_soleSource(c->in[X]), &product) || !TH_isBare(&product))
    return NULL;
  THTensor *constants[] = {product.weight, product.bias, c->in[WEIGHT],
                           c->in[BIAS],    c->in[MEAN],  c->in[VARIANCE]};
  for (size_t i = 0; i < sizeof constants / sizeof(THTensor *); i++)
    if (!TH_isFixed(constants[i])) return NULL;

  const BatchNorm *a = c->attrs;
  THTensor *scale = TH_rsqrt(s, TH_addScalar(s, c->in[VARIANCE], a->epsilon));
  if (c->in[WEIGHT]) scale = TH_mul(s, scale, c->in[WEIGHT]);
  THTensor *shift = TH_mul(
      s, scale, product.bias ? TH_sub(s, product.bias, c->in[MEAN]) : TH_neg(s, c->in[MEAN]));
  THShape perRow = {product.weight->dim, {-1, 1, 1, 1, 1}};
  product.weight = TH_mul(s, TH_weightOf(s, &product), TH_reshape(s, scale, &perRow));
  product.transposed = false;
  product.bias = c->in[BIAS] ? TH_add(s, shift, c->in[BIAS]) : shift;
  if (a->relu) product.residual = c->in[RESIDUAL], product.activation.row = TH_ROW_relu;
  return TH_failed() ? NULL : TH_emitProduct(s, &product);
}

THBlock *TH_foldNormPass(THBlock *block, bool automatic) {
  return TH_rewrite(block, foldNorm, automatic, NULL);
}
