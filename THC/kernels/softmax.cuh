#pragma once

#include "kernels/launch.cuh"

namespace thc {

/* Who shares a slice: the threads of a block, or nobody. */

struct WholeBlock {
  static INLINE int64_t first() { return threadIdx.x; }
  static INLINE int64_t step() { return blockDim.x; }

  template <typename T, typename Merge>
  static INLINE T join(T value, Merge merge) {
    return acrossBlock(value, merge);
  }
};

struct OneThread {
  static INLINE int64_t first() { return 0; }
  static INLINE int64_t step() { return 1; }

  template <typename T, typename Merge>
  static INLINE T join(T value, Merge) {
    return value;
  }
};

/* It skips a NaN, which reaches the sum of a softmax anyway. */
struct Larger {
  template <typename real>
  INLINE real operator()(real a, real b) const {
    return b > a ? b : a;
  }
};

/* A zero cancels an infinity or a NaN. */
template <typename real>
INLINE real strongProduct(real x, real y) {
  return x == 0 || y == 0 ? 0 : x * y;
}

/* The largest of at(i), and the sum of exp(at(i) - top), for each i below `length`. */

template <typename Team, typename real, typename At>
INLINE real topOf(int64_t length, At at) {
  real top = -INFINITY;
  for (int64_t i = Team::first(); i < length; i += Team::step()) top = Larger()(top, at(i));
  return Team::join(top, Larger());
}

template <typename Team, typename real, typename At>
INLINE real sumOfExponentials(int64_t length, real top, At at) {
  double sum = 0;
  for (int64_t i = Team::first(); i < length; i += Team::step()) sum += exp(at(i) - top);
  return (real)Team::join(sum, Plus());
}

} // namespace thc
