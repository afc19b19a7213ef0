/* The backward pass. Nodes are visited newest first, so each has its whole gradient when its turn
 * comes, and what a node saved is freed as soon as it is done. Between two calls of TH_advance a
 * pass keeps nothing in its scope, so the host is free to use that, even for another pass. */
#include <stdlib.h>

#include "autograd/schedule.h"
#include "core/scope.h"
#include "core/tensor.h"
#include "engine/defer.h"
#include "engine/sparse.h"

struct THPass {
  THScope *s;
  int flags;
  bool accumulating; /* whether the leaves get their gradients */
  THSchedule schedule;

  /* Where it stands. */
  THStep *turn;     /* the step in progress */
  int64_t lastHook; /* the id of that step's latest hook */
  int64_t lastLateHook;
  bool derived;           /* whether that step has got past its hooks */
  const THStorage *spare; /* of the gradient that it derives from, if nothing else sees that */
  THRequest request;
};

static THStep *stepOf(const THPass *pass, const THNode *node) {
  return TH_stepOf(&pass->schedule, node);
}

static bool wants(const THPass *pass, const THNode *node, int input) {
  return TH_isWanted(stepOf(pass, TH_sourceOf(node, input)));
}

/* ---- Moving gradients ---- */

/* Whether the pass may write to x: nobody else sees its memory, and it has been computed. */
static bool isScratch(const THTensor *x) {
  return x->storage && TH_hasOneHolder(x->storage) && x->storage->source <= TH_SOURCE_POOL &&
         !x->storage->temporary && !TH_requiresGrad(x) && TH_isDense(x);
}

static void accumulate(THPass *pass, const THNode *leaf, THTensor *g) {
  THScope *s = pass->s;
  THTensor *grad = leaf->grad;
  if (leaf->placement) {
    TH_dispatch->accumulate(s, grad, g, leaf->placement);
    return;
  }
  if (TH_globalOf(g) && !(g = TH_dispatch->placedLike(s, g, NULL))) return;
  if (!(pass->flags & TH_CREATE_GRAPH) && !TH_requiresGrad(grad) &&
      TH_addLazily(s, grad, g, pass->spare))
    return;
  if (TH_count(grad) == 0) {
    TH_keep(s, grad, isScratch(g) && TH_isContiguous(g) ? g : TH_clone(s, g));
  } else if (TH_count(grad) != TH_count(g)) {
    TH_setError(TH_INVALID, "a leaf's grad is %s, but its gradient %s", TH_describe(grad),
                TH_describe(g));
  } else if (pass->flags & TH_CREATE_GRAPH) {
    TH_keep(s, grad, TH_paired(s, TH_ROW_add, grad, g, NULL, 0, 0));
  } else {
    TH_pairedInto(s, grad, TH_ROW_add, grad, g, NULL, 0, 0);
  }
}

/* A leaf's gradient does not wait for its turn, unless a hook has to see the whole of it. */
static THTensor *accumulatorOf(const THPass *pass, const THTensor *x) {
  const THNode *node = x->trace.node;
  return pass->accumulating && !(node->hooks && TH_nextHook(node, false, 0)) ? node->grad : NULL;
}

/* Whether g, the gradient of x, is to go straight into x's accumulator, which is zero. */
static bool claim(THPass *pass, const THTensor *x, THTensor *g) {
  THTensor *grad = accumulatorOf(pass, x);
  if (!grad || (pass->flags & TH_CREATE_GRAPH) || TH_requiresGrad(grad) || TH_failed() ||
      !TH_sameShape(&g->shape, &x->shape) || !TH_claimZeros(pass->s, grad, g))
    return false;
  return stepOf(pass, x->trace.node)->reached = true;
}

