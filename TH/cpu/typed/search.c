/* Binary searches. Several go in step, without branches, so that their reads overlap. */
#include "cpu/parallel.h"
#include "cpu/scratch.h"
#include "cpu/typed/real.h"

enum { ABREAST = 16 };

typedef struct Job {
  const real *sorted, *values; /* contiguous */
  int64_t *positions;
  int64_t length, count; /* of a row of each */
  bool right;
} Job;

SPECIALISED bool isLess(real a, real b) { return (a < b) | (!isNan(a) & isNan(b)); }

SPECIALISED bool comesBefore(real element, real value, bool right) {
  return right ? !isLess(value, element) : isLess(element, value);
}

SPECIALISED void searchRun(const Job *job, int64_t first, int64_t count, bool right) {
  const real *sorted = job->sorted + first / job->count * job->length,
             *values = job->values + first;
  int64_t low[ABREAST] = {0};
  for (int64_t left = job->length, half; (half = left / 2) > 0; left -= half)
    for (int64_t i = 0; i < count; i++)
      low[i] += half & -(int64_t)comesBefore(sorted[low[i] + half - 1], values[i], right);
  for (int64_t i = 0; i < count; i++)
    job->positions[first + i] =
        TH_INDEX_BASE + low[i] + comesBefore(sorted[low[i]], values[i], right);
}

static void searchShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  for (int64_t at = begin, count; at < end; at += count) {
    count = TH_min(TH_min(ABREAST, end - at), job->count - at % job->count);
    if (job->right)
      searchRun(job, at, count, true);
    else
      searchRun(job, at, count, false);
  }
}

bool TYPED(searchSorted)(const THTensor *positions, const THTensor *sorted, const THTensor *values,
                         bool right) {
  THScratch scratch = {0};
  sorted = THScratch_contiguous(&scratch, sorted), values = THScratch_contiguous(&scratch, values);
  if (sorted && values) {
    Job job = {realData(sorted), realData(values), TH_data(positions),
               sorted->size[1],  values->size[1],  right};
    THCpu_parallel(TH_count(values), 32, searchShare, &job);
  }
  return THScratch_free(&scratch);
}
