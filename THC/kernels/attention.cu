/* Attention. cuDNN's fused kernels take what they can. The rest is batched products, with one
 * kernel between them for the mask, the softmax and the dropout. The heads of q that share a head
 * of k and v are the rows of one matrix, so no key is repeated. Only so many scores exist at a
 * time, and the gradient computes them again.
 *
 * Scores are floats also for narrow types. Weights are rounded for the products, as in cuDNN. */
#include "kernels/dropout.cuh"
#include "kernels/flash.h"
#include "kernels/softmax.cuh"
#include "libraries/libraries.h"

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

/* A result as such matrices, which are workspace if its type or strides allow no such view. */
struct Output {
  const THTensor *result;
  THTensor whole, batch;

  Output(Work &work, const THAttention *how, const THTensor *x, THDtype dtype) : result(x) {
    Grouping heads = {x->size[1] / how->k->size[1]};
    whole = dtype == x->dtype && heads.fits(*x) ? *x : work.tensor(dtype, x->shape);
    batch = heads.viewOf(whole);
  }

  void deliver() const {
    if (whole.storage != result->storage) copy(result, &whole);
  }
};

/* Some whole matrices or some rows of one, and the workspace for their scores. Unless the type is
 * narrow, the weights take the place of the scores, and the scores' gradient that of theirs. */
struct Chunk {
  int64_t first, count, firstRow, rows;
  THTensor scores, gradWeights, weights, gradScores;

  THTensor ofKeys(const THTensor &x) const { return narrowed(x, 0, first, count); }
  THTensor ofQueries(const THTensor &x) const { return narrowed(ofKeys(x), 1, firstRow, rows); }
};

THTensor flipped(const THTensor &x) { return transposed(x, 1, 2); }

void score(const Chunk &c, const THTensor &q, const THTensor &k, double scale) {
  THTensor queries = c.ofQueries(q), keys = flipped(c.ofKeys(k));
  gemm(&c.scores, &queries, &keys, nullptr, scale, 0);
}

/* What has a weight or a gradient of zero contributes nothing, even if it is NaN. */
void multiply(const THTensor &out, const THTensor &a, const THTensor &b, double scale = 1) {
  if (gemm(&out, &a, &b, nullptr, scale, 0)) mendProduct(&out, &a, &b, scale);
}

/* The chunk's part of the gradient of the keys or the values, which is a sum over the queries. */
void sumQueries(const Chunk &c, const THTensor &gradient, const THTensor &scores, const THTensor &x,
                double scale = 1) {
  Work work(x.device);
  THTensor sum = c.ofKeys(gradient),
           part = c.firstRow == 0 ? sum : work.tensor(sum.dtype, sum.shape);
  multiply(part, flipped(scores), c.ofQueries(x), scale);
  if (c.firstRow > 0) applyTo(sum, TH_ROW_add, &part);
}

/* Turns a row of scores into weights after dropout. Given the gradient of those, it also takes that
 * back to the scores. That measures the row again, since beside large scores logSumExp has too few
 * digits left for the sum. */
template <typename T>
struct Weigh {
  using real = Computed<T>;
  const real *scores, *gradWeights;
  Target<T> weights, gradScores;
  real *logSumExp;
  Source<T> mask;
  Loop<2> maskRows;
  int64_t maskStep, firstRow, queries, keys;
  int64_t reach; /* how many keys the first query sees */
  Dropout<real> factor;

  INLINE void operator()(int64_t n) const {
    int64_t row = firstRow + n, seen = lesser(keys, row % queries + reach), start = n * keys;
    int64_t maskStart = mask ? maskRows[row].at[1] : 0;
    auto pieces = piecesOf(keys, start);
    Held<real> held(pieces, scores, start);
    auto masked = [&](Piece piece) {
      Pack<real> x = held[piece], by = loadOr(0, mask, piece.in(maskStart, maskStep), 0);
      FOR_RUN (j) x[j] = piece.first + j >= seen || by[j] == -INFINITY ? -INFINITY : x[j] + by[j];
      return x;
    };
    auto by = normaliserOf<real>(pieces, masked);
    real inverse = by.sum == 0 ? 0 : 1 / (real)by.sum; /* 0 if every key is masked */
    if (logSumExp && threadIdx.x == 0) logSumExp[row] = by.base() + log((real)by.sum);
    auto weightsOf = [&](Piece piece) {
      Pack<real> y = masked(piece);
      FOR_RUN (j) y[j] = strongProduct<real>(exp(y[j] - by.base()), inverse);
      return y;
    };
    auto dropped = [&](Pack<real> values, Piece piece) {
      FOR_RUN (j) values[j] *= factor(row * keys + piece.first + j);
      return values;
    };
    auto gradientOf = [&](Piece piece) {
      return dropped(load(gradWeights, piece.in(start), 0), piece);
    };
    real total = !gradWeights ? 0 : (real)pieces.template sum<double>([&](Piece piece) {
      Pack<real> y = weightsOf(piece), g = gradientOf(piece);
      return sumOver(piece, [&](int j) { return strongProduct(g[j], y[j]); });
    });
    pieces.forEach([&](Piece piece) {
      Pack<real> y = weightsOf(piece);
      store(weights, piece.in(start), 0, dropped(y, piece));
      if (!gradWeights) return;
      Pack<real> g = gradientOf(piece);
      FOR_RUN (j) g[j] = strongProduct(g[j] - total, y[j]);
      store(gradScores, piece.in(start), 0, g);
    });
  }
};

