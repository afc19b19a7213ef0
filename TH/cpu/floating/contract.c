/* A panel of b stays in the first-level cache while a block of a streams past it. Each
 * thread takes a share of the longest of the four indices and works alone, so nothing waits. */
#include <stdlib.h>

#include "cpu/floating/pack.h"
#include "cpu/floating/tile.h"
#include "cpu/parallel.h"
#include "cpu/scratch.h"

enum {
  BLOCK_DEPTH = (16 << 10) / (TILE_COLUMNS * sizeof(real)),
  MOST_DEPTH = 2 * BLOCK_DEPTH, /* where a is read in place */
  /* Each block packs b again, which is dearer than to outgrow a second-level cache of 512 KiB. */
  BLOCK_ROWS = 2112 / sizeof(real),
  BLOCK_COLUMNS = 2048,
  SLACK = LANES * TILE_COLUMNS /* for the excess that packing writes */
};

typedef enum Index { BATCH, ROWS, COLUMNS, DEPTH, INDICES } Index;

/* One thread's buffers. */
typedef struct Workspace {
  _Alignas(64) real a[BLOCK_ROWS * (BLOCK_DEPTH + LANES + 1) + SLACK];
  _Alignas(64) real b[(TILE_COLUMNS + TILE_ROWS) * MOST_DEPTH + SLACK];
  int64_t aRows[BLOCK_ROWS], cRows[BLOCK_ROWS], aDepth[BLOCK_DEPTH], bDepth[MOST_DEPTH];
  int64_t thinDepth[BLOCK_DEPTH];
  Prefetch nextA; /* over aRows and aDepth, which are free once a block is packed */
  int64_t bColumns[BLOCK_COLUMNS], cColumns[BLOCK_COLUMNS];
} Workspace;

typedef struct Job {
  Contraction product;
  int64_t length[INDICES];
  Index shared;
  int64_t unit; /* the threads' shares are multiples of this */
  Workspace *workspaces;
  real *partials; /* when the depth is shared: each thread's own c, contiguous */
} Job;

/* Where a tile goes, and what it starts from. */
typedef struct Target {
  real *c;
  real scale;
  const int64_t *rows;
  int64_t rowCount;
  Offsets columns;
  bool add;         /* to what c holds */
  const real *bias; /* or else to this, if not NULL */
  bool biasOnColumns;
} Target;

/* Any tile: a ragged one, or one whose columns are scattered. */
static void finishAnyTile(const Target *to, real *restrict sums) {
  const int64_t *columns = to->columns.at, count = to->columns.count;
  for (int64_t i = 0; i < to->rowCount; i++, sums += TILE_COLUMNS) {
    real *row = to->c + to->rows[i];
    if (to->add) {
      for (int64_t j = 0; j < count; j++) row[columns[j]] += sums[j];
      continue;
    }
    for (int64_t j = 0; to->bias && j < count; j++) sums[j] += to->bias[to->biasOnColumns ? j : i];
    for (int64_t j = 0; j < count; j++) row[columns[j]] = sums[j];
  }
}

SPECIALISED void startTile(const Target *to, Tile *tile) {
  for (int64_t i = 0; i < to->rowCount; i++) {
    __builtin_prefetch(to->c + to->rows[i] + to->columns.at[0], 1);
    __builtin_prefetch(to->c + to->rows[i] + to->columns.largest + LINE, 1);
  }
  clearTile(tile);
}

SPECIALISED void finishTile(const Target *to, Tile tile) {
  if (to->scale != 1) scaleTile(&tile, to->scale);
  if (!isContiguous(&to->columns) || to->columns.count < TILE_COLUMNS) {
    real sums[TILE_ROWS * TILE_COLUMNS];
    storeTile(sums, TILE_COLUMNS, &tile);
    finishAnyTile(to, sums);
    return;
  }
  const Target target = *to;
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
    if (i >= target.rowCount) break;
    real *row = target.c + target.rows[i] + target.columns.at[0];
    UNROLLED for (int v = 0; v < TILE_VECTORS; v++) {
      Vector sum = tile.sums[i][v];
      if (target.add)
        sum += load(row + v * LANES);
      else if (target.bias)
        sum += target.biasOnColumns ? load(target.bias + v * LANES) : splat(target.bias[i]);
      store(row + v * LANES, sum);
    }
  }
}

