/* The memory planner. Each value that is no view starts with a buffer of its own. Going through the
 * block in order, a value then moves in with an operand that dies as it is made, or straight into
 * the tensor that it would be copied to. What remains is packed into the arena. */
#include "graph/plan.h"

#include <stdlib.h>

#include "core/storage.h"
#include "graph/structure.h"
#include "ops/fused.h"

typedef enum Action { RUN, SKIP, RUN_ADDING } Action;

typedef struct Planner {
  THPlan *plan;
  int *touched;    /* for each buffer, the latest instruction so far that has used it */
  Action *actions; /* for each instruction */
} Planner;

static THBuffer *bufferOf(const THPlan *plan, const THTensor *x) {
  int *link = &plan->bufferOf[TH_value(x)->memory->id];
  while (plan->bufferOf[*link] != *link) *link = plan->bufferOf[*link];
  return &plan->buffers[*link];
}

static int *touchOf(const Planner *p, const THBuffer *buffer) {
  return &p->touched[buffer - p->plan->buffers];
}

static bool isStep(const THInstruction *instruction) {
  const THCall *c = &instruction->call;
  return !(c->op->flags & TH_OP_VIEW) && !TH_isSource(c) && !TH_isHoisted(instruction);
}

static THHome homeOf(const THInstruction *instruction) {
  const THOp *op = instruction->call.op;
  if (op->flags & TH_OP_VIEW) return TH_HOME_NONE;
  if (op == &TH_inputOp) return TH_HOME_INPUT;
  if (op == &TH_stateOp) return TH_HOME_STATE;
  return TH_isHoisted(instruction) ? TH_HOME_HOISTED : TH_HOME_ARENA;
}

static void findLifetimes(Planner *p) {
  THPlan *plan = p->plan;
  const THBlock *block = plan->block;
  for (int id = 0; id < plan->tensorCount; id++) plan->bufferOf[id] = id, p->touched[id] = -1;
  for (int i = 0; i < block->count; i++) {
    THInstruction *instruction = block->at[i];
    const THCall *c = &instruction->call;
    p->actions[i] = isStep(instruction) ? RUN : SKIP;
    for (int k = 0; k < TH_resultCount(c); k++) {
      THValue *value = &instruction->results[k];
      plan->buffers[value->id] =
          (THBuffer){homeOf(instruction), TH_isSource(c) ? TH_slotOf(c) : 0, value, 0, i, i};
    }
    plan->writesSources |= TH_isSource(c) && ((const Source *)c->attrs)->written;
    if (c->op == &TH_inputOp) plan->inputs[TH_slotOf(c)] = instruction->results;
    if (c->op == &TH_outputOp)
      plan->buffers[block->valueCount + TH_slotOf(c)] =
          (THBuffer){TH_HOME_OUTPUT, TH_slotOf(c), TH_value(c->in[0]), 0, i, i};
    for (int k = 0; k < c->inputCount && p->actions[i] == RUN; k++)
      if (c->in[k]) bufferOf(plan, c->in[k])->last = i;
  }
  /* What only hoisted work needs is no business of a run. */
  for (THBuffer *b = plan->buffers; b < plan->buffers + block->valueCount; b++) {
    if (!b->value->fixed || b->last > b->first || b->home == TH_HOME_STATE) continue;
    b->home = TH_HOME_NONE;
    p->actions[b->first] = SKIP;
  }
}

static void moveIn(Planner *p, THBuffer *guest, THBuffer *host) {
  p->plan->bufferOf[guest - p->plan->buffers] = (int)(host - p->plan->buffers);
  guest->home = TH_HOME_NONE;
  host->last = (int)TH_max(host->last, guest->last);
}

/* Whether x is all of a buffer in the arena that nothing needs after `position`, and lies in it as
 * `like` would. */
static bool isSpent(const THPlan *plan, const THTensor *x, int position, const THTensor *like) {
  const THBuffer *buffer = bufferOf(plan, x);
  return buffer->home == TH_HOME_ARENA && buffer->last == position && x->offset == 0 &&
         x->dtype == like->dtype && TH_sameLayout(x, like) && TH_isDense(x) &&
         TH_bytesOf(TH_value(x)) == TH_bytesOf(buffer->value);
}

static bool mayOverwrite(const THPlan *plan, const THInstruction *instruction, int input) {
  const THCall *c = &instruction->call;
  for (int i = 0; i < c->inputCount; i++) {
    if (!c->in[i] || bufferOf(plan, c->in[i]) != bufferOf(plan, c->in[input])) continue;
    if (i >= TH_MAX_READERS || !(c->op->overwrites & TH_IN(i)) ||
        !isSpent(plan, c->in[i], instruction->position, c->out[0]))
      return false;
  }
  return true;
}

