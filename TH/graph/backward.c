#include "graph/backward.h"

#include <stdlib.h>

#include "engine/lower.h"
#include "graph/structure.h"

static bool isWanted(const THBackward *b, const THTensor *x) {
  return TH_gradientOfValue(b, x) && TH_gradientOfValue(b, x)->wanted;
}

void TH_addToGradient(THBackward *b, const THTensor *x, THTensor *g) {
  THTensor **sum = &TH_gradientOfValue(b, x)->sum;
  g = TH_cast(b->s, TH_sumTo(b->s, g, &x->shape), x->dtype);
  *sum = *sum ? TH_add(b->s, *sum, g) : g;
}

/* grad->in is followed by room for the list of what is wanted. */
static void applyDerivative(THBackward *b, const THInstruction *old, THGradients *grad) {
  const THCall *c = &old->call;
  THCall call = TH_onImages(old);
  for (int i = 0; i < TH_resultCount(c); i++) call.out[i] = old->results[i].image;
  bool *wanted = (bool *)(grad->in + c->inputCount);
  unsigned set = 0;
  for (int i = 0; i < c->inputCount; i++)
    if ((wanted[i] = isWanted(b, c->in[i])) && c->op->lower) set |= TH_IN(i);
  grad->wanted = wanted;
  if (!call.in) return;
  if (TH_mustLower(c, set))
    TH_deriveLowered(b->s, &call, grad);
  else if (c->op->derive)
    c->op->derive(b->s, &call, grad);
  else
    TH_setError(TH_INVALID, "it has no derivative");
  for (int i = 0; !TH_failed() && i < c->inputCount; i++)
    if (c->in[i] && wanted[i] && grad->in[i]) TH_addToGradient(b, c->in[i], grad->in[i]);
  free(call.in);
}

/* Whether a result has a gradient, and an input wants one. */
static bool isOnPath(const THBackward *b, const THCall *c) {
  bool reached = false, leadsOn = c->op == &TH_hostOp;
  for (int i = 0; i < TH_resultCount(c); i++) reached |= !!TH_gradientOfValue(b, c->out[i])->sum;
  for (int i = 0; i < c->inputCount; i++) leadsOn |= isWanted(b, c->in[i]);
  return reached && leadsOn;
}

void TH_deriveInstruction(THBackward *b, const THInstruction *instruction) {
  const THCall *c = &instruction->call;
  if (!isOnPath(b, c)) return;
  THGradients grad = {.in = TH_calloc(c->inputCount, sizeof(THTensor *) + sizeof(bool))};
  for (int i = 0; i < TH_resultCount(c); i++) grad.out[i] = TH_gradientOfValue(b, c->out[i])->sum;
  if (grad.in) applyDerivative(b, instruction, &grad);
  if (TH_failed()) TH_blame(c->op->name);
  free(grad.in);
}

/* ---- Within one block ---- */

/* Wants the gradient of whatever derives from a value whose gradient is wanted. */
static void spreadWanted(THBackward *b, const THCall *c) {
  bool derived = false;
  for (int i = 0; i < c->inputCount; i++)
    derived |= TH_passesGradient(c, i) && isWanted(b, c->in[i]);
  for (int i = 0; i < TH_resultCount(c); i++)
    TH_gradientOfValue(b, c->out[i])->wanted |= derived && TH_takesGradient(c, i);
}

/* Unless the gradients are to have gradients, derivatives see values that have none. */
static THTensor *asOperand(THScope *s, THTensor *x) {
  return s->recording || !TH_value(x)->differentiable ? x : TH_detach(s, x);
}

static void deriveInPlace(THBackward *b, const THInstruction *instruction) {
  const THCall *c = &instruction->call;
  if (!isOnPath(b, c)) return;
  if (c->op == &TH_hostOp) {
    TH_setError(TH_INVALID, "in a graph it cannot go through the call of a Lua function at %s",
                instruction->place ? instruction->place : "an unknown place");
    return;
  }
  for (int i = 0; i < c->inputCount; i++)
    if (c->in[i]) TH_value(c->in[i])->image = asOperand(b->s, c->in[i]);
  for (int i = 0; i < TH_resultCount(c); i++)
    TH_value(c->out[i])->image = asOperand(b->s, c->out[i]);
  if (!TH_failed()) TH_deriveInstruction(b, instruction);
}

bool TH_gradientsOfValues(THScope *s, const THGradientRequest *r) {
  const THBlock *block = (THBlock *)s->recorder;
  int first = block->count - 1, end = block->count;
  for (int i = 0; i < r->inputCount; i++)
    first = (int)TH_min(first, TH_value(r->inputs[i])->source->position);
  THBackward b = {s, block->at[first]->results->id};
  if (!(b.at = TH_calloc(block->valueCount - b.firstId, sizeof *b.at))) return false;
  for (int i = 0; i < r->inputCount; i++) TH_gradientOfValue(&b, r->inputs[i])->wanted = true;
  for (int i = first; i < end; i++) spreadWanted(&b, &block->at[i]->call);
  bool recording = TH_setRecording(s, r->createGraph);
  for (int i = 0; i < r->count && !TH_failed(); i++)
    if (isWanted(&b, r->outputs[i])) TH_addToGradient(&b, r->outputs[i], asOperand(s, r->seeds[i]));
  for (int i = end - 1; i >= first && !TH_failed(); i--) deriveInPlace(&b, block->at[i]);
  for (int i = 0; i < r->inputCount; i++)
    r->gradients[i] = TH_gradientOfValue(&b, r->inputs[i])->sum;
  TH_setRecording(s, recording);
  free(b.at);
  return !TH_failed();
}
