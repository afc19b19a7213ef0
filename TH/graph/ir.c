#include "graph/ir.h"

#include <stdlib.h>

#include "core/tensor.h"
#include "graph/attributes.h"
#include "graph/backward.h"
#include "graph/structure.h"
#include "ops/known.h"

static void freeInstruction(THInstruction *instruction) {
  for (int i = 0; i < TH_resultCount(&instruction->call); i++) {
    THTensor *sample = instruction->results[i].sample;
    if (sample) TH_clear(sample);
    free(sample);
  }
  for (THFormula *formula = instruction->formulas, *next; formula; formula = next)
    next = formula->next, free(formula);
  free(instruction->place);
  free(instruction);
}

bool TH_addFormula(THInstruction *instruction, size_t offset, const char *text) {
  size_t bytes = strlen(text) + 1;
  THFormula *formula = TH_calloc(1, sizeof *formula + bytes);
  if (!formula) return false;
  *formula = (THFormula){instruction->formulas, offset};
  memcpy(formula->text, text, bytes);
  instruction->formulas = formula;
  return true;
}

/* An instruction with room for its results, then for its inputs and its attributes. */
static THInstruction *newInstruction(const THCall *c) {
  size_t valueBytes = TH_resultCount(c) * sizeof(THValue);
  size_t inputBytes = c->inputCount * sizeof(THTensor *);
  size_t attrBytes = c->op->attrs ? c->op->attrs->size : 0;
  THInstruction *instruction =
      TH_calloc(1, sizeof *instruction + valueBytes + inputBytes + attrBytes);
  if (!instruction) return NULL;
  THTensor **in = (THTensor **)((char *)instruction->results + valueBytes);
  instruction->call = (THCall){c->op, in + c->inputCount, c->inputCount, in, {NULL}};
  if (attrBytes) TH_copyAttributes(c->op->attrs, in + c->inputCount, c->attrs);
  return instruction;
}

/* The value that a header stands for. Each has a storage of its own, even if it is a view. */
static THTensor *operand(THScope *s, const THCall *c, int i) {
  const THStorage *storage = c->in[i]->storage;
  if (!storage || storage->source != TH_SOURCE_SYMBOLIC)
    return TH_fail("%s is no value of the graph", TH_describe(c->in[i]));
  THTensor *x = (THTensor *)((char *)storage - offsetof(THValue, storage));
  return i < TH_MAX_READERS && (c->op->contiguous & TH_IN(i)) ? TH_contiguous(s, x) : x;
}

static bool declareValues(THInstruction *instruction) {
  THCall *c = &instruction->call;
  THDevice device = TH_commonDevice(c);
  if (device < 0) return false;
  for (int i = 0; i < TH_resultCount(c); i++) {
    THValue *value = &instruction->results[i];
    value->source = instruction;
    value->memory = value;
    value->storage = (THStorage){.source = TH_SOURCE_SYMBOLIC, .references = TH_HOLDER};
    TH_init(c->out[i] = &value->tensor, TH_BYTE, device);
    value->tensor.storage = &value->storage;
  }
  if (c->op->flags & TH_OP_VIEW) {
    THTensor *view = &instruction->results->tensor;
    view->dtype = c->in[0]->dtype;
    TH_copyGeometry(view, c->in[0]);
    instruction->results->memory = TH_value(c->in[0])->memory;
  }
  return TH_checkCall(c);
}

static void classify(const THBlock *block, THInstruction *instruction) {
  const THCall *c = &instruction->call;
  bool tracked = TH_startsGradient(c), fixed = !TH_hasEffect(c) && !TH_variesByRun(c);
  int depth = fixed && !TH_isSource(c);
  for (int i = 0; i < c->inputCount; i++) {
    const THValue *value = TH_value(c->in[i]);
    if (!value) continue;
    fixed &= value->fixed;
    tracked |= TH_passesGradient(c, i) && value->differentiable;
    depth = depth > 0 && value->depth > 0 ? (int)TH_max(depth, value->depth + 1) : 0;
  }
  for (int i = 0; i < TH_resultCount(c); i++) {
    THValue *value = &instruction->results[i];
    value->fixed = fixed;
    value->depth = depth;
    value->differentiable = tracked && !block->differentiated && TH_takesGradient(c, i);
  }
}

