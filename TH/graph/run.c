/* The executor. The steps belong to the plan and the memory to the run, so several runs of a graph
 * can wait at once: each points the plan's storages at its own memory before it goes on. */
#include <stdlib.h>

#include "autograd/schedule.h"
#include "core/tensor.h"
#include "graph/borders.h"
#include "graph/family.h"
#include "graph/overlaps.h"
#include "graph/plan.h"
#include "graph/structure.h"

struct THRun {
  THGraph *graph;
  THPlan *plan;
  int step;
  THRunRequest request;
  bool waiting;   /* for the request, which is that of `step` */
  bool delivered; /* the forward pass is over, and its caller has had the outputs */
  uint64_t stamp; /* of what the rest of the run reads, as it was then */
  THStorage *arenas[TH_MAX_DEVICES];
  THTensor *given, *inputs, *outputs; /* an input is what was given, or a contiguous copy */
  THTensor headers[];
};

static bool isWritten(const THValue *source) {
  return ((const Source *)source->source->call.attrs)->written;
}

/* ---- Memory ---- */

static THTensor *tensorOf(THRun *run, const THBuffer *buffer) {
  switch (buffer->home) {
    case TH_HOME_INPUT: return &run->inputs[buffer->slot];
    case TH_HOME_STATE: {
      THState *state = &run->graph->states[buffer->slot];
      return TH_globalOf(&state->tensor) ? &state->piece : &state->tensor;
    }
    case TH_HOME_OUTPUT: return &run->outputs[buffer->slot];
    case TH_HOME_HOISTED: return buffer->value->sample;
    default: return NULL;
  }
}

static bool bind(THScope *s, THRun *run) {
  THPlan *plan = run->plan;
  for (int id = 0; id < plan->tensorCount; id++) {
    const THBuffer *buffer = &plan->buffers[plan->bufferOf[id]];
    THStorage *storage = &plan->storages[id];
    THTensor *x = tensorOf(run, buffer);
    if (x) {
      bool isSource = buffer->home == TH_HOME_INPUT || buffer->home == TH_HOME_STATE;
      bool changes = isSource && isWritten(buffer->value) && !run->delivered;
      if (buffer == &plan->buffers[id] && !(changes ? TH_writable(s, x) : TH_readable(x)))
        return false;
      storage->parent = x->storage;
      storage->data = TH_data(x);
    } else if (buffer->home == TH_HOME_ARENA && (storage->parent = run->arenas[storage->device])) {
      storage->data = (char *)storage->parent->data + buffer->offset;
    }
  }
  return true;
}

static bool takeArenas(THRun *run) {
  for (THDevice device = 0; device < TH_MAX_DEVICES; device++) {
    int64_t bytes = run->plan->arenaBytes[device];
    THStorage **spare = &run->graph->family->spare[device];
    if (bytes == 0) continue;
    if (*spare && (*spare)->size < bytes) TH_releaseStorage(*spare), *spare = NULL;
    run->arenas[device] = *spare ? *spare : TH_newStorage(TH_BYTE, device, bytes);
    *spare = NULL;
    if (!run->arenas[device]) return false;
  }
  return true;
}

static void returnArenas(THRun *run) {
  for (THDevice device = 0; device < TH_MAX_DEVICES; device++) {
    THStorage *arena = run->arenas[device], **spare = &run->graph->family->spare[device];
    if (!arena) continue;
    bool better = !*spare || (*spare)->size < arena->size;
    TH_releaseStorage(better ? *spare : arena);
    if (better) *spare = arena;
  }
}

/* ---- Starting and ending ---- */

/* An input is listed as the run's, and a state as no one's. */
static bool checkPair(const THOwned *a, const THOwned *b) {
  const THOwned *input = a->owner && (!b->owner || a->tensor < b->tensor) ? a : b;
  return !input->owner ||
         TH_fail(
             "input %d shares its memory with another tensor of the graph, and one of the two "
             "is changed",
             (int)(input->tensor - ((THRun *)input->owner)->given) + TH_INDEX_BASE);
}

/* A plan takes each input and state to have memory of its own, which matters if one is written. */
static bool checkApart(THRun *run) {
  const THPlan *plan = run->plan;
  if (!plan->writesSources) return true;
  THOwned *list = TH_calloc(plan->tensorCount, sizeof *list);
  int count = 0;
  for (const THBuffer *b = plan->buffers; list && b < plan->buffers + plan->tensorCount; b++) {
    if (b->home == TH_HOME_INPUT)
      list[count++] = (THOwned){&run->given[b->slot], run, isWritten(b->value)};
    if (b->home == TH_HOME_STATE)
      list[count++] = (THOwned){tensorOf(run, b), NULL, isWritten(b->value)};
  }
  bool ok = list && TH_visitOverlaps(list, count, checkPair);
  free(list);
  return ok;
}

/* Whether input `own`, which has those nodes behind it, is or derives from another sought source.
 */