/* A column or two would leave a tile's vectors nearly empty, so these run down its rows instead. */
static void computeColumns(const Target *to, const real *a, const real *b, int64_t depth) {
  enum { STRANDS = 8 };
  real sums[TILE_ROWS * TILE_COLUMNS];
  for (int64_t j = 0; j < to->columns.count; j++) {
    Vector strands[STRANDS] = {0}, sum = {0};
    int64_t k = 0;
    for (; k + STRANDS <= depth; k += STRANDS)
      UNROLLED for (int n = 0; n < STRANDS; n++) strands[n] +=
          load(a + (k + n) * TILE_ROWS) * b[(k + n) * TILE_COLUMNS + j];
    for (; k < depth; k++) sum += load(a + k * TILE_ROWS) * b[k * TILE_COLUMNS + j];
    UNROLLED for (int n = 0; n < STRANDS; n++) sum += strands[n];
    for (int i = 0; i < TH_min(TILE_ROWS, LANES); i++)
      sums[i * TILE_COLUMNS + j] = to->scale * sum[i];
  }
  finishAnyTile(to, sums);
}

/* One tile, from a packed panel of each operand. */
SPECIALISED void computeTile(const Target *to, const real *a, const real *b, int64_t depth) {
  if (to->columns.count <= 2 && (int)TILE_ROWS <= LANES) {
    computeColumns(to, a, b, depth);
    return;
  }
  Tile tile;
  startTile(to, &tile);
  if (to->columns.count <= LANES)
    accumulateHalfTile(&tile, a, 1, TILE_ROWS, b, TILE_COLUMNS, depth);
  else if (to->rowCount > SHORT_TILE_ROWS)
    accumulateTile(&tile, a, 1, TILE_ROWS, b, TILE_COLUMNS, depth, NULL);
  else
    accumulateRows(&tile, SHORT_TILE_ROWS, a, 1, TILE_ROWS, b, TILE_COLUMNS, depth, NULL);
  finishTile(to, tile);
}

/* From one packed panel of a to the next, leaving room for the excess that packing writes. */
static int64_t panelStep(Range depth) { return TILE_ROWS * (depth.count + LANES + 1); }

static void listBlockOfA(const Matrix *a, Workspace *w, Range rows, Range depth) {
  TYPED(listOffsets)(w->aRows, &a->rows, rows.first, rows.count);
  TYPED(listOffsets)(w->aDepth, &a->columns, depth.first, depth.count);
}

/* If the rows lie side by side, each stretch of them is read once and dealt out to the panels. To
 * fill a panel at a time would revisit cache lines that a stride of a power of two has evicted. */
static bool dealBlockOfA(const Matrix *a, Workspace *w, Range rows, Range depth) {
  enum { VECTORS = (TILE_ROWS + LANES - 1) / LANES, AHEAD = 6 };
  Offsets lines = TYPED(surveyOffsets)(w->aRows, rows.count),
          deep = TYPED(surveyOffsets)(w->aDepth, depth.count);
  if (!isContiguous(&lines) || lines.largest + deep.largest + 2L * TILE_ROWS > a->end - a->data)
    return false;
  const real *first = a->data + w->aRows[0];
  for (int64_t k = 0, step = panelStep(depth); k < depth.count; k++) {
    const real *from = first + w->aDepth[k],
               *ahead = first + w->aDepth[TH_min(k + AHEAD, depth.count - 1)];
    real *to = w->a + k * TILE_ROWS;
    for (int64_t i = 0; i < rows.count; i += TILE_ROWS, to += step) {
      __builtin_prefetch(ahead + i);
      for (int v = 0; v < VECTORS; v++) store(to + v * LANES, load(from + i + v * LANES));
    }
  }
  return true;
}

static void packBlockOfA(const Matrix *a, Workspace *w, Range rows, Range depth) {
  listBlockOfA(a, w, rows, depth);
  if (dealBlockOfA(a, w, rows, depth)) return;
  /* If the panels share cache lines, each few of those are used up before the next are read. */
  bool shareLines = rows.count > 1 && llabs(w->aRows[1] - w->aRows[0]) < LINE;
  Range part;
  FOR_BLOCKS(part, ((Range){0, depth.count}), shareLines ? 64 : BLOCK_DEPTH, LANES) {
    Offsets deep = TYPED(surveyOffsets)(w->aDepth + part.first, part.count);
    real *panel = w->a + part.first * TILE_ROWS;
    for (int64_t i = 0; i < rows.count; i += TILE_ROWS, panel += panelStep(depth)) {
      Offsets lines = TYPED(surveyOffsets)(w->aRows + i, TH_min(TILE_ROWS, rows.count - i));
      TYPED(pack)(panel, TILE_ROWS, a->data, a->end, &lines, &deep);
    }
  }
}

