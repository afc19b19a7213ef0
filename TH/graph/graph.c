/* A graph's life, and its states. */
#include "graph/graph.h"

#include <stdlib.h>

#include "autograd/tape.h"
#include "core/tensor.h"
#include "graph/plan.h"
#include "graph/structure.h"
#include "graph/text.h"

THGraph *TH_newGraph(void) {
  THGraph *graph = TH_calloc(1, sizeof *graph);
  if (!graph || !(graph->family = TH_calloc(1, sizeof *graph->family))) return free(graph), NULL;
  graph->references = 1;
  return graph->family->first = graph;
}

static void leaveFamily(THGraph *graph) {
  THFamily *family = graph->family;
  THGraph **link = &family->first;
  while (*link != graph) link = &(*link)->sibling;
  *link = graph->sibling;
  if (family->first) return;
  for (THDevice device = 0; device < TH_MAX_DEVICES; device++)
    TH_releaseStorage(family->spare[device]);
  free(family);
}

void TH_freeGraph(THGraph *graph) {
  if (!graph || --graph->references > 0) return;
  TH_freePlan(graph->plan);
  TH_freeBlock(graph->captured);
  TH_freeBlock(graph->compiled);
  leaveFamily(graph);
  for (THState *state = graph->states; state < graph->states + graph->stateCount; state++) {
    TH_clear(&state->tensor);
    if (state->leaf) TH_releaseNode(state->leaf);
  }
  free(graph->states);
  free(graph->inputs);
  free(graph->note);
  free(graph->text);
  free(graph);
}

void TH_shareMemory(THGraph *graph, THGraph *with) {
  if (graph->family == with->family) return;
  leaveFamily(graph);
  graph->family = with->family;
  graph->sibling = with->family->first;
  with->family->first = graph;
}

bool TH_setCaptured(THGraph *graph, THBlock *block) {
  if (!(graph->captured = block)) return false;
  for (int i = 0; i < block->count; i++) {
    graph->inputCount += block->at[i]->call.op == &TH_inputOp;
    graph->outputCount += block->at[i]->call.op == &TH_outputOp;
  }
  graph->inputs = TH_calloc(graph->inputCount + graph->outputCount, sizeof(THValue *));
  if (!graph->inputs) return false;
  graph->outputs = graph->inputs + graph->inputCount;
  for (int i = 0; i < block->count; i++) {
    const THCall *c = &block->at[i]->call;
    if (c->op == &TH_inputOp) graph->inputs[TH_slotOf(c)] = TH_value(c->out[0]);
    if (c->op == &TH_outputOp) graph->outputs[TH_slotOf(c)] = TH_value(c->in[0]);
  }
  return true;
}

int TH_graphInputCount(const THGraph *graph) { return graph->inputCount; }
int TH_graphOutputCount(const THGraph *graph) { return graph->outputCount; }
int TH_graphStateCount(const THGraph *graph) { return graph->stateCount; }
const THTensor *TH_graphInput(const THGraph *graph, int i) { return &graph->inputs[i]->tensor; }
const THTensor *TH_graphOutput(const THGraph *graph, int i) { return &graph->outputs[i]->tensor; }
const THGraphStats *TH_graphStats(const THGraph *graph) { return &graph->stats; }
const char *TH_graphNote(const THGraph *graph) { return graph->note ? graph->note : ""; }

const char *TH_graphText(THGraph *graph, bool dot) {
  free(graph->text);
  return graph->text = TH_blockText(graph->compiled, dot ? TH_printDot : TH_printBlock);
}

const char *TH_graphOpName(const THGraph *graph, int i) {
  if (i >= graph->compiled->count) return NULL;
  const THOp *op = graph->compiled->at[i]->call.op;
  return op->flags & TH_OP_AUXILIARY ? "" : op->name;
}

/* ---- States ---- */

static bool isHooked(const THNode *leaf, bool late) { return leaf && TH_nextHook(leaf, late, 0); }

static bool isExposed(const THStorage *storage) {
  return storage && (storage->exposed || storage->pins > 0 || storage->source > TH_SOURCE_POOL);
}

int TH_addState(THGraph *graph, const THTensor *x, THNode *leaf) {
  /* Which tensors share memory is told by their addresses, which a sparse gradient lacks. */
  THStorage *gradient = leaf && leaf->grad ? leaf->grad->storage : NULL;
  if (gradient && gradient->pending && !TH_force(gradient)) return -1;
  if (!TH_makeRoom(&graph->states, sizeof(THState), graph->stateCount, &graph->stateRoom))
    return -1;
  THState *state = &graph->states[graph->stateCount];
  *state = (THState){.exposed = isExposed(x->storage),
                     .leaf = leaf,
                     .accumulates = leaf && leaf->grad,
                     .hooked = isHooked(leaf, false),
                     .hookedLate = isHooked(leaf, true),
                     .gradient = -1};
  TH_aliasDetached(&state->tensor, x);
  if (x->storage) state->generation = x->storage->generation;
  if (leaf) TH_retainNode(leaf);
  return graph->stateCount++;
}

