/* Attention: batched products, with one kernel between them for the mask, the softmax and the
 * dropout. The heads of q that share a head of k and v are the rows of one matrix, so no key is
 * repeated. Only so many scores exist at a time, and the gradient computes them again. */
#include "kernels/dropout.cuh"
#include "kernels/loop.cuh"
#include "kernels/softmax.cuh"

#ifndef THC_MOST_SCORES
#define THC_MOST_SCORES (1 << 26)
#endif

namespace thc {
namespace {

/* Views (batch, heads, rows, columns) as a matrix for each `group` of neighbouring heads. */
struct Grouping {
  int64_t group;

  bool fits(const THTensor &x) const {
    return (x.size[0] == 1 || x.size[1] == group || x.stride[0] == x.size[1] * x.stride[1]) &&
           (group == 1 || x.size[2] == 1 || x.stride[1] == x.size[2] * x.stride[2]);
  }

  THTensor viewOf(const THTensor &x) const {
    THTensor view = x;
    view.shape = shapeOf({x.size[0] * x.size[1] / group, group * x.size[2], x.size[3]});
    view.stride[0] = x.size[1] == group ? x.stride[0] : group * x.stride[1];
    view.stride[1] = x.size[2] == 1 ? x.stride[1] : x.stride[2];
    view.stride[2] = x.stride[3];
    return view;
  }
};

/* The tensor with a matrix for each head of the keys. */
THTensor inputOf(Work &work, const THAttention *how, const THTensor *x) {
  Grouping heads = {x->size[1] / how->k->size[1]};
  return heads.viewOf(heads.fits(*x) ? *x : work.contiguous(*x));
}

/* A result as such matrices, which are workspace if its strides allow no such view. */
struct Output {
  const THTensor *result;
  THTensor whole, batch;

  Output(Work &work, const THAttention *how, const THTensor *x) : result(x) {
    Grouping heads = {x->size[1] / how->k->size[1]};
    whole = heads.fits(*x) ? *x : work.tensor(x->dtype, x->shape);
    batch = heads.viewOf(whole);
  }

  void deliver() const {
    if (whole.storage != result->storage) copy(result, &whole);
  }
};

/* Some whole matrices or some rows of one, and the workspace for their scores. */
struct Chunk {
  int64_t first, count, firstRow, rows;
  THTensor weights, gradWeights;

  THTensor ofKeys(const THTensor &x) const { return narrowed(x, 0, first, count); }
  THTensor ofQueries(const THTensor &x) const { return narrowed(ofKeys(x), 1, firstRow, rows); }
};

THTensor flipped(const THTensor &x) { return transposed(x, 1, 2); }

void score(const Chunk &c, const THTensor &q, const THTensor &k, double scale) {
  THTensor queries = c.ofQueries(q), keys = flipped(c.ofKeys(k));
  gemm(&c.weights, &queries, &keys, nullptr, scale, 0);
}

/* What has a weight or a gradient of zero contributes nothing, even if it is NaN. */
void multiply(const THTensor &out, const THTensor &a, const THTensor &b, double scale = 1) {
  if (gemm(&out, &a, &b, nullptr, scale, 0)) mendProduct(&out, &a, &b, scale);
}

/* The chunk's part of the gradient of the keys or the values, which is a sum over the queries. */
void sumQueries(const Chunk &c, const THTensor &gradient, const THTensor &scores, const THTensor &x,
                double scale = 1) {
  Work work(x.device);
  THTensor sum = c.ofKeys(gradient), part = c.firstRow == 0 ? sum : work.tensor(x.dtype, sum.shape);
  multiply(part, flipped(scores), c.ofQueries(x), scale);
  if (c.firstRow > 0) applyTo(sum, TH_ROW_add, &part);
}

/* Turns a row of scores into weights after dropout. Given the gradient of those, it also takes that
 * back to the scores. That measures the row again, since beside large scores logSumExp has too few
 * digits left for the sum. */
template <typename real>
struct Weigh {
  real *scores, *gradients, *logSumExp;
  const real *mask;
  Loop<2> maskRows;
  int64_t maskStep, firstRow, queries, keys;
  int64_t reach; /* how many keys the first query sees */
  Dropout<real> factor;

