/* A panel of b stays in the first-level cache while a block of a streams past it. Each
 * thread takes a share of the longest of the four indices and works alone, so nothing waits. */
#include <stdlib.h>

#include "cpu/floating/target.h"
#include "cpu/narrow/pairs.h"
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
  real *carry; /* for the tiles of a block, in the order of their turns; see Target */
  bool paired; /* whether the panels are made pairs once they are packed */
} Workspace;

typedef struct Job {
  Contraction product;
  int64_t length[INDICES];
  int threads;
  Index shared;
  int64_t unit; /* the threads' shares are multiples of this */
  Workspace *workspaces;
  real *partials; /* when the depth is shared: each thread's own c, contiguous */
} Job;

/* What the tiles of one block of the depth have in common. */
static Target targetOf(const Contraction *p, const Workspace *w, Range depth, Range whole) {
  bool first = depth.first == whole.first,
       last = depth.first + depth.count == whole.first + whole.count;
  return (Target){p->c.x,
                  p->scale,
                  first || isNarrow(p->c.x) ? p->beta : 1,
                  w->cRows,
                  .biasOnColumns = p->biasOnColumns,
                  .carry = isNarrow(p->c.x) && !(first && last) ? w->carry : NULL,
                  .first = first,
                  .last = last};
}

SPECIALISED bool isPaired(const Workspace *w) { return REAL_SERVES_NARROW && w->paired; }

/* A column or two would leave a tile's vectors nearly empty, so these run down its rows instead. */
static void computeColumns(const Target *to, const real *a, const real *b, int64_t depth) {
  enum { STRANDS = 8 };
  real sums[TILE_SIZE];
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
  TYPED(finishAnyTile)(to, sums);
}

static void computePairedTile(const Target *to, const real *a, const real *b, int64_t depth) {
  _Alignas(64) real sums[TILE_SIZE];
  Tile tile;
  fetchTarget(to);
  TYPED(multiplyPairs)(sums, TILE_COLUMNS, a, 1, TILE_ROWS, b, TILE_COLUMNS, depth);
  loadTile(&tile, sums, TILE_COLUMNS);
  finishTile(to, tile);
}

