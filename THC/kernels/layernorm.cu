/* Layer normalisation. A block takes a row. */
#include "kernels/moments.cuh"
#include "kernels/row.cuh"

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
  forEachHeldRow(work, result->size[0], length, [=] __device__(int64_t row) {
    auto pieces = piecesOf(length, row * length);
    Held<T> held(pieces, xs, row * length);
    auto meanAround = [&](real centre, bool squared) {
      return pieces.template sum<double>([&](Piece piece) {
        Pack<real> x = held[piece];
        FOR_RUN (j) x[j] -= centre;
        return sumOver(piece, [&](int j) { return squared ? x[j] * x[j] : x[j]; });
      }) / length;
    };
    real origin = xs[row * length]; /* from there, a large common offset costs no digits */
    real mean = centred ? (real)(origin + meanAround(origin, false)) : 0;
    real inverse = 1 / sqrt((real)(meanAround(mean, true) + epsilon));
    if (!(inverse > 0 && inverse < INFINITY && zoomFor<real>(inverse) == 1)) {
      Moments m = measureSlowly<T>(xs + row * length, length, centred, epsilon);
      mean = (real)m.mean, inverse = (real)m.inverse;
    }
    pieces.forEach([&](Piece piece) {
      Pack<real> x = held[piece];
      Pack<real> w = loadOr(1, weight, piece.in(), 0), b = loadOr(0, bias, piece.in(), 0);
      FOR_RUN (j) x[j] = normalOf(x[j], mean, inverse) * w[j] + b[j];
      store(out, piece.in(row * length), 0, x);
    });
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
  enum { X, GRAD_OUT, ROW, COLUMN };
  auto read = [=] __device__(const Run<4> &run) {
    Pack<real> normal = load(xs, run, X), g = load(gs, run, GRAD_OUT);
    FOR_RUN (j) {
      const real *ofRow = means + elementOf(run, j).at[ROW];
      normal[j] = normalOf(normal[j], ofRow[0], ofRow[1]);
    }
    return paired(g, normal);
  };
  auto finish = [=] __device__(const Run<4> &place, Sums sums) {
    ofBias[place.at[COLUMN]] = (real)sums.first;
    ofWeight[place.at[COLUMN]] = (real)sums.second;
  };
  reduceWith<2>(work, reductionOf(heads(x, 0).shape, {&x, &gradOut, &perRow, gradWeight}), Sums{},
                read, Everywhere<SumAndDot>(), Plus(), finish);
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
  forEachHeldRow(work, gradX->size[0], length, [=] __device__(int64_t row) {
    auto pieces = piecesOf(length, row * length);
    Held<T> heldX(pieces, xs, row * length), heldG(pieces, gs, row * length);
    real mean = moments[2 * row], inverse = moments[2 * row + 1];
    auto weightedAndNormal = [&](Piece piece) {
      Pack<real> x = heldX[piece], g = heldG[piece], w = loadOr(1, weight, piece.in(), 0);
      FOR_RUN (j) g[j] *= w[j], x[j] = normalOf(x[j], mean, inverse);
      return paired(g, x);
    };
    Sums sums = pieces.template sum<Sums>(
        [&](Piece piece) { return SumAndDot()(weightedAndNormal(piece), piece.length); });
    real shift = centred ? (real)(sums.first / length) : 0;
    real slope = (real)(sums.second / length);
    pieces.forEach([&](Piece piece) {
      Pack<Pair<real>> terms = weightedAndNormal(piece);
      Pack<real> g;
      FOR_RUN (j) g[j] = (terms[j].first - shift - terms[j].second * slope) * inverse;
      store(out, piece.in(row * length), 0, g);
    });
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
