/* Freed blocks wait in one stack for each size class. A training step asks for the same sizes again
 * and again, so after the first it finds them all here, and the newest are still in the cache. */
#include "core/allocator.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/backend.h"
#include "core/error.h"

enum {
  STEP_BITS = 3, /* eight classes for each doubling, so a block is at most an eighth too large */
  SMALLEST_BITS = 9,
  LARGEST_BITS = 47,
  CLASS_COUNT = ((LARGEST_BITS - SMALLEST_BITS) << STEP_BITS) + 1,
  SLACK_BYTES = 64 << 20
};

/* Device memory cannot hold links, so the stacks are arrays on the host. */
typedef struct Stack {
  void **blocks;
  int count, capacity;
} Stack;

typedef struct Pool {
  THMemoryStats stats;
  Stack free[CLASS_COUNT];
} Pool;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Pool pools[TH_MAX_DEVICES];
static int64_t liveBytes, collectAt = SLACK_BYTES; /* over all devices */
static int64_t suspectBytes, collectionBudget = SLACK_BYTES;
static atomic_bool collectionDue;

static int classOf(int64_t bytes) {
  if (bytes <= 1 << SMALLEST_BITS) return 0;
  int bits = 63 - __builtin_clzll(bytes - 1);
  int step = (int)((bytes - 1) >> (bits - STEP_BITS)) - (1 << STEP_BITS);
  return ((bits - SMALLEST_BITS) << STEP_BITS) + step + 1;
}

static int64_t sizeOf(int sizeClass) {
  int64_t steps = (1 << STEP_BITS) + sizeClass % (1 << STEP_BITS);
  return steps << (SMALLEST_BITS - STEP_BITS + (sizeClass >> STEP_BITS));
}

int64_t TH_blockSize(int64_t bytes) { return sizeOf(classOf(bytes)); }

static void emptyPool(THDevice device) {
  Pool *pool = &pools[device];
  for (int c = 0; c < CLASS_COUNT && pool->stats.cachedBytes > 0; c++)
    for (Stack *stack = &pool->free[c]; stack->count > 0; pool->stats.cachedBytes -= sizeOf(c))
      TH_backend(device)->release(device, stack->blocks[--stack->count], sizeOf(c));
}

static void *fromSystem(THDevice device, int64_t size) {
  THMemoryStats *stats = &pools[device].stats;
  /* A program whose sizes keep changing would otherwise fill every class in turn. */
  if (stats->liveBytes + stats->cachedBytes > 2 * stats->peakBytes + SLACK_BYTES) emptyPool(device);
  stats->systemRequests++;
  void *block = TH_backend(device)->allocate(device, size);
  if (block) return block;
  emptyPool(device);
  return TH_backend(device)->allocate(device, size);
}

static void *take(THDevice device, int sizeClass) {
  THMemoryStats *stats = &pools[device].stats;
  Stack *stack = &pools[device].free[sizeClass];
  int64_t size = sizeOf(sizeClass);
  if (stack->count > 0) stats->cachedBytes -= size;
  void *block = stack->count > 0 ? stack->blocks[--stack->count] : fromSystem(device, size);
  if (!block) return NULL;
  stats->liveBytes += size;
  if (stats->liveBytes > stats->peakBytes) stats->peakBytes = stats->liveBytes;
  liveBytes += size;
  if (liveBytes > collectAt) atomic_store_explicit(&collectionDue, true, memory_order_relaxed);
  return block;
}

void *TH_allocate(THDevice device, int64_t bytes) {
  pthread_mutex_lock(&lock);
  void *block = bytes <= INT64_C(1) << LARGEST_BITS ? take(device, classOf(bytes)) : NULL;
  if (!block)
    TH_setError(TH_OUT_OF_MEMORY, "not enough memory for %" PRId64 " bytes (%" PRId64 " in use)",
                bytes, pools[device].stats.liveBytes);
  pthread_mutex_unlock(&lock);
  return block;
}

static bool push(Stack *stack, void *block) {
  if (stack->count == stack->capacity) {
    int capacity = 2 * stack->capacity + 8;
    void **blocks = realloc(stack->blocks, capacity * sizeof *blocks);
    if (!blocks) return false;
    *stack = (Stack){blocks, stack->count, capacity};
  }
  stack->blocks[stack->count++] = block;
  return true;
}

void TH_deallocate(THDevice device, void *block, int64_t bytes) {
  if (!block) return;
  Pool *pool = &pools[device];
  int sizeClass = classOf(bytes);
  int64_t size = sizeOf(sizeClass);
  pthread_mutex_lock(&lock);
  pool->stats.liveBytes -= size;
  liveBytes -= size;
  if (push(&pool->free[sizeClass], block))
    pool->stats.cachedBytes += size;
  else
    TH_backend(device)->release(device, block, size);
  pthread_mutex_unlock(&lock);
}

void TH_emptyCache(void) {
  pthread_mutex_lock(&lock);
  for (THDevice device = 0; device < TH_MAX_DEVICES; device++) emptyPool(device);
  pthread_mutex_unlock(&lock);
}

void TH_memoryStats(THDevice device, THMemoryStats *stats) {
  pthread_mutex_lock(&lock);
  *stats = pools[device].stats;
  pthread_mutex_unlock(&lock);
}

bool TH_collectionDue(void) { return atomic_load_explicit(&collectionDue, memory_order_relaxed); }

void TH_suspectGarbage(int64_t bytes) {
  pthread_mutex_lock(&lock);
  suspectBytes += bytes;
  if (suspectBytes > collectionBudget)
    atomic_store_explicit(&collectionDue, true, memory_order_relaxed);
  pthread_mutex_unlock(&lock);
}

void TH_collected(int64_t budget) {
  pthread_mutex_lock(&lock);
  collectAt = liveBytes + (budget > liveBytes / 4 ? budget : liveBytes / 4);
  collectionBudget = budget;
  suspectBytes = 0;
  atomic_store_explicit(&collectionDue, false, memory_order_relaxed);
  pthread_mutex_unlock(&lock);
}
