/* Launching kernels, and what the threads of a block do together. */
#pragma once

#include <cuda_runtime.h>
#include <math.h>

#include "kernels/kernels.h"

#define INLINE __device__ __forceinline__

/* For a kernel's large parameter. Without it, each thread may copy the whole to local memory. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
#define IN_PLACE const __grid_constant__
#else
#define IN_PLACE const
#endif

namespace thc {

constexpr int WARP = 32, BLOCK = 256;

template <typename T>
INLINE T lesser(T a, T b) {
  return a < b ? a : b;
}

/* The type in which sums and products accumulate. Integers are unsigned, so that they wrap. */
template <typename real>
using Wide = std::conditional_t<std::is_floating_point_v<real>, double, uint64_t>;

inline int64_t powerOfTwoFrom(int64_t least) {
  int64_t power = 1;
  while (power < least) power *= 2;
  return power;
}

/* Enough blocks to fill the device many times over. Every kernel loops, so any number would do. */
inline unsigned gridFor(const Work &work, int64_t blocks) {
  return (unsigned)TH_min(blocks, 64 * multiprocessorCount(work.device));
}

template <typename... Parameters, typename... Arguments>
void launch(const Work &work, void (*kernel)(Parameters...), dim3 grid, dim3 block,
            const Arguments &...arguments) {
  if (TH_failed()) return;
  cudaLaunchConfig_t config = {};
  config.gridDim = grid;
  config.blockDim = block;
  config.stream = work.stream;
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
}

template <typename F>
__global__ void __launch_bounds__(BLOCK) eachThread(int64_t count, IN_PLACE F f) {
  int64_t threads = (int64_t)gridDim.x * BLOCK;
  for (int64_t i = (int64_t)blockIdx.x * BLOCK + threadIdx.x; i < count; i += threads) f(i);
}

/* Calls f(i) on a thread for each i below `count`. */
template <typename F>
void forEach(const Work &work, int64_t count, F f) {
  launch(work, eachThread<F>, gridFor(work, TH_ceilDiv(count, BLOCK)), BLOCK, count, f);
}

template <typename F>
__global__ void __launch_bounds__(BLOCK) eachBlock(int64_t count, IN_PLACE F f) {
  for (int64_t i = blockIdx.x; i < count; i += gridDim.x) f(i);
}

/* Calls f(i) on all threads of a block for each i below `count`. They are whole warps, and as many
 * as suit `length` elements. */
template <typename F>
void forEachRow(const Work &work, int64_t count, int64_t length, F f) {
  unsigned threads = (unsigned)TH_min(BLOCK, TH_ceilDiv(length, 4 * WARP) * WARP);
  launch(work, eachBlock<F>, gridFor(work, count), threads, count, f);
}

/* The value that another lane of the warp passes. Every lane must call it. */
template <typename T>
INLINE T fromLane(T value, int lane) {
  int words[(sizeof(T) + sizeof(int) - 1) / sizeof(int)] = {};
  memcpy(words, &value, sizeof value);
#pragma unroll
  for (int i = 0; i < (int)(sizeof words / sizeof(int)); i++)
    words[i] = __shfl_sync(0xffffffff, words[i], lane);
  memcpy(&value, words, sizeof value);
  return value;
}

/* Each gives every thread the merge of all their values. Merging must be commutative. */

template <typename T, typename Merge>
INLINE T acrossWarp(T value, Merge merge) {
#pragma unroll
  for (int distance = WARP / 2; distance > 0; distance /= 2)
    value = merge(value, fromLane(value, threadIdx.x % WARP ^ distance));
  return value;
}

template <typename T, typename Merge>
INLINE T acrossBlock(T value, Merge merge) {
  __shared__ T ofWarp[BLOCK / WARP];
  value = acrossWarp(value, merge);
  if (blockDim.x == WARP) return value;
  if (threadIdx.x % WARP == 0) ofWarp[threadIdx.x / WARP] = value;
  __syncthreads();
  value = ofWarp[0];
  for (unsigned warp = 1; warp < blockDim.x / WARP; warp++) value = merge(value, ofWarp[warp]);
  __syncthreads(); /* before the next call writes */
  return value;
}

struct Plus {
  template <typename T>
  INLINE T operator()(T a, T b) const {
    return a + b;
  }
};

/* Two sums that are taken together. */
template <typename T>
struct Pair {
  T first, second;
  INLINE Pair operator+(Pair other) const { return {first + other.first, second + other.second}; }
};

/* Leaves a note for the host, unless one is waiting. Threads that race here belong to one kernel,
 * so a mix of their notes still names a value that is wrong. */
INLINE void report(volatile Fault *fault, Fault::Kind kind, double value, int64_t limit = 0,
                   int64_t detail = 0) {
  if (fault->kind != Fault::NONE) return;
  fault->detail = detail;
  fault->limit = limit;
  fault->value = value;
  __threadfence_system();
  fault->kind = kind;
}

} // namespace thc
