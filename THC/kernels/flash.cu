/* Looking for NaNs is one quick read of a result. Mending a row is slow, and takes a warp. */
#include "kernels/flash.h"
#include "kernels/softmax.cuh"

namespace thc {
namespace {

struct Place {
  int64_t sample, head, row;
};

/* A narrow (batch, heads, rows, columns). */
struct Heads {
  Untyped data;
  int64_t size[4], stride[4];

  static Heads of(const THTensor &x) {
    return {Untyped::of(&x),
            {x.size[0], x.size[1], x.size[2], x.size[3]},
            {x.stride[0], x.stride[1], x.stride[2], x.stride[3]}};
  }

  __host__ __device__ int64_t rowCount() const { return size[0] * size[1] * size[2]; }

  INLINE Place placeOf(int64_t n) const {
    return {n / size[2] / size[1], n / size[2] % size[1], n % size[2]};
  }

  INLINE int64_t offsetOf(Place p, int64_t column = 0) const {
    return p.sample * stride[0] + p.head * stride[1] + p.row * stride[2] + column * stride[3];
  }

  INLINE float operator()(Place p, int64_t column) const {
    return data.source<Narrow>()[offsetOf(p, column)];
  }

  INLINE bool hasNan(Place p) const {
    bool found = false;
    for (int64_t column = 0; column < size[3]; column += RUN) {
      Run<1> run = {
          {offsetOf(p, column)}, {stride[3]}, (int)lesser<int64_t>(RUN, size[3] - column)};
      Pack<float> values = load(data.source<Narrow>(), run, 0);
      FOR_RUN (j) found |= values[j] != values[j];
    }
    return found;
  }
};

/* The sum of f(column), which the lanes share. */
template <typename F>
INLINE float acrossColumns(int64_t columns, F f) {
  float sum = 0;
  for (int64_t column = threadIdx.x; column < columns; column += WARP) sum += f(column);
  return acrossWarp(sum, Plus());
}

struct Attention {
  Heads q, k, v, out, gradOut;
  float *logSumExp, scale;
  int64_t reach; /* how many keys the first query sees */

  static Attention of(const THAttention &how, const THTensor &out, const THTensor &gradOut) {
    return {Heads::of(*how.q), Heads::of(*how.k),  Heads::of(*how.v),
            Heads::of(out),    Heads::of(gradOut), dataOf<float>(how.logSumExp),
            (float)how.scale,  reachOf(how)};
  }

  INLINE int64_t group() const { return q.size[1] / k.size[1]; }

  /* These two call f(other) for each key that a query sees, or each query that sees a key. */

  template <typename F>
  INLINE void forKeysOf(Place query, F f) const {
    for (int64_t i = 0; i < lesser(k.size[2], query.row + reach); i++)
      f(Place{query.sample, query.head / group(), i});
  }

  template <typename F>
  INLINE void forQueriesOf(Place key, F f) const {
    for (int64_t head = key.head * group(); head < (key.head + 1) * group(); head++)
      for (int64_t i = key.row < reach ? 0 : key.row - reach + 1; i < q.size[2]; i++)
        f(Place{key.sample, head, i});
  }

  INLINE float &logSumExpOf(Place query) const {
    return logSumExp[(query.sample * q.size[1] + query.head) * q.size[2] + query.row];
  }

  INLINE float score(Place query, Place key) const {
    return scale * acrossColumns(q.size[3], [&](int64_t c) { return q(query, c) * k(key, c); });
  }

  INLINE float weight(Place query, Place key, float logSum) const {
    float x = score(query, key);
    return x == -INFINITY ? 0 : exp(x - logSum);
  }

