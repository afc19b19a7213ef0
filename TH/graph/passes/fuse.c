/* A product or a normalisation takes in the sums and the activation that follow it, and does them
 * while its results are still in registers. */
#include <stdlib.h>

#include "TH/normalize.h"
#include "graph/passes/products.h"
#include "graph/structure.h"

/* ---- Products ---- */

/* Reads the product that makes x, looking through a view that keeps a linear layer's columns.
 * Returns the product's own result. */
static const THTensor *productUnder(const THTensor *x, THProduct *product) {
  const THCall *view = TH_soleOp(x, &TH_viewOp);
  const THTensor *result = view ? view->in[0] : x;
  if (!TH_matchProduct(TH_soleSource(result), product) || product->activation.row != TH_NO_ROW)
    return NULL;
  bool keepsChannels =
      product->linear && x->dim > 0 && x->size[x->dim - 1] == result->size[result->dim - 1];
  return !view || keepsChannels ? result : NULL;
}

/* Whether `term` has one element for each index along a dimension of x, and broadcasts along it. */
static bool liesAlong(const THTensor *term, const THTensor *x, int dim) {
  int own = dim - (x->dim - term->dim);
  return own >= 0 && term->size[own] == x->size[dim] && TH_count(term) == x->size[dim];
}

static THTensor *addToProduct(THScope *s, const THTensor *x, THTensor *term) {
  THProduct product;
  const THTensor *result = productUnder(x, &product);
  if (!result || product.residual || !TH_expandsTo(&term->shape, &x->shape)) return NULL;
  if (!product.bias && liesAlong(term, x, product.linear ? x->dim - 1 : 1))
    product.bias = TH_reshape(s, term, TH_SHAPE(-1));
  else if (TH_sameShape(&term->shape, &x->shape) &&
           (TH_isContiguous(term) || (result == x && (!product.linear || x->dim == 2))))
    product.residual = TH_reshape(s, term, &result->shape);
  else
    return NULL;
  return TH_reshape(s, TH_emitProduct(s, &product), &x->shape);
}

static THTensor *activateProduct(THScope *s, const THTensor *x, THActivation f) {
  THProduct product;
  if (!productUnder(x, &product) || (TH_value(x)->differentiable && !TH_derivesFromResult(&f)))
    return NULL;
  product.activation = f;
  return TH_reshape(s, TH_emitProduct(s, &product), &x->shape);
}

/* ---- Normalisations ---- */

static THTensor *groupNormSilu(THScope *s, const THTensor *x) {
  const THCall *c = TH_soleOp(x, &TH_groupNormOps[0]);
  if (!c) return NULL;
  const GroupNorm *a = c->attrs;
  return TH_groupNormSilu(s, c->in[0], a->groups, c->in[1], c->in[2], a->epsilon);
}

/* `old` is x in the old block. Whatever is yet to use its statistics gets those of the fused op. */
static THTensor *batchNormRelu(THScope *s, const THTensor *old, THTensor *residual) {
  const THTensor *x = TH_value(old)->image;
  const THCall *c = TH_soleOp(x, &TH_measuredBatchNormOps[0]), *original = TH_sourceCall(old);
  bool measured = c != NULL;
  if (!(measured || (c = TH_soleOp(x, &TH_batchNormOps[0]))) || c->in[3] || c->op != original->op)
    return NULL;
  if (residual && !TH_sameShape(&residual->shape, &x->shape)) return NULL;
  THTensor *statistics[2];
  THTensor *result = TH_batchNormRelu(s, c->in[0], c->in[1], c->in[2], residual,
                                      measured ? NULL : c->in[4], measured ? NULL : c->in[5],
                                      ((const BatchNorm *)c->attrs)->epsilon, statistics);
  for (int i = 0; result && measured && i < 2; i++)
    TH_value(original->out[1 + i])->image = statistics[i];
  return result;
}

static THTensor *rectifyNorm(THScope *s, const THTensor *old) {
  const THCall *sum = TH_isRow(TH_soleSource(old), TH_ROW_add) ? TH_sourceCall(old) : NULL;
  THTensor *fused = sum ? NULL : batchNormRelu(s, old, NULL);
  for (int i = 0; sum && !fused && i < 2; i++)
    fused = batchNormRelu(s, sum->in[i], TH_value(sum->in[1 - i])->image);
  return fused;
}

/* The running averages are updated between a normalisation and its ReLU, which would keep the
 * unfused op alive. So what derives from statistics moves down to the writes that it is for. */
static bool sinkAverages(THBlock *block) {
  THInstruction **sunk = TH_calloc(block->count, sizeof(THInstruction *));
  bool *sinks = TH_calloc(block->count, sizeof *sinks);
  int end = 0, kept = 0, count = 0;
  for (; !TH_failed() && end < block->count && TH_resultCount(&block->at[end]->call) > 0; end++) {
    const THCall *c = &block->at[end]->call;
    for (int i = 0; i < c->inputCount; i++) {
      const THInstruction *source = c->in[i] ? TH_value(c->in[i])->source : NULL;
      sinks[end] |=
          source && (sinks[source->position] || (source->call.op == &TH_measuredBatchNormOps[0] &&
                                                 c->in[i] != source->call.out[0]));
    }
    if (sinks[end] && TH_hasEffect(c)) break;
  }
  for (int i = 0; !TH_failed() && i < end; i++)
    *(sinks[i] ? &sunk[count++] : &block->at[kept++]) = block->at[i];
  for (int i = 0; i < count; i++) block->at[kept + i] = sunk[i];
  TH_renumber(block);
  free(sunk);
  free(sinks);
  return !TH_failed();
}

/* x + sign * (a * y). */
static THTensor *addMultiple(THScope *s, THTensor *x, const THTensor *multiple, double sign) {
  const THCall *c = TH_soleSource(multiple);
  if (!TH_isRow(c, TH_ROW_mulScalar) || !TH_isFloating(x->dtype) || c->in[0]->dtype != x->dtype)
    return NULL;
  return TH_addScaled(s, x, c->in[0], sign * TH_rowOf(c->op, c->attrs).a);
}

static THTensor *fuseSum(THScope *s, THTensor *x, THTensor *y) {
  THTensor *fused = addToProduct(s, x, y);
  if (!fused) fused = addToProduct(s, y, x);
  if (!fused) fused = addMultiple(s, x, y, 1);
  return fused ? fused : addMultiple(s, y, x, 1);
}

/* ---- The pass ---- */

static THTensor *fuse(THRewrite *r, THCall *c) {
  THActivation f = TH_rowOf(c->op, c->attrs);
  THTensor *fused = NULL;
  if (f.row == TH_ROW_add) return fuseSum(r->s, c->in[0], c->in[1]);
  if (f.row == TH_ROW_sub) return addMultiple(r->s, c->in[0], c->in[1], -1);
  if (TH_floatingOperands(f.row) != 1) return NULL;
  if (f.row == TH_ROW_silu) fused = groupNormSilu(r->s, c->in[0]);
  if (f.row == TH_ROW_relu) fused = rectifyNorm(r->s, r->old->call.in[0]);
  return fused ? fused : activateProduct(r->s, c->in[0], f);
}

THBlock *TH_fusePass(THBlock *block, bool automatic) {
  THBlock *copy = TH_rewrite(block, NULL, automatic, NULL);
  THBlock *fused = copy && sinkAverages(copy) ? TH_rewrite(copy, fuse, automatic, NULL) : NULL;
  TH_freeBlock(copy);
  return fused;
}
