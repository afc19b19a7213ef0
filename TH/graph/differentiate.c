/* Appends a backward pass to a block, by running each op's own derivative on values. */
#include <stdlib.h>

#include "graph/graph.h"
#include "graph/structure.h"

typedef struct Backward {
  THScope *s; /* of the new block */
  THGraph *graph;
  THTensor **sums; /* the gradient so far of each old value, by its id */
  int *usesLeft;   /* how many of its uses have yet to add to that */
} Backward;

/* TH_rewrite would sweep away what only the backward pass needs. */
static void copyForward(const THBlock *from, THBlock *to) {
  for (int i = 0; i < from->count && !TH_failed(); i++) {
    THInstruction *old = from->at[i];
    THCall call = TH_onImages(old);
    to->place = old->place;
    if (call.in && call.op == &TH_detachOp)
      call.out[0] = call.in[0];
    else
      TH_reapply(to->scope, &call);
    for (int k = 0; k < TH_resultCount(&call); k++) old->results[k].image = call.out[k];
    free(call.in);
  }
}

static void addTo(Backward *b, const THTensor *x, THTensor *g) {
  THTensor **sum = &b->sums[TH_value(x)->id];
  g = TH_cast(b->s, TH_sumTo(b->s, g, &x->shape), x->dtype);
  *sum = *sum ? TH_add(b->s, *sum, g) : g;
}

/* Sends the whole gradient of an input or a state where it belongs. */
static void deliver(Backward *b, const THCall *source, THTensor *g) {
  THSlot slot = TH_slotOf(source);
  bool isInput = source->op == &TH_inputOp;
  int accumulator = b->graph && !isInput ? TH_accumulatorOf(b->graph, slot) : -1;
  if (accumulator < 0) {
    Host request = {isInput ? TH_NEED_INPUT_GRADIENT : TH_NEED_STATE_GRADIENT, .index = slot};
    TH_askHost(b->s, request, NULL, 1, &g);
    return;
  }
  Source attrs = TH_sourceLike(&b->graph->states[accumulator].tensor, accumulator, false);
  attrs.written = true;
  THTensor *target = TH_applyCall(b->s, &(THCall){&TH_stateOp, &attrs});
  TH_apply(b->s, b->graph->states[slot].replace ? &TH_writeOp : &TH_accumulateOp, NULL, target, g);
  if (b->graph->states[slot].hookedLate)
    TH_askHost(b->s, (Host){TH_NEED_LATE_HOOKS, .index = slot}, NULL, 0, NULL);
}

/* grad->in is followed by room for the list of what is wanted. */
static void applyDerivative(Backward *b, const THInstruction *old, THGradients *grad) {
  const THCall *c = &old->call;
  THCall call = TH_onImages(old);
  for (int i = 0; i < TH_resultCount(c); i++) call.out[i] = old->results[i].image;
  bool *wanted = (bool *)(grad->in + c->inputCount);
  for (int i = 0; i < c->inputCount; i++)
    wanted[i] = c->in[i] && TH_value(c->in[i])->differentiable;
  grad->wanted = wanted;
  if (call.in) c->op->derive(b->s, &call, grad);
  for (int i = 0; !TH_failed() && i < c->inputCount; i++)
    if (c->in[i] && wanted[i] && grad->in[i]) addTo(b, c->in[i], grad->in[i]);
  free(call.in);
}

static void derive(Backward *b, const THInstruction *old) {
  const THCall *c = &old->call;
  THGradients grad = {{NULL}};
  bool reached = false;
  for (int i = 0; i < TH_resultCount(c); i++)
    reached |= !!(grad.out[i] = b->sums[old->results[i].id]);
  if (!reached || TH_isSource(c)) return;
  if (!c->op->derive) TH_setError(TH_INVALID, "it has no derivative");
  grad.in = c->op->derive ? TH_calloc(c->inputCount, sizeof(THTensor *) + sizeof(bool)) : NULL;
  if (grad.in) applyDerivative(b, old, &grad);
  if (TH_failed()) TH_blame(c->op->name);
  free(grad.in);
}

/* A gradient leaves as soon as it is whole, which frees its memory and lets hooks overlap. */
static void finishInputs(Backward *b, const THCall *c) {
  for (int i = 0; i < c->inputCount && !TH_failed(); i++) {
    const THValue *value = TH_value(c->in[i]);
    if (value && --b->usesLeft[value->id] == 0 && b->sums[value->id] &&
        TH_isSource(&value->source->call))
      deliver(b, &value->source->call, b->sums[value->id]);
  }
}

static void seed(Backward *b, const THCall *output, THGraphMode mode) {
  const THTensor *x = output->in[0];
  THSlot slot = TH_slotOf(output);
  if (mode == TH_GRAPH_SPLIT && TH_value(x)->differentiable)
    addTo(b, x, TH_askHost(b->s, (Host){TH_NEED_OUTPUT_SEED, .index = slot}, x, 0, NULL));
  if (mode != TH_GRAPH_STEP || slot > 0) return;
  if (TH_count(x) != 1)
    TH_setError(TH_INVALID, "the first result must be a loss of one element, not %s",
                TH_describe(x));
  else if (!TH_value(x)->differentiable)
    TH_setError(TH_INVALID, "the loss depends on nothing that requires a gradient");
  else
    addTo(b, x, TH_full(b->s, x->dtype, x->device, &x->shape, 1));
}

static void appendBackward(const THBlock *from, THBlock *to, THGraph *graph, THGraphMode mode) {
  Backward b = {to->scope, mode == TH_GRAPH_STEP ? graph : NULL,
                TH_calloc(from->valueCount, sizeof(THTensor *)),
                TH_calloc(from->valueCount, sizeof(int))};
  for (int i = 0; i < from->count && !TH_failed(); i++) {
    const THCall *c = &from->at[i]->call;
    for (int k = 0; k < c->inputCount; k++)
      if (c->in[k]) b.usesLeft[TH_value(c->in[k])->id]++;
    to->place = from->at[i]->place;
    if (c->op == &TH_outputOp) seed(&b, c, mode);
  }
  for (int i = from->count - 1; i >= 0 && !TH_failed(); i--) {
    to->place = from->at[i]->place;
    derive(&b, from->at[i]);
    if (TH_failed() && to->place) TH_blame(to->place);
    finishInputs(&b, &from->at[i]->call);
  }
  free(b.sums);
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
