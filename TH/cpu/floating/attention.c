/* A thread takes one block of a head's queries at a time. Their scores have a row for each key, so
 * vectors run across the queries, nothing is summed along one, and keys and values are read in
 * order. Each pass goes a chunk of keys at a time, which stays in the cache.
 *
 * The scores are not kept: the gradient computes them again, and their softmax too, since beside a
 * huge score the log-sum-exp has no digits left for the sum.
 *
 * A hidden key has the weight 0, which does not cancel a NaN or an infinity. So work that ends in a
 * NaN is done again slowly, with strong zeros. */
#include "cpu/floating/decode.h"
#include "cpu/floating/pack.h"
#include "cpu/floating/sheets.h"
#include "cpu/narrow/pairs.h"
#include "cpu/parallel.h"
#include "cpu/typed/scalar.h"

enum { BLOCK = 96, CHUNK = 96 }; /* queries, and keys */

/* One thread's sheets. Names that end in T hold transposes. The queries are already scaled. */
typedef struct Workspace {
  int64_t keyHead; /* that k and v hold */
  Sheet k, v, q, qT, result, weights;
  Sheet extra, spare; /* a chunk's mask or dropout, and its transpose */
  Sheet kPairs;       /* if the scores come from pairs. qT is then paired too, and not scaled */
  Sheet gradOut, gradOutT, gradWeights, gradK, gradV;
} Workspace;

typedef struct Job {
  const THAttention *how;
  const THTensor *out, *gradOut, *gradQ, *gradK, *gradV, *gradScores;
  int64_t queries, keys, width, valueWidth;
  int64_t group;  /* how many heads of q share one of k and v */
  int64_t offset; /* query i sees the keys up to i + offset */
  int64_t blockSize, blocks;
  bool paired;
  bool valuesInPlace; /* whether they are a sheet as they lie, as in a cache */
  Workspace *workspaces;
} Job;

SPECIALISED bool isPaired(const Job *job) { return REAL_SERVES_NARROW && job->paired; }

/* Some queries of one head, and the keys that they may see: all, or else whole tiles of them. */
typedef struct Block {
  int64_t head, first, rows, keys;
  int64_t lanes; /* `rows`, in whole vectors */
  real top[BLOCK];
  double sum[BLOCK]; /* of the exponentials */
} Block;

static void beginBlock(Block *b, const Job *job, int64_t head, int64_t number) {
  b->head = head;
  b->first = number * job->blockSize;
  b->rows = TH_min(job->blockSize, job->queries - b->first);
  b->keys = TH_min(job->keys, TH_ceilDiv(b->first + b->rows + job->offset, TILE_ROWS) * TILE_ROWS);
  b->lanes = TH_ceilDiv(b->rows, LANES) * LANES;
  for (int64_t i = 0; i < BLOCK; i++) b->top[i] = -INFINITY, b->sum[i] = 0;
}

#define FOR_CHUNKS(chunk, b)                                           \
  for (Range chunk = {0, TH_min(CHUNK, (b)->keys)}; (chunk).count > 0; \
       (chunk).first += CHUNK, (chunk).count = TH_min(CHUNK, (b)->keys - (chunk).first))

#define FOR_VECTORS(i, b) for (int64_t i = 0; (i) < (b)->lanes; (i) += LANES)
#define FOR_LANES(n) _Pragma("omp simd") for (int n = 0; (n) < LANES; (n)++)

static void scaleRows(Sheet x, int64_t rows, int64_t columns, real factor) {
  for (int64_t i = 0; i < rows; i++)
    for (int64_t j = 0; j < columns; j++) rowOf(x, i)[j] *= factor;
}

static Head asHead(Sheet x) { return (Head){ofReals(x.data), x.rowStep, x.step}; }

/* ---- Weights ---- */

static void readKeys(const Job *job, Workspace *w, int64_t keyHead) {
  if (w->keyHead == keyHead) return;
  w->keyHead = keyHead;
  TYPED(readRows)(w->k, headOf(job->how->k, keyHead, 0), job->keys, job->width);
  Head v = headOf(job->how->v, keyHead, 0);
  if (job->valuesInPlace)
    w->v = (Sheet){(real *)realsIn(v.x), v.rowStep, 1};
  else
    TYPED(readRows)(w->v, v, job->keys, job->valueWidth);
  for (int64_t j = 0; isPaired(job) && j < job->keys; j++)
    TYPED(pairNeighbours)(rowOf(w->kPairs, j), rowOf(w->k, j), job->width);
}

