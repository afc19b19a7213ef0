/* Sorting and selection. Elements become integer keys whose ascending order is the one wanted, so
 * the rest of the file knows nothing of NaN, of signed zeros or of direction. */
#include "cpu/loop.h"
#include "cpu/parallel.h"
#include "cpu/scratch.h"
#include "cpu/typed/vector.h"

enum {
  BLOCK = 128,     /* elements whose least key is found in one vectorised sweep */
  BAND = 1024,     /* slices that lie side by side and are searched together */
  FEW = 24,        /* items that are faster inserted than dealt into buckets */
  DIGIT_BITS = 11, /* more buckets than this would not be filled within the cache */
  SORT_COST = 40   /* rough cycles for each item sorted */
};

typedef Lane Key;

/* A position in a vector beside keys: as wide as they are, but at least an int. */
typedef __typeof__((Key)0 + 0) Offset;

typedef struct __attribute__((packed, aligned(4))) Item {
  Key key;
  uint32_t position;
} Item;

/* ---- Keys ---- */

#ifdef REAL_IS_FLOATING
static const Key MAGNITUDE = (Key)(UINT64_MAX >> (65 - 8 * sizeof(Key)));

typedef union Bits {
  real value;
  Key key;
} Bits;

/* `flip` is all ones for a descending order, and otherwise 0. */
SPECIALISED Key keyOf(real x, Key flip) {
  Key bits = (Bits){.value = x}.key;
  return (isNan(x) ? MAGNITUDE : bits < 0 ? -(bits & MAGNITUDE) : bits) ^ flip;
}

/* Decoding saves a read at a random place, except for zeros and NaNs, whose keys stand for many. */
SPECIALISED real valueOf(Key key, Key flip, const real *original) {
  key ^= flip;
  if (key == 0 || key == MAGNITUDE) return *original;
  return (Bits){.key = key < 0 ? -key | ~MAGNITUDE : key}.value;
}
#else
SPECIALISED Key keyOf(real x, Key flip) { return x ^ flip; }

SPECIALISED real valueOf(Key key, Key flip, const real *original) {
  (void)original;
  return key ^ flip;
}
#endif

SPECIALISED Key leastKey(const real *x, int64_t stride, int64_t count, Key flip) {
  Key least = keyOf(x[0], flip);
  for (int64_t i = 0; i < count; i++) {
    Key key = keyOf(x[i * stride], flip);
    least = key < least ? key : least;
  }
  return least;
}

/* ---- A stable radix sort, from the most significant digit ---- */

/* Copies items, sorting them. It is fast if each has only a short way to go. */
static void insertAll(Item *to, const Item *from, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    Item item = from[i];
    int64_t at = i;
    for (; at > 0 && to[at - 1].key > item.key; at--) to[at] = to[at - 1];
    to[at] = item;
  }
}

typedef struct Buckets {
  Item *items, *dealt;
  int64_t wanted;
  uint32_t end[1 << DIGIT_BITS];
} Buckets;

static int bitLength(uint64_t x) { return 64 - __builtin_clzll(x); }

/* Deals the items into about as many buckets, which divide the range of their keys evenly. Returns
 * false if the keys are all equal. */
static bool deal(Buckets *b, int64_t count) {
  const Item *items = b->items;
  Key low = items[0].key, high = low;
  for (int64_t i = 1; i < count; i++) {
    low = items[i].key < low ? items[i].key : low;
    high = items[i].key > high ? items[i].key : high;
  }
  if (low == high) return false;
  uint64_t base = (uint64_t)low, range = (uint64_t)high - base;
  int shift = (int)TH_max(0, bitLength(range) - TH_min(DIGIT_BITS, bitLength(count)));
  size_t used = (range >> shift) + 1;
  memset(b->end, 0, used * sizeof *b->end);
  for (int64_t i = 0; i < count; i++) b->end[((uint64_t)items[i].key - base) >> shift]++;
  for (uint32_t bucket = 0, start = 0; bucket < used; bucket++) {
    uint32_t size = b->end[bucket];
    b->end[bucket] = start;
    start += size;
  }
  Item *dealt = b->dealt;
  for (int64_t i = 0; i < count; i++)
    dealt[b->end[((uint64_t)items[i].key - base) >> shift]++] = items[i];
  return true;
}

