/* The backward pass. Nodes are visited newest first, so each has its whole gradient when its turn
 * comes, and what a node saved is freed as soon as it is done. */
#include <stdlib.h>

#include "autograd/tape.h"
#include "core/scope.h"
#include "core/tensor.h"
#include "ops/defer.h"

/* A node's part in one pass. */
typedef struct Step {
  THNode *node;
  bool needed;     /* a leaf or a requested input depends on its derivative */
  bool requested;  /* its own gradient is asked for */
  THTensor *grads; /* the sums so far, one for each result; NULL until the first arrives */
} Step;

typedef struct Pass {
  THScope *s;
  int flags;
  bool accumulating; /* whether the leaves get their gradients */
  Step *steps;       /* newest first */
  int64_t count;
} Pass;

/* ---- Finding the nodes ---- */

/* Room for one more element in an array that is full at each power of two. */
static bool reserve(void **array, int64_t count, size_t size) {
  if (count & (count - 1)) return true;
  void *larger = realloc(*array, (count ? 2 * count : 1) * size);
  if (!larger)
    return TH_setError(TH_OUT_OF_MEMORY, "not enough memory for the backward pass"), false;
  *array = larger;
  return true;
}

/* A binary heap with the newest node on top. */
typedef struct Frontier {
  THNode **nodes;
  int64_t count;
} Frontier;

static void push(Frontier *heap, THNode *node) {
  if (!reserve((void **)&heap->nodes, heap->count, sizeof(THNode *))) return;
  int64_t at = heap->count++;
  for (; at > 0 && heap->nodes[(at - 1) / 2]->sequence < node->sequence; at = (at - 1) / 2)
    heap->nodes[at] = heap->nodes[(at - 1) / 2];
  heap->nodes[at] = node;
}

static THNode *pop(Frontier *heap) {
  THNode *top = heap->nodes[0], *last = heap->nodes[--heap->count];
  int64_t at = 0;
  for (int64_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
    if (child + 1 < heap->count && heap->nodes[child + 1]->sequence > heap->nodes[child]->sequence)
      child++;
    if (heap->nodes[child]->sequence <= last->sequence) break;
    heap->nodes[at] = heap->nodes[child];
  }
  heap->nodes[at] = last;
  return top;
}

static THNode *sourceOf(const THNode *node, int input) {
  return node->call.in[input] ? node->call.in[input]->trace.node : NULL;
}

/* Lists the nodes behind `outputs`. Repeats leave the heap side by side, so no node is marked, and
 * passes on several threads may share leaves. */
static bool discover(Pass *pass, int count, THTensor **outputs) {
  Frontier heap = {0};
  for (int i = 0; i < count; i++) push(&heap, outputs[i]->trace.node);
  while (heap.count > 0 && !TH_failed()) {
    THNode *node = pop(&heap);
    if (pass->count > 0 && pass->steps[pass->count - 1].node == node) continue;
    if (!reserve((void **)&pass->steps, pass->count, sizeof(Step))) break;
    pass->steps[pass->count++] = (Step){.node = node};
    TH_retainNode(node);
    for (int i = 0; i < node->call.inputCount; i++)
      if (sourceOf(node, i)) push(&heap, sourceOf(node, i));
  }
  free(heap.nodes);
  return !TH_failed();
}

static Step *stepOf(const Pass *pass, const THNode *node) {
  int64_t low = 0, high = node ? pass->count : 0;
  while (low < high) {
    int64_t middle = (low + high) / 2;
    if (pass->steps[middle].node == node) return &pass->steps[middle];
    if (pass->steps[middle].node->sequence > node->sequence)
      low = middle + 1;
    else
      high = middle;
  }
  return NULL;
}

static bool isWanted(const Step *step) { return step && (step->needed || step->requested); }

static void markNeeded(Pass *pass) {
  for (int64_t n = pass->count - 1; n >= 0; n--) {
    Step *step = &pass->steps[n];
    step->needed = pass->accumulating && step->node->grad;
    for (int i = 0; i < step->node->call.inputCount; i++)
      step->needed |= isWanted(stepOf(pass, sourceOf(step->node, i)));
  }
}