/* One tile, from a packed panel of each operand. */
SPECIALISED void computeTile(const Target *to, const real *a, const real *b, int64_t depth) {
  if (to->columns.count <= 2 && (int)TILE_ROWS <= LANES) {
    computeColumns(to, a, b, depth);
    return;
  }
  Tile tile;
  fetchTarget(to);
  clearTile(&tile);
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
SPECIALISED bool dealBlockOfA(Elements a, const char *end, Workspace *w, Range rows, Range depth) {
  enum { VECTORS = (TILE_ROWS + LANES - 1) / LANES, AHEAD = 6 };
  Offsets lines = TYPED(surveyOffsets)(w->aRows, rows.count),
          deep = TYPED(surveyOffsets)(w->aDepth, depth.count);
  int64_t reach = (lines.largest + deep.largest + 2L * TILE_ROWS) * elementSize(a);
  if (!isContiguous(&lines) || reach > end - a.data) return false;
  a = skip(a, w->aRows[0]);
  for (int64_t k = 0, step = panelStep(depth); k < depth.count; k++) {
    Elements from = skip(a, w->aDepth[k]),
             ahead = skip(a, w->aDepth[TH_min(k + AHEAD, depth.count - 1)]);
    real *to = w->a + k * TILE_ROWS;
    for (int64_t i = 0; i < rows.count; i += TILE_ROWS, to += step) {
      __builtin_prefetch(skip(ahead, i).data);
      for (int v = 0; v < VECTORS; v++) store(to + v * LANES, loadFrom(from, i + v * LANES));
    }
  }
  return true;
}

static void gatherBlockOfA(const Matrix *a, Workspace *w, Range rows, Range depth) {
  listBlockOfA(a, w, rows, depth);
  Elements x = a->x;
  WITH_KNOWN_TYPE(x, if (dealBlockOfA(x, a->end, w, rows, depth)) return );
  /* If the panels share cache lines, each few of those are used up before the next are read. */
  bool shareLines = rows.count > 1 && llabs(w->aRows[1] - w->aRows[0]) * elementSize(x) < 64;
  Range part;
  FOR_BLOCKS(part, ((Range){0, depth.count}), shareLines ? 64 : BLOCK_DEPTH, LANES) {
    Offsets deep = TYPED(surveyOffsets)(w->aDepth + part.first, part.count);
    real *panel = w->a + part.first * TILE_ROWS;
    for (int64_t i = 0; i < rows.count; i += TILE_ROWS, panel += panelStep(depth)) {
      Offsets lines = TYPED(surveyOffsets)(w->aRows + i, TH_min(TILE_ROWS, rows.count - i));
      TYPED(pack)(panel, TILE_ROWS, x, a->end, &lines, &deep);
    }
  }
}

static void packBlockOfA(const Matrix *a, Workspace *w, Range rows, Range depth) {
  gatherBlockOfA(a, w, rows, depth);
  for (int64_t n = 0; isPaired(w) && n * TILE_ROWS < rows.count; n++)
    TYPED(pairRows)(w->a + n * panelStep(depth), TILE_ROWS, depth.count);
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
  w->nextA = (Prefetch){a->x.data, w->aRows, w->aDepth,
                        TYPED(thinOffsets)(w->aRows, w->aRows, rows.count, a->x),
                        TYPED(thinOffsets)(w->aDepth, w->aDepth, depth.count, a->x)};
}

/* Multiplies the packed block of a by the columns that the workspace lists. */
static void multiplyBlock(const Contraction *p, Workspace *w, const Range *block, Target to) {
  Range rows = block[ROWS], columns = block[COLUMNS], depth = block[DEPTH];
  TYPED(listOffsets)(w->cRows, &p->c.rows, rows.first, rows.count);
  TYPED(listOffsets)(w->bDepth, &p->b.columns, depth.first, depth.count);
  Offsets deep = TYPED(surveyOffsets)(w->bDepth, depth.count);
  int64_t nextColumns[TILE_COLUMNS], tiles = TH_ceilDiv(rows.count, TILE_ROWS);
  /* A line's last byte, as its first is often one that the panel before has just read. */
  Prefetch nextB = {p->b.x.data + 63, nextColumns, w->thinDepth, 0,
                    TYPED(thinOffsets)(w->thinDepth, w->bDepth, depth.count, p->b.x)};
  pace(&w->nextA, tiles * TH_ceilDiv(columns.count, TILE_COLUMNS));
  for (int64_t j = 0; j < columns.count; j += TILE_COLUMNS) {
    int64_t width = TH_min(TILE_COLUMNS, columns.count - j);
    Offsets lines = TYPED(surveyOffsets)(w->bColumns + j, width);
    TYPED(pack)(w->b, TILE_COLUMNS, p->b.x, p->b.end, &lines, &deep);
    if (isPaired(w)) TYPED(pairRows)(w->b, TILE_COLUMNS, depth.count);
    to.columns = TYPED(surveyOffsets)(w->cColumns + j, width);
    nextB.lineCount = TYPED(thinOffsets)(nextColumns, w->bColumns + j + width,
                                         TH_min(TILE_COLUMNS, columns.count - j - width), p->b.x);
    pace(&nextB, tiles);
    for (int64_t i = 0; i < rows.count; i += TILE_ROWS) {
      to.rows = w->cRows + i;
      to.rowCount = TH_min(TILE_ROWS, rows.count - i);
      if (p->bias) to.bias = p->bias + (p->biasOnColumns ? columns.first + j : rows.first + i);
      prefetchSome(&nextB);
      prefetchSome(&w->nextA);
      const real *a = w->a + i / TILE_ROWS * panelStep(depth);
      if (isPaired(w))
        computePairedTile(&to, a, w->b, depth.count);
      else
        computeTile(&to, a, w->b, depth.count);
      if (to.carry) to.carry += TILE_SIZE;
    }
  }
}

OUTLINED void multiply(const Contraction *p, Workspace *w, const Range *share) {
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
        multiplyBlock(p, w, block, targetOf(p, w, block[DEPTH], share[DEPTH]));
      }
    }
  }
}

