/* A training step asks for the same sizes again and again, so freed memory is kept and after the
 * first step the system is asked for none. Small blocks wait in one stack for each size class,
 * where the newest are still in the processor's cache. Large ones go back to an arena. */
#include "core/allocator.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/arena.h"
#include "core/backend.h"
#include "core/layout.h"

enum {
  STEP_BITS = 3, /* eight classes for each doubling, so a block is at most an eighth too large */
  SMALLEST_BITS = 9,
  LARGEST_BITS = 20,
  CLASS_COUNT = ((LARGEST_BITS - SMALLEST_BITS) << STEP_BITS) + 1,
  /* Large blocks are an odd number of these. Operands then start at different places in a page and
   * in the cache's sets, although their own sizes are often powers of two. */
  LARGE_UNIT = 4096 + 320,
  SEGMENT_BYTES = 256 << 20,
  FIRST_BUDGET = 64 << 20
};

static const int64_t MOST_BYTES = INT64_C(1) << 47;

/* Device memory cannot hold links, so the stacks are arrays on the host. */
typedef struct Stack {
  void **blocks;
  int count, capacity;
} Stack;

typedef struct Pool {
  THMemoryStats stats;
  Stack free[CLASS_COUNT];
  THArena arena;
} Pool;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Pool pools[TH_MAX_DEVICES];

/* For the host's collector, over all devices. */
static int64_t liveBytes, suspectBytes, collectAt = FIRST_BUDGET, collectionBudget = FIRST_BUDGET;
static atomic_bool collectionDue;

static bool isLarge(int64_t bytes) { return bytes > 1 << LARGEST_BITS; }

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

int64_t TH_blockSize(int64_t bytes) {
  return isLarge(bytes) ? (TH_ceilDiv(bytes, LARGE_UNIT) | 1) * LARGE_UNIT : sizeOf(classOf(bytes));
}

static void toSystem(THDevice device, void *block, int64_t size) {
  TH_backend(device)->release(device, block, size);
  pools[device].stats.cachedBytes -= size;
}

static void emptyPool(THDevice device) {
  Pool *pool = &pools[device];
  for (int c = 0; c < CLASS_COUNT; c++)
    for (Stack *stack = &pool->free[c]; stack->count > 0;)
      toSystem(device, stack->blocks[--stack->count], sizeOf(c));
  for (THSpan idle; (idle = THArena_removeIdleSegment(&pool->arena)).size > 0;)
    toSystem(device, idle.start, idle.size);
}

/* Memory that counts as cached. */
static void *fromSystem(THDevice device, int64_t size) {
  THMemoryStats *stats = &pools[device].stats;
  /* A program whose sizes keep changing would otherwise fill every class in turn. */
  if (stats->liveBytes + stats->cachedBytes > 2 * stats->peakBytes + 2L * SEGMENT_BYTES)
    emptyPool(device);
  stats->systemRequests++;
  void *block = TH_backend(device)->allocate(device, size);
  if (!block) {
    emptyPool(device);
    block = TH_backend(device)->allocate(device, size);
  }
  if (block) stats->cachedBytes += size;
  return block;
}

static void *takeSmall(THDevice device, int64_t size) {
  Stack *stack = &pools[device].free[classOf(size)];
  return stack->count > 0 ? stack->blocks[--stack->count] : fromSystem(device, size);
}

static void *takeLarge(THDevice device, int64_t size) {
  THArena *arena = &pools[device].arena;
  void *block = THArena_take(arena, size);
  if (block) return block;
  int64_t segmentSize = TH_max(size, SEGMENT_BYTES);
  void *segment = fromSystem(device, segmentSize);
  if (!segment && segmentSize > size) segment = fromSystem(device, segmentSize = size);
  if (segment && !THArena_addSegment(arena, segment, segmentSize))
    toSystem(device, segment, segmentSize);
  return THArena_take(arena, size);
}

static void count(THMemoryStats *stats, int64_t taken) {
  stats->cachedBytes -= taken;
  stats->liveBytes += taken;
  stats->peakBytes = TH_max(stats->peakBytes, stats->liveBytes);
  liveBytes += taken;
  if (liveBytes > collectAt) atomic_store_explicit(&collectionDue, true, memory_order_relaxed);
}

void *TH_allocate(THDevice device, int64_t bytes) {
  int64_t size = TH_blockSize(TH_min(bytes, MOST_BYTES));
  pthread_mutex_lock(&lock);
  void *block = bytes > MOST_BYTES ? NULL : (isLarge(size) ? takeLarge : takeSmall)(device, size);
  if (block)
    count(&pools[device].stats, size);
  else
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
  int64_t size = TH_blockSize(bytes);
  pthread_mutex_lock(&lock);
  count(&pool->stats, -size);
  if (isLarge(size))
    THArena_give(&pool->arena, block, size);
  else if (!push(&pool->free[classOf(size)], block))
    toSystem(device, block, size);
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
  collectAt = liveBytes + TH_max(budget, liveBytes / 4);
  collectionBudget = budget;
  suspectBytes = 0;
  atomic_store_explicit(&collectionDue, false, memory_order_relaxed);
  pthread_mutex_unlock(&lock);
}
