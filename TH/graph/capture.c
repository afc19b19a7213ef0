/* The recorder that turns a function's ops into a block. */
#include <stdlib.h>

#include "TH/construct.h"
#include "TH/index.h"
#include "core/tensor.h"
#include "global/reshard.h"
#include "global/storage.h"
#include "graph/aliases.h"
#include "graph/backward.h"
#include "graph/borders.h"
#include "graph/evaluate.h"
#include "graph/structure.h"

enum { LARGE_CONSTANT = 1 << 15 };

typedef struct Capture {
  THRecorder recorder;
  THAliases aliases;
  uint32_t start;
  int inputs, outputs;
  int located, evaluated; /* how many instructions have been */
  bool wroteBack, isForExport;
} Capture;

/* It is not in the scope while it is set aside. */
static _Thread_local Capture *current;

static bool follows(const THRecorder *recorder, const THTensor *x) {
  return (void)recorder, TH_isFollowed(x);
}

static THScope *builder(void) { return current->aliases.block->scope; }

static bool checkCapturing(const THScope *s) {
  if (TH_failed()) return false;
  if (!current || s->recorder != &current->recorder) return TH_fail("no graph is being captured");
  return current->recorder.unlocated = true;
}

/* A graph keeps the elements of a small constant, and the making of a large one. */
static bool isWorthMaking(int64_t elements) {
  return elements >= (current->recorder.sizesVary ? 1 : LARGE_CONSTANT);
}

static bool makesConstant(THScope *s, const THCall *c) {
  if (c->op->flags & TH_OP_VIEW) return false;
  for (int i = 0; i < c->inputCount && !current->recorder.sizesVary; i++)
    if (c->in[i] && isWorthMaking(TH_extent(c->in[i]))) return false;
  THCall declared = *c;
  return !TH_declareResults(s, &declared) || isWorthMaking(TH_count(declared.out[0]));
}

static bool isRecorded(THScope *s, const THCall *c) {
  bool recorded = c->op->flags & (TH_OP_RANDOM | TH_OP_PLACES);
  for (int i = 0; i < c->inputCount; i++) recorded |= c->in[i] && TH_isFollowed(c->in[i]);
  return recorded || makesConstant(s, c);
}

/* The values of `count` tensors, in a list for the caller to free. */
static THTensor **readAll(int count, THTensor **tensors) {
  THTensor **values = TH_calloc(count, sizeof(THTensor *));
  for (int i = 0; values && i < count; i++)
    if (tensors[i]) values[i] = TH_readAlias(&current->aliases, tensors[i]);
  return values;
}

/* A view needs no elements, so it is taken as ever, and one of a leaf is right even afterwards. */
static bool applyView(THScope *s, THCall *c) {
  s->recorder = NULL;
  bool ok = TH_applyNow(s, c);
  s->recorder = &current->recorder;
  return ok && (!TH_isFollowed(c->out[0]) || TH_addView(&current->aliases, c));
}

/* The function's tensors get the layout that eager code would see, whatever the values have. */
static bool apply(THScope *s, THCall *c) {
  if (!isRecorded(s, c)) return TH_applyNow(s, c);
  if (c->op->flags & TH_OP_VIEW) return applyView(s, c);
  if (!checkCapturing(s) || !TH_declareResults(s, c)) return false;
  THCall call = {c->op, c->attrs, c->inputCount, readAll(c->inputCount, c->in), {NULL}};
  if (!TH_failed()) builder()->recorder->apply(builder(), &call);
  for (int i = 0; i < TH_resultCount(c) && !TH_failed(); i++)
    TH_bindAlias(&current->aliases, c->out[i], call.out[i]);
  free(call.in);
  return !TH_failed();
}

static bool writeTo(THScope *s, THTensor *x, THTensor *value) {
  bool staysReal = !TH_isFollowed(x) && TH_isLazyConstant(value->storage) &&
                   (!current->recorder.sizesVary || !TH_mayVacate(x->storage));
  if (staysReal) return TH_readable(value) && TH_copy(s, x, value);
  return checkCapturing(s) && TH_writeAlias(&current->aliases, x, value);
}

/* The elements of a new tensor may be anything, so zeros will do. */
static bool make(THTensor *x, const THShape *shape) {
  if (!isWorthMaking(TH_count(&(THTensor){.shape = *shape}))) return false;
  THTensor *zeros = TH_zeros(builder(), x, shape);
  if (zeros && TH_declare(x, x->dtype, shape)) TH_bindAlias(&current->aliases, x, zeros);
  return true;
}

