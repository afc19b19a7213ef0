/* A thread takes one block of a head's queries at a time, so the scores never
 * leave the cache. They are not kept either: the gradient computes them again, and their softmax
 * too, since beside a huge score the log-sum-exp has no digits left for the sum.
 *
 * A hidden key has the weight 0, which does not cancel a NaN or an infinity. So work that ends in a
 * NaN is done again slowly, with strong zeros. */
#include "cpu/floating/heads.h"
#include "cpu/floating/tile.h"
#include "cpu/narrow/pairs.h"
#include "cpu/parallel.h"
#include "cpu/typed/scalar.h"

enum { BLOCK = 48 }; /* queries; a multiple of TILE_ROWS */

static Sheet flipped(Sheet x) { return (Sheet){x.data, x.step, x.rowStep}; }

static void scaleRow(real *row, int64_t length, real factor) {
  for (int64_t j = 0; j < length; j++) row[j] *= factor;
}

static void scaleRows(Sheet x, int64_t rows, int64_t columns, real factor) {
  for (int64_t i = 0; i < rows; i++) scaleRow(rowOf(x, i), columns, factor);
}

/* c = a b, or c += a b, on sheets of a workspace. Those have margins, so every tile is whole. */
static void multiply(Sheet c, Sheet a, Sheet b, int64_t rows, int64_t columns, int64_t depth,
                     bool add) {
  for (int64_t j = 0; j < columns; j += TILE_COLUMNS)
    for (int64_t i = 0; i < rows; i += TILE_ROWS) {
      Tile tile;
      if (add)
        loadTile(&tile, rowOf(c, i) + j, c.rowStep);
      else
        clearTile(&tile);
      accumulateTile(&tile, rowOf(a, i), a.rowStep, a.step, b.data + j, b.rowStep, depth, NULL);
      storeTile(rowOf(c, i) + j, c.rowStep, &tile);
    }
}

static void multiplyStrongly(Sheet c, Sheet a, Sheet b, int64_t rows, int64_t columns,
                             int64_t depth, bool add) {
  for (int64_t i = 0; i < rows; i++, a.data += a.rowStep) {
    if (!add) memset(rowOf(c, i), 0, columns * sizeof(real));
    TYPED(addStrongProduct)(rowOf(c, i), columns, a, b, depth);
  }
}

static bool isSpoilt(Sheet x, int64_t rows, int64_t columns) {
  for (int64_t i = 0; i < rows; i++)
    if (hasNan(rowOf(x, i), columns)) return true;
  return false;
}

/* One thread's sheets. Names that end in T hold transposes. The queries are already scaled. */
typedef struct Workspace {
  Sheet q, kT, v, weights, result;
  Sheet qPairs; /* if the scores come from pairs. kT is then paired too, and these are not scaled */
  Sheet k, vT, gradOut, gradWeights, gradK, gradV;
} Workspace;

typedef struct Job {
  const THAttention *how;
  const THTensor *out, *gradOut, *gradQ, *gradK, *gradV;
  int64_t queries, keys, width, valueWidth;
  int64_t group;  /* how many heads of q share one of k and v */
  int64_t offset; /* query i sees the keys up to i + offset */
  bool paired;
  bool inPlace; /* whether k and v are read where they lie, as too few queries share a copy */
  Workspace *workspaces;
} Job;

SPECIALISED bool isPaired(const Job *job) { return REAL_SERVES_NARROW && job->paired; }

/* Some queries of one head, and the keys that they may see: all, or else whole tiles of them. */
typedef struct Block {
  int64_t head, first, rows, keys;
} Block;

static Block blockAt(const Job *job, int64_t head, int64_t first) {
  int64_t keys = first + BLOCK + TH_ceilDiv(job->offset, TILE_ROWS) * TILE_ROWS;
  return (Block){head, first, TH_min(BLOCK, job->queries - first), TH_min(job->keys, keys)};
}

/* NaNs are passed over. Four strands hide the latency of comparing. */
static real largest(const real *x, int64_t length) {
  Vector tops[4] = {splat(-INFINITY), splat(-INFINITY), splat(-INFINITY), splat(-INFINITY)};
  int64_t at = 0;
  for (; at + 4L * LANES <= length; at += 4L * LANES) UNROLLED for (int64_t n = 0; n < 4; n++) {
      Vector v = load(x + at + n * LANES);
      tops[n] = blend((Mask)(v > tops[n]), v, tops[n]);
    }
  real top = -INFINITY;
  for (int n = 1; n < 4; n++) tops[0] = blend((Mask)(tops[n] > tops[0]), tops[n], tops[0]);
  for (int i = 0; i < LANES; i++) top = tops[0][i] > top ? tops[0][i] : top;
  for (; at < length; at++) top = x[at] > top ? x[at] : top;
  return top;
}

