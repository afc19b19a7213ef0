/* Packs buffers into one block of memory for each device, as an allocator would in a run: each
 * goes, when it is first needed, to the smallest gap between those that are alive then. */
#include <stdlib.h>

#include "graph/plan.h"

/* Gaps are listed by the logarithm of their sizes, and so many of a list are compared. */
enum { CLASSES = 64, MOST_COMPARED = 32 };

/* A living buffer, and the gap that follows it. */
typedef struct Place {
  int64_t start, end;
  struct Place *before, *after;
  struct Place **link, *alike; /* in the list of its gap, if it has one */
  struct Place *dyingWith;
} Place;

typedef struct Arena {
  Place bottom, *top;
  Place *gaps[CLASSES];
  Place *places;   /* for each buffer */
  Place **dyingAt; /* each position */
  int position;    /* before which they have died */
} Arena;

static int64_t gapOf(const Place *place) {
  return place->after ? place->after->start - place->end : 0;
}

static int classOf(int64_t bytes) { return 63 - __builtin_clzll(bytes); }

static void unlist(Place *place) {
  if (!place->link) return;
  *place->link = place->alike;
  if (place->alike) place->alike->link = place->link;
  place->link = NULL;
}

static void relist(Arena *arena, Place *place) {
  unlist(place);
  if (gapOf(place) == 0) return;
  place->link = &arena->gaps[classOf(gapOf(place))];
  place->alike = *place->link;
  if (place->alike) place->alike->link = &place->alike;
  *place->link = place;
}

static void vacate(Arena *arena, Place *place) {
  unlist(place);
  place->before->after = place->after;
  *(place->after ? &place->after->before : &arena->top) = place->before;
  relist(arena, place->before);
}

/* The buffer that so many bytes are to follow. */
static Place *findRoom(const Arena *arena, int64_t bytes) {
  Place *best = NULL;
  for (int n = classOf(bytes); n < CLASSES && !best; n++) {
    Place *place = arena->gaps[n];
    for (int i = 0; place && i < MOST_COMPARED; i++, place = place->alike)
      if (gapOf(place) >= bytes && (!best || gapOf(place) < gapOf(best) ||
                                    (gapOf(place) == gapOf(best) && place->end < best->end)))
        best = place;
  }
  return best ? best : arena->top;
}

static int64_t occupy(Arena *arena, Place *place, const THBuffer *buffer) {
  for (; arena->position < buffer->first; arena->position++)
    for (Place *dead = arena->dyingAt[arena->position]; dead; dead = dead->dyingWith)
      vacate(arena, dead);
  Place *before = findRoom(arena, TH_roomFor(buffer));
  *place = (Place){before->end, before->end + TH_roomFor(buffer), before, before->after,
                   .dyingWith = arena->dyingAt[buffer->last]};
  arena->dyingAt[buffer->last] = before->after = place;
  *(place->after ? &place->after->before : &arena->top) = place;
  relist(arena, before);
  relist(arena, place);
  return place->start;
}

static void packDevice(THPlan *plan, THDevice device, Arena *arena) {
  int64_t *bytes = &plan->arenaBytes[device];
  for (int id = 0; id < plan->tensorCount; id++) {
    THBuffer *b = &plan->buffers[id];
    if (b->home != TH_HOME_ARENA || b->value->tensor.device != device || TH_bytesOf(b->value) == 0)
      continue;
    if (TH_bytesOf(b->value) > INT64_MAX / 2 - *bytes) {
      TH_setError(TH_OUT_OF_MEMORY, "a run would need more memory than can be addressed");
      return;
    }
    b->offset = arena ? occupy(arena, &arena->places[id], b) : *bytes;
    *bytes = TH_max(*bytes, b->offset + TH_roomFor(b));
  }
  plan->stats.arenaBytes += *bytes;
}

bool TH_packArena(THPlan *plan, bool reuse) {
  for (THDevice device = 0; device < TH_MAX_DEVICES && !TH_failed(); device++) {
    if (!TH_backend(device)) continue;
    Arena arena = {.top = &arena.bottom,
                   .places = TH_calloc(plan->tensorCount, sizeof(Place)),
                   .dyingAt = TH_calloc(plan->block->count, sizeof(Place *))};
    if (!TH_failed()) packDevice(plan, device, reuse ? &arena : NULL);
    free(arena.places);
    free(arena.dyingAt);
  }
  return !TH_failed();
}
