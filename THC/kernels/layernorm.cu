/* Layer normalisation. A block takes a row, whose later passes find it in the cache. */
#include "kernels/moments.cuh"

namespace thc {
namespace {

/* For a row whose squares are out of range. The whole block takes part. */
template <typename T>
INLINE Moments measureSlowly(Source<T> x, int64_t length, bool centred, double epsilon) {
  using real = Computed<T>;
  real origin = centred ? x[0] : 0;
  Spread spread = {};
  for (int64_t i = threadIdx.x; i < length; i += blockDim.x)
    spread = spread + spreadOf(Pack<real>{{x[i]}}, origin, 1);
  spread = acrossBlock(spread, Plus());
  if (!centred) spread.sum = 0;
  return momentsOf(spread, origin, (double)length, epsilon);
}

template <typename T>
void normalise(Work &work, const THTensor *result, const THLayerNorm *norm) {
  using real = Computed<T>;
  THTensor input = work.contiguous(*norm->x);
  Source<T> xs = sourceOf<T>(&input);
  const real *weight = work.elements<real>(norm->weight), *bias = work.elements<real>(norm->bias);
  Target<T> out = targetOf<T>(result);
  real *moments = dataOf<real>(norm->moments);
  int64_t length = result->size[1];
  double epsilon = norm->epsilon;
  bool centred = norm->centred;
  forEachRow(work, result->size[0], length, [=] __device__(int64_t row) {
    Source<T> x = xs + row * length;
    real mean = 0, sum = 0, squares = 0;
    if (centred) { /* measured from the first element, a large common offset costs no digits */
      for (int64_t i = threadIdx.x; i < length; i += blockDim.x) sum += x[i] - x[0];
      mean = (real)(x[0] + acrossBlock((double)sum, Plus()) / length);
    }
    for (int64_t i = threadIdx.x; i < length; i += blockDim.x)
      squares += (x[i] - mean) * (x[i] - mean);
    real inverse = 1 / sqrt((real)(acrossBlock((double)squares, Plus()) / length + epsilon));
    if (!(inverse > 0 && inverse < INFINITY && zoomFor<real>(inverse) == 1)) {
      Moments m = measureSlowly<T>(x, length, centred, epsilon);
      mean = (real)m.mean, inverse = (real)m.inverse;
    }
    for (int64_t i = threadIdx.x; i < length; i += blockDim.x)
      out[row * length + i] =
          normalOf(x[i], mean, inverse) * (weight ? weight[i] : 1) + (bias ? bias[i] : 0);
    if (threadIdx.x == 0) moments[2 * row] = mean, moments[2 * row + 1] = inverse;
  });
}

template <typename T>
void sumColumns(Work &work, const THTensor *gradWeight, const THTensor *gradBias, const THTensor &x,
                const THTensor &gradOut, const THTensor &moments) {
  using real = Computed<T>;
  Source<T> xs = sourceOf<T>(&x), gs = sourceOf<T>(&gradOut);
  const real *means = dataOf<real>(&moments);
  real *ofWeight = dataOf<real>(gradWeight), *ofBias = dataOf<real>(gradBias);
  THTensor perRow = heads(moments, 1);
  auto fold = [=] __device__(const Run<3> &run) {
    Pack<real> normal = load(xs, run, 0), mean = load(means, run, 1),
               inverse = load(means + 1, run, 1);
    FOR_RUN (j) normal[j] = normalOf(normal[j], mean[j], inverse[j]);
    return sumAndDot(load(gs, run, 0), normal, run.length);
  };
  auto finish = [=] __device__(const Run<3> &place, Sums sums) {
    ofBias[place.at[2]] = (real)sums.first;
    ofWeight[place.at[2]] = (real)sums.second;
  };
  reduceWith(work, reductionOf(work, heads(x, 0).shape, {&x, &perRow, gradWeight}), Sums{}, fold,
             Plus(), finish);
}

template <typename T>
void differentiate(Work &work, const THTensor *gradX, const THTensor *gradWeight,
                   const THTensor *gradBias, const THTensor *gradOut, const THLayerNorm *norm) {
  using real = Computed<T>;
  THTensor input = work.contiguous(*norm->x), gradient = work.contiguous(*gradOut);
  THTensor measured = work.computed(*norm->moments);
  const real *weight = work.elements<real>(norm->weight), *moments = dataOf<real>(&measured);
  Source<T> xs = sourceOf<T>(&input), gs = sourceOf<T>(&gradient);
  Target<T> out = targetOf<T>(gradX);
  int64_t length = gradX->size[1];
  bool centred = norm->centred;
  sumColumns<T>(work, gradWeight, gradBias, input, gradient, measured);
  forEachRow(work, gradX->size[0], length, [=] __device__(int64_t row) {
    Source<T> x = xs + row * length, g = gs + row * length;
    real mean = moments[2 * row], inverse = moments[2 * row + 1], sum = 0, dot = 0;
    auto weighted = [&](int64_t i) { return weight ? g[i] * weight[i] : g[i]; };
    for (int64_t i = threadIdx.x; i < length; i += blockDim.x)
      sum += weighted(i), dot += weighted(i) * normalOf(x[i], mean, inverse);
    Sums sums = acrossBlock(Sums{sum, dot}, Plus());
    real shift = centred ? (real)(sums.first / length) : 0;
    real slope = (real)(sums.second / length);
    for (int64_t i = threadIdx.x; i < length; i += blockDim.x)
      out[row * length + i] =
          (weighted(i) - shift - normalOf(x[i], mean, inverse) * slope) * inverse;
  });
}

} // namespace

bool layerNorm(const THTensor *out, const THLayerNorm *norm) {
  Work work(out->device);
  FOR_FLOATING(out, normalise)(work, out, norm);
  return work.finish();
}

bool layerNormGrad(const THTensor *gradX, const THTensor *gradWeight, const THTensor *gradBias,
                   const THTensor *gradOut, const THLayerNorm *norm) {
  Work work(gradX->device);
  FOR_FLOATING(gradX, differentiate)(work, gradX, gradWeight, gradBias, gradOut, norm);
  return work.finish();
}

} // namespace thc