/* A new tensor of the function's that stands for `value`, and is laid out like `like`. */
static THTensor *standFor(THScope *s, THTensor *value, const THTensor *like) {
  THTensor *x = value ? TH_newHeader(s, value->dtype, value->device) : NULL;
  if (!x || !TH_declare(x, value->dtype, &value->shape)) return NULL;
  if (!TH_isContiguous(like)) memcpy(x->stride, like->stride, x->dim * sizeof *x->stride);
  return TH_bindAlias(&current->aliases, x, value) ? x : NULL;
}

static bool checkHasGradient(const THTensor *value) {
  return !TH_failed() &&
         (TH_value(value)->differentiable ||
          TH_fail("%s does not require a gradient; call requireGrad on the model or the input",
                  TH_describe(value)));
}

/* A hook may change a gradient, and only a backward pass of the whole graph stops for one. */
static bool checkUnhooked(const THGradientRequest *r) {
  for (int i = 0; i < r->inputCount; i++) {
    const THCall *c = TH_sourceCall(r->inputs[i]);
    if (c->op == &TH_stateOp && current->aliases.graph->states[TH_slotOf(c)].hooked)
      return TH_fail("in a graph it cannot call the hook of %s", TH_describe(r->inputs[i]));
  }
  return true;
}

static void markSought(const THTensor *value) {
  const THCall *c = TH_sourceCall(value);
  if (c->op == &TH_trackOp) c = TH_sourceCall(c->in[0]);
  THGraph *graph = current->aliases.graph;
  if (c->op == &TH_inputOp) ((Source *)c->attrs)->sought = true;
  if (c->op == &TH_stateOp) graph->states[TH_slotOf(c)].sought = true;
  graph->seeksSources |= TH_isSource(c);
}

/* A gradient that the function is given is placed as suits its tensor. */
static THTensor *standForGradient(THScope *s, THTensor *value, const THTensor *x, bool hasGlobals) {
  THPlacement p;
  TH_placementOf(x, &p);
  p = TH_passedGradient(&p);
  if (value && hasGlobals)
    value = TH_reshard(builder(), value, &value->shape, &(THReshard){TH_ALL_AXES, p, p, p, p});
  THTensor *gradient = standFor(s, value, &(THTensor){0});
  return gradient && TH_markGlobal(gradient, &p) ? gradient : NULL;
}

static bool gradients(THScope *s, const THGradientRequest *given) {
  if (!checkCapturing(s)) return false;
  bool recording = TH_setRecording(s, true);
  THGradientRequest r = *given;
  r.createGraph |= current->isForExport; /* Derivatives then avoid their fused kernels. */
  r.outputs = readAll(r.count, given->outputs);
  r.seeds = readAll(r.count, given->seeds);
  r.inputs = TH_calloc(r.inputCount, sizeof(THTensor *));
  for (int i = 0; i < r.inputCount && !TH_failed(); i++)
    checkHasGradient(r.inputs[i] = TH_targetOfGradient(&current->aliases, given->inputs[i]));
  for (int i = 0; i < r.count && !TH_failed(); i++) checkHasGradient(r.outputs[i]);
  TH_setRecording(s, recording);
  for (int i = 0; i < r.inputCount && !TH_failed(); i++) markSought(r.inputs[i]);
  if (!TH_failed() && checkUnhooked(&r)) TH_gradientsOfValues(builder(), &r);
  bool hasGlobals = TH_hasGlobals(current->aliases.graph, current->aliases.block);
  for (int i = 0; i < r.inputCount && !TH_failed(); i++)
    r.gradients[i] = standForGradient(s, r.gradients[i], given->inputs[i], hasGlobals);
  free(r.outputs), free(r.seeds), free(r.inputs);
  return !TH_failed();
}

bool TH_captureLeaf(THScope *s, THTensor *x) {
  if (!checkCapturing(s)) return false;
  if (x->storage && TH_predatesCapture(x->storage) && x->trace.role != TH_ROLE_DETACHED)
    return TH_fail("requireGrad: %s was made outside the graph, so call it there", TH_describe(x));
  THTensor *plain = TH_detach(s, x);
  TH_setCaptureAside(s, true);
  TH_requireGrad(x, NULL);
  TH_setCaptureAside(s, false);
  return !TH_failed() && (TH_count(x) == 0 || TH_addLeaf(&current->aliases, plain, x));
}

