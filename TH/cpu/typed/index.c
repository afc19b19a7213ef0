/* Gather and scatter. Both pair the elements of a `listed` tensor, which has the index's shape,
 * with those that the index picks from an `indexed` one, and differ only in which way the values
 * go. */
#include "cpu/loop.h"
#include "cpu/parallel.h"
#include "cpu/typed/vector.h"

/* ---- Checking the index ---- */

SPECIALISED bool isOutside(int64_t position, int64_t size) {
  return (uint64_t)position - TH_INDEX_BASE >= (uint64_t)size;
}

/* Has no early exit, so that it vectorises. */
SPECIALISED bool anyOutside(const int64_t *positions, int64_t stride, int64_t count, int64_t size) {
  int64_t found = 0;
  for (int64_t i = 0; i < count; i++) found |= isOutside(positions[i * stride], size);
  return found;
}

/* Looks once at each element of the index, however often an expansion repeats it. */
static bool checkIndex(const THTensor *index, const THTensor *indexed, int dim) {
  THTensor distinct = *index;
  for (int d = 0; d < index->dim; d++)
    if (index->stride[d] == 0) distinct.size[d] = 1;
  THLoop loop;
  THLoop_init(&loop, THLOOP_BY_MEMORY, 1, (const THTensor *[]){&distinct});
  int64_t size = indexed->size[dim], stride = loop.step[0][0] / (int64_t)sizeof(int64_t);
  for (THRun run = THLoop_first(&loop, 0, loop.count); run.length > 0; THLoop_next(&loop, &run)) {
    const int64_t *at = (const int64_t *)run.data[0];
    if (stride == 1 ? !anyOutside(at, 1, run.length, size)
                    : !anyOutside(at, stride, run.length, size))
      continue;
    while (!isOutside(*at, size)) at += stride;
    return TH_fail("index %" PRId64 " is out of range for dimension %d of %s%s", *at,
                   dim + TH_INDEX_BASE, TH_describe(indexed),
                   *at == 0 ? ", as indices count from 1" : "");
  }
  return true;
}

/* ---- Moving the values ---- */

typedef enum Move { GET, SET, ADD } Move;

enum { LISTED, INDEX, INDEXED };

/* A loop over rows: runs of elements that share one entry of the index. Where the index is not
 * expanded over the innermost dimension, a row is a single element. */
typedef struct Walk {
  THLoop loop;
  int64_t pitch; /* bytes from one slice of the indexed tensor to the next */
  int64_t width, listedStride, indexedStride; /* of a row */
  bool isCold; /* whether the indexed tensor is too large for the second-level cache */
} Walk;

static void planWalk(Walk *walk, const THTensor *listed, const THTensor *index,
                     const THTensor *indexed, int dim) {
  THLoop *loop = &walk->loop;
  THTensor firstSlice = *indexed;
  firstSlice.size[dim] = 1;
  THLoop_init(loop, THLOOP_ROW_MAJOR, 3, (const THTensor *[]){listed, index, &firstSlice});
  walk->pitch = indexed->stride[dim] * (int64_t)sizeof(real);
  walk->isCold = TH_extent(indexed) * sizeof(real) > 1 << 20;
  walk->width = 1;
  if (loop->step[0][INDEX] != 0) return;
  walk->width = loop->size[0];
  walk->listedStride = loop->step[0][LISTED] / (int64_t)sizeof(real);
  walk->indexedStride = loop->step[0][INDEXED] / (int64_t)sizeof(real);
  loop->count /= walk->width;
  loop->size[0] = 1;
  if (loop->dim == 1) return;
  loop->dim--;
  memmove(loop->size, loop->size + 1, loop->dim * sizeof *loop->size);
  memmove(loop->step, loop->step + 1, loop->dim * sizeof *loop->step);
}

SPECIALISED void moveElement(Move move, real *listed, real *indexed) {
  if (move == GET)
    *listed = *indexed;
  else
    *indexed = move == ADD ? (real)(*indexed + *listed) : *listed;
}

SPECIALISED void moveRow(Move move, const Walk *walk, real *restrict listed,
                         real *restrict indexed) {
  int64_t width = walk->width, listedStride = walk->listedStride, stride = walk->indexedStride;
  if (listedStride != 1 || stride != 1)
    for (int64_t i = 0; i < width; i++)
      moveElement(move, listed + i * listedStride, indexed + i * stride);
  else if (move == ADD)
    for (int64_t i = 0; i < width; i++) indexed[i] += listed[i];
  else
    memcpy(move == GET ? listed : indexed, move == GET ? indexed : listed, width * sizeof(real));
}

