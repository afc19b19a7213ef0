/* A processor fetches ahead only within a page, so one sequential reader leaves memory half idle,
 * and so does reading neighbouring rows together. Each thread therefore cuts its rows into a few
 * runs, and walks those side by side. */
#include "cpu/floating/gemv.h"

#include "cpu/floating/pack.h"
#include "cpu/parallel.h"
#include "cpu/scratch.h"

enum {
  RUNS = 4,
  GROUP = VECTOR_REGISTERS / 8, /* of vectors, whose dot products are taken together */
  STEP = 2 * LANES,             /* columns at a time */
  BAND = 16384, /* columns whose part of the vectors, or of the sums, stays in the cache */
  AHEAD = 2048  /* bytes of a row that are on their way from memory */
};

/* The vectors and their sums are contiguous reals here, a row for each. */
typedef struct Job {
  Gemv product;
  real *in, *sums;
  int64_t inStep, sumsStep;
  int threads; /* for each product */
  bool sharesColumns;
  int parts; /* sets of sums. Threads that share the rows of a transposed matrix each have one */
} Job;

/* Some columns of `rows` rows, RUNS or 1, which lie `gap` rows, or `step` elements, apart. */
typedef struct Strip {
  Elements x;
  int64_t first, gap, step;
  int rows;
  Range columns;
} Strip;

SPECIALISED void fetchAhead(Strip s, int64_t at) {
  UNROLLED for (int r = 0; r < s.rows; r++)
      __builtin_prefetch(skip(s.x, r * s.step + at).data + AHEAD);
}

/* Adds the rows' dot products with `count` vectors, from number `first`, to their sums. */
SPECIALISED void dotGroup(const Job *job, real *sums, Strip s, int64_t first, int count) {
  const int64_t inStep = job->inStep, whole = s.columns.count / STEP * STEP;
  const real *in = job->in + first * inStep + s.columns.first;
  const int strands = count == 1 ? 2 : 1; /* so that enough sums are under way */
  Vector dots[RUNS][GROUP] = {0};
  for (int64_t c = 0; c < whole; c += STEP) {
    fetchAhead(s, c);
    UNROLLED for (int64_t n = 0; n < 2; n++) {
      UNROLLED for (int r = 0; r < s.rows; r++) {
        Vector x = loadFrom(s.x, r * s.step + c + n * LANES);
        UNROLLED for (int v = 0; v < count; v++) dots[r][v + n % strands] +=
            x * load(in + v * inStep + c + n * LANES);
      }
    }
  }
  /* The last vector ends where the rows do, without the lanes that have had their turn. */
  for (int64_t c = whole; c < s.columns.count; c += LANES) {
    int64_t at = TH_min(c, s.columns.count - LANES);
    Mask fresh = laneNumbers() >= (Lane)(c - at);
    UNROLLED for (int r = 0; r < s.rows; r++) {
      Vector x = loadFrom(s.x, r * s.step + at);
      UNROLLED for (int v = 0; v < count; v++) dots[r][v] +=
          (Vector)((Mask)(x * load(in + v * inStep + at)) & fresh);
    }
  }
  UNROLLED for (int r = 0; r < s.rows; r++) {
    UNROLLED for (int v = 0; v < count; v++)
        sums[(first + v) * job->sumsStep + s.first + r * s.gap] +=
        sumOfLanes(strands > 1 ? dots[r][0] + dots[r][1] : dots[r][v]);
  }
}

SPECIALISED void dotRows(const Job *job, real *sums, Strip s) {
  int64_t count = job->product.count, v = 0;
  for (; s.rows > 1 && count - v >= GROUP; v += GROUP) dotGroup(job, sums, s, v, GROUP);
  for (; GROUP > 2 && s.rows > 1 && count - v >= 2; v += 2) dotGroup(job, sums, s, v, 2);
  for (; v < count; v++) dotGroup(job, sums, s, v, 1);
}

/* Adds the rows to the sums of each of `count` vectors, each row times its element of that. */
SPECIALISED void addRows(const Job *job, real *sums, Strip s, int64_t count) {
  const int64_t sumsStep = job->sumsStep;
  real factors[MOST_VECTORS][RUNS];
  for (int64_t v = 0; v < count; v++)
    for (int r = 0; r < s.rows; r++) factors[v][r] = job->in[v * job->inStep + s.first + r * s.gap];
  sums += s.columns.first;
  for (int64_t c = 0; c + STEP <= s.columns.count; c += STEP) {
    Vector x[RUNS][2];
    fetchAhead(s, c);
    UNROLLED for (int64_t i = 0; i < 2L * s.rows; i++) x[i / 2][i % 2] =
        loadFrom(s.x, i / 2 * s.step + c + i % 2 * LANES);
    for (int64_t v = 0; v < count; v++) {
      real *own = sums + v * sumsStep + c;
      Vector sum[2] = {load(own), load(own + LANES)};
      UNROLLED for (int i = 0; i < 2 * s.rows; i++) sum[i % 2] +=
          factors[v][i / 2] * x[i / 2][i % 2];
      store(own, sum[0]);
      store(own + LANES, sum[1]);
    }
  }
}

