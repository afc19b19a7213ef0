/* A packed block of b stays in the second-level cache, and a strip of a, which is a tile's rows, in
 * the first while it meets each of that block's panels. So c is written along its rows, and an a
 * whose rows are contiguous needs no packing. */
#include "cpu/floating/blocks.h"

#include "cpu/narrow/pairs.h"

enum {
  BLOCK_ROOM = (192 << 10) / sizeof(real), /* for b's panels */
  MOST_PANELS = 512 / TILE_COLUMNS,
  BAND_COLUMNS = 2048, /* whose whole depth is done before the next are begun */
  LONE_COLUMNS = LANES / 2,
  MOST_LINES = 4096, /* of the blocks to come, that are fetched meanwhile */
  MOST_AT_ONCE = 4,
  MOST_BY_A_TILE = MOST_AT_ONCE * BLOCK_DEPTH / LINE
};

struct Workspace {
  real *a, *b;
  real *carry; /* for the tiles of a band, by strips; see Target */
  bool inPlace;
  bool paired;                  /* whether the panels are made pairs once they are packed */
  Offsets panels[MOST_PANELS];  /* their columns of c */
  int64_t wholeAt[MOST_PANELS]; /* the first of those if they are whole and contiguous, or -1 */
  int64_t cRows[BLOCK_ROWS], cColumns[MOST_PANELS * TILE_COLUMNS];

  /* Each operand's offsets, which once a block is packed are those of the next. */
  int64_t aRows[BLOCK_ROWS], aDepth[BLOCK_DEPTH];
  int64_t bColumns[MOST_PANELS * TILE_COLUMNS], bDepth[BLOCK_DEPTH];
  const char *lines[MOST_LINES + MOST_BY_A_TILE];
  int64_t lineCount;
};

SPECIALISED bool isPaired(const Workspace *w) { return REAL_SERVES_NARROW && w->paired; }

/* From one packed panel to the next, leaving room for the excess that packing writes. */
static int64_t panelStep(int64_t width, int64_t depth) { return width * (depth + LANES + 1); }

/* ---- Tiles ---- */

/* A tile's rows of a, and the next strip, which is to be fetched meanwhile. */
typedef struct Strip {
  const real *data;
  int64_t rowStep; /* from row to row; when packed, as if the panel were cut into so many */
  const real *ahead;
} Strip;

/* A Target's rows, for tiles of reals that are whole. */
typedef struct Rows {
  real *at[TILE_ROWS];
  real scale, beta;
  real bias[TILE_ROWS];
} Rows;

/* What a tile fetches at each cache line's worth of its depth, since a burst of prefetches would
 * wait for memory: a line of each of some rows of the next strip, and some of the listed lines. */
typedef struct Fetch {
  const real *rows;
  int64_t rowCount;
  const char *const *lines;
  int64_t lineCount;
} Fetch;

/* The usual tile, on whose every instruction the speed of a product depends. */
SPECIALISED void computeWholeTile(const Rows *c, int64_t column, const real *bias,
                                  const Strip *strip, bool packed, const real *b, int64_t depth,
                                  const Fetch *fetch) {
  const int64_t rowStep = packed ? 1 : strip->rowStep, step = packed ? TILE_ROWS : 1;
  const char *const *line = fetch->lines;
  const real *a = strip->data;
  Tile tile;
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) for (int j = 0; j <= TILE_COLUMNS; j += LINE)
      __builtin_prefetch(c->at[i] + column + j - (j > 0), 1);
  clearTile(&tile);
  int64_t k = 0;
  for (; k + LINE <= depth; k += LINE, a += LINE * step, b += (int64_t)LINE * TILE_COLUMNS) {
    _Pragma("GCC unroll 1") for (int64_t i = 0; i < fetch->rowCount; i++)
        __builtin_prefetch(fetch->rows + i * strip->rowStep + k, 0, 2);
    _Pragma("GCC unroll 1") for (int64_t i = 0; i < fetch->lineCount; i++)
        __builtin_prefetch(*line++, 0, 2);
    accumulateTile(&tile, a, rowStep, step, b, TILE_COLUMNS, LINE, NULL);
  }
  accumulateTile(&tile, a, rowStep, step, b, TILE_COLUMNS, depth - k, NULL);
  const real beta = c->beta;
  if (c->scale != 1) scaleTile(&tile, c->scale);
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
    real *row = c->at[i] + column;
    UNROLLED for (int64_t v = 0; v < TILE_COLUMNS; v += LANES) {
      Vector sum = tile.sums[i][v / LANES];
      store(row + v, beta != 0 ? sum + beta * load(row + v)
                               : sum + (bias ? load(bias + v) : splat(c->bias[i])));
    }
  }
}