/* With few columns, packing a would cost a good part of using it. If its rows are contiguous it is
 * read in place, once, against a block of b that takes the buffer meant for a. */
enum {
  FEW_COLUMNS = 256,
  FEW_PANELS = FEW_COLUMNS / TILE_COLUMNS,
  LEAST_DEPTH = BLOCK_DEPTH < 160 ? BLOCK_DEPTH : 160 /* that either way takes as one block */
};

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
  const real *data;
  int64_t step;
  Elements ahead;
  int64_t aheadStep, aheadCount;
} Rows;

/* A burst of prefetches would wait for memory, so they go a cache line at a time. */
SPECIALISED void computeTileInPlace(const Target *to, Rows a, const real *b, int64_t depth) {
  Tile tile;
  fetchTarget(to);
  clearTile(&tile);
  if (to->columns.count <= LANES) {
    accumulateHalfTile(&tile, a.data, a.step, 1, b, TILE_COLUMNS, depth);
  } else if (to->rowCount <= SHORT_TILE_ROWS) {
    accumulateRows(&tile, SHORT_TILE_ROWS, a.data, a.step, 1, b, TILE_COLUMNS, depth, NULL);
  } else {
    int64_t k = 0;
    for (; a.aheadCount > 0 && k + LINE <= depth; k += LINE, b += (int64_t)LINE * TILE_COLUMNS) {
      for (int64_t i = 0; i < a.aheadCount; i++)
        __builtin_prefetch(skip(a.ahead, i * a.aheadStep + k).data, 0, 2);
      accumulateTile(&tile, a.data + k, a.step, 1, b, TILE_COLUMNS, LINE, NULL);
    }
    accumulateTile(&tile, a.data + k, a.step, 1, b, TILE_COLUMNS, depth - k, NULL);
  }
  finishTile(to, tile);
}

/* A panel of very few columns is kept as they are, and its vectors run along the depth. */
enum { LONE_COLUMNS = LANES / 2 };

OUTLINED void computeDots(const Target *to, Rows a, const real *b, int64_t depth) {
  real sums[TILE_SIZE];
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
  TYPED(finishAnyTile)(to, sums);
}

/* Multiplies a tile's rows of a, from `first` on, by the packed panels of b. */
static void multiplyRows(const Contraction *p, Workspace *w, Target *to, const Offsets *panels,
                         const Range *block, int64_t first) {
  Range rows = block[ROWS], columns = block[COLUMNS], depth = block[DEPTH];
  int64_t rowStep = p->a.rows.stride[0], panelCount = TH_ceilDiv(columns.count, TILE_COLUMNS);
  Elements a = skip(p->a.x, first * rowStep + depth.first);
  Rows own = {realsIn(a), rowStep, .aheadStep = rowStep};
  to->rowCount = TH_min(TILE_ROWS, rows.first + rows.count - first);
  TYPED(listOffsets)(w->cRows, &p->c.rows, first, to->rowCount);
  if (isNarrow(a) || to->rowCount < TILE_ROWS) { /* the missing rows may lie outside a */
    own.data = w->b;
    own.step = depth.count;
    for (int64_t i = 0; i < TILE_ROWS; i++) TYPED(loadRun)
    (w->b + i * own.step, skip(a, TH_min(i, to->rowCount - 1) * rowStep), 1, depth.count);
  }
  int64_t share = TH_ceilDiv(TILE_ROWS, TH_max(columns.count / TILE_COLUMNS, 1));
  for (int64_t n = 0; n < panelCount; n++) {
    own.ahead = skip(a, (TILE_ROWS + n * share) * rowStep);
    own.aheadCount = TH_min(share, TILE_ROWS - n * share);
    const real *b = w->a + n * depth.count * TILE_COLUMNS;
    to->columns = panels[n];
    if (p->bias) to->bias = p->bias + (p->biasOnColumns ? columns.first + n * TILE_COLUMNS : first);
    if (to->columns.count <= LONE_COLUMNS)
      computeDots(to, own, b, depth.count);
    else
      computeTileInPlace(to, own, b, depth.count);
    if (to->carry) to->carry += TILE_SIZE;
  }
}

