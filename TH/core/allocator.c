/* A training step asks for the same sizes again and again, so freed memory is kept and after the
 * first step the system is asked for none. Small blocks wait in one stack for each size class,
 * where the newest are still in the processor's cache. Large ones go back to an arena. */
#include "core/allocator.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "TH/scope.h"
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
  DEVICE_UNIT = 512, /* an accelerator's libraries want blocks aligned instead */
  FIRST_SEGMENT_BYTES = 32 << 20,
  SEGMENT_BYTES = 256 << 20,
  FIRST_BUDGET = 64 << 20
};

static const int64_t MOST_BYTES = INT64_C(1) << 47;

/* Device memory cannot hold links, so the stacks are arrays on the host. */
typedef struct Stack {
  void **blocks;
  int count, capacity;
} Stack;

typedef struct Cache {
  Stack free[CLASS_COUNT];
  THArena arena;
} Cache;

typedef struct Pool {
  THMemoryStats stats;
  Cache *caches[TH_MAX_STREAMS]; /* each is made when first used */
} Pool;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Pool pools[TH_PINNED + 1];

static int64_t liveBytes; /* over all devices */

/* A thread can collect only its own garbage, so each has its own account of what has come since. */
typedef struct Collector {
  int64_t grown, suspect, young;
  int64_t allowance, budget, youngBudget; /* how far each of those may go */
  int64_t collections;
  bool due; /* whether one of them has gone further, if only for the length of a kernel */
} Collector;

static _Thread_local Collector collector = {
    .allowance = FIRST_BUDGET, .budget = FIRST_BUDGET, .youngBudget = INT64_MAX};
static atomic_int collectors = 1;

/* Every call from the host asks, and in a shared library reading a thread's variable is a call. */
static atomic_int collectionsDue;

static void setDue(bool due) {
  if (due != collector.due) collectionsDue += due ? 1 : -1;
  collector.due = due;
}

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

static bool isUncached(THDevice device) {
  return device == TH_CPU ? TH_SANITIZED : TH_backend(device)->uncached;
}

int64_t TH_blockSize(THDevice device, int64_t bytes) {
  if (isUncached(device)) return bytes;
  if (!isLarge(bytes)) return sizeOf(classOf(bytes));
  if (device != TH_CPU) return TH_ceilDiv(bytes, DEVICE_UNIT) * DEVICE_UNIT;
  return (TH_ceilDiv(bytes, LARGE_UNIT) | 1) * LARGE_UNIT;
}

int TH_currentStream(THDevice device) {
  return device != TH_CPU && TH_backend(device)->stream ? TH_backend(device)->stream(device) : 0;
}

static void toSystem(THDevice device, void *block, int64_t size) {
  TH_backend(device)->release(device, block, size);
  pools[device].stats.cachedBytes -= size;
}

static void emptyPool(THDevice device) {
  for (int stream = 0; stream < TH_MAX_STREAMS; stream++) {
    Cache *cache = pools[device].caches[stream];
    if (!cache) continue;
    for (int c = 0; c < CLASS_COUNT; c++)
      for (Stack *stack = &cache->free[c]; stack->count > 0;)
        toSystem(device, stack->blocks[--stack->count], sizeOf(c));
    for (THSpan idle; (idle = THArena_removeIdleSegment(&cache->arena)).size > 0;)
      toSystem(device, idle.start, idle.size);
  }
}

