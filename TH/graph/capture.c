/* The recorder that turns a function's ops into a block. */
#include <stdlib.h>

#include "core/tensor.h"
#include "graph/aliases.h"
#include "graph/evaluate.h"
#include "graph/structure.h"

typedef struct Capture {
  THRecorder recorder;
  THAliases aliases;
  uint32_t start;
  int inputs, outputs;
  int located, evaluated; /* how many instructions have been */
  bool wroteBack;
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

static bool isRecorded(const THCall *c) {
  bool recorded = c->op->flags & TH_OP_RANDOM;
  for (int i = 0; i < c->inputCount; i++) recorded |= c->in[i] && TH_isFollowed(c->in[i]);
  return recorded;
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
  if (!isRecorded(c)) return TH_applyNow(s, c);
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
  return checkCapturing(s) && TH_writeAlias(&current->aliases, x, value);
}

void TH_setCaptureAside(THScope *s, bool aside) {
  if (!current) return;
  s->recorder = aside ? NULL : &current->recorder;
  TH_captureStart = aside ? 0 : current->start;
}

bool TH_beginCapture(THScope *s) {
  if (current) return TH_fail("another graph is being captured");
  if (TH_failed() || !(current = TH_calloc(1, sizeof *current))) return false;
  current->recorder = (THRecorder){follows, apply, writeTo};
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

bool TH_isCapturing(const THScope *s) { return current && s->recorder == &current->recorder; }

/* A new tensor of the function's that stands for `value`. It is laid out like `sample`, and has its
 * elements for now. */
static THTensor *standIn(THScope *s, THTensor *value, const THTensor *sample) {
  THTensor *x = value ? TH_newHeader(s, value->dtype, value->device) : NULL;
  if (!x || !TH_setSample(TH_value(value), sample) || !TH_declare(x, value->dtype, &value->shape))
    return NULL;
  if (!TH_isContiguous(sample)) memcpy(x->stride, sample->stride, x->dim * sizeof *x->stride);
  return TH_bindAlias(&current->aliases, x, value) ? x : NULL;
}

THTensor *TH_captureInput(THScope *s, THTensor *example) {
  if (!checkCapturing(s)) return NULL;
  bool tracked = s->recording && TH_requiresGrad(example);
  Source attrs = {current->inputs++, example->dtype, example->device, example->shape,
                  .tracked = tracked};
  return standIn(s, TH_applyCall(builder(), &(THCall){&TH_inputOp, &attrs}), example);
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

static bool evaluateSoFar(THScope *s) {
  const THBlock *block = current->aliases.block;
  THScope *plain = TH_newScope();
  TH_setCaptureAside(s, true);
  for (; !TH_failed() && current->evaluated < block->count; current->evaluated++) {
    THInstruction *instruction = block->at[current->evaluated];
    const THCall *c = &instruction->call;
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
    results[i] = standIn(s, value, results[i]);
  }
  return !TH_failed();
}