OUTLINED void computeTileInPlace(const Rows *c, int64_t column, const real *bias, const Strip *a,
                                 const real *b, int64_t depth, const Fetch *fetch) {
  computeWholeTile(c, column, bias, a, false, b, depth, fetch);
}

OUTLINED void computePackedTile(const Rows *c, int64_t column, const real *bias, const Strip *a,
                                const real *b, int64_t depth, const Fetch *fetch) {
  computeWholeTile(c, column, bias, a, true, b, depth, fetch);
}

OUTLINED void computeAnyTile(const Target *to, const real *a, int64_t rowStep, int64_t step,
                             const real *b, int64_t depth) {
  Tile tile;
  fetchTarget(to);
  clearTile(&tile);
  if (to->columns.count <= LANES)
    accumulateHalfTile(&tile, a, rowStep, step, b, TILE_COLUMNS, depth);
  else if (to->rowCount <= SHORT_TILE_ROWS)
    accumulateRows(&tile, SHORT_TILE_ROWS, a, rowStep, step, b, TILE_COLUMNS, depth, NULL);
  else
    accumulateTile(&tile, a, rowStep, step, b, TILE_COLUMNS, depth, NULL);
  finishTile(to, tile);
}

/* A column or two would leave a tile's vectors nearly empty, so these run down its rows instead. */
OUTLINED void computeColumns(const Target *to, const real *a, const real *b, int64_t depth) {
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

/* Beside rows in place, such columns are kept as they are, and vectors run along the depth. */
OUTLINED void computeDots(const Target *to, Strip a, const real *b, int64_t depth) {
  real sums[TILE_SIZE];
  for (int64_t j = 0; j < to->columns.count; j++, b += depth) {
    Vector dots[TILE_ROWS] = {0};
    int64_t k = 0;
    for (; k + LANES <= depth; k += LANES)
      UNROLLED for (int i = 0; i < TILE_ROWS; i++) dots[i] +=
          load(a.data + i * a.rowStep + k) * load(b + k);
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
      real sum = sumOfLanes(dots[i]);
      for (int64_t rest = k; rest < depth; rest++) sum += a.data[i * a.rowStep + rest] * b[rest];
      sums[i * TILE_COLUMNS + j] = to->scale * sum;
    }
  }
  TYPED(finishAnyTile)(to, sums);
}

OUTLINED void computePairedTile(const Target *to, const real *a, const real *b, int64_t depth) {
  _Alignas(64) real sums[TILE_SIZE];
  Tile tile;
  fetchTarget(to);
  TYPED(multiplyPairs)(sums, TILE_COLUMNS, a, 1, TILE_ROWS, b, TILE_COLUMNS, depth);
  loadTile(&tile, sums, TILE_COLUMNS);
  finishTile(to, tile);
}

static void computeOtherTile(const Workspace *w, const Target *to, const Strip *a, const real *b,
                             int64_t depth) {
  if (w->inPlace && to->columns.count <= LONE_COLUMNS)
    computeDots(to, *a, b, depth);
  else if (w->inPlace)
    computeAnyTile(to, a->data, a->rowStep, 1, b, depth);
  else if (isPaired(w))
    computePairedTile(to, a->data, b, depth);
  else if (to->columns.count <= 2 && (int)TILE_ROWS <= LANES)
    computeColumns(to, a->data, b, depth);
  else
    computeAnyTile(to, a->data, 1, TILE_ROWS, b, depth);
}