static void number(THBlock *block, int position) {
  THInstruction *instruction = block->at[position];
  instruction->position = position;
  for (int i = 0; i < TH_resultCount(&instruction->call); i++)
    instruction->results[i].id = block->valueCount++;
}

static bool append(THBlock *block, THInstruction *instruction) {
  if (!TH_makeRoom(&block->at, sizeof *block->at, block->count, &block->room)) return false;
  if (block->place && !(instruction->place = TH_copyText(block->place))) return false;
  block->at[block->count] = instruction;
  number(block, block->count++);
  classify(block, instruction);
  return true;
}

static bool emit(THScope *s, THCall *c) {
  THInstruction *instruction = newInstruction(c);
  if (!instruction) return false;
  for (int i = 0; i < c->inputCount; i++)
    if (c->in[i]) instruction->call.in[i] = operand(s, c, i);
  if (TH_failed() || !declareValues(instruction) || !append((THBlock *)s->recorder, instruction)) {
    freeInstruction(instruction);
    return false;
  }
  memcpy(c->out, instruction->call.out, sizeof c->out);
  return true;
}

/* To the ops, values are untracked. So a derivative takes the form that is fastest to run. */
static bool followsNothing(const THRecorder *recorder, const THTensor *x) {
  (void)recorder, (void)x;
  return false;
}

static THTensor *detach(THScope *s, THTensor *x) {
  return ((THBlock *)s->recorder)->differentiated ? x : TH_apply(s, &TH_detachOp, NULL, x, NULL);
}

THBlock *TH_newBlock(void) {
  THBlock *block = TH_calloc(1, sizeof *block);
  if (!block || !(block->scope = TH_newScope())) return free(block), NULL;
  block->recorder = (THRecorder){TH_gradientsOfValues, followsNothing, emit, .detach = detach};
  block->scope->recorder = &block->recorder;
  block->scope->recording = false;
  return block;
}

void TH_freeBlock(THBlock *block) {
  if (!block) return;
  TH_freeScope(block->scope);
  for (int i = 0; i < block->count; i++) freeInstruction(block->at[i]);
  free(block->at);
  free(block);
}

void TH_renumber(THBlock *block) {
  block->valueCount = 0;
  for (int i = 0; i < block->count; i++) number(block, i);
}

static bool isLive(const THInstruction *instruction) {
  const THCall *c = &instruction->call;
  bool live = TH_hasEffect(c) || c->op == &TH_inputOp;
  for (int i = 0; i < TH_resultCount(c); i++) live |= instruction->results[i].uses > 0;
  return live;
}

void TH_sweep(THBlock *block) {
  TH_release(block->scope, 0);
  for (int i = 0; i < block->count; i++)
    for (int k = 0; k < TH_resultCount(&block->at[i]->call); k++) block->at[i]->results[k].uses = 0;
  int first = block->count;
  for (int i = block->count - 1; i >= 0; i--) {
    THInstruction *instruction = block->at[i];
    if (!isLive(instruction)) {
      freeInstruction(instruction);
      continue;
    }
    for (int k = 0; k < instruction->call.inputCount; k++)
      if (instruction->call.in[k]) TH_value(instruction->call.in[k])->uses++;
    block->at[--first] = instruction;
  }
  block->count -= first;
  for (int i = 0; i < block->count; i++) block->at[i] = block->at[first + i];
  TH_renumber(block);
}

THTensor *TH_reapply(THScope *s, THCall *c) {
  if (TH_failed()) return NULL;
  if (c->op == &TH_viewOp && c->in[0]) return c->out[0] = TH_reshape(s, c->in[0], c->attrs);
  return TH_applyCall(s, c);
}