static bool leadsToSought(const THGraph *graph, THTensor **inputs, int own,
                          const THSchedule *behind) {
  const THTrace *trace = &inputs[own]->trace;
  for (int i = 0; i < graph->inputCount; i++) {
    const THTrace *other = &inputs[i]->trace;
    bool isSibling = other->node == trace->node && other->output != trace->output;
    if (i != own && !isSibling &&
        ((const Source *)TH_sourceCall(TH_graphInput(graph, i))->attrs)->sought &&
        (inputs[i] == inputs[own] || (behind->count > 0 && TH_stepOf(behind, other->node))))
      return true;
  }
  for (int i = 0; i < graph->stateCount && behind->count > 0; i++)
    if (graph->states[i].sought && TH_stepOf(behind, graph->states[i].leaf)) return true;
  return false;
}

/* A graph takes its sources to be independent, which matters to a gradient that it takes itself. */
static bool checkIndependent(THScope *s, const THRun *run, THTensor **inputs) {
  for (int i = 0; i < run->graph->inputCount && !TH_failed(); i++)
    if (TH_isTracked(s, inputs[i])) TH_refresh(s, inputs[i]);
  for (int i = 0; i < run->graph->inputCount && !TH_failed(); i++) {
    THSchedule behind = {0};
    if ((!TH_isTracked(s, inputs[i]) || TH_discover(&behind, 1, &inputs[i])) &&
        leadsToSought(run->graph, inputs, i, &behind))
      TH_setError(TH_INVALID,
                  "input %d is, or derives from, a tensor whose gradient the graph takes; compute "
                  "it in the graph's function, or detach it",
                  i + TH_INDEX_BASE);
    TH_clearSchedule(&behind);
  }
  return !TH_failed();
}

static bool takeStates(THScope *s, THRun *run) {
  const THPlan *plan = run->plan;
  for (const THBuffer *b = plan->buffers; b < plan->buffers + plan->tensorCount; b++) {
    THState *state = b->home == TH_HOME_STATE ? &run->graph->states[b->slot] : NULL;
    if (!state || !TH_globalOf(&state->tensor)) continue;
    THPlacement p;
    TH_placementOf(&state->tensor, &p);
    THTensor *piece = TH_entering(s, &state->tensor, &state->tensor, &p, isWritten(b->value));
    if (!piece) return false;
    TH_aliasDetached(&state->piece, piece);
  }
  return true;
}

static bool takeInputs(THScope *s, THRun *run, THTensor **inputs) {
  const THGraph *graph = run->graph;
  for (int i = 0; i < graph->inputCount; i++) {
    const THBorder *border = TH_findBorder(graph, (THCrossing){TH_AT_INPUT, .index = i});
    THTensor *x = border ? TH_entering(s, inputs[i], TH_graphInput(graph, i), &border->placement,
                                       TH_writesInput(graph, i))
                         : inputs[i];
    if (!x || !TH_readable(x)) return false;
    TH_aliasDetached(&run->given[i], x);
  }
  for (int i = 0; i < graph->inputCount; i++)
    if (!TH_keep(s, &run->inputs[i], TH_contiguous(s, &run->given[i]))) return false;
  return checkApart(run) && (!graph->seeksSources || checkIndependent(s, run, inputs));
}

static bool makeOutputs(THScope *s, THRun *run) {
  for (int i = 0; i < run->graph->outputCount; i++) {
    const THTensor *like = &run->plan->tensors[run->plan->block->valueCount + i];
    if (!TH_keep(s, &run->outputs[i], TH_empty(s, like->dtype, like->device, &like->shape)))
      return false;
  }
  return true;
}

static int headerCount(const THGraph *graph) { return 2 * graph->inputCount + graph->outputCount; }

THRun *TH_newRun(THScope *s, THGraph *graph, THTensor **inputs) {
  if (TH_failed()) return NULL;
  if (s->recorder) return TH_fail("a graph cannot run while another is being captured");
  if (!TH_prepareGraph(graph, inputs)) return NULL;
  THRun *run = TH_calloc(1, sizeof *run + headerCount(graph) * sizeof(THTensor));
  if (!run) return NULL;
  run->graph = graph;
  run->plan = graph->plan;
  graph->references++;
  run->plan->runs++;
  run->given = run->headers;
  run->inputs = run->given + graph->inputCount;
  run->outputs = run->inputs + graph->inputCount;
  if (TH_renewAccumulators(graph) && (!graph->isGlobal || takeStates(s, run)) &&
      takeInputs(s, run, inputs) && TH_hoist(run->plan) && takeArenas(run) && makeOutputs(s, run))
    return run;
  return TH_freeRun(run), NULL;
}

void TH_freeRun(THRun *run) {
  if (!run) return;
  for (int i = 0; i < headerCount(run->graph); i++) TH_clear(&run->headers[i]);
  returnArenas(run);
  run->plan->runs--;
  TH_freeGraph(run->graph);
  free(run);
}

/* ---- Running ---- */

