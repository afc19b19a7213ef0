/* Each thread takes a share of one of the four indices and works alone, so nothing waits. */
#include "cpu/floating/blocks.h"
#include "cpu/parallel.h"

typedef struct Job {
  Contraction product;
  int64_t length[INDICES];
  int threads;
  Index shared;
  int64_t unit; /* the threads' shares are multiples of this */
  Workspace **workspaces;
  real *partials; /* when the depth is shared: each thread's own c, contiguous */
  real *turned;   /* when the product is turned: c, in panels */
} Job;

static int64_t resultCount(const Job *job) { return job->length[ROWS] * job->length[COLUMNS]; }

/* Moves a share of a turned product's results to c. */
static void turnBack(const Job *job, Range rows, Range columns) {
  enum { MOST_ROWS = 256 };
  const Contraction *p = &job->product;
  int64_t lines[TILE_COLUMNS], depth[MOST_ROWS];
  Range part;
  FOR_BLOCKS(part, rows, MOST_ROWS, LANES) {
    TYPED(listOffsets)(depth, &p->c.rows, part.first, part.count);
    Offsets deep = TYPED(surveyOffsets)(depth, part.count);
    for (int64_t j = columns.first, end = j + columns.count; j < end; j += TILE_COLUMNS) {
      TYPED(listOffsets)(lines, &p->c.columns, j, TH_min(TILE_COLUMNS, end - j));
      Offsets some = TYPED(surveyOffsets)(lines, TH_min(TILE_COLUMNS, end - j));
      TYPED(unpack)
      (p->c.x, job->turned + j * job->length[ROWS] + part.first * TILE_COLUMNS, &some, &deep,
       p->beta != 0);
    }
  }
}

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
    if (job->turned) {
      p.c.x = ofReals(job->turned);
      p.c.rows = (Axis){1, {job->length[ROWS]}, {TILE_COLUMNS}};
      p.c.columns = (Axis){2, {INT32_MAX, TILE_COLUMNS}, {job->length[ROWS] * TILE_COLUMNS, 1}};
      p.beta = 0;
    }
    TYPED(multiplyShare)(&p, job->workspaces[thread], share);
    if (job->turned) turnBack(job, share[ROWS], share[COLUMNS]);
  }
}

