/* Small identities. Each holds for every value, NaN and infinity included, so x * 0 stays. */
#include "graph/passes/passes.h"
#include "graph/structure.h"
#include "ops/strided.h"

static const THCall *madeBy(const THTensor *x, const THOp *op) {
  return TH_sourceCall(x)->op == op ? TH_sourceCall(x) : NULL;
}

static THTensor *simplifyPermute(THScope *s, const THCall *c) {
  THTensor *x = c->in[0];
  THShape order = *(const THShape *)c->attrs;
  const THCall *inner = madeBy(x, &TH_permuteOp);
  bool identity = true;
  for (int d = 0; d < order.dim; d++) {
    order.size[d] = (order.size[d] + order.dim) % order.dim;
    if (inner)
      order.size[d] =
          (((const THShape *)inner->attrs)->size[order.size[d]] + order.dim) % order.dim;
    identity &= order.size[d] == d;
  }
  if (inner) x = inner->in[0];
  return identity ? x : TH_permute(s, x, &order);
}

/* Values never change, so a copy matters only for its type or its layout. */
static THTensor *simplifyCopy(const THCall *c, const THTensor *result) {
  return c->in[0]->dtype == result->dtype && TH_isContiguous(c->in[0]) ? c->in[0] : NULL;
}

/* total + spread(part) touches only the part. The gradients of slices add up like this, and for the
 * time steps of a sequence it turns a square into a line. */
static THTensor *addSpread(THScope *s, THTensor *total, const THTensor *term) {
  const THCall *spread = TH_soleOp(term, &TH_spreadOp);
  if (!spread || !TH_sameShape(&total->shape, &term->shape)) return NULL;
  THTensor place = TH_placeOfSpread(spread);
  if (TH_mayRepeat(&place)) return NULL;
  total = TH_contiguous(s, total);
  return TH_overwrite(s, total, &place, TH_add(s, TH_strided(s, total, &place), spread->in[0]));
}

static THTensor *timesOnes(THTensor *x, const THTensor *factor) {
  const THCall *full = madeBy(factor, &TH_fullOp);
  return full && ((const Full *)full->attrs)->value == 1 && TH_expandsTo(&factor->shape, &x->shape)
             ? x
             : NULL;
}

static THTensor *simplifyRow(THScope *s, const THCall *c, THActivation f) {
  THTensor *x = c->in[0], *y = c->in[1], *simpler;
  switch (f.row) {
    case TH_ROW_mulScalar:
    case TH_ROW_divScalar:
    case TH_ROW_powScalar: return f.a == 1 ? x : NULL;
    case TH_ROW_neg: return TH_isRow(TH_sourceCall(x), TH_ROW_neg) ? TH_sourceCall(x)->in[0] : NULL;
    case TH_ROW_relu: return TH_isRow(TH_sourceCall(x), TH_ROW_relu) ? x : NULL;
    case TH_ROW_threshold:
      return f.a == 0 && f.b == 0 && TH_isFloating(x->dtype) ? TH_relu(s, x) : NULL;
    case TH_ROW_addScaled: return f.a == 1 ? TH_add(s, x, y) : NULL;
    case TH_ROW_mul: return (simpler = timesOnes(x, y)) ? simpler : timesOnes(y, x);
    case TH_ROW_weigh: return f.a == 1 ? timesOnes(y, x) : NULL;
    case TH_ROW_add: return (simpler = addSpread(s, x, y)) ? simpler : addSpread(s, y, x);
    default: return NULL;
  }
}

static THTensor *simplify(THRewrite *r, THCall *c) {
  const THTensor *result = r->old->call.out[0];
  THTensor *x = c->inputCount > 0 ? c->in[0] : NULL;
  if (!x) return NULL;
  if (c->op == &TH_detachOp) return c->in[1] || TH_value(x)->differentiable ? NULL : x;
  if (c->op == &TH_permuteOp) return simplifyPermute(r->s, c);
  if (c->op == &TH_copyOp) return simplifyCopy(c, result);
  if (c->op == &TH_viewOp)
    return TH_reshape(r->s, madeBy(x, &TH_viewOp) ? TH_sourceCall(x)->in[0] : x, &result->shape);
  if (c->op == &TH_narrowOp || c->op == &TH_expandOp)
    return TH_sameShape(&x->shape, &result->shape) ? x : NULL;
  THActivation f = TH_rowOf(c->op, c->attrs);
  return f.row == TH_NO_ROW ? NULL : simplifyRow(r->s, c, f);
}

THBlock *TH_simplifyPass(THBlock *block, bool automatic) {
  return TH_rewrite(block, simplify, automatic, NULL);
}
