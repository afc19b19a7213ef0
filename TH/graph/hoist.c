/* What follows from the states alone, such as a folded and packed weight, is computed ahead of the
 * runs, and again whenever one of those states has been written. */
#include "core/storage.h"
#include "graph/evaluate.h"
#include "graph/graph.h"
#include "graph/plan.h"
#include "graph/structure.h"

/* In `hoistedUntil`, which otherwise has the position of a value's last use in hoisted work. */
enum { UNUSED = 0, KEPT = INT32_MAX };

/* Filling memory is as quick as reading it, and lets the memory be used for something else. */
bool TH_isHoisted(const THInstruction *instruction) {
  const THCall *c = &instruction->call;
  return TH_resultCount(c) > 0 && instruction->results->fixed && !TH_isOp(c, "full");
}

static bool isNeeded(const THPlan *plan, const THInstruction *instruction) {
  for (int i = 0; i < TH_resultCount(&instruction->call); i++)
    if (plan->hoistedUntil[instruction->results[i].id] != UNUSED) return true;
  return false;
}

bool TH_planHoisting(THPlan *plan) {
  const THBlock *block = plan->block;
  int *until = plan->hoistedUntil = TH_calloc(block->valueCount, sizeof *until);
  if (!until) return false;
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
static uint64_t stampOf(const THGraph *graph) {
  const THPlan *plan = graph->plan;
  uint64_t stamp = 1;
  for (int id = 0; id < plan->block->valueCount; id++) {
    if (plan->buffers[id].home != TH_HOME_STATE || plan->hoistedUntil[id] == UNUSED) continue;
    const THStorage *storage = graph->states[plan->buffers[id].slot].tensor.storage;
    if (storage) stamp += TH_versionOf(storage);
  }
  return stamp;
}

static void compute(THScope *s, const THGraph *graph, THInstruction *instruction) {
  const THCall *c = &instruction->call;
  const int *until = graph->plan->hoistedUntil;
  if (c->op == &TH_stateOp)
    TH_setSample(instruction->results, &graph->states[TH_slotOf(c)].tensor);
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

bool TH_hoist(THGraph *graph) {
  THPlan *plan = graph->plan;
  uint64_t stamp = stampOf(graph);
  if (stamp == plan->hoistedStamp) return true;
  THScope *s = TH_newScope();
  for (int i = 0; i < plan->block->count && !TH_failed(); i++)
    if (isNeeded(plan, plan->block->at[i])) compute(s, graph, plan->block->at[i]);
  TH_freeScope(s);
  plan->hoistings++;
  plan->hoistedStamp = TH_failed() ? 0 : stamp;
  return !TH_failed();
}