THTensor *TH_graphLeaf(THScope *s, const THGraph *graph, int i) {
  const THState *state = &graph->states[i];
  return state->leaf ? TH_pin(s, &state->tensor, state->leaf, 0) : NULL;
}

void TH_askToReplaceGradient(THGraph *graph, const THTensor *leaf) {
  for (THState *state = graph->states; state < graph->states + graph->stateCount; state++)
    state->replace |= state->leaf && state->leaf == leaf->trace.node;
}

bool TH_replacesGradient(const THGraph *graph, const THTensor *leaf) {
  for (const THState *state = graph->states; state < graph->states + graph->stateCount; state++)
    if (state->leaf && state->leaf == leaf->trace.node)
      return state->replace && state->gradient >= 0;
  return false;
}

static bool fillIfEmpty(THTensor *grad, const THTensor *like) {
  if (TH_count(grad) > 0) return true;
  THScope *s = TH_newScope();
  THTensor *zeros = s ? TH_zeros(s, like, &like->shape) : NULL;
  bool ok = zeros && TH_keep(s, grad, zeros);
  TH_freeScope(s);
  return ok;
}

static bool sharesAccumulator(const THGraph *graph, const THState *state) {
  for (const THState *other = graph->states; other < graph->states + graph->stateCount; other++)
    if (other != state && other->leaf && other->leaf->grad &&
        TH_overlap(other->leaf->grad, state->leaf->grad) != TH_APART)
      return true;
  return false;
}

int TH_accumulatorOf(THGraph *graph, int slot) {
  THState *state = &graph->states[slot];
  THTensor *grad = state->leaf->grad;
  if (!grad || state->hooked || !fillIfEmpty(grad, &state->tensor)) return -1;
  if (!grad->storage || !TH_sameShape(&grad->shape, &state->tensor.shape) || TH_mayRepeat(grad) ||
      TH_requiresGrad(grad))
    return -1;
  state->replace &= !sharesAccumulator(graph, state);
  int gradient = TH_addState(graph, grad, NULL);
  if (gradient >= 0) graph->states[gradient].isAccumulator = true;
  return graph->states[slot].gradient = gradient;
}

bool TH_renewAccumulators(THGraph *graph) {
  for (THState *state = graph->states; state < graph->states + graph->stateCount; state++) {
    THTensor *grad = state->gradient >= 0 ? state->leaf->grad : NULL;
    if (!grad || TH_count(grad) > 0) continue;
    if (!fillIfEmpty(grad, &state->tensor)) return false;
    TH_aliasDetached(&graph->states[state->gradient].tensor, grad);
  }
  return true;
}

bool TH_checkAccumulatorsUnused(const THGraph *graph) {
  const THState *end = graph->states + graph->stateCount;
  for (const THState *state = graph->states; state < end; state++)
    for (const THState *other = graph->states; state->accumulates && other < end; other++)
      if (state->leaf->grad && TH_overlap(state->leaf->grad, &other->tensor) != TH_APART)
        return TH_fail("the function of a training step cannot use a gradient, %s",
                       TH_describe(&other->tensor));
  return true;
}

static bool keepsAccumulator(const THGraph *graph, const THState *state) {
  const THTensor *grad = state->leaf->grad, *planned = &graph->states[state->gradient].tensor;
  if (!grad || TH_requiresGrad(grad)) return false;
  return TH_count(grad) == 0 ? TH_isContiguous(planned) : TH_isSetTo(grad, planned);
}

static bool isCurrent(const THGraph *graph, const THState *state) {
  const THStorage *storage = state->tensor.storage;
  if (state->isAccumulator) return true;
  if ((storage && storage->generation != state->generation) || isExposed(storage) > state->exposed)
    return false;
  if (!state->leaf) return true;
  return state->accumulates == (state->leaf->grad != NULL) &&
         state->hooked == isHooked(state->leaf, false) &&
         state->hookedLate == isHooked(state->leaf, true) &&
         (state->gradient < 0 || keepsAccumulator(graph, state));
}

bool TH_graphIsCurrent(const THGraph *graph) {
  for (const THState *state = graph->states; state < graph->states + graph->stateCount; state++)
    if (!isCurrent(graph, state)) return false;
  return true;
}
