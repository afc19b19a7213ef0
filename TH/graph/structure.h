/* The ops that tie a graph to the world. They never run outside one.
 *
 * Every other instruction is a function of its inputs, or draws random numbers. What the captured
 * function changed in place is changed here, once, by a write that follows the forward pass. */
#pragma once

#include "TH/graph.h"
#include "graph/ir.h"

/* An index into the graph's inputs, states or outputs. Text leaves it to the order of lines. */
typedef int THSlot;

/* `stride` is all zeros for a contiguous tensor, and otherwise one more than each stride. An
 * `exposed` state may change without its version showing it. Where `least` is not 0, an input may
 * have any size from that on. The function takes the gradient of an input that is `sought`. */
TH_ATTRS(Source, THSlot slot; THDtype dtype; THDevice device; THShape shape;
         int64_t stride[TH_MAX_DIMS]; bool tracked, written, exposed, sought; int64_t least[TH_MAX_DIMS];);

extern const THOp TH_inputOp, TH_stateOp;

/* The attributes of a source that is laid out like x. */
Source TH_sourceLike(const THTensor *x, THSlot slot, bool tracked);

bool TH_checkLeastSizes(const Source *input, const THTensor *x);

/* In a loaded graph nothing has a gradient, and nobody else has the states. */
static inline void TH_makeForInference(Source *source) {
  source->tracked = source->exposed = false;
}

static inline bool TH_isSource(const THCall *c) {
  return c->op == &TH_inputOp || c->op == &TH_stateOp;
}

static inline THSlot TH_slotOf(const THCall *c) { return *(const THSlot *)c->attrs; }

/* These three have no results. output(x) hands x to the caller. write(target, x) and
 * accumulate(target, x) change a source that is `written`, whose value remains what it was before:
 * see isolate.c. */
TH_ATTRS(Output, THSlot slot;);
extern const THOp TH_outputOp, TH_writeOp, TH_accumulateOp;

/* detach(x, heir) is x, but its gradient goes to the heir, or if that is NULL nowhere. */
extern const THOp TH_detachOp;

/* track(x) is x as a leaf that lasts for one run: it has a gradient, which goes no further. */
extern const THOp TH_trackOp;

static inline bool TH_onlyRoutesGradient(const THCall *c) {
  return c->op == &TH_detachOp || c->op == &TH_trackOp;
}

/* Whether an input's gradient follows from those of the results, and whether a result has one if
 * such an input does. */
static inline bool TH_passesGradient(const THCall *c, int input) {
  return c->in[input] && (input > 0 || !TH_onlyRoutesGradient(c));
}

static inline bool TH_takesGradient(const THCall *c, int result) {
  return !(c->op->flags & TH_OP_CONSTANT) && c->out[result] &&
         TH_isFloating(c->out[result]->dtype) && (result == 0 || c->op->extrasTracked);
}

enum { TH_CONSTANT_ELEMENTS = 16 };

/* A small constant that has the elements of x, which is readable. NULL, with no error, if they do
 * not fit in an instruction. */
THTensor *TH_constant(THScope *s, const THTensor *x);

/* A request to the host. Its result is the answer or, where there is none, a token that later
 * requests take as their first input, to keep them in order and alive. */
TH_ATTRS(Host, THRunNeed need; int call, index; bool tracked; THDtype dtype; THDevice device;
         THShape shape;);
extern const THOp TH_hostOp;

/* `like` describes the answer, and is NULL if there is none. */
THTensor *TH_askHost(THScope *s, Host request, const THTensor *like, int count, THTensor **inputs);

/* Whether the results are differentiable, or vary from run to run, even if no input is or does. */
bool TH_startsGradient(const THCall *c);
bool TH_variesByRun(const THCall *c);
