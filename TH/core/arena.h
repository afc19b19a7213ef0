/* Large blocks, cut from larger segments and joined again when they come back. Memory that a
 * forward pass took as many small activations can so serve the backward pass as a few large
 * gradients. */
#pragma once

#include "TH/base.h"

typedef struct THSpan {
  char *start, *segment;
  int64_t size;
} THSpan;

/* The free spans, those of each segment together and in order of address. It is not thread-safe. */
typedef struct THArena {
  THSpan *free, *segments;
  int64_t freeCount, segmentCount, capacity;
  int64_t blocks; /* handed out. Room is kept for each to come back as a span of its own */
} THArena;

/* Cuts a block from the first span that is large enough, or returns NULL. */
void *THArena_take(THArena *arena, int64_t size);

void THArena_give(THArena *arena, void *block, int64_t size);

/* Adds a segment, all free. Returns false if there is no memory to note it in. */
bool THArena_addSegment(THArena *arena, void *segment, int64_t size);

/* Removes a segment that is all free and returns it, or one of size 0 if there is none. */
THSpan THArena_removeIdleSegment(THArena *arena);
