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
  int whole;    /* as in a loop */
  bool columns; /* whether results lie side by side in memory, so that `kept` has runs of them */

  __host__ __device__ int runsPerBlock() const { return BLOCK / team; }

  /* Sets `team` and `parts`, for a device on which so many blocks run at once. A thread's turn
   * takes about as long as the launch that joins parts, unless others hide its loads. So a few rows
   * go to narrow blocks, while a large tensor is read in long stretches. */
  void share(int64_t room) {
    constexpr int FEW_TURNS = 4, NARROWEST = 2, USUAL = 8;
    int64_t across = 1;
    if (columns) {
      bool isShort = reduced.count <= FEW_TURNS * BLOCK / NARROWEST;
      across = TH_min(isShort ? NARROWEST : USUAL, powerOfTwoFrom(kept.count));
      while (across < WARP && kept.count >= 2 * across * room) across *= 2;
    }
    team = (int)TH_min(BLOCK / across, powerOfTwoFrom(reduced.count / (columns ? 1 : 2)));
    int64_t turns = TH_ceilDiv(reduced.count, team * (columns ? 1 : RUN));
    int64_t filling = TH_max(1, room / TH_ceilDiv(kept.count, runsPerBlock()));
    parts = turns <= FEW_TURNS ? 1 : (int)TH_min(filling, turns);
  }
};

/* Reduces the dimensions of operands[0] in which `result` has size 1. */
template <int N>
Reduction<N> reductionOf(const THShape &result, const THTensor *const (&operands)[N]) {
  THShape rest = operands[0]->shape;
  for (int d = 0; d < rest.dim; d++)
    if (result.size[d] > 1) rest.size[d] = 1;
  Reduction<N> r = {elementsOf(result, operands), runsOf(rest, operands)};
  r.columns = r.kept.count > 1 && r.kept.stride[0][0] < r.reduced.stride[0][0];
  if (r.columns) r.kept = runsOf(result, operands);
  const Loop<N> &packs = r.columns ? r.kept : r.reduced, &other = r.columns ? r.reduced : r.kept;
  while (other.brief && r.whole < packs.whole && stepsByPacks(other, r.whole, 0)) r.whole++;
  return r;
}

/* read(run) gives a pack of terms. foldFor(place) gives fold(terms, length), which gives their
 * total, and merge(a, b) that of two totals, in either order. finish(place, total) gets each
 * result. A place has the offsets of a result's first element. */
template <typename Total, typename Read, typename FoldFor, typename Merge, typename Finish>
struct Reducer {
  Total none;
  Read read;
  FoldFor foldFor;
  Merge merge;
  Finish finish;

  template <int N, typename Fold>
  INLINE void take(Total (&totals)[1], const Fold (&folds)[RUN], const Run<N> &place,
                   const Run<N> &run) const {
    totals[0] = merge(totals[0], folds[0](read(moved(run, place)), run.length));
  }

  /* Columns are read a row at a time, and the square is turned round in registers. */
  template <int N, typename Fold>
  INLINE void take(Total (&totals)[RUN], const Fold (&folds)[RUN], const Run<N> &place,
                   const Run<N> &run) const {
    decltype(read(run)) rows[RUN], column;
    FOR_RUN (i) rows[i] = read(moved(place, elementOf(run, i)));
    FOR_RUN (j) {
      FOR_RUN (i) column[i] = rows[i][j];
      totals[j] = merge(totals[j], folds[j](column, run.length));
    }
  }
};

/* A foldFor that is the same everywhere. */
template <typename Fold>
struct Everywhere {
  Fold fold;

  template <int N>
  INLINE Fold operator()(const Run<N> &) const {
    return fold;
  }
};

/* A fold by a merge that picks one of its two. A short run is filled up with repeats, which then
 * change nothing. */
template <typename Merge>
struct PickedBy {
  template <typename Total>
  INLINE Total operator()(const Pack<Total> &terms, int) const {
    return Merge()(Merge()(terms[0], terms[1]), Merge()(terms[2], terms[3]));
  }
};

/* Run i of a loop, in a reduction with WHOLE whole operands, which may be those of this loop. */
template <int WHOLE, bool PACKS, int N>
INLINE Run<N> runOf(const Loop<N> &loop, int64_t i) {
  if constexpr (WHOLE == 0) return loop[i];
  return loop.template briefRun < PACKS ? WHOLE : 0 > ((uint32_t)i);
}

