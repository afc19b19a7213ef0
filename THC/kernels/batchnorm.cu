/* Batch normalisation in any layout, with a residual and a ReLU within the same passes. */
#include <float.h>

#include "kernels/moments.cuh"

namespace thc {
namespace {

/* The vectors that have an element for each channel. */
template <typename real>
struct Channels {
  const real *weight, *bias, *mean, *variance;
  real epsilon;

  INLINE real inverseOf(real v) const { return rsqrt(v + epsilon); }
};

template <typename real>
Channels<real> channelsOf(const THBatchNorm &norm) {
  return {dataOf<real>(norm.weight), dataOf<real>(norm.bias), dataOf<real>(norm.mean),
          dataOf<real>(norm.variance), (real)norm.epsilon};
}

/* The call with vectors that are contiguous and not narrow, which lie in `vectors`. */
THBatchNorm packed(Work &work, THBatchNorm norm, THTensor (&vectors)[4]) {
  THTensor *next = vectors;
  for (const THTensor **vector : {&norm.weight, &norm.bias, &norm.mean, &norm.variance})
    if (*vector) *vector = &(*next++ = work.computed(**vector));
  return norm;
}

/* Offsets that are the channel's number, with the shape of x's statistics. */
THTensor channelNumbers(const THTensor *x) {
  THTensor numbers = indexAlong(x->shape, 1);
  for (int d = 0; d < x->dim; d++)
    if (d != 1) numbers.size[d] = 1;
  return numbers;
}

template <typename real>
struct NoteMoments {
  real *mean, *variance, *inverse, *runningMean, *runningVariance;
  double kept, meanShare, varianceShare;

  static NoteMoments of(const THBatchNorm &norm) {
    THAverages a = norm.averages ? *norm.averages : THAverages{};
    return {dataOf<real>(norm.mean),
            dataOf<real>(norm.variance),
            dataOf<real>(a.inverse),
            dataOf<real>(a.mean),
            dataOf<real>(a.variance),
            a.kept,
            a.meanShare,
            a.varianceShare};
  }

  /* An infinite variance would stay in a running average for good. */
  INLINE void operator()(int64_t c, Moments m) const {
    constexpr double largest = sizeof(real) > 4 ? DBL_MAX : FLT_MAX;
    mean[c] = (real)m.mean, variance[c] = (real)(m.variance > largest ? largest : m.variance);
    if (!inverse) return;
    inverse[c] = (real)m.inverse;
    runningMean[c] = (real)(kept * runningMean[c] + meanShare * mean[c]);
    runningVariance[c] = (real)(kept * runningVariance[c] + varianceShare * variance[c]);
  }
};

template <typename T>
void normalise(Work &work, const THTensor *result, const THBatchNorm &norm, bool measuring) {
  using real = Computed<T>;
  THTensor numbers = channelNumbers(norm.x);
  if (measuring) measure<T>(work, *norm.x, numbers, norm.epsilon, NoteMoments<real>::of(norm));
  Channels<real> c = channelsOf<real>(norm);
  Target<T> out = targetOf<T>(result);
  Source<T> x = sourceOf<T>(norm.x), residual = sourceOf<T>(norm.residual);
  bool relu = norm.relu;
  enum { OUT, X, RESIDUAL, C };
  forEachPack<C>(
      work, runsOf(result->shape, {result, norm.x, norm.residual, &numbers}),
      [=] __device__(const Run<4> &run) {
        Pack<real> y = load(x, run, X), added = loadOr(0, residual, run, RESIDUAL);
        Pack<real> mean = load(c.mean, run, C), variance = load(c.variance, run, C);
        Pack<real> weight = loadOr(1, c.weight, run, C), bias = loadOr(0, c.bias, run, C);
        FOR_RUN (j) {
          y[j] = (y[j] - mean[j]) * (weight[j] * c.inverseOf(variance[j])) + bias[j] + added[j];
          if (relu && y[j] <= 0) y[j] = 0;
        }
        store(out, run, OUT, y);
      });
}

/* The first operands of both passes of the gradient. */
enum { X, GRAD_OUT, RESULT, OWN };

template <typename T>
struct Backward {
  using real = Computed<T>;
  Source<T> x, gradOut, result;

