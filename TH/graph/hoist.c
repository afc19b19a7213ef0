/* What follows from the states alone, such as a folded and packed weight, is computed ahead of the
 * runs, and again whenever one of those states has been written. The plans of a family, such as
 * those of one model for many sizes of batch, hold one copy of it between them. */
#include <stdlib.h>

#include "core/storage.h"
#include "core/table.h"
#include "graph/evaluate.h"
#include "graph/family.h"
#include "graph/plan.h"
#include "graph/structure.h"
#include "ops/known.h"

/* In `hoistedUntil`, which otherwise has the position of a value's last use in hoisted work. */
enum { UNUSED = 0, KEPT = INT32_MAX };

/* The latest plans of a family keep all that they have hoisted, and the others this much. */
enum { WHOLE_PLANS = 4, SPARE_BYTES = 16 << 20 };

/* Filling memory is as quick as reading it, and lets the memory be used for something else. */
bool TH_isHoisted(const THInstruction *instruction) {
  const THCall *c = &instruction->call;
  return TH_resultCount(c) > 0 && instruction->results->fixed && c->op != &TH_fullOp;
}

static bool isNeeded(const THPlan *plan, const THInstruction *instruction) {
  for (int i = 0; i < TH_resultCount(&instruction->call); i++)
    if (plan->hoistedUntil[instruction->results[i].id] != UNUSED) return true;
  return false;
}

bool TH_planHoisting(THPlan *plan) {
  const THBlock *block = plan->block;
  int *until = plan->hoistedUntil = TH_calloc(block->valueCount, sizeof *until);
  plan->origins = TH_calloc(block->valueCount, sizeof *plan->origins);
  if (TH_failed()) return false;
  for (int id = 0; id < block->valueCount; id++)
    if (plan->buffers[id].home == TH_HOME_HOISTED) until[id] = KEPT;
  for (int i = block->count - 1; i >= 0; i--) {
    const THCall *c = &block->at[i]->call;
    for (int k = 0; k < c->inputCount && isNeeded(plan, block->at[i]); k++)
      if (c->in[k] && until[TH_value(c->in[k])->id] == UNUSED) until[TH_value(c->in[k])->id] = i;
  }
  return true;
}

/* Versions only rise, so their sum changes with any of them. It is never 0. */
static uint64_t stampOf(const THPlan *plan) {
  uint64_t stamp = 1;
  for (int id = 0; id < plan->block->valueCount; id++) {
    if (plan->buffers[id].home != TH_HOME_STATE || plan->hoistedUntil[id] == UNUSED) continue;
    const THStorage *storage = plan->graph->states[plan->buffers[id].slot].tensor.storage;
    if (storage) stamp += TH_versionOf(storage);
  }
  return stamp;
}

static void compute(THScope *s, const THPlan *plan, THInstruction *instruction) {
  const THCall *c = &instruction->call;
  const int *until = plan->hoistedUntil;
  if (c->op == &TH_stateOp)
    TH_setSample(instruction->results, &plan->graph->states[TH_slotOf(c)].tensor);
  else
    TH_evaluate(s, instruction);
  for (int i = 0; i < TH_resultCount(c) && !TH_failed(); i++) {
    THValue *value = &instruction->results[i];
    if (until[value->id] == KEPT && !TH_sameLayout(value->sample, &value->tensor))
      TH_setError(TH_INVALID, "%s: the result is not laid out as was planned", c->op->name);
    if (until[value->id] == UNUSED) TH_setSample(value, NULL);
  }
  for (int i = 0; i < c->inputCount; i++)
    if (c->in[i] && until[TH_value(c->in[i])->id] == instruction->position)
      TH_setSample(TH_value(c->in[i]), NULL);
}

/* ---- Sharing ---- */

static uint64_t originOfState(const THTensor *x) {
  int64_t facts[] = {(intptr_t)x->storage, x->storage ? TH_versionOf(x->storage) : 0, x->offset};
  uint64_t hash = TH_hash(TH_hash(0, facts, sizeof facts), x->size, x->dim * sizeof *x->size);
  return TH_hash(hash, x->stride, x->dim * sizeof *x->stride);
}