/* Memory that counts as cached. */
static void *fromSystem(THDevice device, int64_t size) {
  THMemoryStats *stats = &pools[device].stats;
  /* A program whose sizes keep changing would otherwise fill every class in turn. An accelerator
   * says when it is full, and giving memory back to it means waiting for it. */
  if (device == TH_CPU &&
      stats->liveBytes + stats->cachedBytes > 2 * stats->peakBytes + 2L * SEGMENT_BYTES)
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

static void *takeSmall(THDevice device, Cache *cache, int64_t size) {
  Stack *stack = &cache->free[classOf(size)];
  return stack->count > 0 ? stack->blocks[--stack->count] : fromSystem(device, size);
}

static void *takeLarge(THDevice device, Cache *cache, int64_t size) {
  THArena *arena = &cache->arena;
  void *block = THArena_take(arena, size);
  if (block) return block;
  /* Only the CPU's pages cost nothing until they are touched, so other segments start small. */
  int64_t grown = TH_max(FIRST_SEGMENT_BYTES, TH_min(pools[device].stats.liveBytes, SEGMENT_BYTES));
  int64_t segmentSize = TH_max(size, device == TH_CPU ? SEGMENT_BYTES : grown);
  void *segment = fromSystem(device, segmentSize);
  if (!segment && segmentSize > size) segment = fromSystem(device, segmentSize = size);
  if (segment && !THArena_addSegment(arena, segment, segmentSize))
    toSystem(device, segment, segmentSize);
  return THArena_take(arena, size);
}

static void *take(THDevice device, int64_t size) {
  if (isUncached(device)) return fromSystem(device, size);
  Cache **cache = &pools[device].caches[TH_currentStream(device)];
  if (!*cache && !(*cache = calloc(1, sizeof **cache))) return NULL;
  return (isLarge(size) ? takeLarge : takeSmall)(device, *cache, size);
}

static void complain(THDevice device, int64_t bytes) {
  const THMemoryStats *stats = &pools[device].stats;
  if (device == TH_CPU || device == TH_PINNED)
    TH_setError(TH_OUT_OF_MEMORY, "not enough %smemory for %" PRId64 " bytes (%" PRId64 " in use)",
                device == TH_PINNED ? "page-locked " : "", bytes, stats->liveBytes);
  else
    TH_setError(TH_OUT_OF_MEMORY,
                "not enough memory on device %d for %" PRId64 " bytes (%" PRId64 " in use, %" PRId64
                " cached in smaller pieces)",
                device, bytes, stats->liveBytes, stats->cachedBytes);
}

static void count(THMemoryStats *stats, int64_t taken) {
  stats->cachedBytes -= taken;
  stats->liveBytes += taken;
  stats->peakBytes = TH_max(stats->peakBytes, stats->liveBytes);
  liveBytes += taken;
  collector.grown += taken;
  collector.young = TH_max(collector.young + taken, 0);
  if (collector.grown > collector.allowance || collector.young > collector.youngBudget)
    setDue(true);
}

void *TH_allocate(THDevice device, int64_t bytes) {
  int64_t size = TH_blockSize(device, TH_min(bytes, MOST_BYTES));
  pthread_mutex_lock(&lock);
  void *block = bytes > MOST_BYTES ? NULL : take(device, size);
  if (block)
    count(&pools[device].stats, size);
  else
    complain(device, bytes);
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

void TH_deallocateTo(THDevice device, int stream, void *block, int64_t bytes) {
  if (!block) return;
  int64_t size = TH_blockSize(device, bytes);
  pthread_mutex_lock(&lock);
  Cache *cache = pools[device].caches[stream]; /* an uncached device has none */
  count(&pools[device].stats, -size);
  if (cache && isLarge(size))
    THArena_give(&cache->arena, block, size);
  else if (!cache || !push(&cache->free[classOf(size)], block))
    toSystem(device, block, size);
  pthread_mutex_unlock(&lock);
}

void TH_deallocate(THDevice device, void *block, int64_t bytes) {
  TH_deallocateTo(device, TH_currentStream(device), block, bytes);
}

void TH_emptyCacheOf(THDevice device) {
  pthread_mutex_lock(&lock);
  emptyPool(device);
  pthread_mutex_unlock(&lock);
}

void TH_emptyCache(void) {
  for (THDevice device = 0; device <= TH_PINNED; device++) TH_emptyCacheOf(device);
}

void TH_memoryStats(THDevice device, THMemoryStats *stats) {
  pthread_mutex_lock(&lock);
  *stats = pools[device].stats;
  pthread_mutex_unlock(&lock);
}

THStatus TH_garbageDue(void) {
  if (atomic_load_explicit(&collectionsDue, memory_order_relaxed) == 0 || !collector.due)
    return TH_OK;
  if (collector.grown > collector.allowance || collector.suspect > collector.budget)
    return TH_COLLECT;
  if (collector.young > collector.youngBudget) return TH_RECLAIM;
  setDue(false);
  return TH_OK;
}

void TH_noteYoung(int64_t bytes) {
  if ((collector.young += bytes) > collector.youngBudget) setDue(true);
}

void TH_reclaimed(int64_t budget) {
  collector.young = 0;
  collector.youngBudget = budget;
}

void TH_suspectGarbage(int64_t bytes) {
  collector.suspect += bytes;
  if (collector.suspect > collector.budget) setDue(true);
}

void TH_collected(int64_t budget) {
  setDue(false);
  pthread_mutex_lock(&lock);
  collector = (Collector){.allowance = TH_max(budget, liveBytes / 4 / collectors),
                          .budget = budget,
                          .youngBudget = collector.youngBudget,
                          .collections = collector.collections + 1};
  pthread_mutex_unlock(&lock);
}

int64_t TH_collections(void) { return collector.collections; }

void TH_beginCollecting(void) { collectors++; }

void TH_endCollecting(void) {
  collectors--;
  setDue(false);
}