/* Aims at the block of a that follows `block` in `share`. */
static void aimAtNextA(const Matrix *a, Workspace *w, const Range *share, const Range *block) {
  Range rows = block[ROWS],
        depth = blockAt(share[DEPTH], block[DEPTH].first + block[DEPTH].count, BLOCK_DEPTH, LANES);
  if (depth.count <= 0) {
    rows = blockAt(share[ROWS], rows.first + rows.count, BLOCK_ROWS, TILE_ROWS);
    depth = blockAt(share[DEPTH], share[DEPTH].first, BLOCK_DEPTH, LANES);
  }
  w->nextA = (Prefetch){0};
  if (rows.count <= 0) return;
  listBlockOfA(a, w, rows, depth);
  w->nextA =
      (Prefetch){a->data, w->aRows, w->aDepth, TYPED(thinOffsets)(w->aRows, w->aRows, rows.count),
                 TYPED(thinOffsets)(w->aDepth, w->aDepth, depth.count)};
}

/* Multiplies the packed block of a by the columns that the workspace lists. */
static void multiplyBlock(const Contraction *p, Workspace *w, const Range *block, bool add) {
  Range rows = block[ROWS], columns = block[COLUMNS], depth = block[DEPTH];
  TYPED(listOffsets)(w->cRows, &p->c.rows, rows.first, rows.count);
  TYPED(listOffsets)(w->bDepth, &p->b.columns, depth.first, depth.count);
  Offsets deep = TYPED(surveyOffsets)(w->bDepth, depth.count);
  int64_t nextColumns[TILE_COLUMNS], tiles = TH_ceilDiv(rows.count, TILE_ROWS);
  /* A line's last element, as its first is often one that the panel before has just read. */
  Prefetch nextB = {p->b.data + LINE - 1, nextColumns, w->thinDepth, 0,
                    TYPED(thinOffsets)(w->thinDepth, w->bDepth, depth.count)};
  pace(&w->nextA, tiles * TH_ceilDiv(columns.count, TILE_COLUMNS));
  Target to = {p->c.data, p->scale, .add = add, .biasOnColumns = p->biasOnColumns};
  for (int64_t j = 0; j < columns.count; j += TILE_COLUMNS) {
    int64_t width = TH_min(TILE_COLUMNS, columns.count - j);
    Offsets lines = TYPED(surveyOffsets)(w->bColumns + j, width);
    TYPED(pack)(w->b, TILE_COLUMNS, p->b.data, p->b.end, &lines, &deep);
    to.columns = TYPED(surveyOffsets)(w->cColumns + j, width);
    nextB.lineCount = TYPED(thinOffsets)(nextColumns, w->bColumns + j + width,
                                         TH_min(TILE_COLUMNS, columns.count - j - width));
    pace(&nextB, tiles);
    for (int64_t i = 0; i < rows.count; i += TILE_ROWS) {
      to.rows = w->cRows + i;
      to.rowCount = TH_min(TILE_ROWS, rows.count - i);
      if (p->bias) to.bias = p->bias + (p->biasOnColumns ? columns.first + j : rows.first + i);
      prefetchSome(&nextB);
      prefetchSome(&w->nextA);
      computeTile(&to, w->a + i / TILE_ROWS * panelStep(depth), w->b, depth.count);
    }
  }
}