/* A softmax, but for a factor, which it returns. logSumExp may be NULL. */
static real exponentiate(real *x, int64_t length, real *logSumExp) {
  real top = largest(x, length);
  if (top == -INFINITY) top = 0; /* every key is masked, and gets the weight 0 */
  double sum = SUM(i, length, x[i] = exp(x[i] - top));
  if (logSumExp) *logSumExp = top + log((real)sum);
  return sum == 0 ? 0 : (real)(1 / sum);
}

static void addMask(real *restrict row, Head mask, int64_t length) {
  enum { RUN = 512 };
  real added[RUN];
  for (int64_t at = 0; at < length; at += RUN, row += RUN) {
    int64_t count = TH_min(RUN, length - at);
    TYPED(loadRun)(added, skip(mask.x, at * mask.step), mask.step, count);
    for (int64_t j = 0; j < count; j++) row[j] = (added[j] == -INFINITY ? 0 : row[j]) + added[j];
  }
}

static void readKeys(const Job *job, const Workspace *w, int64_t keyHead) {
  TYPED(readColumns)(w->kT, headOf(job->how->k, keyHead, 0), job->keys, job->width);
  if (isPaired(job)) TYPED(pairRows)(w->kT.data, w->kT.rowStep, job->width);
}

static void scoreByPairs(const Job *job, const Workspace *w, Block b) {
  for (int64_t j = 0; j < b.keys; j += TILE_COLUMNS)
    for (int64_t i = 0; i < b.rows; i += TILE_ROWS) TYPED(multiplyPairs)
  (rowOf(w->weights, i) + j, w->weights.rowStep, rowOf(w->qPairs, i), w->qPairs.rowStep, 1,
   w->kT.data + j, w->kT.rowStep, job->width);
  scaleRows(w->weights, b.rows, b.keys, (real)job->how->scale);
}

/* Fills in the block's queries, and puts their scores where their weights will be. */
static void score(const Job *job, const Workspace *w, Block b) {
  TYPED(readRows)(w->q, headOf(job->how->q, b.head, b.first), b.rows, job->width);
  for (int64_t i = 0; isPaired(job) && i < b.rows; i++)
    TYPED(pairNeighbours)(rowOf(w->qPairs, i), rowOf(w->q, i), job->width);
  scaleRows(w->q, b.rows, job->width, (real)job->how->scale);
  if (isPaired(job))
    scoreByPairs(job, w, b);
  else if (!job->inPlace)
    multiply(w->weights, w->q, w->kT, b.rows, b.keys, job->width, false);
  else
    for (int64_t i = 0; i < b.rows; i++) TYPED(headTimes)
  (rowOf(w->weights, i), headOf(job->how->k, b.head / job->group, 0), rowOf(w->q, i), b.keys,
   job->width);
}

/* Fills in the block's queries, and their weights before dropout, but for a factor of each row. */
static void weigh(const Job *job, const Workspace *w, Block b, real *factors) {
  const THAttention *how = job->how;
  real *logSumExp = job->out ? realData(how->logSumExp) + b.head * job->queries + b.first : NULL;
  score(job, w, b);
  for (int64_t i = 0; i < b.rows; i++) {
    real *restrict row = rowOf(w->weights, i);
    int64_t seen = TH_min(b.keys, b.first + i + 1 + job->offset);
    if (how->mask) addMask(row, headOf(how->mask, b.head, b.first + i), seen);
    factors[i] = exponentiate(row, seen, logSumExp ? logSumExp + i : NULL);
    for (int64_t j = seen; j < b.keys; j++) row[j] = 0;
  }
}

static void drop(const Job *job, Sheet x, Block b) {
  for (int64_t i = 0; job->how->dropout.key && i < b.rows; i++) {
    int64_t position = (b.head * job->queries + b.first + i) * job->keys;
    TYPED(dropRun)(rowOf(x, i), rowOf(x, i), b.keys, position, &job->how->dropout);
  }
}