/* Multiplies a strip by each of the packed panels of b. */
static void computeStrip(Workspace *w, Target *to, const Strip *a, int64_t panels, int64_t depth,
                         Fetch *fetch) {
  const bool usual = to->rowCount == TILE_ROWS && !isNarrow(to->c) && !isPaired(w);
  const int64_t share = panels < TILE_ROWS ? (TILE_ROWS + (int)panels - 1) / (int)panels : 1;
  const real *b = w->b, *bias = to->biasOnColumns ? to->bias : NULL;
  Rows c;
  c.scale = to->scale, c.beta = to->beta;
  for (int i = 0; usual && i < TILE_ROWS; i++) {
    c.at[i] = realsIn(to->c) + to->rows[i];
    c.bias[i] = to->bias && !bias ? to->bias[i] : -(real)0;
  }
  for (int64_t n = 0, row = 0; n < panels; n++, row += share, b += panelStep(TILE_COLUMNS, depth)) {
    const real *own = bias ? bias + n * TILE_COLUMNS : NULL;
    if (fetch->lines >= w->lines + w->lineCount) fetch->lineCount = 0;
    fetch->rows = a->ahead + row * a->rowStep;
    fetch->rowCount = TH_min(share, TILE_ROWS - row);
    int64_t lines = fetch->lineCount * (depth / LINE);
    if (usual && w->wholeAt[n] >= 0) {
      (w->inPlace ? computeTileInPlace : computePackedTile)(&c, w->wholeAt[n], own, a, b, depth,
                                                            fetch);
    } else {
      for (int64_t i = 0; i < lines; i++) __builtin_prefetch(fetch->lines[i], 0, 2);
      to->columns = w->panels[n];
      if (bias) to->bias = own;
      computeOtherTile(w, to, a, b, depth);
      if (to->carry) to->carry += TILE_SIZE;
    }
    fetch->lines += lines;
  }
}

/* ---- Blocks ---- */

/* The rows missing from a last strip may lie outside a, so that one is copied. */
static Strip stripInPlace(const Matrix *a, Workspace *w, int64_t first, int64_t count,
                          Range depth) {
  int64_t step = a->rows.stride[0];
  const real *rows = realsIn(a->x) + first * step + depth.first;
  if (count == TILE_ROWS) return (Strip){rows, step, rows + TILE_ROWS * step};
  for (int64_t i = 0; i < TILE_ROWS; i++)
    memcpy(w->a + i * depth.count, rows + TH_min(i, count - 1) * step, depth.count * sizeof(real));
  return (Strip){w->a, depth.count, w->a};
}

static void computeBlock(const Contraction *p, Workspace *w, const Range *block, Range band,
                         Target *to) {
  Range rows = block[ROWS], columns = block[COLUMNS], depth = block[DEPTH];
  int64_t panels = TH_ceilDiv(columns.count, TILE_COLUMNS),
          step = panelStep(TILE_ROWS, depth.count);
  TYPED(listOffsets)(w->cColumns, &p->c.columns, columns.first, columns.count);
  for (int64_t n = 0, j = 0; n < panels; n++, j += TILE_COLUMNS) {
    to->columns = w->panels[n] =
        TYPED(surveyOffsets)(w->cColumns + j, TH_min(TILE_COLUMNS, columns.count - j));
    w->wholeAt[n] = isWhole(to) ? w->cColumns[j] : -1;
  }
  int64_t turns = panels * TH_max(rows.count / TILE_ROWS, 1) * TH_max(depth.count / LINE, 1);
  Fetch fetch = {.lines = w->lines,
                 .lineCount = TH_min(TH_ceilDiv(w->lineCount, turns), MOST_AT_ONCE)};
  const real *packed = w->a;
  for (int64_t i = 0; i < rows.count; i += TILE_ROWS, packed += step) {
    to->rows = w->cRows + i;
    to->rowCount = TH_min(TILE_ROWS, rows.count - i);
    if (p->bias) to->bias = p->bias + (p->biasOnColumns ? columns.first : rows.first + i);
    if (to->carry)
      to->carry = w->carry + TILE_SIZE * (i / TILE_ROWS * TH_ceilDiv(band.count, TILE_COLUMNS) +
                                          (columns.first - band.first) / TILE_COLUMNS);
    Strip a = w->inPlace ? stripInPlace(&p->a, w, rows.first + i, to->rowCount, depth)
                         : (Strip){packed, depth.count, packed + step};
    computeStrip(w, to, &a, panels, depth.count, &fetch);
  }
}

static void listBlock(const Matrix *x, int64_t *lines, int64_t *deep, Range range, Range depth) {
  TYPED(listOffsets)(lines, &x->rows, range.first, range.count);
  TYPED(listOffsets)(deep, &x->columns, depth.first, depth.count);
}

