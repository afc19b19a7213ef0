/* A training step asks for the same sizes again and again, so freed memory is kept and after the
 * first step the system is asked for none. Small blocks wait in one stack for each size class,
 * where the newest are still in the processor's cache. Large ones go back to an arena.
 *
 * An accelerator's driver is slow, and may wait for the device. So its small blocks are cut from
 * segments too, each pool has its own lock, and that is let go for every call of the system. */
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
  SMALL_SEGMENT_BYTES = 8 << 20,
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
  THArena uncut;             /* what no class has yet taken of an accelerator's small segments */
  bool arenaGrew, uncutGrew; /* since they were last given room to spare */
  int64_t served;            /* bytes, since either grew */
} Cache;

typedef struct Pool {
  pthread_mutex_t lock;
  THMemoryStats stats;
  Cache *caches[TH_MAX_STREAMS]; /* each is made when first used */
} Pool;

static Pool pools[] = {[0 ... TH_PINNED] = {.lock = PTHREAD_MUTEX_INITIALIZER}};

/* For a device that knows its room. With nothing allowed, it has yet to be asked. */
typedef struct Account {
  int64_t grown, allowance;
} Account;

/* A thread can collect only its own garbage, so each has its own account of what has come since. */
typedef struct Collector {
  int64_t grown, suspect, young;
  int64_t allowance, budget, youngBudget; /* how far each of those may go */
  Account accounts[TH_PINNED + 1];        /* which stand in for the first two */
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

static bool hasAccount(THDevice device) { return device != TH_CPU && TH_backend(device)->room; }

int64_t TH_blockSize(THDevice device, int64_t bytes) {
  if (isUncached(device)) return bytes;
  if (device != TH_CPU) bytes = TH_ceilDiv(bytes, DEVICE_UNIT) * DEVICE_UNIT;
  if (!isLarge(bytes)) return sizeOf(classOf(bytes));
  return device == TH_CPU ? (TH_ceilDiv(bytes, LARGE_UNIT) | 1) * LARGE_UNIT : bytes;
}

int TH_currentStream(THDevice device) {
  return device != TH_CPU && TH_backend(device)->stream ? TH_backend(device)->stream(device) : 0;
}

/* ---- The cache. These are called with the pool's lock, which the first two let go of. ---- */

static void toSystem(THDevice device, void *block, int64_t size) {
  pools[device].stats.cachedBytes -= size;
  pthread_mutex_unlock(&pools[device].lock);
  TH_backend(device)->release(device, block, size);
  pthread_mutex_lock(&pools[device].lock);
}

static void *askSystem(THDevice device, int64_t size) {
  pthread_mutex_unlock(&pools[device].lock);
  void *block = TH_backend(device)->allocate(device, size);
  pthread_mutex_lock(&pools[device].lock);
  return block;
}

static void dropSmall(THDevice device, Cache *cache, void *block, int64_t size) {
  if (device == TH_CPU)
    toSystem(device, block, size);
  else
    THArena_give(&cache->uncut, block, size);
}

static void dropIdleSegments(THDevice device, THArena *arena) {
  for (THSpan idle; (idle = THArena_removeIdleSegment(arena)).size > 0;)
    toSystem(device, idle.start, idle.size);
}

static void emptyPool(THDevice device) {
  for (int stream = 0; stream < TH_MAX_STREAMS; stream++) {
    Cache *cache = pools[device].caches[stream];
    if (!cache) continue;
    cache->arenaGrew = cache->uncutGrew = false;
    for (int c = 0; c < CLASS_COUNT; c++)
      for (Stack *stack = &cache->free[c]; stack->count > 0;)
        dropSmall(device, cache, stack->blocks[--stack->count], sizeOf(c));
    dropIdleSegments(device, &cache->uncut);
    dropIdleSegments(device, &cache->arena);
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
  void *block = askSystem(device, size);
  if (!block) {
    emptyPool(device);
    block = askSystem(device, size);
  }
  if (block) stats->cachedBytes += size;
  return block;
}

static void *cut(THDevice device, THArena *arena, int64_t size, int64_t segmentSize) {
  void *block = THArena_take(arena, size);
  if (block) return block;
  segmentSize = TH_max(size, segmentSize);
  void *segment = fromSystem(device, segmentSize);
  if (!segment && segmentSize > size) segment = fromSystem(device, segmentSize = size);
  if (segment && !THArena_addSegment(arena, segment, segmentSize))
    toSystem(device, segment, segmentSize);
  return THArena_take(arena, size);
}

static void *takeSmall(THDevice device, Cache *cache, int64_t size) {
  Stack *stack = &cache->free[classOf(size)];
  if (stack->count > 0) return stack->blocks[--stack->count];
  return device == TH_CPU ? fromSystem(device, size)
                          : cut(device, &cache->uncut, size, SMALL_SEGMENT_BYTES);
}

/* Only the CPU's pages cost nothing until they are touched, so other segments start small. */
static void *takeLarge(THDevice device, Cache *cache, int64_t size) {
  int64_t grown = TH_max(FIRST_SEGMENT_BYTES, TH_min(pools[device].stats.liveBytes, SEGMENT_BYTES));
  return cut(device, &cache->arena, size, device == TH_CPU ? SEGMENT_BYTES : grown);
}

static void addSpare(THDevice device, THArena *arena, int64_t size) {
  void *segment = askSystem(device, size);
  if (!segment) return;
  pools[device].stats.systemRequests++;
  pools[device].stats.cachedBytes += size;
  if (!THArena_addSegment(arena, segment, size)) toSystem(device, segment, size);
}

/* A step's peak varies a little with what the host's collector happens to be holding. So once a
 * device's cache has served a step or two without growing, it grows once more, and then has enough.
 */
static void leaveRoom(THDevice device, Cache *cache) {
  const THMemoryStats *stats = &pools[device].stats;
  int64_t held = stats->liveBytes + stats->cachedBytes;
  bool large = cache->arenaGrew, small = cache->uncutGrew;
  if (!(large || small) || cache->served < 4 * held) return;
  cache->arenaGrew = cache->uncutGrew = false;
  int64_t spare = TH_max(2 * FIRST_SEGMENT_BYTES, held / 16 / DEVICE_UNIT * DEVICE_UNIT);
  if (large) addSpare(device, &cache->arena, spare);
  if (small) addSpare(device, &cache->uncut, SMALL_SEGMENT_BYTES);
}

static void *take(THDevice device, int64_t size) {
  if (isUncached(device)) return fromSystem(device, size);
  Cache **place = &pools[device].caches[TH_currentStream(device)], *cache = *place;
  if (!cache && !(cache = *place = calloc(1, sizeof *cache))) return NULL;
  THMemoryStats *stats = &pools[device].stats;
  if (hasAccount(device)) leaveRoom(device, cache);
  int64_t requests = stats->systemRequests;
  void *block = (isLarge(size) ? takeLarge : takeSmall)(device, cache, size);
  cache->served += size;
  if (block && stats->systemRequests > requests) {
    *(isLarge(size) ? &cache->arenaGrew : &cache->uncutGrew) = true;
    cache->served = 0;
  }
  return block;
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

/* ---- Taking and giving back ---- */

/* What the device could give without taking anything from a tensor. */
static int64_t roomOn(THDevice device) {
  THMemoryStats stats;
  TH_memoryStats(device, &stats);
  return TH_backend(device)->room(device) + stats.cachedBytes;
}

/* A collection costs the host milliseconds, in which a GPU would run out of work, and garbage there
 * is in no cache's way. So that may take a quarter of the room. What has survived a collection is
 * no reason for another: the level that asks for one falls only if the room does. */
static void reopen(THDevice device) {
  Account *account = &collector.accounts[device];
  int64_t share = roomOn(device) / 4 / collectors;
  int64_t left = TH_min(account->allowance - account->grown, 3 * share);
  *account = (Account){.allowance = TH_max(TH_max(share, left), FIRST_BUDGET)};
}

static bool isOverdrawn(const Account *account) { return account->grown > account->allowance; }

static void count(THDevice device, int64_t taken) {
  THMemoryStats *stats = &pools[device].stats;
  stats->cachedBytes -= taken;
  stats->liveBytes += taken;
  stats->peakBytes = TH_max(stats->peakBytes, stats->liveBytes);
  Account *account = &collector.accounts[device];
  *(hasAccount(device) ? &account->grown : &collector.grown) += taken;
  collector.young = TH_max(collector.young + taken, 0);
  if (collector.grown > collector.allowance || collector.young > collector.youngBudget ||
      isOverdrawn(account))
    setDue(true);
}

void *TH_allocate(THDevice device, int64_t bytes) {
  int64_t size = TH_blockSize(device, TH_min(bytes, MOST_BYTES));
  if (hasAccount(device) && collector.accounts[device].allowance == 0) reopen(device);
  pthread_mutex_lock(&pools[device].lock);
  void *block = bytes > MOST_BYTES ? NULL : take(device, size);
  if (block)
    count(device, size);
  else
    complain(device, bytes);
  pthread_mutex_unlock(&pools[device].lock);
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
  pthread_mutex_lock(&pools[device].lock);
  Cache *cache = pools[device].caches[stream]; /* an uncached device has none */
  count(device, -size);
  if (!cache)
    toSystem(device, block, size);
  else if (isLarge(size))
    THArena_give(&cache->arena, block, size);
  else if (!push(&cache->free[classOf(size)], block))
    dropSmall(device, cache, block, size);
  pthread_mutex_unlock(&pools[device].lock);
}

void TH_deallocate(THDevice device, void *block, int64_t bytes) {
  TH_deallocateTo(device, TH_currentStream(device), block, bytes);
}

void TH_emptyCacheOf(THDevice device) {
  pthread_mutex_lock(&pools[device].lock);
  emptyPool(device);
  pthread_mutex_unlock(&pools[device].lock);
}

void TH_emptyCache(void) {
  for (THDevice device = 0; device <= TH_PINNED; device++) TH_emptyCacheOf(device);
}

void TH_memoryStats(THDevice device, THMemoryStats *stats) {
  pthread_mutex_lock(&pools[device].lock);
  *stats = pools[device].stats;
  pthread_mutex_unlock(&pools[device].lock);
}

/* ---- Asking for collections ---- */

THStatus TH_garbageDue(void) {
  if (atomic_load_explicit(&collectionsDue, memory_order_relaxed) == 0 || !collector.due)
    return TH_OK;
  if (collector.grown > collector.allowance || collector.suspect > collector.budget)
    return TH_COLLECT;
  for (THDevice device = 1; device < TH_PINNED && TH_backend(device); device++)
    if (isOverdrawn(&collector.accounts[device])) return TH_COLLECT;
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

void TH_suspectStorage(const THStorage *storage) {
  if (!hasAccount(storage->device)) TH_suspectGarbage(storage->capacity);
}

void TH_collected(int64_t budget) {
  setDue(false);
  int64_t survived = 0;
  for (THDevice device = 0; device <= TH_PINNED; device++) {
    if (!TH_backend(device)) continue;
    THMemoryStats stats;
    TH_memoryStats(device, &stats);
    if (!hasAccount(device))
      survived += stats.liveBytes;
    else if (collector.accounts[device].allowance > 0)
      reopen(device);
  }
  collector.grown = collector.suspect = collector.young = 0;
  collector.allowance = TH_max(budget, survived / 4 / collectors);
  collector.budget = budget;
  collector.collections++;
}

int64_t TH_collections(void) { return collector.collections; }

void TH_beginCollecting(void) { collectors++; }

void TH_endCollecting(void) {
  collectors--;
  setDue(false);
}
