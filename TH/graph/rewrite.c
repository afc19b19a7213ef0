#include <stdlib.h>

#include "graph/structure.h"

THCall TH_onImages(const THInstruction *old) {
  const THCall *c = &old->call;
  THTensor **in = TH_calloc(c->inputCount, sizeof(THTensor *));
  for (int i = 0; in && i < c->inputCount; i++)
    if (c->in[i]) in[i] = TH_value(c->in[i])->image;
  return (THCall){c->op, c->attrs, c->inputCount, in, {NULL}};
}

static void rewriteOne(THRewrite *r, THInstruction *old, THRule *rule) {
  THCall call = TH_onImages(old);
  if (!call.in) return;
  r->old = old;
  r->to->place = old->place;
  THTensor *replacement = rule ? rule(r, &call) : NULL;
  if (replacement)
    call.out[0] = replacement;
  else
    TH_reapply(r->s, &call);
  for (int i = 0; i < TH_resultCount(&old->call) && !TH_failed(); i++) {
    old->results[i].image = call.out[i];
    if (call.out[i]) TH_value(call.out[i])->uses += old->results[i].uses;
  }
  free(call.in);
}

THBlock *TH_rewrite(const THBlock *from, THRule *rule, bool automatic, void *context) {
  THBlock *to = TH_newBlock();
  if (!to) return NULL;
  to->differentiated = from->differentiated;
  THRewrite r = {to, to->scope, NULL, automatic, context};
  for (int sources = 1; sources >= 0; sources--)
    for (int i = 0; i < from->count && !TH_failed(); i++)
      if (TH_isSource(&from->at[i]->call) == sources) rewriteOne(&r, from->at[i], rule);
  to->place = NULL;
  if (TH_failed()) return TH_freeBlock(to), NULL;
  TH_sweep(to);
  return to;
}