/* Adds g to the gradient of x, the input of some node. */
static void deliver(THPass *pass, const THTensor *x, THTensor *g) {
  THScope *s = pass->s;
  THStep *step = stepOf(pass, x->trace.node);
  g = TH_sumTo(s, g, &x->shape);
  if (g && g->dtype != x->dtype && claim(pass, x, g)) { /* which converts it on the way */
    TH_fillClaimed(s, step->node->grad, g);
    return;
  }
  g = TH_cast(s, g, x->dtype);
  /* A sum without a storage stands for no gradient, and an empty tensor need not have one. */
  if (g && !g->storage) g = TH_empty(s, g->dtype, g->device, &g->shape);
  if (!g) return;
  step->reached = true;
  if (accumulatorOf(pass, x)) {
    accumulate(pass, step->node, g);
    return;
  }
  THTensor *sum = TH_sumOf(step, x->trace.output);
  if (!sum) return;
  if (isScratch(sum) && TH_sameShape(&sum->shape, &g->shape) && !TH_isTracked(s, g) &&
      !TH_globalOf(g)) {
    TH_pairedInto(s, sum, TH_ROW_add, sum, g, NULL, 0, 0);
    return;
  }
  THTensor *total = sum->storage ? TH_add(s, sum, g) : g;
  if (total) TH_keep(s, sum, total);
}

/* The node's call, with results that lead back to the node: it cannot hold such edges itself. */
static THCall reviveCall(THScope *s, THNode *node) {
  THCall call = node->call;
  for (int i = 0; s->recording && i < (call.op->extrasTracked ? node->resultCount : 1); i++) {
    if (TH_isFloating(call.out[i]->dtype)) call.out[i] = TH_pin(s, call.out[i], node, i);
  }
  return call;
}

/* Whether the gradient of input i will be added to something. */
static bool joinsSum(const THPass *pass, const THNode *node, int i) {
  const THStep *step = stepOf(pass, TH_sourceOf(node, i));
  return step && (step->grads || (pass->accumulating && step->node->grad));
}

static bool feedsSum(const THPass *pass, const THNode *node) {
  for (int i = 0; i < node->call.inputCount; i++)
    if (joinsSum(pass, node, i)) return true;
  return false;
}

/* The gradient of input i. A leaf that has none yet takes over memory that has one holder, so where
 * a derivative gives one header to several inputs, as a sum's does, the leaf gets another. */
static THTensor *ownHeader(THScope *s, const THCall *call, THTensor **gradients, int i) {
  const THTensor *grad = call->in[i]->trace.node->grad;
  THTensor *g = gradients[i];
  for (int k = i + 1; grad && TH_count(grad) == 0 && k < call->inputCount; k++)
    if (gradients[k] == g && isScratch(g)) return TH_detach(s, g);
  return g;
}

/* Whether the step's gradient is worth writing over. New memory would be cold, and would push this
 * out of the cache. */
static bool mayBeSpent(const THStep *step) {
  enum { LEAST_ELEMENTS = 1 << 14 };
  return !step->requested && isScratch(step->grads) && TH_count(step->grads) >= LEAST_ELEMENTS;
}

/* Computes the first of the gradients in the place of `spare`, if its kernel can, and if nothing
 * else has yet to read that. */
static void spend(THScope *s, THTensor *spare, THTensor **gradients, int count) {
  THTensor *g = gradients[0];
  for (int i = 1; g && i < count; i++)
    if (gradients[i] && (gradients[i]->storage == spare->storage || gradients[i] == g)) return;
  if (g && TH_awaitedCall(g) && g->device == spare->device && TH_sameLayout(g, spare) &&
      TH_route(s, spare, g) && TH_readable(g) && g->storage->parent == spare->storage)
    gradients[0] = spare;
}

/* Whether g awaits a kernel that has other results too, as a normalisation's gradient does. */
static bool hasSiblings(const THTensor *g) {
  return TH_awaitedCall(g) && TH_awaitedCall(g)->op->extraOutputs > 0;
}