static void workInPlace(Planner *p, const THInstruction *instruction) {
  const THCall *c = &instruction->call;
  for (int i = 0; i < TH_min(c->inputCount, TH_MAX_READERS); i++) {
    if (!c->in[i] || !mayOverwrite(p->plan, instruction, i)) continue;
    moveIn(p, bufferOf(p->plan, c->out[0]), bufferOf(p->plan, c->in[i]));
    return;
  }
}

/* Has the op that computes `term` add it to `total`, in place of the instruction at `position`. */
static bool addDirectly(Planner *p, int position, const THTensor *total, const THTensor *term) {
  THBuffer *from = bufferOf(p->plan, term), *to = bufferOf(p->plan, total);
  if (!isSpent(p->plan, term, position, total) || *touchOf(p, from) != from->first ||
      *touchOf(p, to) >= from->first || p->actions[from->first] != RUN ||
      !(from->value->source->call.op->flags & TH_OP_CAN_ADD))
    return false;
  p->actions[from->first] = RUN_ADDING;
  p->actions[position] = SKIP;
  moveIn(p, from, to);
  return true;
}

static bool foldSum(Planner *p, const THInstruction *instruction) {
  const THCall *c = &instruction->call;
  for (int i = 0; i < 2 && TH_rowOf(c->op, c->attrs).row == TH_ROW_add; i++) {
    if (!isSpent(p->plan, c->in[i], instruction->position, c->out[0]) ||
        !addDirectly(p, instruction->position, c->in[i], c->in[1 - i]))
      continue;
    moveIn(p, bufferOf(p->plan, c->out[0]), bufferOf(p->plan, c->in[i]));
    return true;
  }
  return false;
}

/* Whether the op that makes `value` may write it over what it reads of `like`, as in a running
 * average. */
static bool mayUpdate(const Planner *p, const THValue *value, const THTensor *like) {
  const THCall *c = &value->source->call;
  if (value != value->source->results || !TH_sameLayout(c->out[0], like)) return false;
  for (int i = 0; i < c->inputCount; i++)
    if (c->in[i] && bufferOf(p->plan, c->in[i]) == bufferOf(p->plan, like) &&
        (c->in[i] != like || i >= TH_MAX_READERS || !(c->op->overwrites & TH_IN(i))))
      return false;
  return p->actions[value->source->position] == RUN;
}

/* Has x computed in `target`, which is laid out as `like`, in place of being copied there. */
static void elideCopy(Planner *p, int position, THBuffer *target, const THTensor *like,
                      const THTensor *x) {
  THBuffer *buffer = bufferOf(p->plan, x);
  int touched = *touchOf(p, target);
  if (!isSpent(p->plan, x, position, like) || touched > buffer->first ||
      (touched == buffer->first && !mayUpdate(p, buffer->value, like)))
    return;
  p->actions[position] = SKIP;
  moveIn(p, buffer, target);
}

static void share(Planner *p, const THInstruction *instruction) {
  THPlan *plan = p->plan;
  const THCall *c = &instruction->call;
  int position = instruction->position;
  if (c->op == &TH_outputOp) {
    int id = plan->block->valueCount + TH_slotOf(c);
    elideCopy(p, position, &plan->buffers[id], &plan->tensors[id], c->in[0]);
  } else if (c->op == &TH_writeOp) {
    elideCopy(p, position, bufferOf(plan, c->in[0]), c->in[0], c->in[1]);
  } else if (c->op == &TH_accumulateOp) {
    addDirectly(p, position, c->in[0], c->in[1]);
  } else if (!foldSum(p, instruction)) {
    workInPlace(p, instruction);
  }
  for (int i = 0; i < c->inputCount; i++)
    if (c->in[i]) *touchOf(p, bufferOf(plan, c->in[i])) = position;
  for (int i = 0; i < TH_resultCount(c); i++) *touchOf(p, bufferOf(plan, c->out[i])) = position;
}