static void sortItems(Item *items, Item *spare, int64_t count, int64_t wanted);

/* Sorts the buckets that start in [begin, end), and brings them back. The small ones are left to
 * the one insertion pass that does the copying. */
static void sortBuckets(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Buckets *b = context;
  const uint32_t *next = b->end;
  int64_t first = 0;
  while (first < begin) first = *next++;
  int64_t at = first, inserted = first;
  for (; at < end; at = *next++) {
    int64_t size = *next - at;
    if (size <= FEW) continue;
    insertAll(b->items + inserted, b->dealt + inserted, at - inserted);
    sortItems(b->dealt + at, b->items + at, size, TH_min(size, b->wanted - at));
    memcpy(b->items + at, b->dealt + at, size * sizeof(Item));
    inserted = *next;
  }
  insertAll(b->items + inserted, b->dealt + inserted, at - inserted);
}

/* Puts the `wanted` least items first, in order. The rest may be lost. */
static void sortItems(Item *items, Item *spare, int64_t count, int64_t wanted) {
  if (count <= FEW) {
    insertAll(items, items, count);
    return;
  }
  Buckets buckets;
  buckets.items = items;
  buckets.dealt = spare;
  buckets.wanted = wanted;
  if (deal(&buckets, count)) THCpu_parallel(wanted, SORT_COST / 8, sortBuckets, &buckets);
}

/* ---- Slices ---- */

typedef struct Job {
  THLoop slices; /* over the first elements of the input, the values and the indices */
  int64_t length, wanted;
  int64_t xStride, valueStride, indexStride;
  Key flip;
  int64_t capacity; /* how many items a thread gathers before it sorts them */
  Item *workspace;  /* twice that for each thread */
} Job;

typedef struct Slice {
  const real *x;
  real *values;
  int64_t *indices;
} Slice;

static Slice sliceAt(const Job *job, const THRun *run, int64_t at) {
  const int64_t *step = job->slices.step[0];
  return (Slice){(const real *)(run->data[0] + at * step[0]), (real *)(run->data[1] + at * step[1]),
                 (int64_t *)(run->data[2] + at * step[2])};
}

/* The position of the least key: first its block, then its place there. No loop has an exit. */
SPECIALISED int64_t findLeast(const real *x, int64_t stride, int64_t length, Key flip) {
  Key least = keyOf(x[0], flip);
  int64_t block = 0;
  for (int64_t at = 0; at < length; at += BLOCK) {
    Key key = leastKey(x + at * stride, stride, TH_min(BLOCK, length - at), flip);
    block = key < least ? at : block;
    least = key < least ? key : least;
  }
  Offset count = (Offset)TH_min(BLOCK, length - block), first = BLOCK;
  x += block * stride;
  for (Offset i = 0; i < count; i++) {
    Offset place = keyOf(x[i * stride], flip) == least ? i : BLOCK;
    first = place < first ? place : first;
  }
  return block + first;
}

static void setFirst(const Job *job, Slice slice, int64_t position) {
  *slice.values = slice.x[position * job->xStride];
  *slice.indices = position + TH_INDEX_BASE;
}

static void firstOfSlice(const Job *job, Slice slice) {
  setFirst(job, slice,
           job->xStride == 1 ? findLeast(slice.x, 1, job->length, job->flip)
                             : findLeast(slice.x, job->xStride, job->length, job->flip));
}

static void firstOfBand(const Job *job, const THRun *run, int64_t at, int64_t width) {
  const real *row = sliceAt(job, run, at).x;
  Key least[BAND], flip = job->flip;
  Offset position[BAND];
  for (int64_t c = 0; c < width; c++) {
    least[c] = keyOf(row[c], flip);
    position[c] = 0;
  }
  for (Offset i = 1; i < job->length; i++) {
    row += job->xStride;
    for (int64_t c = 0; c < width; c++) {
      Key key = keyOf(row[c], flip), before = least[c];
      Offset better = -(Offset)(key < before); /* a mask, as a choice would become a branch */
      position[c] = (i & better) | (position[c] & ~better);
      least[c] = key < before ? key : before;
    }
  }
  for (int64_t c = 0; c < width; c++) setFirst(job, sliceAt(job, run, at + c), position[c]);
}