/* Rows lie anywhere, so each is fetched some turns before it is moved. */
SPECIALISED void moveRows(Move move, const Walk *walk, int64_t begin, int64_t end) {
  enum { AHEAD = 16, MOST_FETCHED = 256 };
  const THLoop *loop = &walk->loop;
  const int64_t listedStep = loop->step[0][LISTED], indexStep = loop->step[0][INDEX],
                indexedStep = loop->step[0][INDEXED], pitch = walk->pitch;
  const bool single = walk->width == 1;
  const int64_t fetched =
      walk->isCold ? TH_min(walk->width * (int64_t)sizeof(real), MOST_FETCHED) : 0;
  for (THRun run = THLoop_first(loop, begin, end); run.length > 0; THLoop_next(loop, &run)) {
    char *listed = run.data[LISTED], *index = run.data[INDEX], *indexed = run.data[INDEXED];
    for (int64_t i = 0, length = run.length; i < length; i++) {
      int64_t slice = *(const int64_t *)(index + i * indexStep) - TH_INDEX_BASE;
      real *here = (real *)(listed + i * listedStep);
      real *there = (real *)(indexed + i * indexedStep + slice * pitch);
      if (single) {
        moveElement(move, here, there);
        continue;
      }
      int64_t later = TH_min(i + AHEAD, length - 1);
      slice = *(const int64_t *)(index + later * indexStep) - TH_INDEX_BASE;
      for (int64_t at = 0; at < fetched; at += 64)
        __builtin_prefetch(indexed + later * indexedStep + slice * pitch + at);
      moveRow(move, walk, here, there);
    }
  }
}

/* ---- Gather ---- */

static void gatherRows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  moveRows(GET, context, begin, end);
}

bool TYPED(gather)(const THTensor *out, const THTensor *x, int dim, const THTensor *index) {
  if (!checkIndex(index, x, dim)) return false;
  Walk walk;
  planWalk(&walk, out, index, x, dim);
  THCpu_parallel(walk.loop.count, 1 + walk.width / LANES, gatherRows, &walk);
  return true;
}

/* ---- Scatter ---- */

typedef struct Scatter {
  const THTensor *out, *index, *source;
  int dim, split;
  bool add;
} Scatter;

static THTensor part(const THTensor *x, int dim, int64_t begin, int64_t end) {
  THTensor part = *x;
  part.offset += begin * x->stride[dim];
  part.size[dim] = end - begin;
  return part;
}

static void scatterAll(const Scatter *job) {
  Walk walk;
  planWalk(&walk, job->source, job->index, job->out, job->dim);
  if (job->add)
    moveRows(ADD, &walk, 0, walk.loop.count);
  else
    moveRows(SET, &walk, 0, walk.loop.count);
}

static void scatterPart(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Scatter *job = context;
  THTensor out = part(job->out, job->split, begin, end);
  THTensor index = part(job->index, job->split, begin, end);
  THTensor source = part(job->source, job->split, begin, end);
  scatterAll(&(Scatter){&out, &index, &source, job->dim, job->split, job->add});
}

/* Threads divide a dimension other than the indexed one. They then write apart whatever the index
 * holds, and each element gets its values in the same order as from one thread. This is the widest
 * such dimension, or -1 if the shares would lie so close that they fought over cache lines. */
static int splitDimension(const THTensor *out, int dim, int threads) {
  enum { LEAST_SHARE = 256 / sizeof(real) };
  int split = -1;
  int64_t widest = (int64_t)threads * LEAST_SHARE - 1;
  for (int d = 0; d < out->dim; d++) {
    int64_t span = out->size[d] * out->stride[d];
    if (d == dim || out->size[d] < threads || span <= widest) continue;
    split = d;
    widest = span;
  }
  return split;
}

bool TYPED(scatter)(const THTensor *out, int dim, const THTensor *index, const THTensor *source,
                    bool add) {
  if (!checkIndex(index, out, dim)) return false;
  int threads = THCpu_threadsFor(TH_count(index) / LANES, 2);
  Scatter job = {out, index, source, dim, splitDimension(out, dim, threads), add};
  if (threads > 1 && job.split >= 0)
    THCpu_split(threads, out->size[job.split], scatterPart, &job);
  else
    scatterAll(&job);
  return true;
}