/* A run points the storages at its memory. A view shares that of the value that it is a view of. */
static void makeTensors(THPlan *plan) {
  for (int id = 0; id < plan->tensorCount; id++) {
    const THValue *value = plan->buffers[id].value;
    THTensor *x = &plan->tensors[id];
    *x = value->tensor;
    bool isOutput = id >= plan->block->valueCount;
    if (isOutput) TH_declare(x, x->dtype, &value->tensor.shape), x->offset = 0;
    x->storage = &plan->storages[isOutput ? id : value->memory->id];
    plan->storages[id] = (THStorage){NULL,
                                     TH_extent(x),
                                     x->dtype,
                                     x->device,
                                     .references = TH_HOLDER,
                                     .source = TH_SOURCE_FOREIGN};
  }
}

static void makeSteps(const Planner *p) {
  THPlan *plan = p->plan;
  THTensor **operand = plan->operands;
  for (int i = 0; i < plan->block->count; i++) {
    const THCall *c = &plan->block->at[i]->call;
    if (p->actions[i] == SKIP) continue;
    THCall call = {c->op, c->attrs, 0, operand, .adding = p->actions[i] == RUN_ADDING};
    if (c->op == &TH_outputOp) {
      call.op = &TH_writeOp;
      *operand++ = &plan->tensors[plan->block->valueCount + TH_slotOf(c)];
    }
    for (int k = 0; k < c->inputCount; k++)
      *operand++ = c->in[k] ? &plan->tensors[TH_value(c->in[k])->id] : NULL;
    call.inputCount = (int)(operand - call.in);
    for (int k = 0; k < TH_resultCount(c); k++)
      call.out[k] = &plan->tensors[TH_value(c->out[k])->id];
    plan->steps[plan->stepCount++] = (THPlanStep){call, plan->block->at[i]};
  }
}

static bool allocateLists(Planner *p) {
  THPlan *plan = p->plan;
  const THBlock *block = plan->block;
  size_t operands = 0, inputs = 0;
  plan->tensorCount = block->valueCount;
  for (int i = 0; i < block->count; i++) {
    operands += block->at[i]->call.inputCount + 1;
    inputs += block->at[i]->call.op == &TH_inputOp;
    plan->tensorCount += block->at[i]->call.op == &TH_outputOp;
  }
  plan->inputs = TH_calloc(inputs, sizeof(THValue *));
  plan->buffers = TH_calloc(plan->tensorCount, sizeof *plan->buffers);
  plan->bufferOf = TH_calloc(plan->tensorCount, sizeof *plan->bufferOf);
  plan->storages = TH_calloc(plan->tensorCount, sizeof *plan->storages);
  plan->tensors = TH_calloc(plan->tensorCount, sizeof *plan->tensors);
  plan->steps = TH_calloc(block->count, sizeof *plan->steps);
  plan->operands = TH_calloc(operands, sizeof(THTensor *));
  p->touched = TH_calloc(plan->tensorCount, sizeof *p->touched);
  p->actions = TH_calloc(block->count, sizeof *p->actions);
  return !TH_failed();
}

THPlan *TH_newPlan(THBlock *block, bool reuse, const THGraphStats *stats) {
  THPlan *plan = TH_calloc(1, sizeof *plan);
  if (!plan) return TH_freeBlock(block), NULL;
  plan->block = block;
  plan->stats = *stats;
  Planner p = {plan};
  if (allocateLists(&p)) {
    findLifetimes(&p);
    makeTensors(plan);
    for (const THBuffer *b = plan->buffers; b < plan->buffers + plan->tensorCount; b++) {
      int64_t *total =
          b->home == TH_HOME_HOISTED ? &plan->stats.hoistedBytes : &plan->stats.naiveBytes;
      if (b->home == TH_HOME_ARENA || b->home == TH_HOME_HOISTED) *total += TH_roomFor(b);
    }
    for (int i = 0; reuse && i < block->count; i++)
      if (p.actions[i] == RUN) share(&p, block->at[i]);
    for (int id = 0; id < block->valueCount; id++)
      plan->bufferOf[id] = (int)(bufferOf(plan, &plan->buffers[id].value->tensor) - plan->buffers);
    makeSteps(&p);
  }
  free(p.touched);
  free(p.actions);
  if (!TH_failed() && TH_chooseLanes(plan) && TH_packArena(plan, reuse) && TH_planHoisting(plan))
    return plan;
  return TH_freePlan(plan), NULL;
}

void TH_freePlan(THPlan *plan) {
  if (!plan) return;
  TH_freeSegments(plan->segments);
  TH_freeBlock(plan->block);
  free(plan->inputs);
  free(plan->buffers);
  free(plan->bufferOf);
  free(plan->storages);
  free(plan->tensors);
  free(plan->steps);
  free(plan->operands);
  free(plan->hoistedUntil);
  free(plan->origins);
  free(plan);
}