static void multiply(const Contraction *p, Workspace *w, const Range *share) {
  bool oneBlock = share[ROWS].count <= BLOCK_ROWS && share[DEPTH].count <= BLOCK_DEPTH;
  Range block[INDICES];
  FOR_BLOCKS(block[COLUMNS], share[COLUMNS], BLOCK_COLUMNS, TILE_COLUMNS) {
    TYPED(listOffsets)(w->bColumns, &p->b.rows, block[COLUMNS].first, block[COLUMNS].count);
    TYPED(listOffsets)(w->cColumns, &p->c.columns, block[COLUMNS].first, block[COLUMNS].count);
    FOR_BLOCKS(block[ROWS], share[ROWS], BLOCK_ROWS, TILE_ROWS) {
      FOR_BLOCKS(block[DEPTH], share[DEPTH], BLOCK_DEPTH, LANES) {
        if (!oneBlock || block[COLUMNS].first == share[COLUMNS].first)
          packBlockOfA(&p->a, w, block[ROWS], block[DEPTH]);
        aimAtNextA(&p->a, w, share, block);
        multiplyBlock(p, w, block, p->add || block[DEPTH].first > share[DEPTH].first);
      }
    }
  }
}

/* With few columns, packing a would cost a good part of using it. If its rows are contiguous it is
 * read in place, once, against a block of b that takes the buffer meant for a. */
enum { FEW_COLUMNS = 256, FEW_PANELS = FEW_COLUMNS / TILE_COLUMNS };

static bool isContiguousAxis(const Axis *axis) {
  int64_t length = 1;
  for (int d = axis->dims - 1; d >= 0; length *= axis->size[d--])
    if (axis->size[d] > 1 && axis->stride[d] != length) return false;
  return true;
}

static bool readsInPlace(const Contraction *p, const Range *share) {
  return share[COLUMNS].count <= FEW_COLUMNS && share[ROWS].count >= TILE_ROWS &&
         p->a.rows.dims == 1 && isContiguousAxis(&p->a.columns);
}

/* Contiguous rows of a, and those of them that a tile is to fetch for a later one. */
typedef struct Rows {
  const real *data, *ahead;
  int64_t step, aheadCount;
} Rows;

/* A burst of prefetches would wait for memory, so they go a cache line at a time. */
SPECIALISED void computeTileInPlace(const Target *to, Rows a, const real *b, int64_t depth) {
  Tile tile;
  startTile(to, &tile);
  if (to->columns.count <= LANES) {
    accumulateHalfTile(&tile, a.data, a.step, 1, b, TILE_COLUMNS, depth);
  } else if (to->rowCount <= SHORT_TILE_ROWS) {
    accumulateRows(&tile, SHORT_TILE_ROWS, a.data, a.step, 1, b, TILE_COLUMNS, depth, NULL);
  } else {
    int64_t k = 0;
    for (; a.aheadCount > 0 && k + LINE <= depth; k += LINE, b += (int64_t)LINE * TILE_COLUMNS) {
      for (int64_t i = 0; i < a.aheadCount; i++) __builtin_prefetch(a.ahead + i * a.step + k, 0, 2);
      accumulateTile(&tile, a.data + k, a.step, 1, b, TILE_COLUMNS, LINE, NULL);
    }
    accumulateTile(&tile, a.data + k, a.step, 1, b, TILE_COLUMNS, depth - k, NULL);
  }
  finishTile(to, tile);
}

/* A panel of very few columns is kept as they are, and its vectors run along the depth. */
enum { LONE_COLUMNS = LANES / 2 };

static void computeDots(const Target *to, Rows a, const real *b, int64_t depth) {
  real sums[TILE_ROWS * TILE_COLUMNS];
  for (int64_t j = 0; j < to->columns.count; j++, b += depth) {
    Vector dots[TILE_ROWS] = {0};
    int64_t k = 0;
    for (; k + LANES <= depth; k += LANES)
      UNROLLED for (int i = 0; i < TILE_ROWS; i++) dots[i] +=
          load(a.data + i * a.step + k) * load(b + k);
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
      real sum = sumOfLanes(dots[i]);
      for (int64_t rest = k; rest < depth; rest++) sum += a.data[i * a.step + rest] * b[rest];
      sums[i * TILE_COLUMNS + j] = to->scale * sum;
    }
  }
  finishAnyTile(to, sums);
}

