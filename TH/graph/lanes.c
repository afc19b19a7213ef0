/* A recording has two lanes, which the device runs side by side. The second takes small steps that
 * nothing waits for, such as a weight's gradient or a running average. A step waits for those in
 * the other lane whose memory it shares, so the choice of lanes can change only the speed. */
#include <stdlib.h>

#include "graph/plan.h"
#include "graph/structure.h"

enum {
  MOST_STEPS_LEFT = 2,   /* from a step aside to the state that it ends in, itself included */
  MOST_BYTES = 64 << 20, /* of its tensors. A larger one fills the device by itself */
  MOST_COMPARED = 256    /* steps back. Earlier ones are waited for in any case */
};

static bool isSmallOnDevice(const THCall *c) {
  int64_t bytes = 0;
  for (int i = 0; i < TH_tensorCount(c); i++) {
    const THTensor *x = TH_tensorAt(c, i);
    if (!x) continue;
    if (!TH_backend(x->device)->takeLane || TH_bytesOf(TH_value(x)) > MOST_BYTES - bytes)
      return false;
    bytes += TH_bytesOf(TH_value(x));
  }
  return true;
}

/* The longest chain of steps that an instruction begins. `after` has that for each value. */
static int stepsLeftFrom(const THCall *c, const int *after) {
  if (c->op == &TH_writeOp || c->op == &TH_accumulateOp) return 0;
  if (c->op->flags & TH_OP_EFFECT) return MOST_STEPS_LEFT + 1;
  int most = 0;
  for (int i = 0; i < TH_resultCount(c); i++)
    most = (int)TH_max(most, after[TH_value(c->out[i])->id]);
  return most + !(c->op->flags & TH_OP_VIEW);
}

bool TH_chooseLanes(THPlan *plan) {
  int *after = TH_calloc(plan->block->valueCount, sizeof *after), steps = plan->stepCount;
  for (int position = plan->block->count - 1; after && position >= 0; position--) {
    const THCall *c = &plan->block->at[position]->call;
    int left = stepsLeftFrom(c, after);
    for (int i = 0; i < c->inputCount; i++)
      if (c->in[i])
        after[TH_value(c->in[i])->id] = (int)TH_max(after[TH_value(c->in[i])->id], left);
    if (steps == 0 || plan->steps[steps - 1].instruction->position != position) continue;
    plan->steps[--steps].aside = left <= MOST_STEPS_LEFT && isSmallOnDevice(c);
  }
  free(after);
  return !TH_failed();
}

/* A step with no result writes its first input. */
static bool isWritten(const THCall *c, int i) {
  return i >= c->inputCount || (i == 0 && TH_resultCount(c) == 0);
}

static bool conflict(const THCall *a, const THCall *b) {
  for (int i = 0; i < TH_tensorCount(a); i++)
    for (int j = 0; j < TH_tensorCount(b); j++) {
      const THTensor *x = TH_tensorAt(a, i), *y = TH_tensorAt(b, j);
      if (x && y && (isWritten(a, i) || isWritten(b, j)) && TH_overlap(x, y) != TH_APART)
        return true;
    }
  return false;
}

/* How far a lane has come, and how far it has waited for the other. */
typedef struct Lane {
  int latest, awaited;
} Lane;

/* The step in the other lane that this one must wait for, or -1. */
static int awaitedBy(const THPlanStep *steps, int step, const Lane lanes[2]) {
  bool aside = steps[step].aside;
  for (int i = lanes[!aside].latest; i > lanes[aside].awaited; i--)
    if (steps[i].aside != aside &&
        (step - i > MOST_COMPARED || conflict(&steps[i].call, &steps[step].call)))
      return i;
  return -1;
}

void TH_recordSteps(const THBackend *backend, const THPlanStep *steps, int count) {
  Lane lanes[2] = {{-1, -1}, {-1, -1}};
  for (int i = 0; i < count; i++) {
    Lane *own = &lanes[steps[i].aside];
    int awaited = awaitedBy(steps, i, lanes);
    if (!backend->takeLane(steps[i].aside, awaited) || !TH_runStep(&steps[i])) return;
    *own = (Lane){i, (int)TH_max(own->awaited, awaited)};
  }
}
