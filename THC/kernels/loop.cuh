/* Loops over strided tensors. A thread takes a run of up to four neighbouring elements, which is
 * one vector load wherever an operand is contiguous and aligned, and four plain loads elsewhere. So
 * one kernel serves every layout. */
#pragma once

#include "kernels/elements.cuh"
#include "kernels/walk.h"

/* Up to this count a loop divides in 32 bits. The emulation lowers it, to reach the other path. */
#ifndef THC_NARROW_LIMIT
#define THC_NARROW_LIMIT INT32_MAX
#endif

#define FOR_RUN(j) _Pragma("unroll") for (int j = 0; j < RUN; j++)

namespace thc {

constexpr int RUN = 4;

/* Division by multiplying (Granlund and Montgomery, 1994), for dividends below 2^31. */
struct Divisor {
  int64_t value;
  uint32_t magic, shift;

  static Divisor of(int64_t value) {
    uint32_t shift = 0;
    while (shift < 31 && INT64_C(1) << shift < value) shift++;
    uint64_t excess = (UINT64_C(1) << shift) - value;
    return {value, (uint32_t)((excess << 32) / value + 1), shift};
  }

  INLINE uint32_t into(uint32_t n) const { return (__umulhi(n, magic) + n) >> shift; }
};

/* For each of N operands: the offset of the first element, and the step to the next. */
template <int N>
struct Run {
  int64_t at[N], step[N];
  int length;
};

/* The run that begins `by` further on. */
template <int N>
INLINE Run<N> moved(Run<N> run, const Run<N> &by) {
#pragma unroll
  for (int n = 0; n < N; n++) run.at[n] += by.at[n];
  return run;
}

/* Element j of a run, or its first if it is shorter. */
template <int N>
INLINE Run<N> elementOf(Run<N> run, int j) {
#pragma unroll
  for (int n = 0; n < N; n++) run.at[n] += j < run.length ? j * run.step[n] : 0;
  return run;
}

template <int N>
struct Loop {
  int dim, width;
  int64_t count;             /* of runs */
  int64_t length;            /* of the innermost dimension */
  Divisor size[TH_MAX_DIMS]; /* the innermost counts runs */
  int64_t stride[TH_MAX_DIMS][N];

  INLINE Run<N> operator[](int64_t i) const {
    Run<N> run = {};
    for (int d = 0; d < dim; d++) {
      int64_t outer = d == dim - 1                ? 0
                      : count <= THC_NARROW_LIMIT ? size[d].into((uint32_t)i)
                                                  : i / size[d].value;
      int64_t index = (i - outer * size[d].value) * (d == 0 ? width : 1);
      if (d == 0) run.length = (int)lesser<int64_t>(width, length - index);
#pragma unroll
      for (int n = 0; n < N; n++) run.at[n] += index * stride[d][n];
      i = outer;
    }
#pragma unroll
    for (int n = 0; n < N; n++) run.step[n] = stride[0][n];
    return run;
  }
};

template <int N>
Loop<N> loopOf(const Walk &walk, int width) {
  static_assert(N <= MOST_OPERANDS);
  Loop<N> loop = {walk.dim, width, 1, walk.size[0]};
  for (int d = 0; d < walk.dim; d++) {
    loop.size[d] = Divisor::of(d == 0 ? TH_ceilDiv(walk.size[0], width) : walk.size[d]);
    loop.count *= loop.size[d].value;
    for (int n = 0; n < N; n++) loop.stride[d][n] = walk.stride[d][n];
  }
  return loop;
}

/* A loop over runs of the operands, by the rules of planWalk; or over their single elements. */
template <int N>
Loop<N> runsOf(const THShape &shape, const THTensor *const (&operands)[N]) {
  return loopOf<N>(planWalk(shape, operands, N), RUN);
}

template <int N>
Loop<N> elementsOf(const THShape &shape, const THTensor *const (&operands)[N]) {
  return loopOf<N>(planWalk(shape, operands, N), 1);
}

template <int N, typename F>
struct AtRun {
  Loop<N> loop;
  F f;
  INLINE void operator()(int64_t i) const { f(loop[i]); }
};

/* Calls f(run) on a thread for each run. */
template <int N, typename F>
void forEach(const Work &work, const Loop<N> &loop, F f) {
  forEach(work, loop.count, AtRun<N, F>{loop, f});
}

/* The elements of a run. */
template <typename T>
struct alignas(sizeof(T) < 4 ? RUN * sizeof(T) : 16) Pack {
  T element[RUN];
  INLINE T &operator[](int j) { return element[j]; }
  INLINE T operator[](int j) const { return element[j]; }
};

template <typename T>
INLINE Pack<T> splat(T value) {
  return {{value, value, value, value}};
}

template <typename T>
INLINE bool isWholePack(const T *first, int64_t step, int length) {
  return step == 1 && length == RUN && (uintptr_t)first % alignof(Pack<T>) == 0;
}

/* Operand n of a run. A short one is filled up with its first element, which any op can bear. */
template <typename T, int N>
INLINE Pack<T> load(const T *data, const Run<N> &run, int n) {
  const T *first = data + run.at[n];
  if (isWholePack(first, run.step[n], run.length)) return *(const Pack<T> *)first;
  Pack<T> pack = splat(*first);
  FOR_RUN (j) {
    if (j > 0 && j < run.length && run.step[n] != 0) pack[j] = first[j * run.step[n]];
  }
  return pack;
}

INLINE Pack<float> widened(const Pack<uint16_t> &bits, Format format) {
  Pack<float> pack;
  FOR_RUN (j) pack[j] = format.widen(bits[j]);
  return pack;
}

template <int N>
INLINE Pack<float> load(NarrowSource data, const Run<N> &run, int n) {
  return widened(load(data.bits, run, n), data.format);
}

/* The same for an operand that may be NULL. */
template <typename Data, int N>
INLINE auto loadOr(double absent, Data data, const Run<N> &run, int n) {
  using Value = std::decay_t<decltype(data[0])>;
  return data ? load(data, run, n) : splat((Value)absent);
}

template <typename T, int N>
INLINE void store(T *data, const Run<N> &run, int n, const Pack<T> &pack) {
  T *first = data + run.at[n];
  if (isWholePack(first, run.step[n], run.length)) {
    *(Pack<T> *)first = pack;
    return;
  }
  FOR_RUN (j) {
    if (j < run.length) first[j * run.step[n]] = pack[j];
  }
}

template <typename Value, int N>
INLINE void store(NarrowTarget data, const Run<N> &run, int n, const Pack<Value> &pack) {
  Pack<uint16_t> bits;
  FOR_RUN (j) bits[j] = data.format.narrow(pack[j]);
  store(data.bits, run, n, bits);
}

} // namespace thc