static void packPanels(const Workspace *w, real *panels, int64_t width, const Matrix *x,
                       Offsets lines, Offsets deep) {
  int64_t step = panelStep(width, deep.count);
  TYPED(packBlock)(panels, width, step, x, &lines, &deep);
  for (int64_t n = 0; isPaired(w) && n * width < lines.count; n++)
    TYPED(pairRows)(panels + n * step, width, deep.count);
}

static void packA(const Matrix *a, Workspace *w, Range rows, Range depth) {
  listBlock(a, w->aRows, w->aDepth, rows, depth);
  packPanels(w, w->a, TILE_ROWS, a, TYPED(surveyOffsets)(w->aRows, rows.count),
             TYPED(surveyOffsets)(w->aDepth, depth.count));
}

static void packB(const Matrix *b, Workspace *w, Range columns, Range depth) {
  listBlock(b, w->bColumns, w->bDepth, columns, depth);
  int64_t lone = columns.count % TILE_COLUMNS, packed = columns.count;
  if (w->inPlace && lone <= LONE_COLUMNS) packed -= lone;
  if (packed > 0)
    packPanels(w, w->b, TILE_COLUMNS, b, TYPED(surveyOffsets)(w->bColumns, packed),
               TYPED(surveyOffsets)(w->bDepth, depth.count));
  real *column = w->b + packed / TILE_COLUMNS * panelStep(TILE_COLUMNS, depth.count);
  for (int64_t j = packed; j < columns.count; j++)
    for (int64_t k = 0; k < depth.count; k++)
      *column++ = valueAt(b->x, w->bColumns[j] + w->bDepth[k]);
}

/* Adds the cache lines of a block to those that are to be fetched. */
static void aimAt(Workspace *w, const Matrix *x, int64_t *lines, int64_t *deep, Range range,
                  Range depth) {
  if (range.count <= 0) return;
  listBlock(x, lines, deep, range, depth);
  w->lineCount += TYPED(listLines)(w->lines + w->lineCount, MOST_LINES - w->lineCount, x->x, lines,
                                   range.count, deep, depth.count);
}

static Range blockAfter(Range block, Range whole, int64_t most, int64_t unit) {
  return blockAt(whole, block.first + block.count, most, unit);
}

/* What the tiles of one block of the depth have in common. */
static Target targetOf(const Contraction *p, const Workspace *w, Range depth, Range whole) {
  bool first = depth.first == whole.first,
       last = depth.first + depth.count == whole.first + whole.count;
  return (Target){p->c.x,
                  p->scale,
                  first || isNarrow(p->c.x) ? p->beta : 1,
                  .biasOnColumns = p->biasOnColumns,
                  .carry = isNarrow(p->c.x) && !(first && last) ? w->carry : NULL,
                  .first = first,
                  .last = last};
}

static int64_t mostColumns(int64_t depth) {
  return TH_min(BLOCK_ROOM / (TH_max(depth, 1) * TILE_COLUMNS), MOST_PANELS) * TILE_COLUMNS;
}

/* Does a band of columns at one block of the rows and of the depth. `then` has the rows, the depth
 * and the band that follow, whose operands it fetches. */
static void computeBand(const Contraction *p, Workspace *w, const Range *band, const Range *then,
                        Target to) {
  Range block[INDICES] = {[ROWS] = band[ROWS], [DEPTH] = band[DEPTH]};
  int64_t most = mostColumns(band[DEPTH].count);
  if (!w->inPlace) packA(&p->a, w, band[ROWS], band[DEPTH]);
  FOR_BLOCKS(block[COLUMNS], band[COLUMNS], most, TILE_COLUMNS) {
    packB(&p->b, w, block[COLUMNS], block[DEPTH]);
    Range columns = blockAfter(block[COLUMNS], band[COLUMNS], most, TILE_COLUMNS);
    w->lineCount = 0;
    aimAt(w, &p->b, w->bColumns, w->bDepth, columns, band[DEPTH]);
    if (columns.count <= 0 && then[DEPTH].count > 0) {
      columns =
          blockAt(then[COLUMNS], then[COLUMNS].first, mostColumns(then[DEPTH].count), TILE_COLUMNS);
      aimAt(w, &p->b, w->bColumns, w->bDepth, columns, then[DEPTH]);
      if (!w->inPlace) aimAt(w, &p->a, w->aRows, w->aDepth, then[ROWS], then[DEPTH]);
    }
    for (int i = 0; i < MOST_BY_A_TILE; i++) w->lines[w->lineCount + i] = (const char *)w->b;
    computeBlock(p, w, block, band[COLUMNS], &to);
  }
}