  INLINE float gradScore(Place query, Place key) const {
    float excess = acrossColumns(v.size[3], [&](int64_t c) {
      return strongProduct(gradOut(query, c), v(key, c) - out(query, c));
    });
    return scale * strongProduct(excess, weight(query, key, logSumExpOf(query)));
  }
};

/* Sets each element of a row to sum(column). All lanes call that together, and a spare one gets the
 * last column. */
template <typename Sum>
INLINE void setRow(const Heads &result, Place place, Sum sum) {
  for (int64_t first = 0; first < result.size[3]; first += WARP) {
    int64_t column = first + threadIdx.x;
    float value = sum(lesser(column, result.size[3] - 1));
    if (column < result.size[3])
      result.data.target<Narrow>()[result.offsetOf(place, column)] = value;
  }
}

struct Either {
  INLINE unsigned operator()(unsigned a, unsigned b) const { return a | b; }
};

/* Each lane looks at one row, and then the warp calls mend(place) for those that have a NaN. */
template <typename Mend>
INLINE void mendRows(const Heads &result, int64_t warp, Mend mend) {
  int64_t first = warp * WARP, own = first + threadIdx.x;
  bool found = own < result.rowCount() && result.hasNan(result.placeOf(own));
  unsigned lanes = acrossWarp(found ? 1u << threadIdx.x : 0, Either());
  for (int lane = 0; lanes > 0; lane++, lanes >>= 1)
    if (lanes & 1) mend(result.placeOf(first + lane));
}

struct MendResult {
  Attention a;

  INLINE void operator()(int64_t warp) const {
    mendRows(a.out, warp, [&](Place query) {
      Normaliser<float> by;
      a.forKeysOf(query, [&](Place key) {
        float x = a.score(query, key);
        by.raise(x);
        by.sum += exp(x - by.base());
      });
      float logSum = by.base() + log((float)by.sum);
      if (threadIdx.x == 0) a.logSumExpOf(query) = logSum;
      setRow(a.out, query, [&](int64_t c) {
        float sum = 0;
        a.forKeysOf(query, [&](Place key) {
          sum += strongProduct(a.weight(query, key, logSum), a.v(key, c));
        });
        return sum;
      });
    });
  }
};

struct MendGradients {
  Attention a;
  Heads gradQ, gradK, gradV;

  INLINE void operator()(int64_t warp) const {
    mendRows(gradQ, warp, [&](Place query) {
      setRow(gradQ, query, [&](int64_t c) {
        float sum = 0;
        a.forKeysOf(query,
                    [&](Place key) { sum += strongProduct(a.gradScore(query, key), a.k(key, c)); });
        return sum;
      });
    });
    sumQueries(gradK, warp, a.q, [&](Place query, Place key) { return a.gradScore(query, key); });
    sumQueries(gradV, warp, a.gradOut,
               [&](Place query, Place key) { return a.weight(query, key, a.logSumExpOf(query)); });
  }

  template <typename Factor>
  INLINE void sumQueries(const Heads &result, int64_t warp, const Heads &x, Factor factor) const {
    mendRows(result, warp, [&](Place key) {
      setRow(result, key, [&](int64_t c) {
        float sum = 0;
        a.forQueriesOf(key,
                       [&](Place query) { sum += strongProduct(factor(query, key), x(query, c)); });
        return sum;
      });
    });
  }
};

template <typename F>
void forEachWarp(const Work &work, int64_t rows, F f) {
  forEachRow(work, TH_ceilDiv(rows, WARP), WARP, f);
}

} // namespace

void mendAttention(const Work &work, const THTensor &out, const THAttention &how) {
  Attention a = Attention::of(how, out, {});
  forEachWarp(work, a.out.rowCount(), MendResult{a});
}

void mendAttentionGrad(const Work &work, const THTensor &gradQ, const THTensor &gradK,
                       const THTensor &gradV, const THTensor &gradOut, const THAttention &how) {
  Attention a = Attention::of(how, *how.out, gradOut);
  forEachWarp(work, TH_max(a.q.rowCount(), a.k.rowCount()),
              MendGradients{a, Heads::of(gradQ), Heads::of(gradK), Heads::of(gradV)});
}

} // namespace thc
