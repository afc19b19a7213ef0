/* The cross entropy of rows of scores. A row is read from memory once in each pass, and a narrow
 * one is widened as it is. */
#include "cpu/floating/runs.h"
#include "cpu/parallel.h"
#include "cpu/typed/scalar.h"

typedef struct Job {
  const THCrossEntropy *how;
  Elements x, out; /* contiguous */
  const int64_t *labels;
  const real *gradOut;
  real *normalisers;
  Buffers rows; /* one for each thread */
  int64_t classes;
} Job;

static const real *scoresOf(const Job *job, int64_t row, int thread) {
  return readRun(job->x, row * job->classes, job->classes, bufferOf(job->rows, thread));
}

/* Subtracting the maximum keeps exp in range. A NaN needs no care: it reaches the sum. */
static void scoreShare(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  const int64_t classes = job->classes;
  const double smoothing = job->how->smoothing;
  real *losses = realsIn(job->out);
  for (int64_t row = begin; row < end; row++) {
    losses[row] = job->normalisers[2 * row] = job->normalisers[2 * row + 1] = 0;
    if (job->labels[row] == job->how->ignored) continue;
    const real *x = scoresOf(job, row, thread);
    real top = -INFINITY;
#pragma omp simd reduction(max : top)
    for (int64_t i = 0; i < classes; i++) top = x[i] > top ? x[i] : top;
    real logSum = log((real)SUM(i, classes, decay(x[i] - top)));
    double gap = top - x[job->labels[row] - TH_INDEX_BASE];
    if (smoothing > 0)
      gap = (1 - smoothing) * gap + smoothing * SUM(i, classes, top - x[i]) / (double)classes;
    losses[row] = (real)(gap + logSum);
    job->normalisers[2 * row] = top;
    job->normalisers[2 * row + 1] = logSum;
  }
}

/* gradX may be x. */
static void differentiateRow(const Job *job, real *gradX, const real *x, int64_t row) {
  const int64_t classes = job->classes, label = job->labels[row] - TH_INDEX_BASE;
  const real g = job->gradOut[row], smoothing = (real)job->how->smoothing;
  const real top = job->normalisers[2 * row], logSum = job->normalisers[2 * row + 1];
  if (job->labels[row] == job->how->ignored || g == 0) { /* its scores may be NaN */
    memset(gradX, 0, classes * sizeof(real));
    return;
  }
  const real even = smoothing / (real)classes;
  const real own = g * (decay(x[label] - top - logSum) - (1 - smoothing) - even);
#pragma omp simd
  for (int64_t i = 0; i < classes; i++) gradX[i] = g * (decay(x[i] - top - logSum) - even);
  gradX[label] = own;
}

static void differentiateShare(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  for (int64_t row = begin; row < end; row++) {
    int64_t at = row * job->classes;
    real *gradX = placeOfRun(job->out, at, bufferOf(job->rows, thread));
    differentiateRow(job, gradX, scoresOf(job, row, thread), row);
    commitRun(job->out, at, job->classes, gradX);
  }
}

static bool checkLabels(const Job *job, int64_t rows) {
  for (const int64_t *label = job->labels; label < job->labels + rows; label++)
    if (*label != job->how->ignored && (*label < TH_INDEX_BASE || *label > job->classes))
      return TH_fail("the label %" PRId64 " is not between %d and %" PRId64, *label, TH_INDEX_BASE,
                     job->classes);
  return true;
}

static bool run(THTask *task, const THTensor *out, const THTensor *gradOut,
                const THCrossEntropy *how) {
  THScratch scratch = {0};
  int64_t rows = how->x->size[0], classes = how->x->size[1];
  int threads = THCpu_threadsFor(rows, 2 * classes);
  Job job = {.how = how,
             .x = rowMajor(&scratch, how->x),
             .out = elementsOf(out),
             .labels = dataOf(&scratch, how->labels),
             .gradOut = realsOf(&scratch, gradOut),
             .normalisers = (real *)realsOf(&scratch, how->normalisers),
             .classes = classes};
  job.rows = buffersFor(&scratch, job.x, threads, classes);
  if (job.labels && !TH_failed() && checkLabels(&job, rows)) THCpu_split(threads, rows, task, &job);
  return THScratch_free(&scratch);
}

bool TYPED(crossEntropy)(const THTensor *losses, const THCrossEntropy *how) {
  return run(scoreShare, losses, NULL, how);
}

bool TYPED(crossEntropyGrad)(const THTensor *gradX, const THTensor *gradOut,
                             const THCrossEntropy *how) {
  return run(differentiateShare, gradX, gradOut, how);
}