/* Multiplies a tile's rows of a, from `first` on, by the packed panels of b. */
static void multiplyRows(const Contraction *p, Workspace *w, Target *to, const Offsets *panels,
                         const Range *block, int64_t first) {
  Range rows = block[ROWS], columns = block[COLUMNS], depth = block[DEPTH];
  int64_t rowStep = p->a.rows.stride[0], panelCount = TH_ceilDiv(columns.count, TILE_COLUMNS);
  const real *a = p->a.data + first * rowStep + depth.first;
  to->rowCount = TH_min(TILE_ROWS, rows.first + rows.count - first);
  TYPED(listOffsets)(w->cRows, &p->c.rows, first, to->rowCount);
  if (to->rowCount < TILE_ROWS) { /* the missing rows may lie outside a */
    for (int64_t i = 0; i < TILE_ROWS; i++)
      memcpy(w->b + i * depth.count, a + TH_min(i, to->rowCount - 1) * rowStep,
             depth.count * sizeof(real));
    a = w->b;
    rowStep = depth.count;
  }
  int64_t share = TH_ceilDiv(TILE_ROWS, TH_max(columns.count / TILE_COLUMNS, 1));
  for (int64_t n = 0; n < panelCount; n++) {
    Rows own = {a, a + (TILE_ROWS + n * share) * rowStep, rowStep,
                TH_min(share, TILE_ROWS - n * share)};
    const real *b = w->a + n * depth.count * TILE_COLUMNS;
    to->columns = panels[n];
    if (p->bias) to->bias = p->bias + (p->biasOnColumns ? columns.first + n * TILE_COLUMNS : first);
    if (to->columns.count <= LONE_COLUMNS)
      computeDots(to, own, b, depth.count);
    else
      computeTileInPlace(to, own, b, depth.count);
  }
}

static void multiplyInPlace(const Contraction *p, Workspace *w, const Range *share) {
  Range block[INDICES] = {[ROWS] = share[ROWS], [COLUMNS] = share[COLUMNS]},
        columns = share[COLUMNS];
  int64_t panelCount = TH_ceilDiv(columns.count, TILE_COLUMNS);
  int64_t room = TH_min(BLOCK_ROWS * BLOCK_DEPTH, FEW_COLUMNS * 160);
  int64_t most = TH_min(room / (panelCount * TILE_COLUMNS) / LINE * LINE, MOST_DEPTH);
  TYPED(listOffsets)(w->bColumns, &p->b.rows, columns.first, columns.count);
  TYPED(listOffsets)(w->cColumns, &p->c.columns, columns.first, columns.count);
  Offsets panels[FEW_PANELS];
  FOR_BLOCKS(block[DEPTH], share[DEPTH], most, LINE) {
    Range depth = block[DEPTH];
    TYPED(listOffsets)(w->bDepth, &p->b.columns, depth.first, depth.count);
    Offsets deep = TYPED(surveyOffsets)(w->bDepth, depth.count);
    for (int64_t n = 0, j = 0; n < panelCount; n++, j += TILE_COLUMNS) {
      Offsets lines =
          TYPED(surveyOffsets)(w->bColumns + j, TH_min(TILE_COLUMNS, columns.count - j));
      real *panel = w->a + j * depth.count;
      if (lines.count > LONE_COLUMNS)
        TYPED(pack)(panel, TILE_COLUMNS, p->b.data, p->b.end, &lines, &deep);
      else
        for (int64_t i = 0; i < lines.count; i++)
          for (int64_t k = 0; k < depth.count; k++) *panel++ = p->b.data[lines.at[i] + deep.at[k]];
      panels[n] = TYPED(surveyOffsets)(w->cColumns + j, lines.count);
    }
    Target to = {p->c.data, p->scale, w->cRows, .add = p->add || depth.first > share[DEPTH].first,
                 .biasOnColumns = p->biasOnColumns};
    for (int64_t i = 0; i < share[ROWS].count; i += TILE_ROWS)
      multiplyRows(p, w, &to, panels, block, share[ROWS].first + i);
  }
}

static int64_t resultCount(const Job *job) { return job->length[ROWS] * job->length[COLUMNS]; }

static void multiplyShare(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  Range share[INDICES];
  for (Index i = 0; i < INDICES; i++) share[i] = (Range){0, job->length[i]};
  share[job->shared].first = begin * job->unit;
  share[job->shared].count = TH_min(end * job->unit, job->length[job->shared]) - begin * job->unit;
  for (int64_t n = share[BATCH].first; n < share[BATCH].first + share[BATCH].count; n++) {
    Contraction p = job->product;
    p.a.data += n * p.a.batchStride;
    p.b.data += n * p.b.batchStride;
    p.c.data += n * p.c.batchStride;
    if (p.bias) p.bias += n * job->length[p.biasOnColumns ? COLUMNS : ROWS];
    if (job->partials && thread > 0) {
      p.c.data = job->partials + (thread - 1) * resultCount(job);
      p.c.rows = (Axis){1, {job->length[ROWS]}, {job->length[COLUMNS]}};
      p.c.columns = (Axis){1, {job->length[COLUMNS]}, {1}};
      p.bias = NULL;
      p.add = false;
    }
    (readsInPlace(&p, share) ? multiplyInPlace : multiply)(&p, &job->workspaces[thread], share);
  }
}

