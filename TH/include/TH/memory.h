/* What the caching allocator reports, and how a garbage-collected host steers it. */
#pragma once

#include "TH/base.h"

typedef struct THMemoryStats {
  int64_t liveBytes;      /* handed out and not yet returned */
  int64_t peakBytes;      /* the highest that liveBytes has been */
  int64_t cachedBytes;    /* returned, and kept for reuse */
  int64_t systemRequests; /* blocks that the cache could not supply */
} THMemoryStats;

TH_API void TH_memoryStats(THDevice device, THMemoryStats *stats);

/* Gives every cached block back to the system, or those of one device. */
TH_API void TH_emptyCache(void);
TH_API void TH_emptyCacheOf(THDevice device);

/* A garbage collector sees a tensor's header but not its elements. TH_endCall therefore asks for a
 * collection when the thread has taken enough memory since its last one, which the host reports
 * here. "Enough" is `budget` bytes or its share of a quarter of what survived, if that is more.
 * On a GPU it is a quarter of the memory that is free there. */
TH_API void TH_collected(int64_t budget);

/* The same for a host that has a quicker way to reclaim the tensors that have just died. Nothing
 * asks for that before the first report. */
TH_API void TH_reclaimed(int64_t budget);

/* Brings that nearer by `bytes`, for the host's own memory that goes with new tensors. */
TH_API void TH_noteYoung(int64_t bytes);

/* Says that `bytes`, which are not the allocator's, may soon be held by nothing but the host's
 * garbage. That brings a collection nearer. */
TH_API void TH_suspectGarbage(int64_t bytes);