static void differentiate(THPass *pass, const THStep *step) {
  THNode *node = step->node;
  int inputs = node->call.inputCount;
  THTensor **in = TH_calloc(inputs, sizeof(THTensor *) + 2 * sizeof(bool));
  if (!in) return;
  bool *wanted = (bool *)(in + inputs), *claimed = wanted + inputs;
  THGradients grad = {.wanted = wanted, .in = in};
  for (int i = 0; i < inputs; i++) wanted[i] = wants(pass, node, i);
  for (int i = 0; i < node->resultCount; i++)
    grad.out[i] = step->grads[i].storage ? &step->grads[i] : NULL;
  THCall call = reviveCall(pass->s, node);
  /* Deferred, a gradient can be added to its sum by the kernel that computes it. */
  bool spends = !pass->s->recording && wanted[0] && mayBeSpent(step) && !joinsSum(pass, node, 0);
  bool defers = spends || (!pass->s->recording && feedsSum(pass, node));
  pass->spare = isScratch(step->grads) ? step->grads->storage : NULL;
  int64_t deferred = pass->s->deferredCount;
  pass->s->deferringCall = defers;
  if (!call.op->derive)
    TH_setError(TH_INVALID, "it has no derivative");
  else if (!TH_failed() && TH_checkSaved(node))
    call.op->derive(pass->s, &call, &grad);
  pass->s->deferringCall = false;
  for (int i = 0; i < inputs; i++)
    claimed[i] = wanted[i] && in[i] && hasSiblings(in[i]) && claim(pass, call.in[i], in[i]);
  if (spends && !TH_failed()) spend(pass->s, step->grads, in, inputs);
  for (int i = 0; i < inputs; i++)
    if (claimed[i]) TH_fillClaimed(pass->s, call.in[i]->trace.node->grad, in[i]);
  for (int i = 0; i < inputs; i++)
    if (wanted[i] && in[i] && !claimed[i])
      deliver(pass, call.in[i], ownHeader(pass->s, &call, in, i));
  pass->spare = NULL;
  if (defers && pass->s->regions == 0) TH_dropDeferred(pass->s, deferred);
  free(in);
  if (TH_failed())
    TH_blame(call.op->name);
  else if (!(pass->flags & (TH_RETAIN_GRAPH | TH_CREATE_GRAPH)))
    TH_releaseSaved(node);
}

/* ---- Taking turns ---- */

/* Asks for the step's next hook, if it has one. That gets a gradient which it may change in place.
 */
static bool requestHook(THPass *pass, const THStep *step) {
  if (step->node->sequence <= pass->schedule.start) return false; /* an outer pass will call it */
  for (const THCallback *hook; (hook = TH_nextHook(step->node, false, pass->lastHook));) {
    pass->lastHook = hook->id;
    THTensor *sum = &step->grads[hook->output];
    if (!sum->storage) continue;
    if (!isScratch(sum)) TH_keep(pass->s, sum, TH_clone(pass->s, sum));
    pass->request = (THRequest){hook->id, 1, sum, sum};
    return true;
  }
  return false;
}

static bool requestLateHook(THPass *pass, const THStep *step) {
  if (!pass->accumulating || !step->reached || !step->node->grad) return false;
  const THCallback *hook = TH_nextHook(step->node, true, pass->lastLateHook);
  if (!hook) return false;
  pass->lastLateHook = hook->id;
  pass->request = (THRequest){hook->id};
  return true;
}

/* Does what it can of a step that has a gradient, and returns whether it waits for the host. */
static bool takeTurn(THPass *pass, const THStep *step) {
  const THNode *node = step->node;
  if (node->hooks && requestHook(pass, step)) return true;
  pass->derived = true;
  if (!step->needed) return false;
  if (node->callback) {
    pass->request = (THRequest){node->callback->id, node->resultCount, step->grads, node->headers};
    return true;
  }
  if (node->call.op)
    differentiate(pass, step);
  else if (node->grad)
    accumulate(pass, node, step->grads);
  return false;
}