/* The same for the columns that do not fill a step. */
static void addRest(const Job *job, real *sums, Strip s) {
  int64_t whole = s.columns.count / STEP * STEP, count = s.columns.count - whole;
  for (int64_t r = 0, row = s.first, column = s.columns.first + whole; r < s.rows;
       r++, row += s.gap) {
    real x[STEP];
    TYPED(loadRun)(x, skip(s.x, r * s.step + whole), 1, count);
    for (int64_t v = 0; v < job->product.count; v++) {
      real *own = sums + v * job->sumsStep + column, factor = job->in[v * job->inStep + row];
      for (int64_t c = 0; c < count; c++) own[c] += factor * x[c];
    }
  }
}

SPECIALISED void doStrip(const Job *job, real *sums, Strip s) {
  if (!job->product.transposed)
    dotRows(job, sums, s);
  else if (job->product.count == 1)
    addRows(job, sums, s, 1);
  else
    addRows(job, sums, s, job->product.count);
  if (job->product.transposed && s.columns.count % STEP != 0) addRest(job, sums, s);
}

SPECIALISED void doBand(const Job *job, Elements matrix, real *sums, Range rows, Range columns) {
  int64_t gap = rows.count / RUNS, stride = job->product.stride;
  matrix = skip(matrix, columns.first);
  for (int64_t i = rows.first; i < rows.first + gap; i++)
    doStrip(job, sums, (Strip){skip(matrix, i * stride), i, gap, gap * stride, RUNS, columns});
  for (int64_t i = rows.first + RUNS * gap; i < rows.first + rows.count; i++)
    doStrip(job, sums, (Strip){skip(matrix, i * stride), i, 0, 0, 1, columns});
}

static void doShare(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  const Gemv *p = &job->product;
  real *sums = job->sums + (job->parts > 1 ? thread * p->count * job->sumsStep : 0);
  Range band, rows = {0, p->rows}, columns = {0, p->columns};
  if (job->sharesColumns)
    columns = (Range){begin * STEP, TH_min(end * STEP, p->columns) - begin * STEP};
  else
    rows = (Range){begin, end - begin};
  Elements matrix = p->matrix;
  FOR_BLOCKS(band, columns, BAND, STEP) {
    WITH_KNOWN_TYPE(matrix, doBand(job, matrix, sums, rows, band));
  }
}

/* Takes some elements of the results from their sums. */
static void finishShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  enum { RUN = 512 };
  const Job *job = context;
  const Gemv *p = &job->product;
  for (int64_t at = begin; at < end; at += RUN)
    for (int64_t v = 0, length = TH_min(RUN, end - at); v < p->count; v++) {
      real *sums = job->sums + v * job->sumsStep + at, old[RUN], alpha = p->alpha, beta = p->beta;
      Elements out = skip(p->out.x, v * p->out.step + at * p->out.stride);
      for (int part = 1; part < job->parts; part++)
        for (int64_t i = 0; i < length; i++) sums[i] += sums[part * p->count * job->sumsStep + i];
      for (int64_t i = 0; i < length; i++) sums[i] *= alpha;
      if (beta != 0) {
        TYPED(loadRun)(old, out, p->out.stride, length);
        for (int64_t i = 0; i < length; i++) sums[i] += beta * old[i];
      }
      TYPED(storeRun)(out, p->out.stride, sums, length);
    }
}

static int64_t depthOf(const Gemv *p) { return p->transposed ? p->rows : p->columns; }
static int64_t lengthOf(const Gemv *p) { return p->transposed ? p->columns : p->rows; }

static int64_t sumCount(const Job *job) { return job->parts * job->product.count * job->sumsStep; }
static int64_t roomOf(const Job *job) { return sumCount(job) + job->product.count * job->inStep; }

/* Items are the products of the batch. */
static void doProducts(void *context, int64_t begin, int64_t end, int thread) {
  for (int64_t n = begin; n < end; n++) {
    Job job = *(const Job *)context;
    Gemv *p = &job.product;
    p->matrix = skip(p->matrix, n * p->batchStride);
    p->out.x = skip(p->out.x, n * p->out.batchStride);
    job.sums = memset(job.sums + thread * roomOf(&job), 0, sumCount(&job) * sizeof(real));
    job.in = job.sums + sumCount(&job);
    for (int64_t v = 0; v < p->count; v++) {
      Elements in = skip(p->in.x, n * p->in.batchStride + v * p->in.step);
      TYPED(loadRun)(job.in + v * job.inStep, in, p->in.stride, depthOf(p));
    }
    THCpu_split(job.threads, job.sharesColumns ? TH_ceilDiv(p->columns, STEP) : p->rows, doShare,
                &job);
    THCpu_parallel(lengthOf(p), TH_ceilDiv(job.parts * p->count, LANES), finishShare, &job);
  }
}

bool TYPED(gemv)(const Gemv *p) {
  int threads = THCpu_threadsFor(p->batch * p->rows, p->count * p->columns / LANES);
  /* How many threads share the batch. */
  int sharers = p->batch % threads == 0 || p->batch >= 4L * threads ? threads : 1;
  Job job = {*p, .inStep = spreadOut(depthOf(p)), .sumsStep = spreadOut(lengthOf(p)),
             .threads = threads / sharers};
  job.sharesColumns = p->transposed && p->columns >= (int64_t)job.threads * BAND;
  job.parts = p->transposed && !job.sharesColumns ? job.threads : 1;
  THScratch scratch = {0};
  job.sums = THScratch_array(&scratch, sharers * roomOf(&job), sizeof(real));
  if (job.sums) THCpu_split(sharers, p->batch, doProducts, &job);
  return THScratch_free(&scratch);
}