bool TH_isPlaceholder(const THTensor *x) {
  return x->storage && x->storage->source == TH_SOURCE_SYMBOLIC && !TH_isLazyConstant(x->storage);
}

bool TH_isMadeInCapture(const THTensor *x) {
  return current && x->storage && x->storage->birth >= current->start && TH_count(x) > 0;
}

void TH_setCaptureAside(THScope *s, bool aside) {
  if (!current) return;
  s->recorder = aside ? NULL : &current->recorder;
  TH_captureStart = aside ? 0 : current->start;
}

bool TH_beginCapture(THScope *s) {
  if (current) return TH_fail("another graph is being captured");
  if (TH_failed() || !(current = TH_calloc(1, sizeof *current))) return false;
  current->recorder = (THRecorder){gradients, follows, apply, writeTo, make};
  current->aliases = (THAliases){s, TH_newBlock(), TH_newGraph()};
  current->start = __atomic_add_fetch(&TH_captureClock, 1, __ATOMIC_RELAXED);
  __atomic_fetch_add(&TH_openCaptures, 1, __ATOMIC_RELAXED);
  TH_setCaptureAside(s, false);
  if (!TH_failed()) return true;
  TH_endCapture(s, false);
  return false;
}

/* The changes in place come before the outputs, which are the end of a run for its caller. */
static bool writeBackOnce(void) {
  bool done = current->wroteBack;
  current->wroteBack = true;
  return done || TH_writeBack(&current->aliases);
}

THGraph *TH_endCapture(THScope *s, bool wanted) {
  if (!current) return TH_fail("no graph is being captured");
  THGraph *graph = current->aliases.graph;
  THBlock *block = current->aliases.block;
  wanted = wanted && !TH_failed() && writeBackOnce();
  TH_setCaptureAside(s, true);
  __atomic_fetch_sub(&TH_openCaptures, 1, __ATOMIC_RELAXED);
  TH_clearAliases(&current->aliases);
  wanted = wanted && !TH_failed();
  free(current);
  current = NULL;
  for (int i = 0; wanted && i < block->count; i++)
    for (int k = 0; k < TH_resultCount(&block->at[i]->call); k++)
      TH_setSample(&block->at[i]->results[k], NULL);
  if (wanted) TH_sweep(block);
  if (!wanted) TH_freeBlock(block);
  if (wanted && TH_setCaptured(graph, block)) return graph;
  return TH_freeGraph(graph), NULL;
}

void TH_captureForExport(void) {
  if (current) current->isForExport = true;
}

bool TH_isCapturing(const THScope *s) { return current && s->recorder == &current->recorder; }

/* The same, with the elements of `sample` for now. */
static THTensor *standIn(THScope *s, THTensor *value, const THTensor *sample, THCrossing where) {
  if (!value || !TH_setSample(TH_value(value), sample)) return NULL;
  THPlacement p;
  TH_placementOf(sample, &p);
  THTensor *x = standFor(s, value, TH_isLocal(&p) || TH_isDense(sample) ? sample : value);
  return x && TH_markGlobal(x, &p) && TH_addBorder(current->aliases.graph, where, &x->shape, &p)
             ? x
             : NULL;
}

static THTensor *addInput(const THScope *s, const THTensor *example, const THShape *shape) {
  bool tracked = s->recording && TH_requiresGrad(example);
  Source attrs = {current->inputs++, example->dtype, example->device, *shape, .tracked = tracked};
  return TH_applyCall(builder(), &(THCall){&TH_inputOp, &attrs});
}

THTensor *TH_captureInput(THScope *s, THTensor *example) {
  if (!checkCapturing(s)) return NULL;
  THCrossing where = {TH_AT_INPUT, .index = current->inputs};
  return standIn(s, addInput(s, example, &example->shape), example, where);
}

THTensor *TH_captureResizedInput(THScope *s, THTensor *example, const THShape *shape) {
  if (!checkCapturing(s)) return NULL;
  if (TH_globalOf(example)) return TH_fail("the sizes of a global tensor cannot be dynamic");
  if (shape->dim != example->dim)
    return TH_fail("%s cannot stand for the size %s", TH_describe(example),
                   TH_describeShape(shape));
  current->recorder.sizesVary = true;
  THTensor *value = addInput(s, example, shape);
  return value && TH_setSample(TH_value(value), example) ? standFor(s, value, value) : NULL;
}

