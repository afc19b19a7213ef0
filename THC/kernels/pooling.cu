/* Pooling. A thread has one place of the result, also in the gradient, which so needs no atomic
 * steps. */
#include <algorithm>

#include "TH/pooling.h"
#include "kernels/reduction.cuh"

namespace thc {
namespace {

/* The taps of one window along one dimension that fall inside the input, `dilation` apart. */
struct Taps {
  int64_t first, end, counted;
};

/* One dimension. Planes are taken to have three, the leading ones perhaps of size 1. */
struct Extent {
  int64_t in, out, size, stride, padding, dilation;
  int64_t inStep, outStep, indexStep;
  Divisor byStride;

  INLINE int64_t span() const { return (size - 1) * dilation + 1; }

  INLINE Taps tapsOf(int64_t window, bool countPadding) const {
    int64_t start = window * stride - padding, stop = start + span();
    Taps taps = {start, lesser(stop, in)};
    while (taps.first < 0) taps.first += dilation;
    taps.counted = countPadding ? lesser(stop, in + padding) - start : taps.end - taps.first;
    if (dilation > 1) taps.counted = (taps.counted + dilation - 1) / dilation;
    return taps;
  }

  INLINE int64_t strides(int64_t distance) const {
    return distance <= THC_NARROW_LIMIT ? byStride.into((uint32_t)distance) : distance / stride;
  }

  /* The windows from `first` to before `second` reach across a position. */
  INLINE Pair<int64_t> windowsOver(int64_t position) const {
    int64_t at = position + padding;
    return {at < span() ? 0 : strides(at - span()) + 1, lesser(out, strides(at) + 1)};
  }

  INLINE bool touches(int64_t window, int64_t position) const {
    return dilation == 1 || (position + padding - window * stride) % dilation == 0;
  }
};

struct Planes {
  Extent d, h, w;
  bool countPadding;

  INLINE int32_t positionOf(int64_t i, int64_t j, int64_t k) const {
    return (int32_t)((i * h.in + j) * w.in + k + TH_INDEX_BASE);
  }
};

Planes planesOf(const THTensor *x, const THTensor *out, const THTensor *indices,
                const THPooling *how) {
  Planes p = {};
  p.countPadding = how->countPadding;
  int d = how->dims, dim = x->dim;
  for (Extent *e : {&p.w, &p.h, &p.d}) {
    d--, dim--;
    *e = d < 0 ? Extent{1, 1, 1, 1, 0, 1}
               : Extent{x->size[dim],   out->size[dim],   how->size[d],
                        how->stride[d], how->padding[d],  how->dilation[d],
                        x->stride[dim], out->stride[dim], indices ? indices->stride[dim] : 0};
    e->byStride = Divisor::of(e->stride);
  }
  return p;
}

/* The first element of each plane. */
THTensor corners(const THTensor *x, int dims) {
  THTensor view = x ? *x : THTensor{};
  for (int d = view.dim - dims; x && d < view.dim; d++) view.size[d] = 1;
  return view;
}

/* A loop over `own`, with two more operands, and then their places in the plane. Where channels lie
 * last, it has runs of them, which share the work of finding their windows. */
enum { OWN, OTHER, INDICES, D, H, W };

Loop<6> placesOf(const THTensor *own, const THTensor &other, const THTensor *indices, int dims) {
  THTensor along[TH_MAX_SPATIAL_DIMS] = {};
  for (int i = 1; i <= dims; i++)
    along[TH_MAX_SPATIAL_DIMS - i] = indexAlong(own->shape, own->dim - i);
  const THTensor *operands[] = {own, &other, indices, &along[0], &along[1], &along[2]};
  Walk walk = planWalk(own->shape, operands, 6);
  const int64_t *step = walk.stride[0];
  return loopOf<6>(walk, step[D] || step[H] || step[W] ? 1 : RUN);
}

/* ---- A large window is too much for one thread. If all lie within the input, they are dimensions
 * of a view of it, over which a reduction runs. ---- */

bool isReduction(const THTensor *out, const THTensor *x, const THPooling *how) {
  constexpr int64_t LEAST_TAPS = 128;
  int64_t taps = 1;
  for (int d = 0, dim = x->dim - how->dims; d < how->dims; d++, dim++) {
    int64_t last = (out->size[dim] - 1) * how->stride[d] + (how->size[d] - 1) * how->dilation[d];
    if (how->padding[d] > 0 || last >= x->size[dim]) return false;
    taps *= how->size[d];
  }
  return taps >= LEAST_TAPS && x->dim + how->dims <= TH_MAX_DIMS;
}

/* x with a place for each window, and then a dimension for each of a window's. */
THTensor windowsOf(THTensor x, const THTensor *out, const THPooling *how) {
  for (int d = 0, dim = out->dim - how->dims; d < how->dims; d++, dim++) {
    x.size[x.dim] = how->size[d], x.stride[x.dim++] = x.stride[dim] * how->dilation[d];
    x.size[dim] = out->size[dim], x.stride[dim] *= how->stride[d];
  }
  return x;
}

/* A result as an operand of that reduction. */
THTensor perWindow(THTensor x, int dims) {
  while (dims-- > 0) x.size[x.dim++] = 1;
  return x;
}

/* The first of the largest values wins, or else the last NaN. Position 0 stands for none. */
template <typename real>
struct Tap {
  real value;
  int32_t position;