static void readQueries(const Job *job, const Workspace *w, const Block *b) {
  TYPED(readRows)(w->q, headOf(job->how->q, b->head, b->first), b->rows, job->width);
  if (!isPaired(job)) scaleRows(w->q, b->rows, job->width, (real)job->how->scale);
  TYPED(readColumns)(w->qT, asHead(w->q), b->lanes, job->width);
  if (!isPaired(job)) return;
  TYPED(pairRows)(w->qT.data, w->qT.rowStep, job->width);
  scaleRows(w->q, b->rows, job->width, (real)job->how->scale);
}

static void scoreByPairs(const Job *job, const Workspace *w, const Block *b, Range chunk) {
  for (int64_t j = chunk.first; j < chunk.first + chunk.count; j += TILE_ROWS)
    for (int64_t i = 0; i < b->rows; i += TILE_COLUMNS) {
      TYPED(multiplyPairs)
      (rowOf(w->weights, j) + i, w->weights.rowStep, rowOf(w->kPairs, j), w->kPairs.rowStep, 1,
       w->qT.data + i, w->qT.rowStep, job->width);
    }
  scaleRows(below(w->weights, chunk.first), chunk.count, b->lanes, (real)job->how->scale);
}

static void addMask(const Job *job, const Workspace *w, const Block *b, Range chunk) {
  Head mask = headOf(job->how->mask, b->head, b->first);
  mask.x = skip(mask.x, chunk.first * mask.step);
  if (mask.rowStep != 0) TYPED(readColumns)(w->extra, mask, b->rows, chunk.count);
  for (int64_t j = 0; j < chunk.count; j++) {
    real *restrict row = rowOf(w->weights, chunk.first + j);
    const real *added = rowOf(w->extra, j), common = valueAt(mask.x, j * mask.step);
    if (mask.rowStep != 0)
      FOR_VECTORS(i, b) FOR_LANES(n) row[i + n] = masked(row[i + n], added[i + n]);
    else if (common != 0)
      FOR_VECTORS(i, b) FOR_LANES(n) row[i + n] = masked(row[i + n], common);
  }
}

static void hideLaterKeys(const Job *job, const Workspace *w, const Block *b, Range chunk) {
  for (int64_t j = TH_max(chunk.first, b->first + job->offset + 1); j < chunk.first + chunk.count;
       j++) {
    Mask before = laneNumbers() - (Lane)(j - b->first - job->offset);
    FOR_VECTORS(i, b) {
      real *at = rowOf(w->weights, j) + i;
      store(at, blend((Mask)(before + (Lane)i < 0), splat(-INFINITY), load(at)));
    }
  }
}

/* Puts the block's scores where their weights will be, and finds the largest, passing over NaNs. */
static void score(const Job *job, const Workspace *w, Block *b) {
  readQueries(job, w, b);
  FOR_CHUNKS(chunk, b) {
    Sheet scores = below(w->weights, chunk.first), keys = below(w->k, chunk.first);
    if (isPaired(job))
      scoreByPairs(job, w, b, chunk);
    else
      TYPED(multiplySheets)(scores, keys, w->qT, chunk.count, b->rows, job->width, false);
    if (job->how->mask) addMask(job, w, b, chunk);
    hideLaterKeys(job, w, b, chunk);
    for (int64_t j = 0; j < chunk.count; j++) {
      const real *restrict row = rowOf(scores, j);
      FOR_VECTORS(i, b)
      FOR_LANES(n) b->top[i + n] = row[i + n] > b->top[i + n] ? row[i + n] : b->top[i + n];
    }
  }
  /* Where every key is masked, each gets the weight 0. */
  for (int64_t i = 0; i < b->lanes; i++) b->top[i] = b->top[i] == -INFINITY ? 0 : b->top[i];
}

