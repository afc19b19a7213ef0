/* Loops over strided tensors. A thread takes a run of up to four neighbouring elements, which is
 * one vector load wherever an operand is contiguous and aligned, and four plain loads elsewhere. So
 * one kernel serves every layout.
 *
 * Finding out which takes longer than moving 16-bit elements does, and makes each load wait for the
 * one before. So the kernels that matter are compiled a second time, for runs known to be whole. */
#pragma once

#include "kernels/elements.cuh"
#include "kernels/walk.h"

/* Up to this count a loop works in 32 bits. The emulation lowers it, to reach the other path. */
#ifndef THC_NARROW_LIMIT
#define THC_NARROW_LIMIT INT32_MAX
#endif

#define FOR_RUN(j) _Pragma("unroll") for (int j = 0; j < RUN; j++)

namespace thc {

constexpr int RUN = 4, BRIEF_DIMS = 5;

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
  int whole; /* how many of the first operands are aligned packs: a constant, once inlined */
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
  run.whole = 0;
  return run;
}

template <int N>
struct Loop {
  int dim, width;
  bool brief;                /* whether it has few dimensions, and offsets of 32 bits */
  int whole;                 /* how many of the first operands are aligned packs in every run */
  int64_t count;             /* of runs */
  int64_t length;            /* of the innermost dimension */
  Divisor size[TH_MAX_DIMS]; /* the innermost counts runs */
  int64_t stride[TH_MAX_DIMS][N];

  INLINE Run<N> operator[](int64_t i) const { return brief ? briefRun((uint32_t)i) : anyRun(i); }

  /* For a brief loop, with at least WHOLE such operands. */
  template <int WHOLE = 0>
  INLINE Run<N> briefRun(uint32_t i) const {
    Run<N> run;
    uint32_t at[N] = {};
#pragma unroll
    for (int d = 0; d < BRIEF_DIMS; d++) {
      uint32_t outer = size[d].into(i), index = i - outer * (uint32_t)size[d].value;
      if (d == 0) {
        index *= WHOLE ? RUN : width;
        run.length = WHOLE ? RUN : (int)lesser<uint32_t>(width, (uint32_t)length - index);
      }
#pragma unroll
      for (int n = 0; n < N; n++) at[n] += index * (uint32_t)stride[d][n];
      if (d == dim - 1) break;
      i = outer;
    }
#pragma unroll
    for (int n = 0; n < N; n++) run.at[n] = at[n], run.step[n] = (uint32_t)stride[0][n];
    run.whole = WHOLE;
    return run;
  }