static void addPartials(const Job *job, int threads) {
  const Matrix *c = &job->product.c;
  int64_t *columns = job->workspaces->cColumns, width = job->length[COLUMNS];
  Range block, whole = {0, width};
  FOR_BLOCKS(block, whole, BLOCK_COLUMNS, 1) {
    TYPED(listOffsets)(columns, &c->columns, block.first, block.count);
    for (int64_t i = 0, row; i < job->length[ROWS]; i++) {
      TYPED(listOffsets)(&row, &c->rows, i, 1);
      for (int thread = 1; thread < threads; thread++) {
        const real *partial =
            job->partials + (thread - 1) * resultCount(job) + i * width + block.first;
        for (int64_t j = 0; j < block.count; j++) c->data[row + columns[j]] += partial[j];
      }
    }
  }
}

/* The stride between neighbours along an axis. */
static int64_t innerStride(const Axis *axis) {
  int d = axis->dims - 1;
  while (d > 0 && axis->size[d] == 1) d--;
  return axis->size[d] > 1 ? axis->stride[d] : INT64_MAX;
}

/* Tiles are stored as vectors along their columns, so those had better be c's contiguous index. */
static void orient(Contraction *p) {
  if (innerStride(&p->c.rows) >= innerStride(&p->c.columns)) return;
  *p = (Contraction){p->b,
                     p->a,
                     {p->c.data, p->c.end, p->c.columns, p->c.rows, p->c.batchStride},
                     p->batch,
                     p->scale,
                     p->bias,
                     p->add,
                     !p->biasOnColumns};
}

/* Sharing the rows makes every thread pack all of b, and sharing the columns all of a. Sharing the
 * depth costs a sum of results instead, and is done only if those are few. */
static void chooseShares(Job *job, int threads) {
  const int64_t *length = job->length, units[INDICES] = {1, TILE_ROWS, TILE_COLUMNS, BLOCK_DEPTH};
  job->shared = length[ROWS] > length[COLUMNS] ? ROWS : COLUMNS;
  if (length[BATCH] % threads == 0 || length[BATCH] >= 4 * (int64_t)threads)
    job->shared = BATCH;
  else if (length[BATCH] == 1 && length[DEPTH] >= 8 * length[job->shared] &&
           length[DEPTH] >= 4 * (int64_t)threads * BLOCK_DEPTH)
    job->shared = DEPTH;
  job->unit = units[job->shared];
}

bool TYPED(contract)(const Contraction *product) {
  Job job = {*product};
  orient(&job.product);
  const Contraction *p = &job.product;
  job.length[BATCH] = p->batch;
  job.length[ROWS] = TYPED(axisLength)(&p->c.rows);
  job.length[COLUMNS] = TYPED(axisLength)(&p->c.columns);
  job.length[DEPTH] = TYPED(axisLength)(&p->a.columns);
  int threads = THCpu_threadsFor(p->batch * resultCount(&job) / LANES, job.length[DEPTH]);
  chooseShares(&job, threads);
  THScratch scratch = {0};
  job.workspaces = THScratch_array(&scratch, threads, sizeof(Workspace));
  if (job.shared == DEPTH)
    job.partials = THScratch_array(&scratch, (threads - 1) * resultCount(&job), sizeof(real));
  if (!TH_failed()) {
    int64_t count = TH_ceilDiv(job.length[job.shared], job.unit);
    /* A piece packs the other operand again, so it must be long enough to pay for that. */
    const int64_t least[INDICES] = {1, BLOCK_ROWS / TILE_ROWS, 384 / TILE_COLUMNS, count};
    THCpu_deal(threads, count, least[job.shared], multiplyShare, &job);
    if (job.partials) addPartials(&job, threads);
  }
  return THScratch_free(&scratch);
}