/* Turns a chunk of scores into weights, but for the division by their sum. */
static void exponentiate(const Workspace *w, Block *b, Range chunk) {
  FOR_VECTORS(i, b) {
    real sums[LANES] = {0}, top[LANES];
    memcpy(top, b->top + i, sizeof top);
    for (int64_t j = chunk.first; j < chunk.first + chunk.count; j++) {
      real *restrict at = rowOf(w->weights, j) + i;
      FOR_LANES(n) sums[n] += at[n] = decay(at[n] - top[n]);
    }
    FOR_LANES(n) b->sum[i + n] += sums[n];
  }
}

static real inverseOf(double sum) { return sum == 0 ? 0 : (real)(1 / sum); }

/* Applies the dropout to a chunk of x, whose first row is that of the chunk's first key. */
static void drop(const Job *job, const Workspace *w, const Block *b, Range chunk, Sheet x) {
  if (!job->how->dropout.key) return;
  real ones[CHUNK];
  for (int j = 0; j < CHUNK; j++) ones[j] = 1;
  for (int64_t i = 0; i < b->rows; i++) {
    int64_t position = (b->head * job->queries + b->first + i) * job->keys + chunk.first;
    TYPED(dropRun)(rowOf(w->spare, i), ones, chunk.count, position, &job->how->dropout);
  }
  TYPED(readColumns)(w->extra, asHead(w->spare), b->lanes, chunk.count);
  for (int64_t j = 0; j < chunk.count; j++)
    FOR_VECTORS(i, b) store(rowOf(x, j) + i, load(rowOf(x, j) + i) * load(rowOf(w->extra, j) + i));
}

/* ---- The result ---- */

static void attendBlock(const Job *job, const Workspace *w, Block *b) {
  score(job, w, b);
  FOR_CHUNKS(chunk, b) {
    Sheet weights = below(w->weights, chunk.first);
    exponentiate(w, b, chunk);
    drop(job, w, b, chunk, weights);
    TYPED(multiplySheets)
    (w->result, flipped(weights), below(w->v, chunk.first), b->rows, job->valueWidth, chunk.count,
     chunk.first > 0);
  }
  if (TYPED(isSpoilt)(w->result, b->rows, job->valueWidth)) {
    TYPED(multiplySheetsStrongly)
    (w->result, flipped(w->weights), w->v, b->rows, job->valueWidth, b->keys, false);
  }
  real *logSumExp = realData(job->how->logSumExp) + b->head * job->queries + b->first;
#pragma omp simd
  for (int64_t i = 0; i < b->rows; i++) logSumExp[i] = b->top[i] + log((real)b->sum[i]);
  for (int64_t i = 0; i < b->rows; i++)
    scaleRows(below(w->result, i), 1, job->valueWidth, inverseOf(b->sum[i]));
  TYPED(writeRows)(headOf(job->out, b->head, b->first), w->result, b->rows, job->valueWidth);
}

/* Items are blocks of queries, so that threads can share a head. */
static void attendShare(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  Workspace *w = &job->workspaces[thread];
  for (int64_t item = begin; item < end; item++) {
    Block b;
    beginBlock(&b, job, item / job->blocks, item % job->blocks);
    readKeys(job, w, b.head / job->group);
    attendBlock(job, w, &b);
  }
}

/* ---- The gradients ---- */

SPECIALISED real times(real x, real y, bool strong) { return strong ? strongProduct(x, y) : x * y; }

/* Adds to `totals` the sums of the weights times their gradients. */
SPECIALISED void sumProducts(double *totals, const Workspace *w, const Block *b, Range chunk,
                             bool strong) {
  FOR_VECTORS(i, b) {
    real sums[LANES] = {0};
    for (int64_t j = chunk.first; j < chunk.first + chunk.count; j++) {
      const real *g = rowOf(w->gradWeights, j) + i, *y = rowOf(w->weights, j) + i;
      FOR_LANES(n) sums[n] += times(g[n], y[n], strong);
    }
    FOR_LANES(n) totals[i + n] += sums[n];
  }
}

