/* Small products with few rows, such as a recurrent layer's steps. A call of cuBLAS costs the host
 * several times as long as one of these takes the device. A block has a square of the result, and
 * its threads share the depth. */
#include "kernels/loop.cuh"

namespace thc {
namespace {

constexpr int64_t MOST_ROWS = 64, LEAST_DEPTH = 64, MOST_DEPTH = 4096, MOST_PRODUCTS = 1 << 24;

template <typename T>
struct Matrix {
  using Values = Pack<Computed<T>>;
  Source<T> data;
  int64_t count, depth; /* of its lines, which are a's rows or b's columns */
  int64_t step, depthStep;

  /* Four elements of each of four lines, read along whichever way is contiguous. Those beyond the
   * ends repeat others. */
  INLINE void read(Values (&lines)[RUN], int64_t first, int64_t k) const {
    int64_t at = first * step + k * depthStep;
    Run<1> along = {{at}, {depthStep}, (int)lesser<int64_t>(RUN, depth - k)};
    Run<1> across = {{at}, {step}, (int)lesser<int64_t>(RUN, count - first)};
    bool turned = step == 1;
    Run<1> inner = turned ? across : along, outer = turned ? along : across;
    Values packs[RUN];
    FOR_RUN (i) inner.at[0] = elementOf(outer, i).at[0], packs[i] = load(data, inner, 0);
    FOR_RUN (i)
      FOR_RUN (j) lines[i][j] = turned ? packs[j][i] : packs[i][j];
  }
};

template <typename T>
struct Thin {
  using real = Computed<T>;
  Matrix<T> a, b;
  Target<T> out;
  Source<T> c;
  int64_t outStep[2], cStep[2];
  real alpha, beta;

  INLINE void operator()(int64_t square) const {
    __shared__ real ofWarp[BLOCK / WARP][RUN * RUN];
    int down = ((int)a.count + RUN - 1) / RUN, lane = threadIdx.x % WARP;
    int64_t row = (int)square % down * RUN, column = (int)square / down * RUN;
    real sums[RUN * RUN] = {};
    for (int64_t k = threadIdx.x * RUN; k < a.depth; k += blockDim.x * RUN) {
      Pack<real> rows[RUN], columns[RUN];
      a.read(rows, row, k), b.read(columns, column, k);
      FOR_RUN (d) {
        if (k + d >= a.depth) break;
        FOR_RUN (i)
          FOR_RUN (j) sums[i * RUN + j] += rows[i][d] * columns[j][d];
      }
    }
    /* At each step a lane hands half its sums to another, until lanes i and i + 16 have sum i. */
#pragma unroll
    for (int half = RUN * RUN / 2; half > 0; half /= 2)
#pragma unroll
      for (int i = 0; i < half; i++) {
        real low = sums[i], high = sums[i + half];
        sums[i] = (lane & half ? high : low) + fromLane(lane & half ? low : high, lane ^ half);
      }
    real sum = sums[0] + fromLane(sums[0], lane ^ RUN * RUN);
    if (lane < RUN * RUN) ofWarp[threadIdx.x / WARP][lane] = sum;
    __syncthreads();
    row += threadIdx.x / RUN, column += threadIdx.x % RUN;
    if (threadIdx.x < RUN * RUN && row < a.count && column < b.count) {
      for (unsigned warp = 1; warp < blockDim.x / WARP; warp++) sum += ofWarp[warp][lane];
      real added = c ? beta * c[row * cStep[0] + column * cStep[1]] : 0;
      out[row * outStep[0] + column * outStep[1]] = alpha * sum + added;
    }
    __syncthreads(); /* before the next square's are written */
  }
};

template <typename T>
void multiplyAs(const Work &work, const THTensor &out, const THTensor &a, const THTensor &b,
                const THTensor *c, double alpha, double beta) {
  using real = Computed<T>;
  int64_t rows = out.size[1], columns = out.size[2], depth = a.size[2];
  Thin<T> product = {{sourceOf<T>(&a), rows, depth, a.stride[1], a.stride[2]},
                     {sourceOf<T>(&b), columns, depth, b.stride[2], b.stride[1]},
                     targetOf<T>(&out),
                     sourceOf<T>(beta == 0 ? nullptr : c),
                     {out.stride[1], out.stride[2]},
                     {strideOf(c, out.shape, 1), strideOf(c, out.shape, 2)},
                     (real)alpha,
                     (real)beta};
  forEachRow(work, TH_ceilDiv(rows, RUN) * TH_ceilDiv(columns, RUN), depth / 2, product);
}

} // namespace

bool isThin(const THTensor &out, const THTensor &a) {
  int64_t rows = TH_ceilDiv(out.size[1], RUN) * RUN, depth = a.size[2];
  return out.size[0] == 1 && out.dtype == a.dtype && rows <= MOST_ROWS && depth >= LEAST_DEPTH &&
         depth <= MOST_DEPTH && out.size[2] <= MOST_PRODUCTS / (rows * depth);
}

void multiplyThin(const Work &work, const THTensor &out, const THTensor &a, const THTensor &b,
                  const THTensor *c, double alpha, double beta) {
  FOR_FLOATING(&out, multiplyAs)(work, out, a, b, c, alpha, beta);
}

} // namespace thc