OUTLINED void multiplyInPlace(const Contraction *p, Workspace *w, const Range *share, Range rows) {
  Range block[INDICES] = {[ROWS] = rows, [COLUMNS] = share[COLUMNS]}, columns = share[COLUMNS];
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
        TYPED(pack)(panel, TILE_COLUMNS, p->b.x, p->b.end, &lines, &deep);
      else
        for (int64_t i = 0; i < lines.count; i++)
          for (int64_t k = 0; k < depth.count; k++)
            *panel++ = valueAt(p->b.x, lines.at[i] + deep.at[k]);
      panels[n] = TYPED(surveyOffsets)(w->cColumns + j, lines.count);
    }
    Target to = targetOf(p, w, depth, share[DEPTH]);
    for (int64_t i = 0; i < rows.count; i += TILE_ROWS)
      multiplyRows(p, w, &to, panels, block, rows.first + i);
  }
}

static void multiplyEitherWay(const Contraction *p, Workspace *w, const Range *share) {
  Range rows;
  if (isPaired(w) || !readsInPlace(p, share))
    multiply(p, w, share);
  else
    FOR_BLOCKS(rows, share[ROWS], w->carry ? BLOCK_ROWS : share[ROWS].count, TILE_ROWS)
  multiplyInPlace(p, w, share, rows);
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
    p.a.x = skip(p.a.x, n * p.a.batchStride);
    p.b.x = skip(p.b.x, n * p.b.batchStride);
    p.c.x = skip(p.c.x, n * p.c.batchStride);
    if (p.bias) p.bias += n * job->length[p.biasOnColumns ? COLUMNS : ROWS];
    if (job->partials) {
      p.c.x = ofReals(job->partials + thread * resultCount(job));
      p.c.rows = (Axis){1, {job->length[ROWS]}, {job->length[COLUMNS]}};
      p.c.columns = (Axis){1, {job->length[COLUMNS]}, {1}};
      p.bias = NULL;
      p.beta = 0;
    }
    multiplyEitherWay(&p, &job->workspaces[thread], share);
  }
}