bool TH_captureOutput(THScope *s, THTensor *x) {
  if (!checkCapturing(s) || !writeBackOnce()) return false;
  TH_apply(builder(), &TH_outputOp, &(Output){current->outputs++},
           TH_readAlias(&current->aliases, x));
  return !TH_failed();
}

void TH_locate(THScope *s, const char *place) {
  if (!s->recorder) return;
  const THBlock *block = current->aliases.block;
  for (; current->located < block->count; current->located++) {
    THInstruction *instruction = block->at[current->located];
    unsigned flags = instruction->call.op->flags;
    if (!(flags & TH_OP_AUXILIARY) || (flags & TH_OP_CHECKS)) instruction->place = strdup(place);
  }
  current->recorder.unlocated = false;
}

void TH_captureAsState(THTensor *x) {
  if (x->storage) x->storage->birth = 0;
}

bool TH_isCaptured(const THScope *s, const THTensor *x) {
  return s->recorder && x->storage && TH_hasAlias(&current->aliases, x->storage);
}

bool TH_wouldTrack(const THScope *s, THTensor *x) {
  if (!TH_isCapturing(s) || !TH_isFollowed(x)) return TH_isTracked(s, x);
  THTensor *value = s->recording && !TH_failed() ? TH_readAlias(&current->aliases, x) : NULL;
  return value && TH_value(value)->differentiable;
}

bool TH_awaitsWrite(const THScope *s, const THTensor *x) {
  return TH_isCaptured(s, x) && TH_hasWrites(&current->aliases, x);
}

/* ---- Calls of the host ---- */

/* Cuts or repeats the example of an input to the sizes that the input has. */
static void resizeSample(THScope *s, THValue *input) {
  THTensor *x = input->sample;
  for (int d = 0; x && d < x->dim; d++) {
    if (x->size[d] == input->tensor.size[d]) continue;
    THTensor *places = TH_range(s, TH_LONG, x->device, 0, 1, input->tensor.size[d]);
    places = TH_addScalar(s, TH_remainderScalar(s, places, (double)x->size[d]), TH_INDEX_BASE);
    x = TH_indexSelect(s, x, d, places);
  }
  if (x && x != input->sample) TH_setSample(input, x);
}

static bool evaluateSoFar(THScope *s) {
  const THBlock *block = current->aliases.block;
  THScope *plain = TH_newScope();
  TH_setCaptureAside(s, true);
  for (; !TH_failed() && current->evaluated < block->count; current->evaluated++) {
    THInstruction *instruction = block->at[current->evaluated];
    const THCall *c = &instruction->call;
    if (c->op == &TH_inputOp) resizeSample(plain, instruction->results);
    if (!TH_isSource(c) && !(c->op->flags & TH_OP_EFFECT)) TH_evaluate(plain, instruction);
  }
  TH_setCaptureAside(s, false);
  TH_freeScope(plain);
  return !TH_failed();
}

THTensor *TH_sampleOf(THScope *s, THTensor *x, bool *tracked) {
  THTensor *value = checkCapturing(s) ? TH_readAlias(&current->aliases, x) : NULL;
  if (!value || !evaluateSoFar(s)) return NULL;
  *tracked = TH_value(value)->differentiable;
  return TH_detach(s, TH_value(value)->sample);
}

bool TH_captureCall(THScope *s, int call, int argumentCount, THTensor **arguments, int resultCount,
                    THTensor **results) {
  if (!checkCapturing(s)) return false;
  Host request = {TH_NEED_CALL, call};
  for (int i = 0; i < resultCount; i++)
    request.tracked |= s->recording && TH_requiresGrad(results[i]);
  THTensor **values = readAll(argumentCount, arguments);
  THTensor *token = TH_askHost(builder(), request, NULL, argumentCount, values);
  free(values);
  for (int i = 0; i < resultCount && !TH_failed(); i++) {
    THTensor *value = TH_askHost(builder(), (Host){TH_NEED_RESULT, call, i}, results[i], 1, &token);
    results[i] = standIn(s, value, results[i], (THCrossing){TH_NEED_RESULT, call, i, TH_ANSWER});
  }
  return !TH_failed();
}