  INLINE void operator()(int64_t n) const {
    int64_t row = firstRow + n, seen = lesser(keys, row % queries + reach);
    real *y = scores + n * keys, *g = gradients ? gradients + n * keys : nullptr;
    const real *added = mask ? mask + maskRows[row].at[1] : nullptr;
    auto at = [&](int64_t i) {
      real by = added ? added[i * maskStep] : 0;
      return by == -INFINITY ? by : y[i] + by;
    };
    real top = topOf<WholeBlock, real>(seen, at);
    if (top == -INFINITY) top = 0; /* every key is masked, and gets the weight 0 */
    real sum = sumOfExponentials<WholeBlock>(seen, top, at), inverse = sum == 0 ? 0 : 1 / sum;
    if (logSumExp && threadIdx.x == 0) logSumExp[row] = top + log(sum);
    double dot = 0;
    for (int64_t i = threadIdx.x; i < keys; i += blockDim.x) {
      real weight = i < seen ? strongProduct<real>(exp(at(i) - top), inverse) : 0,
           kept = factor(row * keys + i);
      y[i] = g ? weight : weight * kept;
      if (g) dot += strongProduct(g[i] *= kept, weight);
    }
    if (!g) return;
    real total = (real)acrossBlock(dot, Plus());
    for (int64_t i = threadIdx.x; i < keys; i += blockDim.x) {
      g[i] = strongProduct(g[i] - total, y[i]);
      y[i] *= factor(row * keys + i);
    }
  }
};

template <typename real>
void weigh(const Work &work, const THAttention *how, const Chunk &chunk) {
  const THTensor *q = how->q, *mask = how->mask;
  int64_t queries = q->size[2], keys = how->k->size[2];
  int64_t perMatrix = q->size[1] / how->k->size[1] * queries;
  real *gradients = dataOf<real>(&chunk.gradWeights);
  THTensor rows = contiguousLayout(heads(*q, 3).shape);
  forEachRow(work, chunk.count * chunk.rows, keys,
             Weigh<real>{dataOf<real>(&chunk.weights), gradients,
                         gradients ? nullptr : dataOf<real>(how->logSumExp), dataOf<real>(mask),
                         elementsOf(rows.shape, {&rows, mask}), mask ? mask->stride[3] : 0,
                         chunk.first * perMatrix + chunk.firstRow, queries, keys,
                         how->causal ? TH_min(how->offset, keys) + 1 : keys,
                         Dropout<real>::of(how->dropout)});
}

template <typename F>
void forEachChunk(Work &work, const THTensor &q, const THTensor &k, bool backward, F f) {
  int64_t keys = k.size[1], room = TH_max(1, THC_MOST_SCORES / keys),
          rows = TH_min(q.size[1], room);
  int64_t count = TH_min(q.size[0], room / rows);
  Chunk c = {};
  c.weights = work.tensor(q.dtype, shapeOf({count, rows, keys}));
  if (backward) c.gradWeights = work.tensorLike(c.weights);
  for (c.first = 0; c.first < q.size[0]; c.first += count)
    for (c.firstRow = 0; c.firstRow < q.size[1] && !TH_failed(); c.firstRow += rows) {
      c.count = TH_min(count, q.size[0] - c.first);
      c.rows = TH_min(rows, q.size[1] - c.firstRow);
      c.weights.shape = c.gradWeights.shape = shapeOf({c.count, c.rows, keys});
      f(c);
    }
}

} // namespace

bool attention(const THTensor *out, const THAttention *how) {
  Work work(out->device);
  THTensor q = inputOf(work, how, how->q), k = inputOf(work, how, how->k),
           v = inputOf(work, how, how->v);
  Output result(work, how, out);
  forEachChunk(work, q, k, false, [&](const Chunk &c) {
    score(c, q, k, how->scale);
    FOR_PLAIN_FLOATING(out, weigh)(work, how, c);
    multiply(c.ofQueries(result.batch), c.weights, c.ofKeys(v));
  });
  result.deliver();
  return work.finish();
}

bool attentionGrad(const THTensor *gradQ, const THTensor *gradK, const THTensor *gradV,
                   const THTensor *gradOut, const THAttention *how) {
  Work work(gradQ->device);
  THTensor q = inputOf(work, how, how->q), k = inputOf(work, how, how->k),
           v = inputOf(work, how, how->v);
  THTensor g = inputOf(work, how, gradOut);
  Output ofQ(work, how, gradQ), ofK(work, how, gradK), ofV(work, how, gradV);
  forEachChunk(work, q, k, true, [&](const Chunk &c) {
    score(c, q, k, how->scale);
    multiply(c.gradWeights, c.ofQueries(g), flipped(c.ofKeys(v)));
    FOR_PLAIN_FLOATING(gradQ, weigh)(work, how, c);
    multiply(c.ofQueries(ofQ.batch), c.gradWeights, c.ofKeys(k), how->scale);
    sumQueries(c, ofK.batch, c.gradWeights, q, how->scale);
    sumQueries(c, ofV.batch, c.weights, g);
  });
  for (const Output *output : {&ofQ, &ofK, &ofV}) output->deliver();
  return work.finish();
}

} // namespace thc