/* A value's origin is a hash of all that goes into it, down to the versions of the states. */
static void findOrigins(const THPlan *plan, const THInstruction *instruction) {
  const THCall *c = &instruction->call;
  uint64_t *origins = plan->origins, hash = TH_hash(0, &c->op, sizeof(void *));
  if (c->op == &TH_stateOp)
    hash = originOfState(&plan->graph->states[TH_slotOf(c)].tensor);
  else if (c->op->attrs)
    hash = TH_hash(hash, c->attrs, c->op->attrs->size);
  for (int i = 0; i < c->inputCount; i++)
    hash = TH_hash(hash, c->in[i] ? &origins[TH_value(c->in[i])->id] : &(uint64_t){0}, sizeof hash);
  for (int i = 0; i < TH_resultCount(c); i++)
    origins[instruction->results[i].id] = TH_hash(hash, &i, sizeof i);
}

static void dropSamples(THPlan *plan, bool evenKept) {
  for (int id = 0; id < plan->block->valueCount; id++)
    if (evenKept || plan->hoistedUntil[id] != KEPT) TH_setSample(plan->buffers[id].value, NULL);
}

static bool fits(const void *sample, const void *value) {
  const THTensor *x = sample, *like = value;
  return x->dtype == like->dtype && x->device == like->device && TH_sameLayout(x, like);
}

/* Has a plan hoist anew before its next run, unless one waits. */
static void letGo(THPlan *plan) {
  if (plan->hoistedStamp == 0 || plan->runs > 0) return;
  dropSamples(plan, true);
  plan->hoistedStamp = 0;
}

static int64_t unsharedBytes(const THPlan *plan) {
  int64_t bytes = 0;
  for (int id = 0; plan->hoistedStamp != 0 && id < plan->block->valueCount; id++) {
    const THValue *value = plan->buffers[id].value;
    if (plan->hoistedUntil[id] == KEPT && value->sample->storage &&
        TH_hasOneHolder(value->sample->storage))
      bytes += TH_bytesOf(value);
  }
  return bytes;
}

/* What a plan shares with no other is for its own sizes, as a mask is. */
static void trim(const THFamily *family) {
  int64_t plans = 0, bytes = 0;
  for (THPlan *plan = family->latest; plan; plan = plan->older) {
    int64_t own = ++plans > WHOLE_PLANS ? unsharedBytes(plan) : 0;
    if (own > 0 && (bytes += own) > SPARE_BYTES) letGo(plan);
  }
}

/* Lists what a sibling holds, by origin. If that is out of date it is let go. */
static void offer(THPlan *plan, THTable *offers) {
  if (plan->hoistedStamp != stampOf(plan)) letGo(plan);
  if (plan->hoistedStamp == 0) return;
  for (int id = 0; id < plan->block->valueCount; id++) {
    THTensor *sample = plan->buffers[id].value->sample;
    if (plan->hoistedUntil[id] == KEPT && !TH_lookUp(offers, plan->origins[id], fits, sample))
      TH_enter(offers, plan->origins[id], sample);
  }
}

/* Takes what the siblings have, and marks the positions of the work that is left. */
static void borrow(THPlan *plan, bool *left) {
  THTable offers = {0};
  for (THPlan *sibling = plan->graph->family->latest; sibling; sibling = sibling->older)
    if (sibling != plan) offer(sibling, &offers);
  for (int id = 0; id < plan->block->valueCount; id++) {
    THValue *value = plan->buffers[id].value;
    if (plan->hoistedUntil[id] != KEPT) continue;
    const THTensor *sample = TH_lookUp(&offers, plan->origins[id], fits, value);
    TH_setSample(value, sample);
    left[value->source->position] |= !sample;
  }
  TH_clearTable(&offers, NULL);
  for (int i = plan->block->count - 1; i >= 0; i--) {
    const THCall *c = &plan->block->at[i]->call;
    for (int k = 0; left[i] && k < c->inputCount; k++) {
      const THValue *value = TH_value(c->in[k]);
      if (value && plan->hoistedUntil[value->id] != KEPT) left[value->source->position] = true;
    }
  }
}

bool TH_hoist(THPlan *plan) {
  const THBlock *block = plan->block;
  uint64_t stamp = stampOf(plan);
  if (stamp == plan->hoistedStamp) return true;
  for (int i = 0; i < block->count; i++)
    if (isNeeded(plan, block->at[i])) findOrigins(plan, block->at[i]);
  THScope *s = TH_newScope();
  bool *left = TH_calloc(block->count, sizeof *left);
  if (left) borrow(plan, left);
  for (int i = 0; left && i < block->count && !TH_failed(); i++)
    if (left[i]) compute(s, plan, block->at[i]);
  dropSamples(plan, false);
  free(left);
  TH_freeScope(s);
  plan->hoistings++;
  plan->hoistedStamp = TH_failed() ? 0 : stamp;
  trim(plan->graph->family);
  return !TH_failed();
}
