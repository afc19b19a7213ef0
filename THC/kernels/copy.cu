/* Strided copies, conversions and fills. */
#include <cuda_fp16.h>

#include "kernels/loop.cuh"

namespace thc {
namespace {

struct Half {
  uint16_t bits;
};

/* As TH_toInteger. */
INLINE int64_t toInteger(double value) {
  if (value >= 0x1p63) return INT64_MAX;
  if (value <= -0x1p63) return INT64_MIN;
  return value == value ? (int64_t)value : 0;
}

template <typename To, typename From>
INLINE To convert(From value) {
  if constexpr (std::is_same_v<From, Half>)
    return convert<To>(__half2float(__half(__half_raw{value.bits})));
  else if constexpr (std::is_same_v<To, Half> && std::is_same_v<From, double>)
    return {__half_raw(__double2half(value)).x};
  else if constexpr (std::is_same_v<To, Half>)
    return {__half_raw(__float2half_rn((float)value)).x};
  else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>)
    return (To)toInteger(value);
  else
    return (To)value;
}

template <typename To, typename From>
INLINE Pack<To> loadAs(const void *data, const Run<2> &run) {
  Pack<From> from = load((const From *)data, run, 1);
  Pack<To> to;
  FOR_RUN (j) to[j] = convert<To>(from[j]);
  return to;
}

template <typename To>
INLINE Pack<To> loadAny(THDtype dtype, const void *data, const Run<2> &run) {
  switch (dtype) {
    case TH_BYTE: return loadAs<To, uint8_t>(data, run);
    case TH_CHAR: return loadAs<To, int8_t>(data, run);
    case TH_SHORT: return loadAs<To, int16_t>(data, run);
    case TH_INT: return loadAs<To, int32_t>(data, run);
    case TH_LONG: return loadAs<To, int64_t>(data, run);
    case TH_FLOAT: return loadAs<To, float>(data, run);
    case TH_DOUBLE: return loadAs<To, double>(data, run);
    default: return loadAs<To, Half>(data, run);
  }
}

template <typename To>
void convertTo(const Work &work, const THTensor *out, const THTensor *in) {
  To *to = dataOf<To>(out);
  const void *from = addressOf(in);
  THDtype dtype = in->dtype;
  forEach(work, runsOf(out->shape, {out, in}),
          [=] __device__(const Run<2> &run) { store(to, run, 0, loadAny<To>(dtype, from, run)); });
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
  forEach(work, loopOf<2>(walk, RUN),
          [=] __device__(const Run<2> &run) { store(to, run, 0, load(from, run, 1)); });
}

template <typename T>
void fillWith(const Work &work, const THTensor *out, double value) {
  T *to = dataOf<T>(out), element;
  TH_store(out->dtype, &element, value);
  forEach(work, runsOf(out->shape, {out}),
          [=] __device__(const Run<1> &run) { store(to, run, 0, splat(element)); });
}

} // namespace

void copy(const THTensor *out, const THTensor *in) {
  Work work(out->device);
  if (out->dtype == in->dtype)
    FOR_SIZE(out, move)(work, out, in);
  else
    (out->dtype == TH_HALF ? convertTo<Half> : FOR_NUMBER(out, convertTo))(work, out, in);
  work.finish();
}

void fill(const THTensor *out, double value) {
  Work work(out->device);
  FOR_SIZE(out, fillWith)(work, out, value);
  work.finish();
}

} // namespace thc