const THRequest *TH_advance(THPass *pass) {
  THScope *s = pass->s;
  bool recording = TH_setRecording(s, pass->flags & TH_CREATE_GRAPH), waiting = false;
  THAutocast *autocast = TH_setAutocast(s, NULL);
  int64_t mark = TH_mark(s);
  while (!waiting && pass->turn && !TH_failed()) {
    THStep *step = pass->turn;
    waiting = step->grads && !pass->derived && TH_isWanted(step) && takeTurn(pass, step);
    if (!waiting && step->node->hooks) waiting = requestLateHook(pass, step);
    TH_release(s, mark);
    if (waiting) break;
    if (!step->requested) TH_dropSums(step);
    pass->turn = step->next;
    pass->lastHook = pass->lastLateHook = 0;
    pass->derived = false;
  }
  if (TH_dispatch && (!waiting || TH_failed())) TH_dispatch->settle(s);
  TH_setAutocast(s, autocast);
  TH_setRecording(s, recording);
  if (TH_failed()) TH_blame("backward");
  return waiting && !TH_failed() ? &pass->request : NULL;
}

static THNode *waitingNode(const THPass *pass) { return pass->turn->node; }

bool TH_wantsGradient(const THPass *pass, int input) {
  return wants(pass, waitingNode(pass), input);
}

THTensor *TH_asResult(THPass *pass, int output, THTensor *values) {
  return TH_failed() ? NULL : TH_pin(pass->s, values, waitingNode(pass), output);
}

bool TH_answer(THPass *pass, int input, THTensor *gradient, const char *name) {
  if (TH_failed()) return false;
  bool toHook = !pass->derived;
  THTensor *x = toHook ? pass->request.gradients : waitingNode(pass)->call.in[input];
  bool fits = toHook ? x->dtype == gradient->dtype && TH_sameShape(&x->shape, &gradient->shape)
                     : TH_expandsTo(&x->shape, &gradient->shape);
  if (!fits || x->device != gradient->device)
    return TH_fail("backward: %s: the gradient of %s cannot be %s", name, TH_describe(x),
                   TH_describe(gradient));
  if (!TH_globalOf(gradient) && !TH_readable(gradient)) return false;
  bool recording = TH_setRecording(pass->s, pass->flags & TH_CREATE_GRAPH);
  if (!pass->s->recording) gradient = TH_detach(pass->s, gradient);
  if (toHook)
    TH_keep(pass->s, x, gradient);
  else if (TH_wantsGradient(pass, input))
    deliver(pass, x, gradient);
  TH_setRecording(pass->s, recording);
  return !TH_failed();
}

/* ---- Starting and ending ---- */

static bool checkTracked(THScope *s, int count, THTensor **tensors) {
  for (int i = 0; i < count && !TH_failed(); i++) {
    if (!TH_requiresGrad(tensors[i]))
      return TH_fail("%s does not require a gradient; call requireGrad on the model or the input",
                     TH_describe(tensors[i]));
    TH_refresh(s, tensors[i]);
  }
  return !TH_failed();
}

static THTensor *seedFor(THScope *s, const THTensor *output, THTensor *seed) {
  if (!seed && TH_count(output) == 1) {
    THTensor *one = TH_full(s, output->dtype, output->device, &output->shape, 1);
    return TH_globalOf(output) ? TH_dispatch->sharedLike(s, one, output, true) : one;
  }
  if (!seed)
    return TH_fail("%s has more than one element, so it needs a gradient", TH_describe(output));
  if (TH_count(seed) != TH_count(output))
    return TH_fail("the gradient of %s cannot be %s", TH_describe(output), TH_describe(seed));
  if (TH_promotedType(s, output->dtype, seed->dtype) >= 0) seed = TH_cast(s, seed, output->dtype);
  return seed && TH_checkSameType(output, seed) ? TH_reshape(s, seed, &output->shape) : NULL;
}

