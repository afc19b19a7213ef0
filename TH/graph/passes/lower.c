/* What a kernel or a derivative cannot do is written in simpler ops, as it is in eager code. This
 * is no optimisation. It comes late, so that the other passes see whole layers. */
#include "engine/lower.h"

#include "graph/passes/passes.h"

static THTensor *lower(THRewrite *r, THCall *c) {
  const THCall *old = &r->old->call;
  unsigned wanted = 0;
  for (int i = 0; c->op->lower && i < c->inputCount; i++)
    if (c->in[i] && TH_value(c->in[i])->differentiable) wanted |= TH_IN(i);
  if (!TH_mustLower(c, wanted)) return NULL;
  *(bool *)r->context = true;
  memcpy(c->out, old->out, sizeof c->out);
  return TH_lower(r->s, c) ? c->out[0] : TH_failedIn(c->op->name);
}

/* A lowered form may have ops that have to be lowered in their turn. */
THBlock *TH_lowerPass(THBlock *block, bool automatic) {
  bool acted = false;
  THBlock *lowered = TH_rewrite(block, lower, automatic, &acted);
  if (!lowered || !acted) return lowered;
  THBlock *again = TH_lowerPass(lowered, automatic);
  TH_freeBlock(lowered);
  return again;
}