/* Divides a chunk of the weights by their sum, and turns their gradient into the scores'. */
SPECIALISED void normalise(const Workspace *w, const Block *b, Range chunk, const real *factors,
                           const real *means, bool strong) {
  for (int64_t j = chunk.first; j < chunk.first + chunk.count; j++) {
    real *restrict g = rowOf(w->gradWeights, j), *restrict y = rowOf(w->weights, j);
    FOR_VECTORS(i, b) FOR_LANES(n) {
      y[i + n] = times(y[i + n], factors[i + n], strong);
      g[i + n] = times(g[i + n] - means[i + n], y[i + n], strong);
    }
  }
}

static void writeScoresGradient(const Job *job, const Workspace *w, const Block *b) {
  Head to = headOf(job->gradScores, b->head, b->first);
  for (Range chunk = {0}; chunk.first < job->keys;
       chunk.first += CHUNK, to.x = skip(to.x, CHUNK * to.step)) {
    int64_t seen = TH_max(TH_min(CHUNK, b->keys - chunk.first), 0);
    chunk.count = TH_min(CHUNK, job->keys - chunk.first);
    if (seen < chunk.count) TYPED(clearSheet)(w->spare, b->rows);
    TYPED(readColumns)(w->spare, asHead(below(w->gradWeights, chunk.first)), seen, b->lanes);
    TYPED(writeRows)(to, w->spare, b->rows, chunk.count);
  }
}

/* Returns whether the gradient of the queries is spoilt. */
SPECIALISED bool differentiateBlock(const Job *job, const Workspace *w, Block *b, bool strong) {
  SheetProduct *multiply = strong ? TYPED(multiplySheetsStrongly) : TYPED(multiplySheets);
  double totals[BLOCK] = {0};
  real factors[BLOCK], means[BLOCK];
  score(job, w, b);
  TYPED(readRows)(w->gradOut, headOf(job->gradOut, b->head, b->first), b->rows, job->valueWidth);
  TYPED(readColumns)(w->gradOutT, asHead(w->gradOut), b->lanes, job->valueWidth);
  FOR_CHUNKS(chunk, b) {
    Sheet g = below(w->gradWeights, chunk.first);
    multiply(g, below(w->v, chunk.first), w->gradOutT, chunk.count, b->rows, job->valueWidth,
             false);
    drop(job, w, b, chunk, g);
    exponentiate(w, b, chunk);
    sumProducts(totals, w, b, chunk, strong);
  }
  for (int64_t i = 0; i < b->lanes; i++) {
    factors[i] = inverseOf(b->sum[i]);
    means[i] = totals[i] == 0 ? 0 : (real)(totals[i] / b->sum[i]);
  }
  FOR_CHUNKS(chunk, b) {
    Sheet y = below(w->weights, chunk.first), g = below(w->gradWeights, chunk.first);
    normalise(w, b, chunk, factors, means, strong);
    drop(job, w, b, chunk, y);
    multiply(below(w->gradV, chunk.first), y, w->gradOut, chunk.count, job->valueWidth, b->rows,
             true);
    multiply(below(w->gradK, chunk.first), g, w->q, chunk.count, job->width, b->rows, true);
    multiply(w->result, flipped(g), below(w->k, chunk.first), b->rows, job->width, chunk.count,
             chunk.first > 0);
  }
  if (job->gradScores) writeScoresGradient(job, w, b);
  scaleRows(w->result, b->rows, job->width, (real)job->how->scale);
  TYPED(writeRows)(headOf(job->gradQ, b->head, b->first), w->result, b->rows, job->width);
  return TYPED(isSpoilt)(w->result, b->rows, job->width);
}

/* Does the heads of q that share this one of k and v. Returns whether any gradient is spoilt. */
SPECIALISED bool differentiateGroup(const Job *job, const Workspace *w, bool strong) {
  bool spoilt = false;
  TYPED(clearSheet)(w->gradK, job->keys);
  TYPED(clearSheet)(w->gradV, job->keys);
  for (int64_t item = 0; item < job->group * job->blocks; item++) {
    Block b;
    beginBlock(&b, job, w->keyHead * job->group + item / job->blocks, item % job->blocks);
    spoilt |= differentiateBlock(job, w, &b, strong);
  }
  return spoilt || TYPED(isSpoilt)(w->gradK, job->keys, job->width) ||
         TYPED(isSpoilt)(w->gradV, job->keys, job->valueWidth);
}