/* ---- Moving gradients ---- */

/* Whether the pass may write to x: nobody else sees its memory, and it has been computed. */
static bool isScratch(const THTensor *x) {
  return x->storage && TH_hasOneHolder(x->storage) && x->storage->source <= TH_SOURCE_POOL &&
         !x->storage->temporary && !TH_requiresGrad(x) && TH_isDense(x);
}

static void accumulate(Pass *pass, THTensor *grad, THTensor *g) {
  THScope *s = pass->s;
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

/* Adds g to the gradient of x, the input of some node. */
static void deliver(Pass *pass, const THTensor *x, THTensor *g) {
  THScope *s = pass->s;
  Step *step = stepOf(pass, x->trace.node);
  g = TH_cast(s, TH_sumTo(s, g, &x->shape), x->dtype);
  /* A leaf's turn comes last of all, too long to keep its gradient waiting. */
  if (g && pass->accumulating && step->node->grad) {
    accumulate(pass, step->node->grad, g);
    return;
  }
  if (g && !step->grads) step->grads = TH_calloc(TH_resultCount(step->node), sizeof(THTensor));
  if (TH_failed() || !step->grads) return;
  THTensor *sum = &step->grads[x->trace.output];
  if (isScratch(sum) && TH_sameShape(&sum->shape, &g->shape) && !TH_isTracked(s, g)) {
    TH_pairedInto(s, sum, TH_ROW_add, sum, g, NULL, 0, 0);
    return;
  }
  THTensor *total = sum->storage ? TH_add(s, sum, g) : g;
  if (total) TH_keep(s, sum, total);
}

/* The node's call, with results that lead back to the node: it cannot hold such edges itself. */
static THCall reviveCall(THScope *s, THNode *node) {
  THCall call = node->call;
  for (int i = 0; s->recording && i < (call.op->extrasTracked ? TH_resultCount(node) : 1); i++) {
    THTensor *result = TH_newHeader(s, call.out[i]->dtype, call.out[i]->device);
    if (!result || !TH_isFloating(result->dtype)) continue;
    TH_alias(result, call.out[i]);
    result->trace = (THTrace){.node = node, .output = i, .role = TH_ROLE_FIXED};
    TH_retainNode(node);
    call.out[i] = result;
  }
  return call;
}

static bool feedsLeaf(const THNode *node) {
  for (int i = 0; i < node->call.inputCount; i++)
    if (sourceOf(node, i) && sourceOf(node, i)->grad) return true;
  return false;
}

static void differentiate(Pass *pass, const Step *step) {
  THNode *node = step->node;
  int inputs = node->call.inputCount;
  THTensor **in = TH_calloc(inputs, sizeof(THTensor *) + sizeof(bool));
  if (!in) return;
  bool *wanted = (bool *)(in + inputs);
  THGradients grad = {.wanted = wanted, .in = in};
  for (int i = 0; i < inputs; i++) wanted[i] = isWanted(stepOf(pass, sourceOf(node, i)));
  for (int i = 0; i < TH_resultCount(node); i++)
    grad.out[i] = step->grads[i].storage ? &step->grads[i] : NULL;
  THCall call = reviveCall(pass->s, node);
  /* Deferred, the gradient of a weight can be computed straight into its accumulator. */
  bool defers = pass->accumulating && !pass->s->recording && feedsLeaf(node);
  int64_t deferred = pass->s->deferredCount;
  pass->s->deferringCall = defers;
  if (!call.op->derive)
    TH_setError(TH_INVALID, "it has no derivative");
  else if (!TH_failed() && TH_checkSaved(node))
    call.op->derive(pass->s, &call, &grad);
  pass->s->deferringCall = false;
  for (int i = 0; i < inputs; i++)
    if (wanted[i] && in[i]) deliver(pass, call.in[i], in[i]);
  if (defers && pass->s->regions == 0) TH_dropDeferred(pass->s, deferred);
  free(in);
  if (TH_failed())
    TH_blame(call.op->name);
  else if (!(pass->flags & (TH_RETAIN_GRAPH | TH_CREATE_GRAPH)))
    TH_releaseSaved(node);
}

static void dropGradients(Step *step) {
  for (int i = 0; step->grads && i < TH_resultCount(step->node); i++) TH_clear(&step->grads[i]);
  free(step->grads);
  step->grads = NULL;
}

/* ---- The pass ---- */

static bool checkTracked(THScope *s, int count, THTensor **tensors) {
  for (int i = 0; i < count && !TH_failed(); i++) {
    if (!TH_requiresGrad(tensors[i]))
      return TH_fail("%s does not require a gradient", TH_describe(tensors[i]));
    TH_refresh(s, tensors[i]);
  }
  return !TH_failed();
}

static THTensor *seedFor(THScope *s, const THTensor *output, THTensor *seed) {
  if (!seed && TH_count(output) == 1)
    return TH_full(s, output->dtype, output->device, &output->shape, 1);
  if (!seed)
    return TH_fail("%s has more than one element, so it needs a gradient", TH_describe(output));
  if (TH_count(seed) != TH_count(output))
    return TH_fail("the gradient of %s cannot be %s", TH_describe(output), TH_describe(seed));
  return TH_checkSameType(output, seed) ? TH_reshape(s, seed, &output->shape) : NULL;
}

static void propagate(Pass *pass, int count, THTensor **outputs, THTensor **seeds) {
  THScope *s = pass->s;
  bool recording = TH_setRecording(s, pass->flags & TH_CREATE_GRAPH);
  int64_t mark = TH_mark(s);
  for (int i = 0; i < count; i++) deliver(pass, outputs[i], seedFor(s, outputs[i], seeds[i]));
  for (int64_t n = 0; n < pass->count && !TH_failed(); n++) {
    Step *step = &pass->steps[n];
    TH_release(s, mark);
    if (step->needed && step->grads && step->node->call.op) differentiate(pass, step);

    if (!step->requested) dropGradients(step);
  }
  TH_release(s, mark);
  TH_setRecording(s, recording);
}

static bool finish(Pass *pass) {
  for (int64_t n = 0; n < pass->count; n++) {
    dropGradients(&pass->steps[n]);
    TH_releaseNode(pass->steps[n].node);
  }
  free(pass->steps);
  return !TH_failed() || TH_failedIn("backward");
}

bool TH_backward(THScope *s, int count, THTensor **outputs, THTensor **seeds, int flags) {
  Pass pass = {.s = s, .flags = flags, .accumulating = true};
  if (checkTracked(s, count, outputs) && discover(&pass, count, outputs)) {
    markNeeded(&pass);
    propagate(&pass, count, outputs, seeds);
  }
  return finish(&pass);
}

bool TH_gradients(THScope *s, int count, THTensor **outputs, THTensor **seeds, int inputCount,
                  THTensor **inputs, THTensor **gradients, int flags) {
  Pass pass = {.s = s, .flags = flags};
  if (!checkTracked(s, inputCount, inputs) || !checkTracked(s, count, outputs) ||
      !discover(&pass, count, outputs))
    return finish(&pass);
  for (int i = 0; i < inputCount; i++) {
    Step *step = stepOf(&pass, inputs[i]->trace.node);
    if (step) step->requested = true;
  }
  markNeeded(&pass);
  propagate(&pass, count, outputs, seeds);
  for (int i = 0; i < inputCount && !TH_failed(); i++) {
    const Step *step = stepOf(&pass, inputs[i]->trace.node);
    const THTensor *g = step && step->grads ? &step->grads[inputs[i]->trace.output] : NULL;
    gradients[i] = g && g->storage ? TH_newHeader(s, g->dtype, g->device) : NULL;
    if (gradients[i]) TH_alias(gradients[i], g);
  }
  return finish(&pass);
}
