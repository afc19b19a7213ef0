/* Packs buffers into one block of memory for each device, as an allocator would in a run: each
 * goes, when it is first needed, to the smallest gap between those that are alive then. */
#include <stdlib.h>

#include "graph/plan.h"

/* The buffers of a device that are alive, in the order of their offsets. */
typedef struct Living {
  THBuffer **at;
  int count;
} Living;

static void place(Living *living, THBuffer *buffer) {
  int kept = 0, best = -1;
  int64_t end = 0, bestGap = INT64_MAX;
  for (int i = 0; i < living->count; i++) {
    THBuffer *other = living->at[i];
    if (other->last < buffer->first) continue;
    int64_t gap = other->offset - end;
    if (gap >= TH_roomFor(buffer) && gap < bestGap)
      best = kept, bestGap = gap, buffer->offset = end;
    end = other->offset + TH_roomFor(other);
    living->at[kept++] = other;
  }
  if (best < 0) best = kept, buffer->offset = end;
  memmove(living->at + best + 1, living->at + best, (kept - best) * sizeof(THBuffer *));
  living->at[best] = buffer;
  living->count = kept + 1;
}

static bool packDevice(THPlan *plan, THDevice device, Living living) {
  int64_t *bytes = &plan->arenaBytes[device];
  for (THBuffer *b = plan->buffers; b < plan->buffers + plan->tensorCount; b++) {
    if (b->home != TH_HOME_ARENA || b->value->tensor.device != device || TH_bytesOf(b->value) == 0)
      continue;
    if (TH_bytesOf(b->value) > INT64_MAX / 2 - *bytes)
      return TH_setError(TH_OUT_OF_MEMORY, "a run would need more memory than can be addressed"),
             false;
    if (living.at)
      place(&living, b);
    else
      b->offset = *bytes;
    *bytes = TH_max(*bytes, b->offset + TH_roomFor(b));
  }
  return true;
}

bool TH_packArena(THPlan *plan, bool reuse) {
  Living living = {reuse ? TH_calloc(plan->tensorCount, sizeof(THBuffer *)) : NULL};
  for (THDevice device = 0; device < TH_MAX_DEVICES && !TH_failed(); device++)
    if (TH_backend(device)) packDevice(plan, device, living);
  for (THDevice device = 0; device < TH_MAX_DEVICES; device++)
    plan->stats.arenaBytes += plan->arenaBytes[device];
  free(living.at);
  return !TH_failed();
}