/* Items are tiles' worth of rows. */
static void addPartials(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  const Contraction *p = &job->product;
  (void)thread;
  int64_t width = job->length[COLUMNS], rows[TILE_ROWS], columns[TILE_COLUMNS];
  Target to = {p->c.x, 1, p->beta, rows, .biasOnColumns = p->biasOnColumns};
  for (int64_t j = 0; j < width; j += TILE_COLUMNS) {
    int64_t count = TH_min(TILE_COLUMNS, width - j);
    TYPED(listOffsets)(columns, &p->c.columns, j, count);
    to.columns = TYPED(surveyOffsets)(columns, count);
    for (int64_t first = begin * TILE_ROWS; first < end * TILE_ROWS; first += TILE_ROWS) {
      to.rowCount = TH_min(TILE_ROWS, job->length[ROWS] - first);
      TYPED(listOffsets)(rows, &p->c.rows, first, to.rowCount);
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

static Contraction transposed(const Contraction *p) {
  return (Contraction){p->b,
                       p->a,
                       {p->c.x, p->c.end, p->c.columns, p->c.rows, p->c.batchStride},
                       p->batch,
                       p->scale,
                       p->bias,
                       p->beta,
                       !p->biasOnColumns};
}

static void adopt(Job *job, Contraction p) {
  job->product = p;
  job->length[BATCH] = p.batch;
  job->length[ROWS] = TYPED(axisLength)(&p.c.rows);
  job->length[COLUMNS] = TYPED(axisLength)(&p.c.columns);
  job->length[DEPTH] = TYPED(axisLength)(&p.a.columns);
}

/* Tiles are stored as vectors along their columns, so those had better be c's contiguous index. But
 * if b is then large and could be read in place as a, as a layer's weights can for a small batch,
 * it costs less to turn the product, and c afterwards, than to pack b. Returns whether to. */
static bool orient(Job *job, const Contraction *p) {
  adopt(job, innerStride(&p->c.rows) >= innerStride(&p->c.columns) ? *p : transposed(p));
  Job turned;
  adopt(&turned, transposed(&job->product));
  int64_t rows = job->length[ROWS], columns = job->length[COLUMNS], depth = job->length[DEPTH];
  bool turns = p->batch == 1 && (p->beta == 0 || (p->beta == 1 && !p->bias)) && !isNarrow(p->c.x) &&
               rows > LANES && depth >= BLOCK_DEPTH / 2 &&
               3 * rows * (columns + 2 * depth) < 2 * columns * depth &&
               TYPED(readsInPlace)(&turned.product, turned.length);
  if (turns) adopt(job, turned.product);
  return turns;
}

/* The time that a thread takes for each step of the depth, in multiplications. A row of c that it
 * shares costs too, as the processor fetches the neighbour's cache lines along with its own. */
static int64_t costOf(const Job *job, int64_t rows, int64_t columns) {
  enum { PACKING = LANES, SHARING = 2 * LANES };
  bool inPlace = TYPED(readsInPlace)(&job->product, job->length);
  return rows * columns + columns * PACKING +
         rows * ((inPlace ? 0 : PACKING) + (columns < job->length[COLUMNS] ? SHARING : 0));
}

/* Sharing the rows makes every thread pack all of b, and sharing the columns read all of a. Sharing
 * the depth costs a sum of results instead, and is done only if those are few. */
static void chooseShares(Job *job) {
  int64_t threads = job->threads;
  const int64_t *length = job->length, units[INDICES] = {1, TILE_ROWS, TILE_COLUMNS, LINE};
  int64_t someRows = TH_ceilDiv(length[ROWS], threads * TILE_ROWS) * TILE_ROWS;
  int64_t someColumns = TH_ceilDiv(length[COLUMNS], threads * TILE_COLUMNS) * TILE_COLUMNS;
  job->shared = costOf(job, someRows, length[COLUMNS]) < costOf(job, length[ROWS], someColumns)
                    ? ROWS
                    : COLUMNS;
  if (length[BATCH] % threads == 0 || length[BATCH] >= 4 * threads)
    job->shared = BATCH;
  else if (length[BATCH] == 1 && length[DEPTH] >= 8 * TH_max(length[ROWS], length[COLUMNS]) &&
           length[DEPTH] >= 2 * threads * BLOCK_DEPTH)
    job->shared = DEPTH;
  job->unit = units[job->shared];
}

static void equip(Job *job, THScratch *scratch) {
  job->workspaces = THScratch_array(scratch, job->threads, sizeof(Workspace *));
  if (job->shared == DEPTH)
    job->partials = THScratch_array(scratch, job->threads * resultCount(job), sizeof(real));
  for (int thread = 0; job->workspaces && thread < job->threads; thread++)
    job->workspaces[thread] = TYPED(newWorkspace)(scratch, &job->product, job->length);
}

bool TYPED(contract)(const Contraction *product) {
  Job job = {0};
  bool turned = orient(&job, product);
  job.threads = THCpu_threadsFor(product->batch * resultCount(&job) / LANES, job.length[DEPTH]);
  chooseShares(&job);
  THScratch scratch = {0};
  equip(&job, &scratch);
  if (turned && job.shared != DEPTH)
    job.turned =
        THScratch_array(&scratch, TH_ceilDiv(job.length[COLUMNS], TILE_COLUMNS) * job.length[ROWS],
                        TILE_COLUMNS * sizeof(real));
  if (!TH_failed()) {
    int64_t count = TH_ceilDiv(job.length[job.shared], job.unit);
    /* A piece packs the other operand again, so it must be long enough to pay for that. */
    const int64_t least[INDICES] = {1, 528 / TILE_ROWS, 384 / TILE_COLUMNS, count};
    THCpu_deal(job.threads, count, least[job.shared], multiplyShare, &job);
    if (job.partials)
      THCpu_split(job.threads, TH_ceilDiv(job.length[ROWS], TILE_ROWS), addPartials, &job);
  }
  return THScratch_free(&scratch);
}
