#include "core/arena.h"

#include <stdlib.h>
#include <string.h>

/* Makes sure that giving a block back never has to allocate. */
static bool reserve(THArena *arena) {
  if (arena->blocks + arena->segmentCount + 2 <= arena->capacity) return true;
  int64_t capacity = 2 * arena->capacity + 16;
  THSpan **lists[] = {&arena->free, &arena->segments};
  for (int i = 0; i < 2; i++) {
    THSpan *larger = realloc(*lists[i], capacity * sizeof(THSpan));
    if (!larger) return false;
    *lists[i] = larger;
  }
  arena->capacity = capacity;
  return true;
}

static void removeAt(THSpan *spans, int64_t *count, int64_t at) {
  memmove(spans + at, spans + at + 1, (--*count - at) * sizeof(THSpan));
}

void *THArena_take(THArena *arena, int64_t size) {
  int64_t at = 0;
  while (at < arena->freeCount && arena->free[at].size < size) at++;
  if (at == arena->freeCount || !reserve(arena)) return NULL;
  THSpan *span = &arena->free[at];
  char *block = span->start;
  span->start += size;
  span->size -= size;
  if (span->size == 0) removeAt(arena->free, &arena->freeCount, at);
  arena->blocks++;
  return block;
}

/* Joins span `at` to the next if they touch. */
static void join(THArena *arena, int64_t at) {
  if (at < 0 || at + 1 >= arena->freeCount) return;
  THSpan *span = &arena->free[at];
  if (span[0].segment != span[1].segment || span[0].start + span[0].size != span[1].start) return;
  span[0].size += span[1].size;
  removeAt(arena->free, &arena->freeCount, at + 1);
}

void THArena_give(THArena *arena, void *block, int64_t size) {
  /* Older segments come first, so that a new one's pages are touched only when they must be. */
  const THSpan *owner = arena->segments;
  int64_t at = 0;
  for (; (uintptr_t)block - (uintptr_t)owner->start >= (uintptr_t)owner->size; owner++)
    while (at < arena->freeCount && arena->free[at].segment == owner->start) at++;
  while (at < arena->freeCount && arena->free[at].segment == owner->start &&
         arena->free[at].start < (char *)block)
    at++;
  memmove(arena->free + at + 1, arena->free + at, (arena->freeCount++ - at) * sizeof(THSpan));
  arena->free[at] = (THSpan){block, owner->start, size};
  arena->blocks--;
  join(arena, at);
  join(arena, at - 1);
}

bool THArena_addSegment(THArena *arena, void *segment, int64_t size) {
  if (!reserve(arena)) return false;
  arena->segments[arena->segmentCount++] = arena->free[arena->freeCount++] =
      (THSpan){segment, segment, size};
  return true;
}

THSpan THArena_removeIdleSegment(THArena *arena) {
  for (int64_t n = 0; n < arena->segmentCount; n++) {
    THSpan segment = arena->segments[n];
    for (int64_t at = 0; at < arena->freeCount; at++) {
      if (arena->free[at].start != segment.start || arena->free[at].size != segment.size) continue;
      removeAt(arena->free, &arena->freeCount, at);
      removeAt(arena->segments, &arena->segmentCount, n);
      return segment;
    }
  }
  return (THSpan){0};
}