static void firstOfSlices(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  const THLoop *loop = &job->slices;
  bool banded = loop->size[0] > 1 && loop->step[0][0] == sizeof(real) && job->length < INT32_MAX;
  for (THRun run = THLoop_first(loop, begin, end); run.length > 0; THLoop_next(loop, &run))
    for (int64_t at = 0; at < run.length; at += banded ? BAND : 1) {
      if (banded)
        firstOfBand(job, &run, at, TH_min(BAND, run.length - at));
      else
        firstOfSlice(job, sliceAt(job, &run, at));
    }
}

/* Leaves the wanted items of a slice first in `items`. After a first batch, only what beats the
 * last of the best so far is gathered, and soon whole blocks are passed over. */
SPECIALISED void selectItems(const Job *job, const real *x, int64_t stride, Item *items) {
  Item *spare = items + job->capacity;
  int64_t count = job->capacity, wanted = job->wanted;
  Key flip = job->flip;
  for (int64_t i = 0; i < count; i++) items[i] = (Item){keyOf(x[i * stride], flip), (uint32_t)i};
  sortItems(items, spare, count, wanted);
  for (int64_t at = count; at < job->length;) {
    Key bar = items[wanted - 1].key;
    for (count = wanted; at < job->length && count + BLOCK <= job->capacity; at += BLOCK) {
      int64_t end = TH_min(at + BLOCK, job->length);
      if (leastKey(x + at * stride, stride, end - at, flip) >= bar) continue;
      for (int64_t i = at; i < end; i++) {
        Key key = keyOf(x[i * stride], flip);
        items[count] = (Item){key, (uint32_t)i};
        count += key < bar;
      }
    }
    sortItems(items, spare, count, wanted);
  }
}

static void sortSlice(const Job *job, Slice slice, Item *items) {
  if (job->xStride == 1)
    selectItems(job, slice.x, 1, items);
  else
    selectItems(job, slice.x, job->xStride, items);
  for (int64_t i = 0; i < job->wanted; i++) {
    int64_t position = items[i].position;
    slice.values[i * job->valueStride] =
        valueOf(items[i].key, job->flip, slice.x + position * job->xStride);
    slice.indices[i * job->indexStride] = position + TH_INDEX_BASE;
  }
}

static void sortSlices(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  const THLoop *loop = &job->slices;
  Item *items = job->workspace + 2 * job->capacity * thread;
  for (THRun run = THLoop_first(loop, begin, end); run.length > 0; THLoop_next(loop, &run))
    for (int64_t at = 0; at < run.length; at++) sortSlice(job, sliceAt(job, &run, at), items);
}

/* With fewer slices than threads, the threads share the buckets of each slice instead. */
static bool sortAll(Job *job) {
  job->capacity = TH_min(job->length, 4 * job->wanted + 2 * BLOCK);
  int threads = THCpu_threadsFor(job->slices.count, job->length + job->capacity * SORT_COST);
  if (threads > job->slices.count) threads = 1;
  THScratch scratch = {0};
  job->workspace = THScratch_array(&scratch, 2 * job->capacity * threads, sizeof(Item));
  if (job->workspace) THCpu_split(threads, job->slices.count, sortSlices, job);
  return THScratch_free(&scratch);
}

bool TYPED(sort)(const THTensor *values, const THTensor *indices, const THTensor *x, int dim,
                 bool descending) {
  THTensor starts = *x;
  starts.size[dim] = 1;
  Job job;
  THLoop_init(&job.slices, THLOOP_BY_MEMORY, 3, (const THTensor *[]){&starts, values, indices});
  job.length = x->size[dim];
  job.wanted = values->size[dim];
  job.xStride = x->stride[dim];
  job.valueStride = values->stride[dim];
  job.indexStride = indices->stride[dim];
  job.flip = descending ? (Key)-1 : 0;
  if (job.wanted > 1) return sortAll(&job);
  THCpu_parallel(job.slices.count, 8 + job.length / 2, firstOfSlices, &job);
  return true;
}