/* Items are tiles' worth of rows. */
static void addPartials(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  const Contraction *p = &job->product;
  Workspace *w = &job->workspaces[thread];
  int64_t width = job->length[COLUMNS];
  Target to = {p->c.x, 1, p->beta, w->cRows, .biasOnColumns = p->biasOnColumns};
  for (int64_t j = 0; j < width; j += TILE_COLUMNS) {
    int64_t count = TH_min(TILE_COLUMNS, width - j);
    TYPED(listOffsets)(w->cColumns, &p->c.columns, j, count);
    to.columns = TYPED(surveyOffsets)(w->cColumns, count);
    for (int64_t first = begin * TILE_ROWS; first < end * TILE_ROWS; first += TILE_ROWS) {
      to.rowCount = TH_min(TILE_ROWS, job->length[ROWS] - first);
      TYPED(listOffsets)(w->cRows, &p->c.rows, first, to.rowCount);
      if (p->bias) to.bias = p->bias + (p->biasOnColumns ? j : first);
      real sums[TILE_SIZE] = {0};
      const real *partial = job->partials + first * width + j;
      for (int n = 0; n < job->threads; n++, partial += resultCount(job))
        for (int64_t i = 0; i < to.rowCount; i++)
          for (int64_t k = 0; k < count; k++) sums[i * TILE_COLUMNS + k] += partial[i * width + k];
      TYPED(finishAnyTile)(&to, sums);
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
                     {p->c.x, p->c.end, p->c.columns, p->c.rows, p->c.batchStride},
                     p->batch,
                     p->scale,
                     p->bias,
                     p->beta,
                     !p->biasOnColumns};
}

/* Sharing the rows makes every thread pack all of b, and sharing the columns all of a. Sharing the
 * depth costs a sum of results instead, and is done only if those are few. */
static void chooseShares(Job *job) {
  int threads = job->threads;
  const int64_t *length = job->length, units[INDICES] = {1, TILE_ROWS, TILE_COLUMNS, BLOCK_DEPTH};
  job->shared = length[ROWS] > length[COLUMNS] ? ROWS : COLUMNS;
  if (length[BATCH] % threads == 0 || length[BATCH] >= 4 * (int64_t)threads)
    job->shared = BATCH;
  else if (length[BATCH] == 1 && length[DEPTH] >= 8 * length[job->shared] &&
           length[DEPTH] >= 4 * (int64_t)threads * BLOCK_DEPTH)
    job->shared = DEPTH;
  job->unit = units[job->shared];
}

static void equip(Job *job, THScratch *scratch) {
  const int64_t *length = job->length;
  job->workspaces = THScratch_array(scratch, job->threads, sizeof(Workspace));
  if (job->shared == DEPTH)
    job->partials = THScratch_array(scratch, job->threads * resultCount(job), sizeof(real));
  bool carries = isNarrow(job->product.c.x) && !job->partials && length[DEPTH] > LEAST_DEPTH;
  /* Making the pairs is one more pass over each panel, which a thin product would not repay. */
  bool paired = TH_min(length[ROWS], length[COLUMNS]) >= 32 &&
                suitsPairs(job->product.a.x.dtype, job->product.b.x.dtype);
  int64_t tiles = TH_ceilDiv(TH_min(length[ROWS], BLOCK_ROWS), TILE_ROWS) *
                  TH_ceilDiv(TH_min(length[COLUMNS], BLOCK_COLUMNS), TILE_COLUMNS);
  for (int thread = 0; job->workspaces && thread < job->threads; thread++) {
    Workspace *w = &job->workspaces[thread];
    w->carry = carries ? THScratch_array(scratch, tiles, TILE_SIZE * sizeof(real)) : NULL;
    w->paired = paired;
  }
}

bool TYPED(contract)(const Contraction *product) {
  Job job = {*product};
  orient(&job.product);
  const Contraction *p = &job.product;
  job.length[BATCH] = p->batch;
  job.length[ROWS] = TYPED(axisLength)(&p->c.rows);
  job.length[COLUMNS] = TYPED(axisLength)(&p->c.columns);
  job.length[DEPTH] = TYPED(axisLength)(&p->a.columns);
  job.threads = THCpu_threadsFor(p->batch * resultCount(&job) / LANES, job.length[DEPTH]);
  chooseShares(&job);
  THScratch scratch = {0};
  equip(&job, &scratch);
  if (!TH_failed()) {
    int64_t count = TH_ceilDiv(job.length[job.shared], job.unit);
    /* A piece packs the other operand again, so it must be long enough to pay for that. */
    const int64_t least[INDICES] = {1, BLOCK_ROWS / TILE_ROWS, 384 / TILE_COLUMNS, count};
    THCpu_deal(job.threads, count, least[job.shared], multiplyShare, &job);
    if (job.partials)
      THCpu_split(job.threads, TH_ceilDiv(job.length[ROWS], TILE_ROWS), addPartials, &job);
  }
  return THScratch_free(&scratch);
}
