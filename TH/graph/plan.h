/* A block, made ready to run: where each value lives, and the calls to make. */
#pragma once

#include "TH/graph.h"
#include "graph/ir.h"

typedef enum THHome {
  TH_HOME_NONE, /* the value is a view, or has moved in with another, or is not needed */
  TH_HOME_ARENA,
  TH_HOME_INPUT,
  TH_HOME_STATE,
  TH_HOME_OUTPUT,
  TH_HOME_HOISTED /* the sample of a fixed value, which is computed ahead of the runs */
} THHome;

/* Memory for one value, or for several that are computed in place one after another. */
typedef struct THBuffer {
  THHome home;
  int slot;        /* of an input, a state or an output */
  THValue *value;  /* the first that lives in it */
  int64_t offset;  /* in the arena */
  int first, last; /* the positions of its first and its last use */
} THBuffer;

typedef struct THPlanStep {
  THCall call; /* on the plan's tensors */
  const THInstruction *instruction;
  bool aside; /* whether it is recorded in the second lane */
} THPlanStep;

/* A call's inputs, of which some may be NULL, and then its results. */
static inline int TH_tensorCount(const THCall *c) { return c->inputCount + TH_resultCount(c); }

static inline const THTensor *TH_tensorAt(const THCall *c, int i) {
  return i < c->inputCount ? c->in[i] : c->out[i - c->inputCount];
}

typedef struct THPlan {
  THBlock *block;
  struct THGraph *graph;
  struct THPlan *older; /* in the family */
  int runs;             /* that have begun and not ended */
  THValue **inputs;
  bool writesSources;
  THGraphStats stats;

  /* These are indexed by the ids of values, which the outputs follow. */
  int tensorCount;
  THBuffer *buffers;
  int *bufferOf; /* of a value that is no view */
  THStorage *storages;
  THTensor *tensors;

  THPlanStep *steps;
  THTensor **operands;
  int stepCount;

  int64_t arenaBytes[TH_MAX_DEVICES];

  /* See hoist.c. */
  int *hoistedUntil;
  uint64_t *origins;
  uint64_t hoistedStamp, hoistings;

  struct THSegments *segments;
} THPlan;

/* Unless `reuse`, each value gets memory of its own. The plan takes the block, even if this fails,
 * and adds its memory to the statistics. */
THPlan *TH_newPlan(THBlock *block, bool reuse, const THGraphStats *stats);
void TH_freePlan(THPlan *plan);

/* In the arena, where each buffer begins as a block of a device's own allocator would. */
static inline int64_t TH_roomFor(const THBuffer *buffer) {
  int64_t alignment = buffer->value->tensor.device == TH_CPU ? 64 : 256;
  return TH_ceilDiv(TH_bytesOf(buffer->value), alignment) * alignment;
}

/* Gives offsets to the buffers in the arena (arena.c). */
bool TH_packArena(THPlan *plan, bool reuse);

/* ---- Work that is done once for many runs (hoist.c) ---- */

bool TH_isHoisted(const THInstruction *instruction);

/* Finds what the hoisted buffers are computed from. */
bool TH_planHoisting(THPlan *plan);

/* Computes them, unless the states are as they were the last time. */
bool TH_hoist(THPlan *plan);

/* ---- Steps that a device may run side by side (lanes.c) ---- */

bool TH_chooseLanes(THPlan *plan);

/* Runs steps within a capture, each in its lane. */
void TH_recordSteps(const THBackend *backend, const THPlanStep *steps, int count);

/* ---- Runs of steps that a device replays by itself (segments.c) ---- */

/* Notes the addresses that the plan's tensors have now. */
void TH_checkSegments(THPlan *plan);

/* Runs the segment that begins at a step, if there is one. Returns how many steps it took. */
int TH_runSegment(THPlan *plan, int step);

void TH_freeSegments(struct THSegments *segments);

/* Runs one step that is not for the host (run.c). */
bool TH_runStep(const THPlanStep *step);
