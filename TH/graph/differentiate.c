/* Appends a backward pass to a block. */
#include <stdlib.h>

#include "graph/backward.h"
#include "graph/graph.h"
#include "graph/structure.h"
#include "ops/fused.h"

typedef struct Backward {
  THBackward pass;
  THGraph *graph;
  int *usesLeft; /* how many uses of each old value have yet to add to its gradient */
} Backward;

/* TH_rewrite would sweep away what only the backward pass needs. */
static void copyForward(const THBlock *from, THBlock *to) {
  for (int i = 0; i < from->count && !TH_failed(); i++) {
    THInstruction *old = from->at[i];
    THCall call = TH_onImages(old);
    to->place = old->place;
    if (call.in && TH_onlyRoutesGradient(&call))
      call.out[0] = call.in[0];
    else
      TH_reapply(to->scope, &call);
    for (int k = 0; k < TH_resultCount(&call); k++) old->results[k].image = call.out[k];
    free(call.in);
  }
}

static bool isSum(const THCall *c) { return TH_rowOf(c->op, c->attrs).row == TH_ROW_add; }

/* Whether g is a sum of sparse gradients, as TH_addToGradient makes one. */
static bool isSparse(const THTensor *g) {
  const THCall *c = TH_sourceCall(g);
  for (; isSum(c); c = TH_sourceCall(c->in[0]))
    if (!(TH_sourceCall(c->in[1])->op->flags & TH_OP_SPARSE)) return false;
  return c->op->flags & TH_OP_SPARSE;
}

/* Gives the host the rows and the values of each term. */
static void deliverSparse(THScope *s, THSlot slot, const THTensor *g) {
  for (const THCall *c = TH_sourceCall(g);; c = TH_sourceCall(c->in[0])) {
    const THCall *term = isSum(c) ? TH_sourceCall(c->in[1]) : c;
    THTensor *arguments[] = {term->in[1], TH_select(s, term->in[0], 1, 0)};
    TH_askHost(s, (Host){TH_NEED_STATE_GRADIENT, .index = slot}, NULL, 2, arguments);
    if (term == c) return;
  }
}

/* Sends the whole gradient of an input or a state where it belongs. */
static void deliver(Backward *b, const THCall *source, THTensor *g) {
  THSlot slot = TH_slotOf(source);
  bool isInput = source->op == &TH_inputOp;
  const THState *state = b->graph && !isInput ? &b->graph->states[slot] : NULL;
  if (state && !b->graph->isGlobal && !state->hooked && !state->hookedLate && state->gradient < 0 &&
      TH_count(g) > 0 && isSparse(g)) {
    deliverSparse(b->pass.s, slot, g);
    return;
  }
  int accumulator = state ? TH_accumulatorOf(b->graph, slot) : -1;
  if (accumulator < 0) {
    Host request = {isInput ? TH_NEED_INPUT_GRADIENT : TH_NEED_STATE_GRADIENT, .index = slot};
    TH_askHost(b->pass.s, request, NULL, 1, &g);
    return;
  }
  Source attrs = TH_sourceLike(&b->graph->states[accumulator].tensor, accumulator, false);
  attrs.written = true;
  THTensor *target = TH_applyCall(b->pass.s, &(THCall){&TH_stateOp, &attrs});
  TH_apply(b->pass.s, b->graph->states[slot].replace ? &TH_writeOp : &TH_accumulateOp, NULL, target,
           g);
  if (b->graph->states[slot].hookedLate)
    TH_askHost(b->pass.s, (Host){TH_NEED_LATE_HOOKS, .index = slot}, NULL, 0, NULL);
}

/* A gradient leaves as soon as it is whole, which frees its memory and lets hooks overlap. */
static void finishInputs(Backward *b, const THCall *c) {
  for (int i = 0; i < c->inputCount && !TH_failed(); i++) {
    const THValue *value = TH_value(c->in[i]);
    THTensor *sum = value ? b->pass.at[value->id].sum : NULL;
    if (value && --b->usesLeft[value->id] == 0 && sum && TH_isSource(&value->source->call))
      deliver(b, &value->source->call, sum);
  }
}

static void seed(Backward *b, const THCall *output, THGraphMode mode) {
  const THTensor *x = output->in[0];
  THSlot slot = TH_slotOf(output);
  if (mode == TH_GRAPH_SPLIT && TH_value(x)->differentiable)
    TH_addToGradient(&b->pass, x,
                     TH_askHost(b->pass.s, (Host){TH_NEED_OUTPUT_SEED, .index = slot}, x, 0, NULL));
  if (mode != TH_GRAPH_STEP || slot > 0) return;
  if (TH_count(x) != 1)
    TH_setError(TH_INVALID, "the first result must be a loss of one element, not %s",
                TH_describe(x));
  else if (!TH_value(x)->differentiable)
    TH_setError(TH_INVALID, "the loss depends on nothing that requires a gradient");
  else
    TH_addToGradient(&b->pass, x, TH_full(b->pass.s, x->dtype, x->device, &x->shape, 1));
}

static void appendBackward(const THBlock *from, THBlock *to, THGraph *graph, THGraphMode mode) {
  Backward b = {{to->scope, .at = TH_calloc(from->valueCount, sizeof *b.pass.at)},
                mode == TH_GRAPH_STEP ? graph : NULL,
                TH_calloc(from->valueCount, sizeof(int))};
  for (int i = 0; i < from->count && !TH_failed(); i++) {
    const THCall *c = &from->at[i]->call;
    for (int k = 0; k < c->inputCount; k++)
      if (c->in[k]) b.usesLeft[TH_value(c->in[k])->id]++;
    for (int k = 0; k < TH_resultCount(c); k++)
      TH_gradientOfValue(&b.pass, c->out[k])->wanted = TH_value(c->out[k])->differentiable;
    to->place = from->at[i]->place;
    if (c->op == &TH_outputOp) seed(&b, c, mode);
  }
  for (int i = from->count - 1; i >= 0 && !TH_failed(); i--) {
    to->place = from->at[i]->place;
    TH_deriveInstruction(&b.pass, from->at[i]);
    if (TH_failed() && to->place) TH_blame(to->place);
    finishInputs(&b, &from->at[i]->call);
  }
  free(b.pass.at);
  free(b.usesLeft);
}

THBlock *TH_differentiate(const THBlock *block, THGraph *graph, THGraphMode mode) {
  THBlock *to = TH_newBlock();
  if (!to) return NULL;
  to->differentiated = true;
  copyForward(block, to);
  if (mode != TH_GRAPH_FORWARD) appendBackward(block, to, graph, mode);
  to->place = NULL;
  if (TH_failed()) return TH_freeBlock(to), NULL;
  TH_sweep(to);
  return to;
}
