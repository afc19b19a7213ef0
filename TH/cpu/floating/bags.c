/* The sums and the maxima of bags of rows, which are read where they lie. */
#include "cpu/floating/runs.h"
#include "cpu/parallel.h"

typedef struct Job {
  const real *table, *factors;
  const int64_t *list, *bounds;
  int64_t pitch, width, length, count, padding;
  void *out;
  real *maxima; /* each thread has room for a row of these two */
  Lane *places;
} Job;

static int64_t startOf(const Job *job, int64_t bag) {
  return job->bounds ? job->bounds[bag] - TH_INDEX_BASE : bag * (job->length / job->count);
}

SPECIALISED const real *rowAt(const Job *job, int64_t place) {
  return job->table + (job->list[place] - TH_INDEX_BASE) * job->pitch;
}

/* Rows lie anywhere, so each is fetched some turns before it is read. */
SPECIALISED void fetchAhead(const Job *job, int64_t place) {
  enum { AHEAD = 16, LINE = 64 / sizeof(real), MOST_LINES = 4 };
  const real *row = rowAt(job, TH_min(place + AHEAD, job->length - 1));
  for (int i = 0; i < MOST_LINES; i++)
    if (i * LINE < job->width) __builtin_prefetch(row + i * LINE);
}

static bool checkBags(const Job *job, int64_t rows) {
  bool areOrdered = startOf(job, 0) == 0;
  for (int64_t i = 0; job->bounds && i < job->count; i++)
    areOrdered &= job->bounds[i] <= job->bounds[i + 1];
  if (!areOrdered || startOf(job, job->count) > job->length)
    return TH_fail(TH_UNORDERED_OFFSETS, job->length + TH_INDEX_BASE);
  for (int64_t i = 0; job->list && i < job->length; i++)
    if ((uint64_t)job->list[i] - TH_INDEX_BASE >= (uint64_t)rows &&
        (job->list[i] != job->padding || job->padding == 0))
      return TH_fail(TH_NO_SUCH_ROW, job->list[i], rows);
  return true;
}

static bool prepare(Job *job, THScratch *scratch, const THTensor *out, const THBags *bags) {
  const THTensor *table = bags->table;
  if (table->size[1] > 1 && table->stride[1] != 1) table = THScratch_contiguous(scratch, table);
  *job = (Job){.factors = dataOf(scratch, bags->factors),
               .list = dataOf(scratch, bags->list),
               .bounds = dataOf(scratch, bags->bounds),
               .width = out->size[1],
               .length = TH_count(bags->list),
               .count = out->size[0],
               .padding = bags->padding,
               .out = TH_data(out)};
  if (TH_failed()) return false;
  job->table = realData(table), job->pitch = table->stride[0];
  return checkBags(job, table->size[0]);
}

static int threadsFor(const Job *job) {
  return THCpu_threadsFor(job->count, (1 + job->length / job->count) * (1 + job->width / LANES));
}

/* ---- Sums ---- */

/* A bag's columns that fill so many vectors, which stay in registers. The last has `lanes`. */
SPECIALISED void sumColumns(const Job *job, real *out, int64_t begin, int64_t end, int64_t column,
                            int vectors, int64_t lanes) {
  Vector sums[4] = {{0}};
  for (int64_t place = begin; place < end; place++) {
    if (column == 0) fetchAhead(job, place);
    if (job->list[place] == job->padding) continue;
    const real *row = rowAt(job, place) + column, factor = job->factors ? job->factors[place] : 1;
    for (int i = 0; i < vectors; i++)
      sums[i] += factor * (lanes == LANES ? load(row + i * LANES) : loadPart(row, lanes));
  }
  for (int i = 0; i < vectors; i++) storePart(out + column + i * LANES, sums[i], lanes);
}

static void sumShare(void *context, int64_t first, int64_t last, int thread) {
  (void)thread;
  const Job job = *(const Job *)context;
  for (int64_t bag = first; bag < last; bag++) {
    real *out = (real *)job.out + bag * job.width;
    int64_t begin = startOf(&job, bag), end = startOf(&job, bag + 1), column = 0;
    for (; column + 4 * LANES <= job.width; column += 4 * LANES)
      sumColumns(&job, out, begin, end, column, 4, LANES);
    for (; column + LANES <= job.width; column += LANES)
      sumColumns(&job, out, begin, end, column, 1, LANES);
    if (column < job.width) sumColumns(&job, out, begin, end, column, 1, job.width - column);
  }
}

bool TYPED(bagSums)(const THTensor *out, const THBags *bags) {
  THScratch scratch = {0};
  Job job;
  if (prepare(&job, &scratch, out, bags)) THCpu_split(threadsFor(&job), job.count, sumShare, &job);
  return THScratch_free(&scratch);
}

/* ---- Maxima ---- */

/* Leaves the place of each column's winner, or -1 if the bag has no rows. */
static void contest(const Job *job, int64_t bag, real *restrict maxima, Lane *restrict places) {
  const int64_t width = job->width, end = startOf(job, bag + 1);
  for (int64_t i = 0; i < width; i++) maxima[i] = 0, places[i] = -1;
  for (int64_t place = startOf(job, bag); place < end; place++) {
    fetchAhead(job, place);
    if (job->list[place] == job->padding) continue;
    const real *row = rowAt(job, place);
#pragma omp simd
    for (int64_t i = 0; i < width; i++) {
      real x = row[i], best = maxima[i];
      bool wins = (places[i] < 0) | (!(x <= best) & !isNan(best));
      maxima[i] = wins ? x : best;
      places[i] = wins ? (Lane)place : places[i];
    }
  }
}

static void winnersShare(void *context, int64_t first, int64_t last, int thread) {
  const Job job = *(const Job *)context;
  Lane *places = job.places + thread * job.width;
  for (int64_t bag = first; bag < last; bag++) {
    contest(&job, bag, job.maxima + thread * job.width, places);
    int64_t *out = (int64_t *)job.out + bag * job.width;
    for (int64_t i = 0; i < job.width; i++)
      out[i] = places[i] < 0 ? TH_INDEX_BASE : job.list[places[i]];
  }
}

bool TYPED(bagWinners)(const THTensor *out, const THBags *bags) {
  THScratch scratch = {0};
  Job job;
  if (!prepare(&job, &scratch, out, bags)) return THScratch_free(&scratch);
  int threads = threadsFor(&job);
  job.maxima = THScratch_array(&scratch, job.width, threads * sizeof(real));
  job.places = THScratch_array(&scratch, job.width, threads * sizeof(Lane));
  if (!TH_failed()) THCpu_split(threads, job.count, winnersShare, &job);
  return THScratch_free(&scratch);
}