/* result = weights v */
static void mix(const Job *job, const Workspace *w, Block b) {
  Head v = headOf(job->how->v, b.head / job->group, 0);
  for (int64_t i = 0; job->inPlace && i < b.rows; i++)
    TYPED(timesHead)(rowOf(w->result, i), rowOf(w->weights, i), v, b.keys, job->valueWidth);
  if (!job->inPlace) multiply(w->result, w->weights, w->v, b.rows, job->valueWidth, b.keys, false);
  if (!isSpoilt(w->result, b.rows, job->valueWidth)) return;
  if (job->inPlace) TYPED(readRows)(w->v, v, b.keys, job->valueWidth);
  multiplyStrongly(w->result, w->weights, w->v, b.rows, job->valueWidth, b.keys, false);
}

/* Items are blocks of queries, so that threads can share a head. */
static void attendShare(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  const Workspace *w = &job->workspaces[thread];
  int64_t blocks = TH_ceilDiv(job->queries, BLOCK);
  for (int64_t item = begin; item < end; item++) {
    Block b = blockAt(job, item / blocks, item % blocks * BLOCK);
    if (!job->inPlace && (item == begin || item % (job->group * blocks) == 0)) {
      int64_t keyHead = b.head / job->group;
      readKeys(job, w, keyHead);
      TYPED(readRows)(w->v, headOf(job->how->v, keyHead, 0), job->keys, job->valueWidth);
    }
    real factors[BLOCK];
    weigh(job, w, b, factors);
    drop(job, w->weights, b);
    mix(job, w, b);
    for (int64_t i = 0; i < b.rows; i++) scaleRow(rowOf(w->result, i), job->valueWidth, factors[i]);
    TYPED(writeRows)(headOf(job->out, b.head, b.first), w->result, b.rows, job->valueWidth);
  }
}

SPECIALISED real times(real x, real y, bool strong) { return strong ? strongProduct(x, y) : x * y; }

/* Turns a row of weights, but for a factor, into weights, and their gradient into the scores'. */
SPECIALISED void differentiateRow(real *restrict g, real *restrict y, real factor, int64_t keys,
                                  bool strong) {
  real total = (real)SUM(j, keys, times(g[j], y[j] = times(y[j], factor, strong), strong));
  for (int64_t j = 0; j < keys; j++) g[j] = times(g[j] - total, y[j], strong);
}

/* Returns whether the gradient of the queries is spoilt. */
SPECIALISED bool differentiateBlock(const Job *job, const Workspace *w, Block b, bool strong) {
  __typeof__(multiply) *product = strong ? multiplyStrongly : multiply;
  real factors[BLOCK];
  weigh(job, w, b, factors);
  TYPED(readRows)(w->gradOut, headOf(job->gradOut, b.head, b.first), b.rows, job->valueWidth);
  product(w->gradWeights, w->gradOut, w->vT, b.rows, b.keys, job->valueWidth, false);
  drop(job, w->gradWeights, b);
  for (int64_t i = 0; i < b.rows; i++)
    differentiateRow(rowOf(w->gradWeights, i), rowOf(w->weights, i), factors[i], b.keys, strong);
  drop(job, w->weights, b);
  product(w->gradV, flipped(w->weights), w->gradOut, b.keys, job->valueWidth, b.rows, true);
  product(w->gradK, flipped(w->gradWeights), w->q, b.keys, job->width, b.rows, true);
  product(w->result, w->gradWeights, w->k, b.rows, job->width, b.keys, false);
  scaleRows(w->result, b.rows, job->width, (real)job->how->scale);
  TYPED(writeRows)(headOf(job->gradQ, b.head, b.first), w->result, b.rows, job->width);
  return isSpoilt(w->result, b.rows, job->width);
}

static void clear(Sheet x, int64_t rows) { memset(x.data, 0, rows * x.rowStep * sizeof(real)); }

/* Does the heads of q that share this one of k and v. Returns whether any gradient is spoilt. */
SPECIALISED bool differentiateGroup(const Job *job, const Workspace *w, int64_t keyHead,
                                    bool strong) {
  bool spoilt = false;
  clear(w->gradK, job->keys + TILE_ROWS);
  clear(w->gradV, job->keys + TILE_ROWS);
  for (int64_t head = keyHead * job->group; head < (keyHead + 1) * job->group; head++)
    for (int64_t first = 0; first < job->queries; first += BLOCK)
      spoilt |= differentiateBlock(job, w, blockAt(job, head, first), strong);
  return spoilt || isSpoilt(w->gradK, job->keys, job->width) ||
         isSpoilt(w->gradV, job->keys, job->valueWidth);
}

