/* A graph's life, and its states. */
#include "graph/graph.h"

#include <stdlib.h>

#include "autograd/tape.h"
#include "core/storage.h"
#include "core/tensor.h"
#include "graph/family.h"
#include "graph/overlaps.h"
#include "graph/plan.h"
#include "graph/structure.h"
#include "graph/text.h"

THGraph *TH_newGraph(void) {
  THGraph *graph = TH_calloc(1, sizeof *graph);
  if (!graph || !(graph->family = TH_newFamily())) return free(graph), NULL;
  graph->references = 1;
  return graph;
}

void TH_freeGraph(THGraph *graph) {
  if (!graph || --graph->references > 0) return;
  TH_leaveFamily(graph);
  TH_freeBlock(graph->captured);
  for (THState *state = graph->states; state < graph->states + graph->stateCount; state++) {
    TH_clear(&state->tensor);
    TH_clear(&state->piece);
    if (state->leaf) TH_releaseNode(state->leaf);
  }
  free(graph->states);
  free(graph->borders);
  free(graph->inputs);
  free(graph->recipe);
  free(graph->passes);
  free(graph->note);
  free(graph->text);
  free(graph);
}

bool TH_setCaptured(THGraph *graph, THBlock *block) {
  if (!block) return false;
  TH_freeBlock(graph->captured);
  free(graph->inputs);
  graph->captured = block;
  graph->inputCount = graph->outputCount = 0;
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
const char *TH_graphNote(const THGraph *graph) { return graph->note ? graph->note : ""; }

bool TH_writesInput(const THGraph *graph, int i) {
  return ((const Source *)graph->inputs[i]->source->call.attrs)->written;
}

int64_t TH_constantBytes(const THGraph *graph) {
  int64_t bytes = 0;
  for (const THState *state = graph->states; state < graph->states + graph->stateCount; state++)
    if (state->isSnapshot) bytes += TH_extent(&state->tensor) * TH_dtypeSize(state->tensor.dtype);
  return bytes;
}

const THGraphStats *TH_graphStats(const THGraph *graph) {
  static const THGraphStats NONE;
  return graph->plan ? &graph->plan->stats : &NONE;
}

static const THBlock *blockShown(const THGraph *graph) {
  return graph->plan ? graph->plan->block : graph->captured;
}

const char *TH_graphText(THGraph *graph, bool dot) {
  free(graph->text);
  return graph->text = TH_blockText(blockShown(graph), dot ? TH_printDot : TH_printBlock);
}

const char *TH_graphOpName(const THGraph *graph, int i) {
  if (i >= blockShown(graph)->count) return NULL;
  const THOp *op = blockShown(graph)->at[i]->call.op;
  return op->flags & TH_OP_AUXILIARY ? "" : op->name;
}

/* ---- States ---- */

static bool isHooked(const THNode *leaf, bool late) { return leaf && TH_nextHook(leaf, late, 0); }

static bool isExposed(const THStorage *storage) {
  return storage &&
         (TH_isExposed(storage) || storage->pins > 0 || storage->source > TH_SOURCE_POOL);
}

int TH_addState(THGraph *graph, const THTensor *x, THNode *leaf) {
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

static bool fillIfEmpty(THTensor *grad, THTensor *like) {
  if (TH_count(grad) > 0) return true;
  THScope *s = TH_newScope();
  THTensor *zeros = s ? TH_zerosPlacedLike(s, like, like->dtype, true) : NULL;
  bool ok = zeros && TH_keep(s, grad, zeros);
  TH_freeScope(s);
  return ok;
}

int TH_accumulatorOf(THGraph *graph, int slot) {
  THState *state = &graph->states[slot];
  THTensor *grad = state->leaf->grad;
  if (state->gradient >= 0) return state->gradient;
  if (!grad || state->hooked || !fillIfEmpty(grad, &state->tensor)) return -1;
  if (!grad->storage || !TH_sameShape(&grad->shape, &state->tensor.shape) || TH_mayRepeat(grad) ||
      TH_requiresGrad(grad) || !TH_globalOf(grad) != !TH_globalOf(&state->tensor))
    return -1;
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

/* An accumulator is listed as its state's, and a state as no one's. */
static bool checkPair(const THOwned *accumulator, const THOwned *other) {
  if (!other->owner)
    return TH_fail("the function of a training step cannot use a gradient, %s",
                   TH_describe(other->tensor));
  ((THState *)accumulator->owner)->replace = ((THState *)other->owner)->replace = false;
  return true;
}

bool TH_checkAccumulators(THGraph *graph) {
  THOwned *list = TH_calloc(2 * (size_t)graph->stateCount, sizeof *list);
  int count = 0;
  for (THState *state = graph->states; list && state < graph->states + graph->stateCount; state++) {
    list[count++] = (THOwned){&state->tensor};
    if (state->leaf && state->leaf->grad) list[count++] = (THOwned){state->leaf->grad, state, true};
  }
  bool ok = list && TH_visitOverlaps(list, count, checkPair);
  free(list);
  return ok;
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