static bool begin(THPass *pass, int count, THTensor **outputs, THTensor **seeds, int inputCount,
                  THTensor **inputs) {
  THScope *s = pass->s;
  if (s->recorder)
    return TH_fail("backward: a graph runs its own backward pass; return the loss instead");
  if (!checkTracked(s, inputCount, inputs) || !checkTracked(s, count, outputs) ||
      !TH_discover(&pass->schedule, count, outputs))
    return TH_failedIn("backward");
  for (int i = 0; i < inputCount; i++) {
    THStep *step = stepOf(pass, inputs[i]->trace.node);
    if (step) step->requested = true;
  }
  TH_planTurns(&pass->schedule, pass->accumulating);
  pass->turn = pass->schedule.first;
  bool recording = TH_setRecording(s, pass->flags & TH_CREATE_GRAPH);
  int64_t mark = TH_mark(s);
  for (int i = 0; i < count; i++) {
    if (pass->flags & TH_LATE_HOOKS_ONLY)
      stepOf(pass, outputs[i]->trace.node)->reached = true;
    else
      deliver(pass, outputs[i], seedFor(s, outputs[i], seeds[i]));
  }
  TH_release(s, mark);
  TH_setRecording(s, recording);
  return !TH_failed() || TH_failedIn("backward");
}

THPass *TH_newPass(THScope *s, int count, THTensor **outputs, THTensor **seeds, int inputCount,
                   THTensor **inputs, int flags, int64_t start) {
  THPass *pass = TH_calloc(1, sizeof *pass);
  if (!pass) return NULL;
  *pass = (THPass){.s = s, .flags = flags, .accumulating = !inputs, .schedule.start = start};
  if (begin(pass, count, outputs, seeds, inputCount, inputs)) return pass;
  TH_freePass(pass);
  return NULL;
}

void TH_freePass(THPass *pass) {
  if (pass) TH_clearSchedule(&pass->schedule);
  free(pass);
}

THTensor *TH_gradientOf(THPass *pass, const THTensor *input) {
  const THStep *step = TH_failed() ? NULL : stepOf(pass, input->trace.node);
  const THTensor *sum = step && step->grads ? &step->grads[input->trace.output] : NULL;
  THTensor *g = sum && sum->storage ? TH_newHeader(pass->s, sum->dtype, sum->device) : NULL;
  if (g) TH_alias(g, sum);
  return g;
}

static bool runToEnd(THPass *pass) {
  if (TH_advance(pass))
    return TH_fail(
        "backward: a hook, a custom function or a hand-written module needs a resumable pass");
  return !TH_failed();
}

bool TH_backward(THScope *s, int count, THTensor **outputs, THTensor **seeds, int flags) {
  THPass pass = {.s = s, .flags = flags, .accumulating = true};
  bool ok = begin(&pass, count, outputs, seeds, 0, NULL) && runToEnd(&pass);
  TH_clearSchedule(&pass.schedule);
  return ok;
}

static bool recordGradients(THScope *s, THGradientRequest r) {
  THTensor **given = r.seeds;
  r.seeds = TH_calloc(r.count, sizeof(THTensor *));
  for (int i = 0; i < r.count && !TH_failed(); i++) r.seeds[i] = seedFor(s, r.outputs[i], given[i]);
  bool ok = !TH_failed() && (r.inputCount == 0 || s->recorder->gradients(s, &r));
  free(r.seeds);
  return ok || TH_failedIn("grad");
}

bool TH_gradients(THScope *s, int count, THTensor **outputs, THTensor **seeds, int inputCount,
                  THTensor **inputs, THTensor **gradients, int flags) {
  if (s->recorder)
    return recordGradients(s, (THGradientRequest){count, inputCount, outputs, seeds, inputs,
                                                  gradients, flags & TH_CREATE_GRAPH});
  THPass pass = {.s = s, .flags = flags};
  bool ok = begin(&pass, count, outputs, seeds, inputCount, inputs) && runToEnd(&pass);
  for (int i = 0; ok && i < inputCount; i++) gradients[i] = TH_gradientOf(&pass, inputs[i]);
  TH_clearSchedule(&pass.schedule);
  return !TH_failed();
}
