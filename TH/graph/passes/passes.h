/* The passes, one file each. A pass returns a new block, or NULL after an error. */
#pragma once

#include "graph/ir.h"

typedef THBlock *THGraphPass(THBlock *block, bool automatic);

THGraphPass TH_csePass, TH_dcePass, TH_foldPass, TH_simplifyPass, TH_nhwcPass, TH_groupPass,
    TH_fusePass, TH_foldNormPass, TH_packPass, TH_chainPass, TH_isolatePass;

/* The call that makes x, if nothing else uses x. It can then be merged with its user at no cost. */
static inline const THCall *TH_soleSource(const THTensor *x) {
  return TH_value(x)->uses <= 1 ? TH_sourceCall(x) : NULL;
}

/* The same, if its op has this name. */
static inline const THCall *TH_soleOp(const THTensor *x, const char *name) {
  const THCall *c = TH_soleSource(x);
  return c && c->out[0] == x && TH_isOp(c, name) ? c : NULL;
}

static inline bool TH_isFixed(const THTensor *x) { return !x || TH_value(x)->fixed; }
