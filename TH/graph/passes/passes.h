/* The passes, one file each. A pass returns a new block, or NULL after an error. */
#pragma once

#include "graph/ir.h"
#include "ops/fused.h"
#include "ops/known.h"

typedef THBlock *THGraphPass(THBlock *block, bool automatic);

THGraphPass TH_csePass, TH_dcePass, TH_foldPass, TH_simplifyPass, TH_nhwcPass, TH_groupPass,
    TH_fusePass, TH_foldNormPass, TH_packPass, TH_chainPass, TH_lowerPass, TH_overlapPass,
    TH_isolatePass;

/* The call that makes x, if nothing else uses x. It can then be merged with its user at no cost. */
static inline const THCall *TH_soleSource(const THTensor *x) {
  return TH_value(x)->uses <= 1 ? TH_sourceCall(x) : NULL;
}

/* The same, if it is a call of this op. */
static inline const THCall *TH_soleOp(const THTensor *x, const THOp *op) {
  const THCall *c = TH_soleSource(x);
  return c && c->out[0] == x && c->op == op ? c : NULL;
}

/* Whether a call, which may be NULL, applies this row of pointwise.def. */
static inline bool TH_isRow(const THCall *c, THRow row) {
  return c && TH_rowOf(c->op, c->attrs).row == row;
}

static inline bool TH_isFixed(const THTensor *x) { return !x || TH_value(x)->fixed; }
