/* A processor fetches ahead only within a page, so one sequential reader leaves memory half idle,
 * and so does reading neighbouring rows together. Each thread therefore cuts its rows into a few
 * runs, and walks those side by side. */
#include "cpu/floating/gemv.h"

#include "cpu/parallel.h"
#include "cpu/scratch.h"
#include "cpu/typed/vector.h"

enum { RUNS = 4 };

typedef struct Job {
  Gemv product;
  real *sums; /* if transposed, a row for each thread */
  int64_t sumsStride;
} Job;

SPECIALISED void finish(const Gemv *p, int64_t i, real sum) {
  p->out[i] = p->alpha * sum + (p->beta == 0 ? 0 : p->beta * p->out[i]);
}

/* Takes the dot products of the vector with `count` rows, `gap` apart. */
SPECIALISED void dotRows(const Gemv *p, int64_t first, int64_t gap, int count) {
  const real *row = p->matrix + first * p->stride;
  int64_t step = gap * p->stride, c = 0;
  Vector even[RUNS] = {0}, odd[RUNS] = {0};
  for (; c + 2 * LANES <= p->columns; c += 2 * LANES)
    for (int r = 0; r < count; r++) {
      even[r] += load(row + r * step + c) * load(p->vector + c);
      odd[r] += load(row + r * step + c + LANES) * load(p->vector + c + LANES);
    }
  for (int r = 0; r < count; r++) {
    Vector lanes = even[r] + odd[r];
    real sum = 0;
    for (int lane = 0; lane < LANES; lane++) sum += lanes[lane];
    for (int64_t rest = c; rest < p->columns; rest++) sum += row[r * step + rest] * p->vector[rest];
    finish(p, first + r * gap, sum);
  }
}

/* Adds `count` rows, `gap` apart, to `sums`, each times its element of the vector. */
SPECIALISED void addRows(const Gemv *p, real *restrict sums, int64_t first, int64_t gap,
                         int count) {
  const real *row = p->matrix + first * p->stride;
  int64_t step = gap * p->stride, columns = p->columns;
  real factors[RUNS];
  for (int r = 0; r < count; r++) factors[r] = p->vector[first + r * gap];
#pragma omp simd
  for (int64_t c = 0; c < columns; c++) {
    real sum = 0;
    for (int r = 0; r < count; r++) sum += factors[r] * row[r * step + c];
    sums[c] += sum;
  }
}

static void dotShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Gemv *p = &((const Job *)context)->product;
  int64_t gap = (end - begin) / RUNS;
  for (int64_t i = begin; i < begin + gap; i++) dotRows(p, i, gap, RUNS);
  for (int64_t i = begin + RUNS * gap; i < end; i++) dotRows(p, i, 0, 1);
}

static void addShare(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  real *sums = job->sums + thread * job->sumsStride;
  int64_t gap = (end - begin) / RUNS;
  for (int64_t i = begin; i < begin + gap; i++) addRows(&job->product, sums, i, gap, RUNS);
  for (int64_t i = begin + RUNS * gap; i < end; i++) addRows(&job->product, sums, i, 0, 1);
}

bool TYPED(gemv)(const Gemv *p) {
  Job job = {.product = *p};
  int threads = THCpu_threadsFor(p->rows, p->columns / LANES);
  if (!p->transposed) {
    THCpu_split(threads, p->rows, dotShare, &job);
    return true;
  }
  THScratch scratch = {0};
  job.sumsStride = (p->columns + 63) / 64 * 64; /* so that threads share no cache line */
  job.sums = THScratch_array(&scratch, threads * job.sumsStride, sizeof(real));
  if (job.sums) {
    memset(job.sums, 0, threads * job.sumsStride * sizeof(real));
    THCpu_split(threads, p->rows, addShare, &job);
    for (int thread = 1; thread < threads; thread++)
      for (int64_t c = 0; c < p->columns; c++) job.sums[c] += job.sums[thread * job.sumsStride + c];
    for (int64_t c = 0; c < p->columns; c++) finish(p, c, job.sums[c]);
  }
  return THScratch_free(&scratch);
}
