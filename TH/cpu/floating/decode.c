/* Attention for too few queries to repay a copy of the keys and the values, which are therefore
 * read where they lie. */
#include "cpu/floating/decode.h"

#include "cpu/parallel.h"
#include "cpu/typed/scalar.h"

typedef struct Job {
  const THAttention *how;
  const THTensor *out;
  real *buffers;
  int64_t weightRoom, rowRoom; /* each thread has two rows of weights, and three other rows */
} Job;

/* A softmax, but for a factor, which it returns. */
static real exponentiate(real *x, int64_t length, real *logSumExp) {
  real top = -INFINITY;
#pragma omp simd reduction(max : top)
  for (int64_t i = 0; i < length; i++) top = x[i] > top ? x[i] : top;
  if (top == -INFINITY) top = 0; /* every key is masked, and gets the weight 0 */
  double sum = SUM(i, length, x[i] = decay(x[i] - top));
  *logSumExp = top + log((real)sum);
  return sum == 0 ? 0 : (real)(1 / sum);
}

/* Without the values whose weight is zero, which may be NaN. */
static void mixStrongly(real *result, const real *weights, Head v, int64_t keys, int64_t width,
                        real *row) {
  memset(result, 0, width * sizeof(real));
  for (int64_t j = 0; j < keys; j++) {
    TYPED(loadRun)(row, skip(v.x, j * v.rowStep), 1, width);
    for (int64_t d = 0; d < width; d++) result[d] += strongProduct(weights[j], row[d]);
  }
}

/* Items are the queries of all the heads. */
static void attendShare(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  const THAttention *how = job->how;
  const int64_t queries = how->q->size[2], width = how->q->size[3], keys = how->v->size[2];
  const int64_t valueWidth = how->v->size[3], group = how->q->size[1] / how->v->size[1];
  real *weights = job->buffers + thread * (2 * job->weightRoom + 3 * job->rowRoom);
  real *mask = weights + job->weightRoom, *q = mask + job->weightRoom;
  real *result = q + job->rowRoom, *spare = result + job->rowRoom;
  for (int64_t item = begin; item < end; item++) {
    int64_t head = item / queries, query = item % queries;
    int64_t seen = how->causal ? TH_min(keys, query + 1 + how->offset) : keys;
    Head v = headOf(how->v, head / group, 0);
    TYPED(readRows)((Sheet){q}, headOf(how->q, head, query), 1, width);
    for (int64_t d = 0; d < width; d++) q[d] *= (real)how->scale;
    TYPED(headTimes)(weights, headOf(how->k, head / group, 0), q, seen, width);
    if (how->mask) TYPED(readRows)((Sheet){mask}, headOf(how->mask, head, query), 1, seen);
    for (int64_t j = 0; how->mask && j < seen; j++) weights[j] = masked(weights[j], mask[j]);
    real factor = exponentiate(weights, seen, realData(how->logSumExp) + item);
    if (how->dropout.key) TYPED(dropRun)(weights, weights, seen, item * keys, &how->dropout);
    TYPED(timesHead)(result, weights, v, seen, valueWidth);
    if (hasNan(result, valueWidth)) mixStrongly(result, weights, v, seen, valueWidth, spare);
    for (int64_t d = 0; d < valueWidth; d++) result[d] *= factor;
    TYPED(writeRows)(headOf(job->out, head, query), (Sheet){result}, 1, valueWidth);
  }
}

bool TYPED(decode)(const THTensor *out, const THAttention *how) {
  const THTensor *q = how->q, *v = how->v;
  int64_t items = q->size[0] * q->size[1] * q->size[2];
  int threads = THCpu_threadsFor(items, v->size[2] * q->size[3]);
  Job job = {how, out, NULL, TH_ceilDiv(v->size[2], 16) * 16, TH_max(q->size[3], v->size[3])};
  THScratch scratch = {0};
  job.buffers =
      THScratch_array(&scratch, 2 * job.weightRoom + 3 * job.rowRoom, threads * sizeof(real));
  if (job.buffers) THCpu_split(threads, items, attendShare, &job);
  return THScratch_free(&scratch);
}
