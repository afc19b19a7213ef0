/* Attention: batched products, with one kernel between them for the mask, the softmax and the
 * dropout. The scores of only so many heads exist at a time, and the gradient computes them again.
 */
#include "kernels/dropout.cuh"
#include "kernels/loop.cuh"
#include "kernels/softmax.cuh"

#ifndef THC_MOST_SCORES
#define THC_MOST_SCORES (1 << 26)
#endif

namespace thc {
namespace {

/* Whether (batch, heads, rows, columns) can be viewed with the first two as one. */
bool headsMerge(const THTensor &x) {
  return x.size[0] == 1 || x.size[1] == 1 || x.stride[0] == x.size[1] * x.stride[1];
}

THTensor merged(const THTensor &x) {
  THTensor view = x;
  view.shape = shapeOf({x.size[0] * x.size[1], x.size[2], x.size[3]});
  for (int d = 0; d < 3; d++) view.stride[d] = x.stride[d + 1];
  if (x.size[1] == 1) view.stride[0] = x.stride[0];
  return view;
}

THTensor inputOf(Work &work, const THTensor *x) {
  return merged(headsMerge(*x) ? *x : work.contiguous(*x));
}

/* A result as a batch of matrices, which are workspace if its strides allow no such view. */
struct Output {
  const THTensor *result;
  THTensor whole, batch;

  Output(Work &work, const THTensor *x)
      : result(x),
        whole(headsMerge(*x) ? *x : work.tensor(x->dtype, x->shape)),
        batch(merged(whole)) {}

  void deliver() const {
    if (whole.storage != result->storage) copy(result, &whole);
  }
};

/* Some heads, and the workspace for their scores. */
struct Chunk {
  int64_t first, count;
  THTensor weights, gradWeights;

  THTensor of(const THTensor &x) const { return narrowed(x, 0, first, count); }
};

THTensor flipped(const THTensor &x) { return transposed(x, 1, 2); }

void score(const Chunk &c, const THTensor &q, const THTensor &k, double scale) {
  THTensor queries = c.of(q), keys = flipped(c.of(k));
  gemm(&c.weights, &queries, &keys, nullptr, scale, 0);
}

/* What has a weight or a gradient of zero contributes nothing, even if it is NaN. */
void multiply(const THTensor &out, const THTensor &a, const THTensor &b, double scale = 1) {
  if (gemm(&out, &a, &b, nullptr, scale, 0)) mendProduct(&out, &a, &b, scale);
}

/* Turns a row of scores into weights after dropout. Given the gradient of those, it also takes that
 * back to the scores. */
template <typename real>
struct Weigh {
  real *scores, *gradients;
  const real *mask;
  Loop<2> maskRows;
  int64_t maskStep, firstRow, queries, keys;
  bool causal;
  Dropout<real> factor;

  INLINE void operator()(int64_t n) const {
    int64_t row = firstRow + n, seen = causal ? lesser(keys, row % queries + 1) : keys;
    real *y = scores + n * keys, *g = gradients ? gradients + n * keys : nullptr;
    const real *added = mask ? mask + maskRows[row].at[1] : nullptr;
    auto at = [&](int64_t i) {
      real by = added ? added[i * maskStep] : 0;
      return by == -INFINITY ? by : y[i] + by;
    };
    real top = topOf<WholeBlock, real>(seen, at);
    if (top == -INFINITY) top = 0; /* every key is masked, and gets the weight 0 */
    real sum = sumOfExponentials<WholeBlock>(seen, top, at), inverse = sum == 0 ? 0 : 1 / sum;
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
  THTensor rows = contiguousLayout(heads(*q, 3).shape);
  forEachRow(work, chunk.count * queries, keys,
             Weigh<real>{dataOf<real>(&chunk.weights), dataOf<real>(&chunk.gradWeights),
                         dataOf<real>(mask), elementsOf(rows.shape, {&rows, mask}),
                         mask ? mask->stride[3] : 0, chunk.first * queries, queries, keys,
                         how->causal, Dropout<real>::of(how->dropout)});
}

template <typename F>
void forEachChunk(Work &work, const THTensor &q, const THTensor &k, bool backward, F f) {
  int64_t all = q.size[0], each = q.size[1] * k.size[1];
  Chunk chunk = {0, TH_min(all, TH_max(1, THC_MOST_SCORES / each))};
  chunk.weights = work.tensor(q.dtype, shapeOf({chunk.count, q.size[1], k.size[1]}));
  if (backward) chunk.gradWeights = work.tensorLike(chunk.weights);
  for (; chunk.first < all && !TH_failed(); chunk.first += chunk.count) {
    chunk.count = TH_min(chunk.count, all - chunk.first);
    chunk.weights.size[0] = chunk.gradWeights.size[0] = chunk.count;
    f(chunk);
  }
}

} // namespace

bool attention(const THTensor *out, const THAttention *how) {
  Work work(out->device);
  THTensor q = inputOf(work, how->q), k = inputOf(work, how->k), v = inputOf(work, how->v);
  Output result(work, out);
  forEachChunk(work, q, k, false, [&](const Chunk &c) {
    score(c, q, k, how->scale);
    FOR_FLOATING(out, weigh)(work, how, c);
    multiply(c.of(result.batch), c.weights, c.of(v));
  });
  result.deliver();
  return work.finish();
}

bool attentionGrad(const THTensor *gradQ, const THTensor *gradK, const THTensor *gradV,
                   const THTensor *gradOut, const THAttention *how) {
  Work work(gradQ->device);
  THTensor q = inputOf(work, how->q), k = inputOf(work, how->k), v = inputOf(work, how->v);
  THTensor g = inputOf(work, gradOut);
  Output ofQ(work, gradQ), ofK(work, gradK), ofV(work, gradV);
  forEachChunk(work, q, k, true, [&](const Chunk &c) {
    score(c, q, k, how->scale);
    multiply(c.gradWeights, c.of(g), flipped(c.of(v)));
    FOR_FLOATING(gradQ, weigh)(work, how, c);
    multiply(c.of(ofQ.batch), c.gradWeights, c.of(k), how->scale);
    multiply(c.of(ofK.batch), flipped(c.gradWeights), c.of(q), how->scale);
    multiply(c.of(ofV.batch), flipped(c.weights), c.of(g));
  });
  for (const Output *output : {&ofQ, &ofK, &ofV}) output->deliver();
  return work.finish();
}

} // namespace thc