/* Items are heads of k and v, so one thread sums each of their gradients. */
static void differentiateShare(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  Workspace *w = &job->workspaces[thread];
  for (int64_t head = begin; head < end; head++) {
    readKeys(job, w, head);
    if (differentiateGroup(job, w, false)) differentiateGroup(job, w, true);
    TYPED(writeRows)(headOf(job->gradK, head, 0), w->gradK, job->keys, job->width);
    TYPED(writeRows)(headOf(job->gradV, head, 0), w->gradV, job->keys, job->valueWidth);
  }
}

/* ---- Planning ---- */

static Workspace newWorkspace(THScratch *scratch, const Job *job) {
  const int64_t rows = job->blockSize, keys = job->keys, width = job->width,
                valueWidth = job->valueWidth;
#define SHEET(rows, columns) TYPED(newSheet)(scratch, rows, columns)
  Workspace w = {-1,
                 SHEET(keys, width),
                 SHEET(job->valuesInPlace ? 0 : keys, valueWidth),
                 SHEET(rows, width),
                 SHEET(width, rows),
                 SHEET(rows, TH_max(width, valueWidth)),
                 SHEET(keys, rows)};
  if (job->how->mask || job->how->dropout.key)
    w.extra = SHEET(TH_min(keys, CHUNK), rows), w.spare = SHEET(rows, TH_min(keys, CHUNK));
  if (isPaired(job)) w.kPairs = SHEET(keys, TH_ceilDiv(width, 2));
  if (!job->gradOut) return w;
  w.gradOut = SHEET(rows, valueWidth), w.gradOutT = SHEET(valueWidth, rows);
  w.gradWeights = SHEET(keys, rows);
  w.gradK = SHEET(keys, width), w.gradV = SHEET(keys, valueWidth);
#undef SHEET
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
  /* The gradient reads rows past the last, as every pass does of the keys. */
  job.valuesInPlace = !job.gradOut && !isNarrow(elementsOf(v)) && v->stride[3] == 1 &&
                      v->stride[2] == job.valueWidth && job.valueWidth % TILE_COLUMNS == 0;
  /* Half of a block's last square of scores is hidden, which matters in a short sequence. */
  int64_t most = job.offset < job.keys && job.keys < 10 * (int64_t)BLOCK ? BLOCK / 2 : BLOCK;
  job.blockSize =
      TH_ceilDiv(blockAt((Range){0, job.queries}, 0, most, TILE_COLUMNS).count, TILE_COLUMNS) *
      TILE_COLUMNS;
  job.blocks = TH_ceilDiv(job.queries, job.blockSize);
  int64_t perGroup = job.gradOut ? 1 : job.group * job.blocks;
  int64_t items = v->size[0] * v->size[1] * perGroup, rows = job.group * job.queries / perGroup;
  int threads = THCpu_threadsFor(items, (rows / LANES + 1) * job.keys * job.width);
  THScratch scratch = {0};
  job.workspaces = THScratch_array(&scratch, threads, sizeof(Workspace));
  for (int t = 0; t < threads && !TH_failed(); t++)
    job.workspaces[t] = newWorkspace(&scratch, &job);
  if (!TH_failed()) THCpu_deal(threads, items, 1, task, &job);
  return THScratch_free(&scratch);
}

bool TYPED(attention)(const THTensor *out, const THAttention *how) {
  return suitsDecoding(how) ? TYPED(decode)(out, how) : run((Job){how, out}, attendShare);
}

bool TYPED(attentionMaskGrad)(THTensor *const grads[4], const THTensor *gradOut,
                              const THAttention *how) {
  return run((Job){how, NULL, gradOut, grads[0], grads[1], grads[2], grads[3]}, differentiateShare);
}

bool TYPED(attentionGrad)(const THTensor *gradQ, const THTensor *gradK, const THTensor *gradV,
                          const THTensor *gradOut, const THAttention *how) {
  return run((Job){how, NULL, gradOut, gradQ, gradK, gradV}, differentiateShare);
}
