/* In the IR a source keeps its value after a write, but in a run its memory does not. If anything
 * reads it from then on, as a backward pass may, all its readers get a copy that is made at the
 * start. This is no optimisation, and comes last, as the others would take the copy away. */
#include <stdlib.h>

#include "graph/passes/passes.h"
#include "graph/structure.h"

enum { UNWRITTEN, WRITTEN, READ_SINCE };

typedef struct Watch {
  int fate;
  THTensor *original; /* in the new block */
} Watch;

static bool writes(const THCall *c) { return c->op == &TH_writeOp || c->op == &TH_accumulateOp; }

static THTensor *isolate(THRewrite *r, THCall *c) {
  Watch *watches = r->context;
  if (writes(c)) c->in[0] = watches[TH_value(r->old->call.in[0])->id].original;
  if (!TH_isSource(c)) return NULL;
  Watch *watch = &watches[r->old->results->id];
  watch->original = TH_reapply(r->s, c);
  return watch->fate == READ_SINCE ? TH_clone(r->s, watch->original) : watch->original;
}

THBlock *TH_isolatePass(THBlock *block, bool automatic) {
  Watch *watches = TH_calloc(block->valueCount, sizeof *watches);
  for (int i = 0; watches && i < block->count; i++) {
    const THCall *c = &block->at[i]->call;
    for (int k = 0; k < c->inputCount; k++) {
      int *fate = c->in[k] ? &watches[TH_value(c->in[k])->memory->id].fate : NULL;
      if (fate && *fate != READ_SINCE)
        *fate = k == 0 && writes(c) ? WRITTEN : *fate == WRITTEN ? READ_SINCE : UNWRITTEN;
    }
  }
  THBlock *isolated = watches ? TH_rewrite(block, isolate, automatic, watches) : NULL;
  free(watches);
  return isolated;
}