/* Items are heads of k and v, so one thread sums each of their gradients. */
static void differentiateShare(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  const Workspace *w = &job->workspaces[thread];
  for (int64_t head = begin; head < end; head++) {
    TYPED(readRows)(w->k, headOf(job->how->k, head, 0), job->keys, job->width);
    readKeys(job, w, head);
    TYPED(readColumns)(w->vT, headOf(job->how->v, head, 0), job->keys, job->valueWidth);
    if (differentiateGroup(job, w, head, false)) differentiateGroup(job, w, head, true);
    TYPED(writeRows)(headOf(job->gradK, head, 0), w->gradK, job->keys, job->width);
    TYPED(writeRows)(headOf(job->gradV, head, 0), w->gradV, job->keys, job->valueWidth);
  }
}

/* The margins start as zeros, since arithmetic on stray subnormal values is slow. Rows are an odd
 * number of tiles long, so that a column does not crowd into a few sets of the cache. */
static Sheet newSheet(THScratch *scratch, int64_t rows, int64_t columns) {
  Sheet x = {NULL, (TH_ceilDiv(columns, TILE_COLUMNS) | 1) * TILE_COLUMNS, 1};
  x.data = THScratch_array(scratch, rows + TILE_ROWS, x.rowStep * sizeof(real));
  if (x.data) clear(x, rows + TILE_ROWS);
  return x;
}

static Workspace newWorkspace(THScratch *scratch, const Job *job) {
  int64_t rows = TH_min(BLOCK, job->queries), keys = job->keys;
  Workspace w = {.q = newSheet(scratch, rows, job->width),
                 .weights = newSheet(scratch, rows, keys),
                 .result = newSheet(scratch, rows, TH_max(job->width, job->valueWidth))};
  if (job->inPlace) { /* v is copied only to mend a NaN, which needs no margins */
    w.v =
        (Sheet){THScratch_array(scratch, keys, job->valueWidth * sizeof(real)), job->valueWidth, 1};
    return w;
  }
  w.kT = newSheet(scratch, job->width, keys);
  if (isPaired(job)) w.qPairs = newSheet(scratch, rows, TH_ceilDiv(job->width, 2));
  if (!job->gradOut) {
    w.v = newSheet(scratch, keys, job->valueWidth);
    return w;
  }
  w.k = newSheet(scratch, keys, job->width);
  w.vT = newSheet(scratch, job->valueWidth, keys);
  w.gradOut = newSheet(scratch, rows, job->valueWidth);
  w.gradWeights = newSheet(scratch, rows, keys);
  w.gradK = newSheet(scratch, keys, job->width);
  w.gradV = newSheet(scratch, keys, job->valueWidth);
  return w;
}

static bool run(Job job, THTask *task) {
  const THTensor *q = job.how->q, *v = job.how->v;
  job.queries = q->size[2];
  job.width = q->size[3];
  job.keys = v->size[2];
  job.valueWidth = v->size[3];
  job.group = q->size[1] / v->size[1];
  job.offset = job.how->causal ? TH_min(job.how->offset, job.keys) : job.keys;
  job.paired = job.queries >= 32 && suitsPairs(q->dtype, job.how->k->dtype);
  job.inPlace =
      !job.gradOut && job.queries <= 2 && hasWholeVectors(job.how->k) && hasWholeVectors(v);
  int64_t perGroup = job.gradOut ? 1 : job.group * TH_ceilDiv(job.queries, BLOCK);
  int64_t items = v->size[0] * v->size[1] * perGroup, rows = job.group * job.queries / perGroup;
  int threads = THCpu_threadsFor(items, (rows / LANES + 1) * job.keys * job.width);
  THScratch scratch = {0};
  job.workspaces = THScratch_array(&scratch, threads, sizeof(Workspace));
  for (int t = 0; t < threads && !TH_failed(); t++)
    job.workspaces[t] = newWorkspace(&scratch, &job);
  if (!TH_failed()) THCpu_split(threads, items, task, &job);
  return THScratch_free(&scratch);
}

bool TYPED(attention)(const THTensor *out, const THAttention *how) {
  return run((Job){how, out}, attendShare);
}

bool TYPED(attentionGrad)(const THTensor *gradQ, const THTensor *gradK, const THTensor *gradV,
                          const THTensor *gradOut, const THAttention *how) {
  return run((Job){how, NULL, gradOut, gradQ, gradK, gradV}, differentiateShare);
}