  INLINE Tap operator+(Tap other) const {
    if (position == 0 || other.position == 0) return position ? *this : other;
    Tap first = position < other.position ? *this : other,
        last = position < other.position ? other : *this;
    return last.value > first.value || last.value != last.value ? last : first;
  }
};

struct Sum {
  template <typename real>
  INLINE double operator()(const Pack<real> &values, int length) const {
    double sum = 0;
    FOR_RUN (j) sum += j < length ? values[j] : 0;
    return sum;
  }
};

template <typename T>
void reduceWindows(Work &work, const THTensor *result, const THTensor *indices,
                   const THTensor *input, const THPooling *how) {
  using real = Computed<T>;
  Target<T> out = targetOf<T>(result);
  Source<T> x = sourceOf<T>(input);
  int32_t *winners = dataOf<int32_t>(indices);
  THTensor windows = windowsOf(*input, result, how), results = perWindow(*result, how->dims);
  enum { X, OUT, WINNERS, POSITION };
  if (!indices) {
    double taps = (double)(TH_count(&windows) / TH_count(result));
    auto read = [=] __device__(const Run<2> &run) { return load(x, run, X); };
    auto finish = [=] __device__(const Run<2> &place, double sum) {
      out[place.at[OUT]] = (real)(sum / taps);
    };
    return reduceWith<1>(work, reductionOf(results.shape, {&windows, &results}), 0.0, read,
                         Everywhere<Sum>(), Plus(), finish);
  }
  THTensor plane = contiguousLayout(input->shape), places = perWindow(*indices, how->dims);
  std::fill_n(plane.stride, plane.dim - how->dims, 0);
  THTensor positions = windowsOf(plane, result, how);
  auto read = [=] __device__(const Run<4> &run) {
    Pack<real> values = load(x, run, X);
    Pack<Tap<real>> taps;
    FOR_RUN (j) taps[j] = {values[j], (int32_t)(elementOf(run, j).at[POSITION] + TH_INDEX_BASE)};
    return taps;
  };
  auto finish = [=] __device__(const Run<4> &place, Tap<real> best) {
    out[place.at[OUT]] = best.value, winners[place.at[WINNERS]] = best.position;
  };
  reduceWith<1>(work, reductionOf(results.shape, {&windows, &results, &places, &positions}),
                Tap<real>{}, read, Everywhere<PickedBy<Plus>>(), Plus(), finish);
}

/* ---- Any other windows ---- */

template <typename T>
void poolAs(const Work &work, const THTensor *result, const THTensor *indices,
            const THTensor *input, const THPooling *how) {
  using real = Computed<T>;
  Target<T> out = targetOf<T>(result);
  int32_t *winners = dataOf<int32_t>(indices);
  Source<T> x = sourceOf<T>(input);
  Planes p = planesOf(input, result, indices, how);
  forEach(work, placesOf(result, corners(input, how->dims), indices, how->dims),
          [=] __device__(const Run<6> &e) {
            Taps d = p.d.tapsOf(e.at[D], p.countPadding), h = p.h.tapsOf(e.at[H], p.countPadding);
            Taps w = p.w.tapsOf(e.at[W], p.countPadding);
            Pack<real> value = {};
            Pack<int32_t> winner = {};
            for (int64_t i = d.first; i < d.end; i += p.d.dilation)
              for (int64_t j = h.first; j < h.end; j += p.h.dilation)
                for (int64_t k = w.first; k < w.end; k += p.w.dilation) {
                  Pack<real> v =
                      load(x + (i * p.d.inStep + j * p.h.inStep + k * p.w.inStep), e, OTHER);
                  int32_t position = p.positionOf(i, j, k);
                  FOR_RUN (c) {
                    if (!winners)
                      value[c] += v[c];
                    else if (v[c] > value[c] || v[c] != v[c] || winner[c] == 0)
                      value[c] = v[c], winner[c] = position;
                  }
                }
            if (winners)
              store(winners, e, INDICES, winner);
            else
              FOR_RUN (c) value[c] /= (real)(d.counted * h.counted * w.counted);
            store(out, e, OWN, value);
          });
}

template <typename T>
struct Spread {
  using real = Computed<T>;
  Target<T> gradX;
  Source<T> gradOut;
  const int32_t *winners;
  Planes p;

