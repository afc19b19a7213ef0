/* On a device that can record its work, as CUDA's graphs do, a run of steps whose tensors stay
 * where they are costs the host one call. Steps that touch an input or an output run as usual. */
#include <stdio.h>
#include <stdlib.h>

#include "core/profile.h"
#include "core/table.h"
#include "graph/family.h"
#include "graph/plan.h"
#include "graph/structure.h"

enum { FEWEST_STEPS = 3, MOST_TRIES = 2 };

typedef struct Segment {
  int steps; /* 0 where none begins */
  THDevice device;
  bool warm; /* it has run at these addresses, so its kernels have chosen their algorithms */
  int failures;
  THCapture *capture;
} Segment;

typedef struct THSegments {
  uint64_t addresses;
  int count;
  Segment at[];
} THSegments;

static bool staysPut(const THPlan *plan, int id) {
  THHome home = plan->buffers[plan->bufferOf[id]].home;
  return home != TH_HOME_INPUT && home != TH_HOME_OUTPUT;
}

/* The device that could record a step, or TH_CPU. */
static THDevice captureDeviceOf(const THPlan *plan, const THCall *c) {
  if (c->op == &TH_hostOp || (c->op->flags & (TH_OP_CHECKS | TH_OP_COLLECTIVE))) return TH_CPU;
  THDevice device = (c->out[0] ? c->out[0] : c->in[0])->device;
  for (int i = 0; i < TH_tensorCount(c); i++) {
    const THTensor *x = TH_tensorAt(c, i);
    if (x && (x->device != device || !staysPut(plan, (int)(x - plan->tensors)))) return TH_CPU;
  }
  return TH_backend(device)->beginCapture ? device : TH_CPU;
}

static THSegments *findSegments(const THPlan *plan) {
  THSegments *segments = calloc(1, sizeof *segments + plan->stepCount * sizeof(Segment));
  for (int first = 0, end; segments && first < plan->stepCount; first = end) {
    THDevice device = captureDeviceOf(plan, &plan->steps[first].call);
    for (end = first + 1;
         end < plan->stepCount && captureDeviceOf(plan, &plan->steps[end].call) == device;)
      end++;
    if (device == TH_CPU || end - first < FEWEST_STEPS) continue;
    segments->at[first] = (Segment){end - first, device};
    segments->count = first + 1;
  }
  return segments;
}

static void forget(THSegments *segments) {
  for (Segment *segment = segments->at; segment < segments->at + segments->count; segment++) {
    if (segment->capture) TH_backend(segment->device)->freeCapture(segment->capture);
    segment->capture = NULL;
    segment->warm = false;
  }
}

void TH_freeSegments(THSegments *segments) {
  if (segments) forget(segments);
  free(segments);
}

void TH_checkSegments(THPlan *plan) {
  if (!plan->segments) plan->segments = findSegments(plan);
  if (!plan->segments || plan->segments->count == 0) return;
  uint64_t addresses = 0;
  for (int id = 0; id < plan->tensorCount; id++)
    if (staysPut(plan, id))
      addresses = TH_hash(addresses, &plan->storages[id].data, sizeof(void *));
  if (addresses != plan->segments->addresses) forget(plan->segments), plan->stats.recorded = 0;
  plan->segments->addresses = addresses;
}

/* A recording can fail for want of memory, or by another thread's doing, and so gets another try.
 * One that has to wait for the device always fails. */
static void record(THPlan *plan, const THPlanStep *steps, Segment *segment) {
  THGraphStats *stats = &plan->stats;
  const THBackend *backend = TH_backend(segment->device);
  if (backend->beginCapture(segment->device, plan->graph->family->number)) {
    TH_recordSteps(backend, steps, segment->steps);
    segment->capture = backend->endCapture(segment->device);
  }
  if (segment->capture) {
    stats->recorded++;
    return;
  }
  const char *reason = TH_takeError();
  if (++segment->failures < MOST_TRIES) return;
  snprintf(stats->refusal, sizeof stats->refusal, "%s", reason);
  stats->refused++;
  segment->steps = 0;
}

int TH_runSegment(THPlan *plan, int step) {
  if (!plan->segments || step >= plan->segments->count || TH_profiling()) return 0;
  Segment *segment = &plan->segments->at[step];
  if (segment->steps > 0 && segment->warm && !segment->capture)
    record(plan, &plan->steps[step], segment);
  segment->warm = true;
  if (!segment->capture) return 0;
  TH_backend(segment->device)->replay(segment->capture);
  return segment->steps;
}
