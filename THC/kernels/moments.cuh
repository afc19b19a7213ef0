#pragma once

#include "kernels/reduction.cuh"

namespace thc {

/* A power of two that brings a magnitude near 1, unless it is moderate already. Elements are
 * multiplied by it as they are read, so that their products stay in range. */
template <typename real>
INLINE real zoomFor(double magnitude) {
  constexpr double most = sizeof(real) > 4 ? 0x1p250 : 0x1p30;
  constexpr int farthest = sizeof(real) > 4 ? 1022 : 126;
  if ((magnitude >= 1 / most && magnitude <= most) || !(magnitude > 0 && magnitude < INFINITY))
    return 1;
  int exponent = ilogb(magnitude);
  return (real)ldexp(1.0, exponent < -farthest ? farthest : -lesser(exponent, farthest));
}

/* The sum of some distances and of their squares, after they were multiplied by `zoom`. */
struct Spread {
  double sum, squares, zoom;

  /* The larger distances set the zoom of both. Zeros fit any. */
  INLINE Spread operator+(Spread other) const {
    if (zoom == other.zoom) return {sum + other.sum, squares + other.squares, zoom};
    if (squares == 0) return other;
    if (other.squares == 0) return *this;
    Spread large = zoom < other.zoom ? *this : other, small = zoom < other.zoom ? other : *this;
    double ratio = large.zoom / small.zoom;
    return {large.sum + small.sum * ratio, large.squares + small.squares * ratio * ratio,
            large.zoom};
  }
};

struct Moments {
  double mean, variance;
  double inverse; /* 1 / sqrt(variance + epsilon), which is in range even if the variance is not */
};

/* Of a run's distances from `origin`. */
template <typename real>
INLINE Spread spreadOf(Pack<real> x, real origin, int length) {
  Pack<real> distances;
  FOR_RUN (j) distances[j] = x[j] - origin;
  Pair<real> plain = SumAndDot::of(paired(distances, distances), length);
  if (plain.second >= (real)0x1p-60 && plain.second <= (real)0x1p60)
    return {plain.first, plain.second, 1};
  real largest = 0; /* of half the distances, which cannot overflow */
  FOR_RUN (j) largest = j < length ? fmax(largest, fabs(x[j] / 2 - origin / 2)) : largest;
  real zoom = zoomFor<real>(largest);
  FOR_RUN (j) x[j] = x[j] * zoom - origin * zoom;
  Sums sums = SumAndDot()(paired(x, x), length);
  return {sums.first, sums.second, zoom};
}

template <typename real>
struct SpreadFrom {
  real origin;
  INLINE Spread operator()(const Pack<real> &x, int length) const {
    return spreadOf(x, origin, length);
  }
};

INLINE Moments momentsOf(Spread spread, double origin, double count, double epsilon) {
  double zoom = spread.squares == 0 ? 1 : spread.zoom, shift = spread.sum / count;
  double variance = spread.squares / count - shift * shift;
  if (variance < 0) variance = 0;
  return {(origin * zoom + shift) / zoom, variance / zoom / zoom,
          1 / hypot(sqrt(variance) / zoom, sqrt(epsilon))};
}

/* Calls note(offset, moments) for each slice of x that has one element in `results`, with that
 * element's offset. One pass gives them: measured from the slice's first element, a large common
 * offset costs no digits. */
template <typename T, typename Note>
void measure(Work &work, const THTensor &x, const THTensor &results, double epsilon, Note note) {
  using real = Computed<T>;
  Source<T> data = sourceOf<T>(&x);
  double count = (double)(TH_count(&x) / TH_count(&results));
  auto read = [=] __device__(const Run<2> &run) { return load(data, run, 0); };
  auto foldFor = [=] __device__(const Run<2> &place) {
    return SpreadFrom<real>{data[place.at[0]]};
  };
  auto finish = [=] __device__(const Run<2> &place, Spread spread) {
    note(place.at[1], momentsOf(spread, data[place.at[0]], count, epsilon));
  };
  reduceWith<1>(work, reductionOf(results.shape, {&x, &results}), Spread{0, 0, 1}, read, foldFor,
                Plus(), finish);
}

/* (x - mean) inverse, though the difference may overflow. */
template <typename real>
INLINE real normalOf(real x, real mean, real inverse) {
  return (x / 2 - mean / 2) * inverse * 2;
}

} // namespace thc
