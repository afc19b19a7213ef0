/* Constant folding: small results of constants, and pointwise ops on uniform tensors of any size.
 * Larger work on constants stays in the block, and is hoisted out of the runs (hoist.c). */
#include <math.h>

#include "graph/evaluate.h"
#include "graph/passes/passes.h"
#include "graph/structure.h"

static bool isSmall(const THTensor *x) {
  return x->device == TH_CPU && TH_count(x) <= TH_CONSTANT_ELEMENTS;
}

static bool isSmallConstant(const THTensor *x) {
  const THCall *c = TH_sourceCall(x);
  bool hasInputs = c->inputCount > 0 && c->in[0];
  return isSmall(x) && !hasInputs && !TH_isSource(c) && !TH_hasEffect(c);
}

static bool isUniform(const THTensor *x) { return TH_sourceCall(x)->op == &TH_fullOp; }

static bool allInputs(const THCall *c, bool (*test)(const THTensor *)) {
  int count = 0;
  for (int i = 0; i < c->inputCount; i++) {
    if (c->in[i] && !test(c->in[i])) return false;
    count += c->in[i] != NULL;
  }
  return count > 0;
}

static THTensor *foldSmall(THRewrite *r, THCall *c) {
  for (int i = 0; i < c->inputCount; i++)
    if (c->in[i] && !TH_value(c->in[i])->sample)
      TH_evaluate(r->context, TH_value(c->in[i])->source);
  THTensor *result = TH_reapply(r->s, c);
  if (!result || !allInputs(TH_sourceCall(result), isSmallConstant) ||
      !TH_evaluate(r->context, TH_value(result)->source))
    return result;
  THTensor *constant = TH_constant(r->s, TH_value(result)->sample);
  return constant ? constant : result;
}

static THTensor *foldUniform(THRewrite *r, const THCall *c, THActivation f) {
  THScope *s = r->context;
  THTensor *scalars[3] = {NULL};
  for (int i = 0; i < c->inputCount; i++)
    if (c->in[i])
      scalars[i] = TH_full(s, c->in[i]->dtype, TH_CPU, TH_SCALAR_SHAPE,
                           ((const Full *)TH_sourceCall(c->in[i])->attrs)->value);
  double value = TH_item(TH_applyRow(s, f.row, scalars, f.a, f.b));
  TH_release(s, 0);
  const THTensor *old = r->old->call.out[0];
  if (old->dtype == TH_LONG && fabs(value) >= 0x1p53) return NULL;
  return TH_full(r->s, old->dtype, old->device, &old->shape, value);
}

static THTensor *fold(THRewrite *r, THCall *c) {
  if (TH_hasEffect(c) || TH_resultCount(c) != 1) return NULL;
  THActivation f = TH_rowOf(c->op, c->attrs);
  if (f.row != TH_NO_ROW && allInputs(c, isUniform)) return foldUniform(r, c, f);
  return isSmall(r->old->call.out[0]) && allInputs(c, isSmallConstant) ? foldSmall(r, c) : NULL;
}

THBlock *TH_foldPass(THBlock *block, bool automatic) {
  THScope *s = TH_newScope();
  THBlock *folded = s ? TH_rewrite(block, fold, automatic, s) : NULL;
  TH_freeScope(s);
  return folded;
}
