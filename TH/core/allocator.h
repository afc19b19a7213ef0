/* The caching allocator, through which all elements and all kernel workspaces come. */
#pragma once

#include "TH/memory.h"
#include "TH/storage.h"

/* How many times this thread's host has collected its garbage. */
int64_t TH_collections(void);

/* TH_suspectGarbage for a storage's elements, unless its device has an account of its own. */
void TH_suspectStorage(const THStorage *storage);

/* Under AddressSanitizer nothing is cached or rounded up, so that it sees each block's bounds. */
#ifdef __SANITIZE_ADDRESS__
enum { TH_SANITIZED = true };
#else
enum { TH_SANITIZED = false };
#endif

/* The size of the block that serves a request for `bytes`. */
int64_t TH_blockSize(THDevice device, int64_t bytes);

/* A block aligned to 64 bytes. It goes back with the size that was asked for, or its block size. */
void *TH_allocate(THDevice device, int64_t bytes);
void TH_deallocate(THDevice device, void *block, int64_t bytes);

/* Each stream of a device has a cache of its own. Work on one stream runs in order, so a block can
 * be handed out again while work that uses it is still queued. The two calls above use the calling
 * thread's stream; a block that outlives the kernel has to name the one that it came from. */
int TH_currentStream(THDevice device);
void TH_deallocateTo(THDevice device, int stream, void *block, int64_t bytes);

/* Around the life of each further thread that has a collector, which then share one allowance. */
void TH_beginCollecting(void);
void TH_endCollecting(void);