  INLINE void addShare(Pack<real> &sum, const Run<6> &e, int64_t i, int64_t j, int64_t k) const {
    Source<T> window = gradOut + (i * p.d.outStep + j * p.h.outStep + k * p.w.outStep);
    if (winners) {
      int64_t at = i * p.d.indexStep + j * p.h.indexStep + k * p.w.indexStep;
      Pack<int32_t> winner = load(winners + at, e, INDICES);
      Pack<real> g = load(window, e, OTHER);
      int32_t position = p.positionOf(e.at[D], e.at[H], e.at[W]);
      FOR_RUN (c) sum[c] += winner[c] == position ? g[c] : 0;
    } else if (p.d.touches(i, e.at[D]) && p.h.touches(j, e.at[H]) && p.w.touches(k, e.at[W])) {
      real count =
          (real)(p.d.tapsOf(i, p.countPadding).counted * p.h.tapsOf(j, p.countPadding).counted *
                 p.w.tapsOf(k, p.countPadding).counted);
      Pack<real> g = load(window, e, OTHER);
      FOR_RUN (c) {
        if (c < e.length) sum[c] += g[c] / count;
      }
    }
  }

  INLINE void operator()(const Run<6> &e) const {
    Pair<int64_t> d = p.d.windowsOver(e.at[D]), h = p.h.windowsOver(e.at[H]);
    Pair<int64_t> w = p.w.windowsOver(e.at[W]);
    Pack<real> sum = {};
    for (int64_t i = d.first; i < d.second; i++)
      for (int64_t j = h.first; j < h.second; j++)
        for (int64_t k = w.first; k < w.second; k++) addShare(sum, e, i, j, k);
    store(gradX, e, OWN, sum);
  }
};

template <typename T>
void spreadAs(const Work &work, const THTensor *gradX, const THTensor *gradOut,
              const THTensor *indices, const THPooling *how) {
  THTensor indexCorners = corners(indices, how->dims);
  forEach(work, placesOf(gradX, corners(gradOut, how->dims), &indexCorners, how->dims),
          Spread<T>{targetOf<T>(gradX), sourceOf<T>(gradOut), dataOf<int32_t>(indices),
                    planesOf(gradX, gradOut, indices, how)});
}

/* A module keeps its indices where a program can change them. */
void checkIndices(const Work &work, const THTensor *indices, int64_t planeSize) {
  const int32_t *winners = dataOf<int32_t>(indices);
  Fault *fault = faultOf(work.device);
  forEach(work, runsOf(indices->shape, {indices}), [=] __device__(const Run<1> &run) {
    Pack<int32_t> winner = load(winners, run, 0);
    FOR_RUN (j) {
      if (winner[j] < TH_INDEX_BASE || winner[j] > planeSize)
        report(fault, Fault::PLANE_INDEX, winner[j], planeSize);
    }
  });
}

} // namespace

bool pool(const THTensor *out, const THTensor *indices, const THTensor *x, const THPooling *how) {
  Work work(out->device);
  if (isReduction(out, x, how))
    FOR_FLOATING(out, reduceWindows)(work, out, indices, x, how);
  else
    FOR_FLOATING(out, poolAs)(work, out, indices, x, how);
  return work.finish();
}

bool poolGrad(const THTensor *gradX, const THTensor *gradOut, const THTensor *indices,
              const THPooling *how) {
  Work work(gradX->device);
  if (indices)
    checkIndices(work, indices, TH_product(&gradX->shape, gradX->dim - how->dims, gradX->dim));
  FOR_FLOATING(gradX, spreadAs)(work, gradX, gradOut, indices, how);
  return work.finish();
}

} // namespace thc