template <typename T>
void weigh(const Work &work, const THAttention *how, const Chunk &c) {
  using real = Computed<T>;
  const THTensor *q = how->q, *mask = how->mask;
  int64_t queries = q->size[2], keys = how->k->size[2];
  int64_t perMatrix = q->size[1] / how->k->size[1] * queries;
  const real *gradWeights = dataOf<real>(&c.gradWeights);
  THTensor rows = contiguousLayout(heads(*q, 3).shape);
  forEachHeldRow(
      work, c.count * c.rows, keys,
      Weigh<T>{dataOf<real>(&c.scores), gradWeights, targetOf<T>(&c.weights),
               targetOf<T>(&c.gradScores), gradWeights ? nullptr : dataOf<real>(how->logSumExp),
               sourceOf<T>(mask), elementsOf(rows.shape, {&rows, mask}), mask ? mask->stride[3] : 0,
               c.first * perMatrix + c.firstRow, queries, keys, reachOf(*how),
               Dropout<real>::of(how->dropout)});
}

template <typename F>
void forEachChunk(Work &work, const THTensor &q, const THTensor &k, bool backward, F f) {
  int64_t keys = k.size[1], room = TH_max(1, THC_MOST_SCORES / keys),
          rows = TH_min(q.size[1], room);
  int64_t count = TH_min(q.size[0], room / rows);
  Chunk c = {};
  auto rounded = [&](const THTensor &x) {
    return TH_isNarrow(q.dtype) ? work.tensor(q.dtype, x.shape) : x;
  };
  c.weights =
      rounded(c.scores = work.tensor(TH_computedType(q.dtype), shapeOf({count, rows, keys})));
  if (backward) c.gradScores = rounded(c.gradWeights = work.tensorLike(c.scores));
  for (c.first = 0; c.first < q.size[0]; c.first += count)
    for (c.firstRow = 0; c.firstRow < q.size[1] && !TH_failed(); c.firstRow += rows) {
      c.count = TH_min(count, q.size[0] - c.first);
      c.rows = TH_min(rows, q.size[1] - c.firstRow);
      for (THTensor *x : {&c.scores, &c.gradWeights, &c.weights, &c.gradScores})
        x->shape = shapeOf({c.count, c.rows, keys});
      f(c);
    }
}

} // namespace

bool attention(const THTensor *out, const THAttention *how) {
  Work work(out->device);
  if (tryFlashAttention(*out, *how)) return mendAttention(work, *out, *how), work.finish();
  THTensor q = inputOf(work, how, how->q), k = inputOf(work, how, how->k),
           v = inputOf(work, how, how->v);
  Output result(work, how, out, out->dtype);
  forEachChunk(work, q, k, false, [&](const Chunk &c) {
    score(c, q, k, how->scale);
    FOR_FLOATING(out, weigh)(work, how, c);
    multiply(c.ofQueries(result.batch), c.weights, c.ofKeys(v));
  });
  result.deliver();
  return work.finish();
}

bool attentionGrad(const THTensor *gradQ, const THTensor *gradK, const THTensor *gradV,
                   const THTensor *gradOut, const THAttention *how) {
  Work work(gradQ->device);
  if (tryFlashAttentionGrad(*gradQ, *gradK, *gradV, *gradOut, *how))
    return mendAttentionGrad(work, *gradQ, *gradK, *gradV, *gradOut, *how), work.finish();
  THTensor q = inputOf(work, how, how->q), k = inputOf(work, how, how->k),
           v = inputOf(work, how, how->v);
  THTensor g = inputOf(work, how, gradOut);
  THDtype summed = TH_computedType(q.dtype); /* over the chunks */
  Output ofQ(work, how, gradQ, q.dtype), ofK(work, how, gradK, summed),
      ofV(work, how, gradV, summed);
  forEachChunk(work, q, k, true, [&](const Chunk &c) {
    score(c, q, k, how->scale);
    multiply(c.gradWeights, c.ofQueries(g), flipped(c.ofKeys(v)));
    FOR_FLOATING(gradQ, weigh)(work, how, c);
    multiply(c.ofQueries(ofQ.batch), c.gradScores, c.ofKeys(k), how->scale);
    sumQueries(c, ofK.batch, c.gradScores, q, how->scale);
    sumQueries(c, ofV.batch, c.weights, g);
  });
  for (const Output *output : {&ofQ, &ofK, &ofV}) output->deliver();
  return work.finish();
}

} // namespace thc
