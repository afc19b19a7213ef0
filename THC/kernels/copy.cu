/* Strided copies, conversions and fills. */
#include "kernels/loop.cuh"

namespace thc {
namespace {

/* As TH_toInteger. */
INLINE int64_t toInteger(double value) {
  if (value >= 0x1p63) return INT64_MAX;
  if (value <= -0x1p63) return INT64_MIN;
  return value == value ? (int64_t)value : 0;
}

template <typename T, typename From>
INLINE void storeAs(T *to, const Run<2> &run, const Pack<From> &values) {
  Pack<T> pack;
  FOR_RUN (j) {
    if constexpr (std::is_integral_v<T> && std::is_floating_point_v<From>)
      pack[j] = (T)toInteger(values[j]);
    else
      pack[j] = (T)values[j];
  }
  store(to, run, 0, pack);
}

/* Nothing may round on the way to the one rounding of the store. */
template <typename From>
INLINE void storeAs(NarrowTarget to, const Run<2> &run, const Pack<From> &values) {
  Pack<std::conditional_t<std::is_integral_v<From>, int64_t, From>> pack;
  FOR_RUN (j) pack[j] = values[j];
  store(to, run, 0, pack);
}

template <typename T>
struct Conversion {
  Target<T> to;
  Untyped from;

  INLINE void operator()(const Run<2> &run) const {
#define TH_DTYPE(ID, Name, element, ...) \
  if (from.dtype == TH_##ID)             \
    storeAs(to, run, load(from.source<ElementOf<TH_##ID, element>>(), run, 1));
#include "TH/dtypes.def"
  }
};

template <typename T>
void convertTo(const Work &work, const THTensor *out, const THTensor *in) {
  forEachPack<2>(work, runsOf(out->shape, {out, in}),
                 Conversion<T>{targetOf<T>(out), Untyped::of(in)});
}

/* ---- Within one type ---- */

/* out[r][c] = in[c][r], for each of a batch of matrices. */
struct Transposition {
  Loop<2> batch;
  int64_t rows, columns, outStride, inStride;
};

/* If the two sides are contiguous along different dimensions, both of them long. */
bool planTransposition(Walk walk, Transposition *plan) {
  int d = 1;
  while (d < walk.dim && walk.stride[d][1] != 1) d++;
  if (d == walk.dim || walk.stride[0][0] != 1 || walk.stride[0][1] <= 1 ||
      TH_min(walk.size[0], walk.size[d]) < WARP / 2)
    return false;
  *plan = {{}, walk.size[d], walk.size[0], walk.stride[d][0], walk.stride[0][1]};
  walk.size[0] = walk.size[d] = 1;
  plan->batch = loopOf<2>(walk, 1);
  return true;
}

/* A tile at a time passes through shared memory, so that a warp reads along one side's rows and
 * writes along the other's. Its rows are padded, so that a column lies in all the banks. */
template <typename T>
__global__ void __launch_bounds__(BLOCK)
    transposeTiles(T *out, const T *in, Transposition t, int64_t down, int64_t across) {
  __shared__ T tile[WARP][WARP + 1];
  int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  for (int64_t i = blockIdx.x; i < t.batch.count * down * across; i += gridDim.x) {
    Run<2> matrix = t.batch[i / (down * across)];
    int64_t row = i / across % down * WARP, column = i % across * WARP;
    for (int c = warp; c < WARP; c += BLOCK / WARP)
      if (column + c < t.columns && row + lane < t.rows)
        tile[c][lane] = in[matrix.at[1] + (column + c) * t.inStride + row + lane];
    __syncthreads();
    for (int r = warp; r < WARP; r += BLOCK / WARP)
      if (row + r < t.rows && column + lane < t.columns)
        out[matrix.at[0] + (row + r) * t.outStride + column + lane] = tile[lane][r];
    __syncthreads();
  }
}

template <typename T>
void move(const Work &work, const THTensor *out, const THTensor *in) {
  T *to = dataOf<T>(out);
  const T *from = dataOf<T>(in);
  const THTensor *operands[] = {out, in};
  Walk walk = planWalk(out->shape, operands, 2);
  Transposition t;
  if (planTransposition(walk, &t)) {
    int64_t down = TH_ceilDiv(t.rows, WARP), across = TH_ceilDiv(t.columns, WARP);
    unsigned grid = gridFor(work, t.batch.count * down * across);
    return launch(work, transposeTiles<T>, grid, BLOCK, to, from, t, down, across);
  }
  forEachPack<2>(work, runsOf(walk, operands),
                 [=] __device__(const Run<2> &run) { store(to, run, 0, load(from, run, 1)); });
}

template <typename T>
void fillWith(const Work &work, const THTensor *out, double value) {
  T *to = dataOf<T>(out), element;
  TH_store(out->dtype, &element, value);
  forEachPack<1>(work, runsOf(out->shape, {out}),
                 [=] __device__(const Run<1> &run) { store(to, run, 0, splat(element)); });
}

} // namespace

void copy(const THTensor *out, const THTensor *in) {
  Work work(out->device);
  if (out->dtype == in->dtype)
    FOR_SIZE(out, move)(work, out, in);
  else
    FOR_ANY(out, convertTo)(work, out, in);
  work.finish();
}

void fill(const THTensor *out, double value) {
  Work work(out->device);
  FOR_SIZE(out, fillWith)(work, out, value);
  work.finish();
}

} // namespace thc