/* The band after this one: the depth moves first, and the columns last. Then all are empty. */
static void advance(Range *band, const Range *share) {
  const Index order[] = {DEPTH, ROWS, COLUMNS};
  const int64_t most[] = {BLOCK_DEPTH, BLOCK_ROWS, BAND_COLUMNS},
                unit[] = {LINE, TILE_ROWS, TILE_COLUMNS};
  for (int n = 0; n < 3; n++) {
    Index i = order[n];
    if ((band[i] = blockAfter(band[i], share[i], most[n], unit[n])).count > 0) return;
    band[i] = blockAt(share[i], share[i].first, most[n], unit[n]);
  }
  band[ROWS].count = band[COLUMNS].count = band[DEPTH].count = 0;
}

void TYPED(multiplyShare)(const Contraction *p, Workspace *w, const Range *share) {
  Range band[INDICES],
      then[INDICES] = {
          [ROWS] = blockAt(share[ROWS], share[ROWS].first, BLOCK_ROWS, TILE_ROWS),
          [COLUMNS] = blockAt(share[COLUMNS], share[COLUMNS].first, BAND_COLUMNS, TILE_COLUMNS),
          [DEPTH] = blockAt(share[DEPTH], share[DEPTH].first, BLOCK_DEPTH, LINE)};
  while (then[DEPTH].count > 0) {
    memcpy(band, then, sizeof band);
    advance(then, share);
    TYPED(listOffsets)(w->cRows, &p->c.rows, band[ROWS].first, band[ROWS].count);
    computeBand(p, w, band, then, targetOf(p, w, band[DEPTH], share[DEPTH]));
  }
}

/* ---- Workspaces ---- */

static bool isContiguousAxis(const Axis *axis) {
  int64_t length = 1;
  for (int d = axis->dims - 1; d >= 0; length *= axis->size[d--])
    if (axis->size[d] > 1 && axis->stride[d] != length) return false;
  return true;
}

bool TYPED(readsInPlace)(const Contraction *p, const int64_t *length) {
  return !isNarrow(p->a.x) && length[ROWS] >= TILE_ROWS && p->a.rows.dims == 1 &&
         isContiguousAxis(&p->a.columns);
}

Workspace *TYPED(newWorkspace)(THScratch *scratch, const Contraction *p, const int64_t *length) {
  enum { SLACK = LANES * TILE_COLUMNS }; /* for the excess that packing writes */
  bool inPlace = TYPED(readsInPlace)(p, length);
  int64_t strips = TH_ceilDiv(TH_min(length[ROWS], BLOCK_ROWS), TILE_ROWS);
  int64_t panels = TH_ceilDiv(TH_min(length[COLUMNS], BAND_COLUMNS), TILE_COLUMNS);
  int64_t aSize = (inPlace ? 1 : strips) * panelStep(TILE_ROWS, TH_min(length[DEPTH], BLOCK_DEPTH));
  int64_t bSize = BLOCK_ROOM + MOST_PANELS * panelStep(TILE_COLUMNS, 0) + SLACK;
  int64_t carried =
      isNarrow(p->c.x) && length[DEPTH] > BLOCK_DEPTH ? strips * panels * TILE_SIZE : 0;
  Workspace *w = THScratch_array(scratch, 1, sizeof *w);
  real *buffers = THScratch_array(scratch, bSize + carried + aSize + SLACK, sizeof(real));
  if (!w || !buffers) return NULL;
  w->b = buffers;
  w->carry = buffers + bSize;
  w->a = w->carry + carried;
  w->inPlace = inPlace;
  /* Making the pairs is one more pass over each panel, which a thin product would not repay. */
  w->paired = TH_min(length[ROWS], length[COLUMNS]) >= 32 && suitsPairs(p->a.x.dtype, p->b.x.dtype);
  return w;
}
