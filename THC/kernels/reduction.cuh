/* Reductions over any dimensions of strided tensors. A team of threads shares each result, and if
 * there are too few results to fill the device, several blocks do. Nothing is atomic, so results
 * repeat exactly. */
#pragma once

#include "kernels/loop.cuh"

namespace thc {

template <int N>
struct Reduction {
  Loop<N> kept, reduced;
  int team;        /* threads of a block for each result: a power of two */
  bool keptInside; /* whether neighbouring threads have neighbouring results, or share one */
  int parts;       /* blocks for each result */

  __host__ __device__ int resultsPerBlock() const { return BLOCK / team; }
};

/* Reduces the dimensions of operands[0] in which `result` has size 1. */
template <int N>
Reduction<N> reductionOf(const Work &work, const THShape &result,
                         const THTensor *const (&operands)[N]) {
  THShape rest = operands[0]->shape;
  for (int d = 0; d < rest.dim; d++)
    if (result.size[d] > 1) rest.size[d] = 1;
  Reduction<N> r = {elementsOf(result, operands), runsOf(rest, operands)};
  r.keptInside = r.kept.count > 1 && r.kept.stride[0][0] < r.reduced.stride[0][0];
  int64_t widest = r.keptInside ? BLOCK / TH_min(WARP, powerOfTwoFrom(r.kept.count)) : BLOCK;
  r.team = (int)TH_min(widest, powerOfTwoFrom(r.reduced.count / 2));
  int64_t blocks = TH_ceilDiv(r.kept.count, r.resultsPerBlock());
  r.parts = (int)TH_min(TH_ceilDiv(8 * multiprocessorCount(work.device), blocks),
                        TH_ceilDiv(r.reduced.count, 8 * r.team));
  return r;
}

template <int N, typename Total, typename Fold, typename Merge, typename Finish>
__global__ void __launch_bounds__(BLOCK)
    reduceParts(Reduction<N> r, Total none, Fold fold, Merge merge, Finish finish, Total *parts) {
  __shared__ Total totals[BLOCK];
  int t = threadIdx.x, across = r.resultsPerBlock(), pitch = r.keptInside ? across : 1;
  int member = r.keptInside ? t / across : t % r.team;
  for (int64_t first = (int64_t)blockIdx.x * across; first < r.kept.count;
       first += (int64_t)gridDim.x * across) {
    int64_t result = first + (r.keptInside ? t % across : t / r.team);
    bool real = result < r.kept.count;
    Run<N> place = r.kept[real ? result : 0];
    Total total = none;
    for (int64_t i = blockIdx.y * r.team + member; real && i < r.reduced.count;
         i += r.parts * r.team) {
      Run<N> run = r.reduced[i];
#pragma unroll
      for (int n = 0; n < N; n++) run.at[n] += place.at[n];
      total = merge(total, fold(run));
    }
    totals[t] = total;
    for (int half = r.team / 2; half > 0; half /= 2) {
      __syncthreads();
      if (member < half) totals[t] = total = merge(total, totals[t + half * pitch]);
    }
    if (real && member == 0) {
      if (r.parts == 1)
        finish(place, total);
      else
        parts[result * r.parts + blockIdx.y] = total;
    }
    __syncthreads();
  }
}

template <int N, typename Total, typename Merge, typename Finish>
__global__ void __launch_bounds__(WARP)
    joinParts(Loop<N> kept, int count, Total none, Merge merge, Finish finish, const Total *parts) {
  for (int64_t result = blockIdx.x; result < kept.count; result += gridDim.x) {
    Total total = none;
    for (int i = threadIdx.x; i < count; i += WARP) total = merge(total, parts[result * count + i]);
    total = acrossWarp(total, merge);
    if (threadIdx.x == 0) finish(kept[result], total);
  }
}

/* fold(run) gives the total of one run, and merge(a, b) that of two totals, in either order.
 * finish(place, total) gets each result, with the offsets of its first element. */
template <int N, typename Total, typename Fold, typename Merge, typename Finish>
void reduceWith(Work &work, const Reduction<N> &r, Total none, Fold fold, Merge merge,
                Finish finish) {
  Total *parts = r.parts > 1 ? work.array<Total>(r.kept.count * r.parts) : nullptr;
  dim3 grid(gridFor(work, TH_ceilDiv(r.kept.count, r.resultsPerBlock())), r.parts);
  launch(work, reduceParts<N, Total, Fold, Merge, Finish>, grid, BLOCK, r, none, fold, merge,
         finish, parts);
  if (r.parts > 1)
    launch(work, joinParts<N, Total, Merge, Finish>, gridFor(work, r.kept.count), WARP, r.kept,
           r.parts, none, merge, finish, (const Total *)parts);
}

using Sums = Pair<double>;

/* The sums of `first` and of its products with `second`. A run adds up in its own type, since most
 * devices are slow at double. */
template <typename real>
INLINE Sums sumAndDot(const Pack<real> &first, const Pack<real> &second, int length) {
  real sum = 0, dot = 0;
  FOR_RUN (j) {
    if (j < length) sum += first[j], dot += first[j] * second[j];
  }
  return {sum, dot};
}

} // namespace thc