/* In shared memory, each member of the teams has a row of the block's results. With registers for
 * only two blocks, the compiler starts all the loads of a turn together. */
template <int WIDTH, int WHOLE, int N, typename How, typename Total>
__global__ void __launch_bounds__(BLOCK, 2)
    reduceParts(IN_PLACE Reduction<N> r, IN_PLACE How how, Total *parts) {
  constexpr bool COLUMNS = WIDTH > 1;
  __shared__ Total shared[BLOCK * WIDTH];
  int t = threadIdx.x, across = r.runsPerBlock(), results = across * WIDTH;
  int member = COLUMNS ? t / across : t % r.team, own = COLUMNS ? t % across : t / r.team;
  for (int64_t first = (int64_t)blockIdx.x * across; first < r.kept.count;
       first += (int64_t)gridDim.x * across) {
    bool real = first + own < r.kept.count;
    Run<N> place = runOf<WHOLE, COLUMNS>(r.kept, real ? first + own : 0);
    auto foldFor = [&](int j) { return how.foldFor(elementOf(place, j)); };
    const decltype(foldFor(0)) folds[] = {foldFor(0), foldFor(1), foldFor(2), foldFor(3)};
    Total totals[WIDTH];
#pragma unroll
    for (Total &total : totals) total = how.none;
    for (int64_t i = blockIdx.y * r.team + member; real && i < r.reduced.count;
         i += r.parts * r.team)
      how.take(totals, folds, place, runOf<WHOLE, !COLUMNS>(r.reduced, i));
#pragma unroll
    for (int j = 0; j < WIDTH; j++) shared[member * results + own * WIDTH + j] = totals[j];
    __syncthreads();
    for (int half = BLOCK * WIDTH / 2; half >= results; half /= 2) {
      for (int i = t; i < half; i += BLOCK) shared[i] = how.merge(shared[i], shared[i + half]);
      __syncthreads();
    }
    for (int i = t; i < results && first + i / WIDTH < r.kept.count; i += BLOCK) {
      Run<N> run = runOf<WHOLE, COLUMNS>(r.kept, first + i / WIDTH);
      if (i % WIDTH >= run.length) continue;
      if (r.parts == 1)
        how.finish(elementOf(run, i % WIDTH), shared[i]);
      else
        parts[(first * WIDTH + i) * r.parts + blockIdx.y] = shared[i];
    }
    __syncthreads();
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

/* WHOLE is as in forEachPack, and the last five arguments are those of a Reducer. */
template <int WHOLE, int N, typename Total, typename Read, typename FoldFor, typename Merge,
          typename Finish>
void reduceWith(Work &work, Reduction<N> r, Total none, Read read, FoldFor foldFor, Merge merge,
                Finish finish) {
  using How = Reducer<Total, Read, FoldFor, Merge, Finish>;
  How how = {none, read, foldFor, merge, finish};
  /* Four large totals take the registers that more blocks would need. */
  r.share((!r.columns ? 8 : sizeof(Total) > 8 ? 2 : 4) * multiprocessorCount(work.device));
  int64_t results = r.kept.count * r.kept.width;
  Total *parts = r.parts > 1 ? work.array<Total>(results * r.parts) : nullptr;
  dim3 grid(gridFor(work, TH_ceilDiv(r.kept.count, r.runsPerBlock())), r.parts);
  auto kernel = r.columns ? reduceParts<RUN, 0, N, How, Total> : reduceParts<1, 0, N, How, Total>;
  if (r.whole >= WHOLE)
    kernel =
        r.columns ? reduceParts<RUN, WHOLE, N, How, Total> : reduceParts<1, WHOLE, N, How, Total>;
  launch(work, kernel, grid, BLOCK, r, how, parts);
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
    Pair<real> sums = of(terms, length);
    return {sums.first, sums.second};
  }

  template <typename real>
  static INLINE Pair<real> of(const Pack<Pair<real>> &terms, int length) {
    real sum = 0, dot = 0;
    FOR_RUN (j) {
      if (j < length) sum += terms[j].first, dot += terms[j].first * terms[j].second;
    }
    return {sum, dot};
  }
};

} // namespace thc