/* Changes if anything is written that the steps still to come read from outside the run. */
static uint64_t stampOfRest(THRun *run) {
  const THPlan *plan = run->plan;
  int position = plan->steps[run->step].instruction->position;
  uint64_t stamp = 0;
  for (const THBuffer *b = plan->buffers; b < plan->buffers + plan->tensorCount; b++) {
    const THTensor *x = b->last > position ? tensorOf(run, b) : NULL;
    if (x && x->storage)
      stamp += b->home == TH_HOME_HOISTED ? plan->hoistings : TH_versionOf(x->storage);
  }
  return stamp;
}

static void deliver(THScope *s, THRun *run) {
  for (int i = 0; i < run->graph->inputCount && !run->delivered; i++)
    if (isWritten(run->graph->inputs[i]) && !TH_isSetTo(&run->given[i], &run->inputs[i]))
      TH_copy(s, &run->given[i], &run->inputs[i]);
  run->delivered = true;
}

static const THRunRequest *ask(THScope *s, THRun *run, const THCall *c) {
  const Host *a = c->attrs;
  run->request = (THRunRequest){a->need, a->call, a->index, c->inputCount};
  run->waiting = true;
  if (a->need == TH_NEED_OUTPUT_SEED) deliver(s, run), run->stamp = stampOfRest(run);
  return TH_failed() ? NULL : &run->request;
}

bool TH_runStep(const THPlanStep *step) {
  const THCall *c = &step->call;
  if (TH_resultCount(c) > 0 ? TH_execute(c) : c->op->run(c) && !TH_failed()) return true;
  TH_blame(c->op->name);
  if (step->instruction->place) TH_blame(step->instruction->place);
  return false;
}

const THRunRequest *TH_advanceRun(THScope *s, THRun *run) {
  THPlan *plan = run->plan;
  if (TH_failed()) return NULL;
  if (run->waiting && run->request.need == TH_NEED_OUTPUT_SEED && run->stamp != stampOfRest(run))
    return TH_fail(
        "backward: a graph needs a weight or an argument that has since been changed in place");
  /* A function of the host may have written a state. */
  if (run->waiting && run->request.need == TH_NEED_CALL && !TH_hoist(plan)) return NULL;
  if (!bind(s, run)) return NULL;
  TH_checkSegments(plan);
  run->step += run->waiting;
  run->waiting = false;
  while (run->step < plan->stepCount && !TH_failed()) {
    const THPlanStep *step = &plan->steps[run->step];
    if (step->call.op == &TH_hostOp) return ask(s, run, &step->call);
    int replayed = TH_runSegment(plan, run->step);
    run->step += replayed > 0 ? replayed : TH_runStep(step);
  }
  if (TH_failed())
    TH_settleTransfers(); /* which may be writing to the arena */
  else
    deliver(s, run);
  return NULL;
}

static const THCall *waitingCall(THScope *s, THRun *run) {
  if (!run->waiting) return TH_fail("the run has made no request");
  return !TH_failed() && bind(s, run) ? &run->plan->steps[run->step].call : NULL;
}

static const THBorder *borderOf(const THRun *run, int operand) {
  const THRunRequest *asked = &run->request;
  return TH_findBorder(run->graph, (THCrossing){asked->need, asked->call, asked->index, operand});
}

THTensor *TH_runArgument(THScope *s, THRun *run, int i) {
  const THCall *c = waitingCall(s, run);
  THTensor *copy = c ? TH_clone(s, c->in[i]) : NULL;
  return copy && TH_readable(copy) ? TH_leaving(s, copy, borderOf(run, i)) : NULL;
}

bool TH_answerRun(THScope *s, THRun *run, THTensor *x) {
  const THCall *c = waitingCall(s, run);
  if (!c) return false;
  THTensor *answer = c->out[0];
  if (!x) return TH_fill(s, answer, 0);
  const THBorder *border = borderOf(run, TH_ANSWER);
  THTensor like = {.device = answer->device};
  TH_declare(&like, answer->dtype, border ? &border->whole : &answer->shape);
  if (x->dtype != like.dtype || x->device != like.device || !TH_sameShape(&x->shape, &like.shape))
    return TH_fail("a Lua function gave %s when the graph was captured, and now %s",
                   TH_describe(&like), TH_describe(x));
  return TH_copy(s, answer,
                 border ? TH_entering(s, x, &like, &border->placement, false) : TH_detach(s, x));
}

THTensor *TH_runOutput(THScope *s, THRun *run, int i, bool *tracked) {
  THTensor *x = TH_failed() ? NULL : TH_newHeader(s, TH_BYTE, TH_CPU);
  if (x) TH_alias(x, &run->outputs[i]);
  if (tracked) *tracked = run->waiting && run->graph->outputs[i]->differentiable;
  return TH_leaving(s, x, TH_findBorder(run->graph, (THCrossing){TH_AT_OUTPUT, .index = i}));
}

bool TH_runGraph(THScope *s, THGraph *graph, THTensor **inputs, THTensor **outputs) {
  THRun *run = TH_newRun(s, graph, inputs);
  if (run && TH_advanceRun(s, run)) TH_setError(TH_INVALID, "the graph needs its host to run");
  for (int i = 0; i < graph->outputCount; i++) outputs[i] = TH_runOutput(s, run, i, NULL);
  TH_freeRun(run);
  return !TH_failed();
}
