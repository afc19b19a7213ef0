/* Reductions over any dimensions of strided tensors. A team of threads shares each result, and if
 * there are too few results to fill the device, several blocks do. Nothing is atomic, so results
 * repeat exactly. */
#pragma once

#include "kernels/loop.cuh"

namespace thc {

template <int N>
struct Reduction {
  Loop<N> kept, reduced;
  int team;     /* threads of a block for each run of results: a power of two */
  int parts;    /* blocks for each */
  bool columns; /* whether results lie side by side in memory, so that `kept` has runs of them */

  __host__ __device__ int runsPerBlock() const { return BLOCK / team; }
};

/* Reduces the dimensions of operands[0] in which `result` has size 1. */
template <int N>
Reduction<N> reductionOf(const Work &work, const THShape &result,
                         const THTensor *const (&operands)[N]) {
  THShape rest = operands[0]->shape;
  for (int d = 0; d < rest.dim; d++)
    if (result.size[d] > 1) rest.size[d] = 1;
  Reduction<N> r = {elementsOf(result, operands), runsOf(rest, operands)};
  r.columns = r.kept.count > 1 && r.kept.stride[0][0] < r.reduced.stride[0][0];
  if (r.columns) r.kept = runsOf(result, operands);
  int64_t widest = r.columns ? BLOCK / TH_min(WARP, powerOfTwoFrom(r.kept.count)) : BLOCK;
  r.team = (int)TH_min(widest, powerOfTwoFrom(r.reduced.count / 2));
  int64_t blocks = TH_ceilDiv(r.kept.count, r.runsPerBlock());
  r.parts = (int)TH_min(TH_ceilDiv((r.columns ? 4 : 8) * multiprocessorCount(work.device), blocks),
                        TH_ceilDiv(r.reduced.count, 8 * r.team));
  return r;
}

/* read(run) gives a pack of terms, fold(terms, length) their total, and merge(a, b) that of two
 * totals, in either order. finish(place, total) gets each result, with the offsets of its first
 * element. */
template <typename Total, typename Read, typename Fold, typename Merge, typename Finish>
struct Reducer {
  Total none;
  Read read;
  Fold fold;
  Merge merge;
  Finish finish;

  template <int N>
  INLINE void take(Total (&totals)[1], const Run<N> &place, const Run<N> &run) const {
    totals[0] = merge(totals[0], fold(read(moved(run, place)), run.length));
  }

  /* Columns are read a row at a time, and the square is turned round in registers. */
  template <int N>
  INLINE void take(Total (&totals)[RUN], const Run<N> &place, const Run<N> &run) const {
    decltype(read(run)) rows[RUN], column;
    FOR_RUN (i) rows[i] = read(moved(place, elementOf(run, i)));
    FOR_RUN (j) {
      FOR_RUN (i) column[i] = rows[i][j];
      totals[j] = merge(totals[j], fold(column, run.length));
    }
  }
};

template <int WIDTH, int N, typename How, typename Total>
__global__ void __launch_bounds__(BLOCK)
    reduceParts(IN_PLACE Reduction<N> r, IN_PLACE How how, Total *parts) {
  __shared__ Total shared[BLOCK];
  int t = threadIdx.x, across = r.runsPerBlock(), pitch = WIDTH > 1 ? across : 1;
  int member = WIDTH > 1 ? t / across : t % r.team;
  for (int64_t first = (int64_t)blockIdx.x * across; first < r.kept.count;
       first += (int64_t)gridDim.x * across) {
    int64_t own = first + (WIDTH > 1 ? t % across : t / r.team);
    bool real = own < r.kept.count;
    Run<N> place = r.kept[real ? own : 0];
    Total totals[WIDTH];
#pragma unroll
    for (Total &total : totals) total = how.none;
    for (int64_t i = blockIdx.y * r.team + member; real && i < r.reduced.count;
         i += r.parts * r.team)
      how.take(totals, place, r.reduced[i]);
#pragma unroll
    for (int j = 0; j < WIDTH; j++) {
      Total total = shared[t] = totals[j];
      for (int half = r.team / 2; half > 0; half /= 2) {
        __syncthreads();
        if (member < half) shared[t] = total = how.merge(total, shared[t + half * pitch]);
      }
      if (real && member == 0 && j < place.length) {
        if (r.parts == 1)
          how.finish(elementOf(place, j), total);
        else
          parts[(own * WIDTH + j) * r.parts + blockIdx.y] = total;
      }
      __syncthreads();
    }
  }
}

template <int N, typename How, typename Total>
__global__ void __launch_bounds__(WARP)
    joinParts(IN_PLACE Loop<N> kept, int count, IN_PLACE How how, const Total *parts) {
  for (int64_t result = blockIdx.x; result < kept.count * kept.width; result += gridDim.x) {
    Run<N> place = kept[result / kept.width];
    int j = (int)(result % kept.width);
    if (j >= place.length) continue;
    Total total = how.none;
    for (int i = threadIdx.x; i < count; i += WARP)
      total = how.merge(total, parts[result * count + i]);
    total = acrossWarp(total, how.merge);
    if (threadIdx.x == 0) how.finish(elementOf(place, j), total);
  }
}

/* The last five arguments are those of a Reducer. */
template <int N, typename Total, typename Read, typename Fold, typename Merge, typename Finish>
void reduceWith(Work &work, const Reduction<N> &r, Total none, Read read, Fold fold, Merge merge,
                Finish finish) {
  using How = Reducer<Total, Read, Fold, Merge, Finish>;
  How how = {none, read, fold, merge, finish};
  int64_t results = r.kept.count * r.kept.width;
  Total *parts = r.parts > 1 ? work.array<Total>(results * r.parts) : nullptr;
  dim3 grid(gridFor(work, TH_ceilDiv(r.kept.count, r.runsPerBlock())), r.parts);
  launch(work, r.columns ? reduceParts<RUN, N, How, Total> : reduceParts<1, N, How, Total>, grid,
         BLOCK, r, how, parts);
  if (r.parts > 1)
    launch(work, joinParts<N, How, Total>, gridFor(work, results), WARP, r.kept, r.parts, how,
           (const Total *)parts);
}

template <typename real>
INLINE Pack<Pair<real>> paired(const Pack<real> &first, const Pack<real> &second) {
  Pack<Pair<real>> pairs;
  FOR_RUN (j) pairs[j] = {first[j], second[j]};
  return pairs;
}

using Sums = Pair<double>;

/* The sums of the first of each pair, and of its product with the second. A run adds up in its own
 * type, since most devices are slow at double. */
struct SumAndDot {
  template <typename real>
  INLINE Sums operator()(const Pack<Pair<real>> &terms, int length) const {
    real sum = 0, dot = 0;
    FOR_RUN (j) {
      if (j < length) sum += terms[j].first, dot += terms[j].first * terms[j].second;
    }
    return {sum, dot};
  }
};

} // namespace thc
