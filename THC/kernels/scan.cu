/* Running sums and products. Where slices are short, or many and side by side, each gets a thread.
 * Otherwise each gets one or more blocks, and where more, a first pass finds each part's total. */
#include "kernels/accumulate.cuh"
#include "kernels/loop.cuh"

namespace thc {
namespace {

template <typename T>
struct Scan {
  using real = Computed<T>;
  using Total = Wide<real>;
  Loop<2> slices;
  Target<T> out;
  Source<T> x;
  int64_t length, outStep, xStep;
  Accumulate<real> merge;
  Total none;
  int64_t parts, partLength;
  Total *totals; /* of each part */

  INLINE Total at(const Run<2> &slice, int64_t i) const { return x[slice.at[1] + i * xStep]; }

  /* The merge of `before` and the values of the threads up to this one. Moves `before` on past the
   * whole block. */
  INLINE Total throughBlock(Total value, Total &before) const {
    __shared__ Total ofWarp[BLOCK / WARP];
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    for (int distance = 1; distance < WARP; distance *= 2) {
      Total earlier = fromLane(value, lane >= distance ? lane - distance : lane);
      if (lane >= distance) value = merge(earlier, value);
    }
    if (lane == WARP - 1) ofWarp[warp] = value;
    __syncthreads();
    for (int w = 0; w < (int)blockDim.x / WARP; w++) {
      if (w == warp) value = merge(before, value);
      before = merge(before, ofWarp[w]);
    }
    __syncthreads();
    return value;
  }

  INLINE void totalPart(int64_t part) const {
    Run<2> slice = slices[part / parts];
    int64_t begin = part % parts * partLength, end = lesser(length, begin + partLength);
    Total total = none;
    for (int64_t i = begin + threadIdx.x; i < end; i += blockDim.x)
      total = merge(total, at(slice, i));
    total = acrossBlock(total, merge);
    if (threadIdx.x == 0) totals[part] = total;
  }

  INLINE void scanPart(int64_t part) const {
    Run<2> slice = slices[part / parts];
    int64_t own = part % parts, end = lesser(length, (own + 1) * partLength);
    Total before = none;
    for (int64_t i = threadIdx.x; i < own; i += blockDim.x)
      before = merge(before, totals[part - own + i]);
    if (own > 0) before = acrossBlock(before, merge);
    for (int64_t first = own * partLength; first < end; first += blockDim.x) {
      int64_t i = first + threadIdx.x;
      Total total = throughBlock(i < end ? at(slice, i) : none, before);
      if (i < end) out[slice.at[0] + i * outStep] = total;
    }
  }

  INLINE void scanSlice(int64_t n) const {
    Run<2> slice = slices[n];
    Total total = none;
    for (int64_t i = 0; i < length; i++)
      out[slice.at[0] + i * outStep] = total = merge(total, at(slice, i));
  }
};

template <typename T>
void scanAs(Work &work, THReduction kind, const THTensor *out, const THTensor *x, int dim,
            bool reverse) {
  int64_t length = x->size[dim], start = reverse ? length - 1 : 0, sign = reverse ? -1 : 1;
  THTensor to = narrowed(*out, dim, start, 1), from = narrowed(*x, dim, start, 1);
  Scan<T> s = {elementsOf(to.shape, {&to, &from}),
               targetOf<T>(&to),
               sourceOf<T>(&from),
               length,
               sign * out->stride[dim],
               sign * x->stride[dim],
               {kind}};
  s.none = s.merge.none();
  int64_t processors = multiprocessorCount(work.device);
  if (length <= WARP / 2 || (out->stride[dim] > 1 && s.slices.count >= WARP * processors))
    return forEach(work, s.slices.count, [=] __device__(int64_t n) { s.scanSlice(n); });
  s.parts = TH_min(TH_ceilDiv(8 * processors, s.slices.count), TH_ceilDiv(length, 8 * BLOCK));
  s.partLength = TH_ceilDiv(length, s.parts);
  int64_t parts = s.slices.count * s.parts;
  if (s.parts > 1) {
    s.totals = work.array<typename Scan<T>::Total>(parts);
    forEachRow(work, parts, s.partLength, [=] __device__(int64_t part) { s.totalPart(part); });
  }
  forEachRow(work, parts, s.partLength, [=] __device__(int64_t part) { s.scanPart(part); });
}

} // namespace

bool scan(THReduction kind, const THTensor *out, const THTensor *x, int dim, bool reverse) {
  Work work(out->device);
  FOR_ANY(x, scanAs)(work, kind, out, x, dim, reverse);
  return work.finish();
}

} // namespace thc