  /* The gradient, back through the ReLU if there is one, and x. */
  template <int N>
  INLINE Pack<Pair<real>> operator()(const Run<N> &run) const {
    Pack<real> y = loadOr(1, result, run, RESULT), g = load(gradOut, run, GRAD_OUT);
    FOR_RUN (j) g[j] = y[j] <= 0 ? 0 : g[j];
    return paired(g, load(x, run, X));
  }
};

template <typename real>
struct SumAndDotAround {
  real mean;

  INLINE Sums operator()(Pack<Pair<real>> terms, int length) const {
    FOR_RUN (j) terms[j].second -= mean;
    return SumAndDot()(terms, length);
  }
};

template <typename T>
void differentiate(Work &work, THTensor *const grads[4], const THTensor *gradOut,
                   const THTensor *result, const THBatchNorm &norm, bool measured) {
  using real = Computed<T>;
  Backward<T> read = {sourceOf<T>(norm.x), sourceOf<T>(gradOut), sourceOf<T>(result)};
  Channels<real> c = channelsOf<real>(norm);
  Target<T> ofX = targetOf<T>(grads[0]), ofResidual = targetOf<T>(grads[3]);
  real *ofWeight = dataOf<real>(grads[1]), *ofBias = dataOf<real>(grads[2]);
  THTensor numbers = channelNumbers(norm.x);
  auto foldFor = [=] __device__(const Run<4> &place) {
    return SumAndDotAround<real>{c.mean[place.at[OWN]]};
  };
  auto finish = [=] __device__(const Run<4> &place, Sums sums) {
    int64_t channel = place.at[OWN];
    ofBias[channel] = (real)sums.first;
    ofWeight[channel] = (real)(sums.second * c.inverseOf(c.variance[channel]));
  };
  reduceWith<OWN>(work, reductionOf(numbers.shape, {norm.x, gradOut, result, &numbers}), Sums{},
                  read, foldFor, Plus(), finish);

  /* How much one element moves the statistics. */
  real influence = (real)((double)norm.x->size[1] / (double)TH_count(norm.x));
  enum { GRAD_X = OWN, GRAD_RESIDUAL, C };
  forEachPack<C>(work,
                 runsOf(norm.x->shape, {norm.x, gradOut, result, grads[0], grads[3], &numbers}),
                 [=] __device__(const Run<6> &run) {
                   Pack<Pair<real>> terms = read(run);
                   Pack<real> mean = load(c.mean, run, C), variance = load(c.variance, run, C);
                   Pack<real> weight = loadOr(1, c.weight, run, C), g;
                   Pack<real> sum = load(ofBias, run, C), dot = load(ofWeight, run, C);
                   FOR_RUN (j) g[j] = terms[j].first;
                   if (ofResidual) store(ofResidual, run, GRAD_RESIDUAL, g);
                   FOR_RUN (j) {
                     real inverse = c.inverseOf(variance[j]), centred = terms[j].second - mean[j];
                     if (measured) g[j] -= influence * (sum[j] + centred * inverse * dot[j]);
                     g[j] *= weight[j] * inverse;
                   }
                   store(ofX, run, GRAD_X, g);
                 });
}

} // namespace

bool batchNorm(const THTensor *out, const THBatchNorm *given, bool measure) {
  Work work(out->device);
  THTensor vectors[4];
  THBatchNorm norm = packed(work, *given, vectors);
  FOR_FLOATING(out, normalise)(work, out, norm, measure);
  return work.finish();
}

bool batchNormGrad(THTensor *const grads[4], const THTensor *gradOut, const THTensor *out,
                   const THBatchNorm *given, bool measured) {
  Work work(gradOut->device);
  THTensor vectors[4];
  THBatchNorm norm = packed(work, *given, vectors);
  FOR_FLOATING(gradOut, differentiate)(work, grads, gradOut, out, norm, measured);
  return work.finish();
}

} // namespace thc