  INLINE Run<N> anyRun(int64_t i) const {
    Run<N> run = {};
#pragma unroll 1
    for (int d = 0; d < dim; d++) {
      int64_t outer = d == dim - 1 ? 0 : i / size[d].value;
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
  Loop<N> loop = {walk.dim, width, false, 0, 1, walk.size[0]};
  int64_t last[N] = {};
  for (int d = 0; d < walk.dim; d++) {
    loop.size[d] = Divisor::of(d == 0 ? TH_ceilDiv(walk.size[0], width) : walk.size[d]);
    loop.count *= loop.size[d].value;
    for (int n = 0; n < N; n++)
      last[n] += (walk.size[d] - 1) * (loop.stride[d][n] = walk.stride[d][n]);
  }
  loop.brief = loop.dim <= BRIEF_DIMS && loop.count <= THC_NARROW_LIMIT && loop.length <= INT32_MAX;
  for (int64_t offset : last) loop.brief &= offset <= UINT32_MAX;
  return loop;
}

/* Whether the steps of operand n, from dimension d outwards, keep its packs aligned. */
template <int N>
bool stepsByPacks(const Loop<N> &loop, int n, int d) {
  for (; d < loop.dim; d++)
    if (loop.stride[d][n] % RUN != 0) return false;
  return true;
}

/* A loop over runs of the operands of a walk. */
template <int N>
Loop<N> runsOf(const Walk &walk, const THTensor *const (&operands)[N]) {
  Loop<N> loop = loopOf<N>(walk, RUN);
  auto isWhole = [&](int n) {
    const THTensor *x = operands[n];
    return !x || (x->storage && loop.stride[0][n] == 1 && stepsByPacks(loop, n, 1) &&
                  (uintptr_t)TH_bytes(x) % TH_min(RUN * TH_dtypeSize(x->dtype), 16) == 0);
  };
  if (loop.brief && loop.length % RUN == 0)
    while (loop.whole < N && isWhole(loop.whole)) loop.whole++;
  return loop;
}

/* The same by the rules of planWalk; or over their single elements. */
template <int N>
Loop<N> runsOf(const THShape &shape, const THTensor *const (&operands)[N]) {
  return runsOf(planWalk(shape, operands, N), operands);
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

template <int WHOLE, int N, typename F>
struct AtWholeRun : AtRun<N, F> {
  INLINE void operator()(int64_t i) const {
    this->f(this->loop.template briefRun<WHOLE>((uint32_t)i));
  }
};

/* The same, with a second kernel for when the first WHOLE operands are packs. Those must be read
 * and written at their own addresses, and are best read before any other. */
template <int WHOLE, int N, typename F>
void forEachPack(const Work &work, const Loop<N> &loop, F f) {
  if constexpr (WHOLE > 0)
    if (loop.whole >= WHOLE) return forEach(work, loop.count, AtWholeRun<WHOLE, N, F>{{loop, f}});
  forEach(work, loop, f);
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

template <typename T, int N>
INLINE bool isWholePack(const T *first, const Run<N> &run, int n) {
  return n < run.whole ||
         (run.step[n] == 1 && run.length == RUN && (uintptr_t)first % alignof(Pack<T>) == 0);
}

/* A pack as words, so that small elements too move in one instruction. */
template <typename T>
struct alignas(alignof(Pack<T>)) Words {
  uint32_t word[sizeof(Pack<T>) / sizeof(uint32_t)];
};

/* Operand n of a run. A short one is filled up with its first element, which any op can bear. */
template <typename T, int N>
INLINE Pack<T> load(const T *data, const Run<N> &run, int n) {
  const T *first = data + run.at[n];
  if (isWholePack(first, run, n)) return sameBits<Pack<T>>(*(const Words<T> *)first);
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
template <typename T, int N>
INLINE Pack<T> loadOr(double absent, const T *data, const Run<N> &run, int n) {
  return data ? load(data, run, n) : splat((T)absent);
}

template <int N>
INLINE Pack<float> loadOr(float absent, NarrowSource data, const Run<N> &run, int n) {
  Words<uint16_t> words = {};
  if (data) words = sameBits<Words<uint16_t>>(load(data.bits, run, n));
  Pack<float> pack = widened(sameBits<Pack<uint16_t>>(words), data.format);
  FOR_RUN (j) pack[j] = data || absent == 0 ? pack[j] : absent;
  return pack;
}

template <typename T, int N>
INLINE void store(T *data, const Run<N> &run, int n, const Pack<T> &pack) {
  T *first = data + run.at[n];
  if (isWholePack(first, run, n)) {
    *(Words<T> *)first = sameBits<Words<T>>(pack);
    return;
  }
  FOR_RUN (j) {
    if (j < run.length) first[j * run.step[n]] = pack[j];
  }
}

template <typename Value, int N>
INLINE void store(NarrowTarget data, const Run<N> &run, int n, const Pack<Value> &pack) {
  Pack<uint16_t> bits;
  if constexpr (std::is_same_v<Value, float>)
    bits = sameBits<Pack<uint16_t>>(Words<uint16_t>{
        {data.format.narrow(pack[0], pack[1]), data.format.narrow(pack[2], pack[3])}});
  else
    FOR_RUN (j) bits[j] = data.format.narrow(pack[j]);
  store(data.bits, run, n, bits);
}

} // namespace thc
