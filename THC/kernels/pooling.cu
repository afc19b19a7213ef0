/* Pooling. A thread has one element of the result, also in the gradient, which so needs no atomic
 * steps. */
#include "TH/pooling.h"
#include "kernels/loop.cuh"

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

  INLINE int64_t positionOf(int64_t i, int64_t j, int64_t k) const {
    return (i * h.in + j) * w.in + k + TH_INDEX_BASE;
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

/* A loop over the elements of `own`, with two more operands, and then their places in the plane. */
enum { OWN, OTHER, INDICES, D, H, W };

Loop<6> placesOf(const THTensor *own, const THTensor &other, const THTensor *indices, int dims) {
  THTensor along[TH_MAX_SPATIAL_DIMS] = {};
  for (int i = 1; i <= dims; i++)
    along[TH_MAX_SPATIAL_DIMS - i] = indexAlong(own->shape, own->dim - i);
  return elementsOf(own->shape, {own, &other, indices, &along[0], &along[1], &along[2]});
}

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
            real value = 0;
            int64_t winner = 0;
            for (int64_t i = d.first; i < d.end; i += p.d.dilation)
              for (int64_t j = h.first; j < h.end; j += p.h.dilation)
                for (int64_t k = w.first; k < w.end; k += p.w.dilation) {
                  real v = x[e.at[OTHER] + i * p.d.inStep + j * p.h.inStep + k * p.w.inStep];
                  if (!winners)
                    value += v;
                  else if (v > value || v != v || winner == 0)
                    value = v, winner = p.positionOf(i, j, k);
                }
            out[e.at[OWN]] = winners ? value : value / (real)(d.counted * h.counted * w.counted);
            if (winners) winners[e.at[INDICES]] = (int32_t)winner;
          });
}

template <typename T>
struct Spread {
  using real = Computed<T>;
  Target<T> gradX;
  Source<T> gradOut;
  const int32_t *winners;
  Planes p;

  INLINE real share(const Run<6> &e, int64_t i, int64_t j, int64_t k) const {
    real g = gradOut[e.at[OTHER] + i * p.d.outStep + j * p.h.outStep + k * p.w.outStep];
    if (winners) {
      int64_t at = e.at[INDICES] + i * p.d.indexStep + j * p.h.indexStep + k * p.w.indexStep;
      return winners[at] == p.positionOf(e.at[D], e.at[H], e.at[W]) ? g : 0;
    }
    if (!p.d.touches(i, e.at[D]) || !p.h.touches(j, e.at[H]) || !p.w.touches(k, e.at[W])) return 0;
    return g /
           (real)(p.d.tapsOf(i, p.countPadding).counted * p.h.tapsOf(j, p.countPadding).counted *
                  p.w.tapsOf(k, p.countPadding).counted);
  }

  INLINE void operator()(const Run<6> &e) const {
    Pair<int64_t> d = p.d.windowsOver(e.at[D]), h = p.h.windowsOver(e.at[H]);
    Pair<int64_t> w = p.w.windowsOver(e.at[W]);
    real sum = 0;
    for (int64_t i = d.first; i < d.second; i++)
      for (int64_t j = h.first; j < h.second; j++)
        for (int64_t k = w.first; k < w.second; k++) sum += share(e, i, j, k);
    gradX[e.at[OWN]] = sum;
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
