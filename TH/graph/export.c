/* What a host needs to write a graph in another format. */
#include "core/tensor.h"
#include "engine/lower.h"
#include "graph/graph.h"
#include "graph/structure.h"
#include "graph/text.h"

static THTensor *lowerChosen(THRewrite *r, THCall *c) {
  const bool *chosen = r->context;
  const char *place = r->old->place;
  if (!chosen[r->old->position]) return NULL;
  if (!c->op->lower)
    return TH_fail("%s%s%s has no form in simpler ops", c->op->name, place ? " at " : "",
                   place ? place : "");
  memcpy(c->out, r->old->call.out, sizeof c->out);
  return TH_lower(r->s, c) ? c->out[0] : TH_failedIn(c->op->name);
}

bool TH_lowerInstructions(THGraph *graph, int count, const bool *chosen) {
  if (TH_failed()) return false;
  if (graph->isCompiled || graph->recipe || count != graph->captured->count)
    return TH_fail("it takes a new capture, and a choice for each of its instructions");
  return TH_setCaptured(graph, TH_rewrite(graph->captured, lowerChosen, false, (void *)chosen));
}

const char *TH_capturedText(THGraph *graph) {
  return graph->recipe ? graph->recipe : TH_graphText(graph, false);
}

THTensor *TH_stateAt(THScope *s, THGraph *graph, int position) {
  const THBlock *block = graph->captured;
  if (position < 0 || position >= block->count || block->at[position]->call.op != &TH_stateOp)
    return TH_fail("instruction %d is no state", position);
  return TH_detach(s, &graph->states[TH_slotOf(&block->at[position]->call)].tensor);
}
