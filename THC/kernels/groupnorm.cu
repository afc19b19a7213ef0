/* Group normalisation, with or without a SiLU, on contiguous or channels-last tensors. */
#include "kernels/moments.cuh"

namespace thc {
namespace {

/* Tensors are viewed with these four dimensions. A member is a channel of a group. */
enum { SAMPLE, GROUP, MEMBER, PLACE };

THShape groupedShape(const THGroupNorm *norm) {
  const THTensor *x = norm->x;
  int64_t groups = norm->moments->size[1];
  return shapeOf({x->size[0], groups, x->size[1] / groups, TH_product(&x->shape, 2, x->dim)});
}

/* x, copied first unless it is laid out as `result` is. */
THTensor grouped(Work &work, const THTensor *x, const THTensor *result, const THShape &shape) {
  THTensor view = reshaped(work.laidOutLike(*x, *result), shape);
  if (!TH_isContiguous(result)) {
    view.stride[GROUP] = shape.size[MEMBER];
    view.stride[MEMBER] = 1;
    view.stride[PLACE] = result->size[1];
  }
  return view;
}

/* Offsets that count along some of the dimensions. */
THTensor counting(THShape shape, std::initializer_list<int> others) {
  for (int d : others) shape.size[d] = 1;
  return contiguousLayout(shape);
}

/* The first operands of every pass: x, the number of its group among all samples', its channel. */
enum { X, WHICH, CHANNEL, REST };

template <typename T>
struct Norm {
  using real = Computed<T>;
  Source<T> x;
  const real *weight, *bias;
  const Pair<real> *moments;
  bool silu;

  template <int N>
  INLINE Pair<real> momentsAt(const Run<N> &run, int j) const {
    return moments[run.at[WHICH] + (j < run.length ? j * run.step[WHICH] : 0)];
  }

  template <int N>
  INLINE Pack<real> normal(const Run<N> &run) const {
    Pack<real> values = load(x, run, X);
    FOR_RUN (j) values[j] = normalOf(values[j], momentsAt(run, j).first, momentsAt(run, j).second);
    return values;
  }

  template <int N>
  INLINE Pack<real> affine(const Run<N> &run, Pack<real> values) const {
    Pack<real> w = loadOr(1, weight, run, CHANNEL), b = loadOr(0, bias, run, CHANNEL);
    FOR_RUN (j) values[j] = values[j] * w[j] + b[j];
    return values;
  }

  /* The gradient, which is laid out as x, back through the SiLU if there is one. */
  template <int N>
  INLINE Pack<real> gradient(Source<T> gradOut, const Run<N> &run,
                             const Pack<real> &normals) const {
    Pack<real> g = load(gradOut, run, X);
    if (!silu) return g;
    Pack<real> y = affine(run, normals);
    FOR_RUN (j) {
      real gate = 1 / (1 + exp(-y[j]));
      g[j] *= gate * (1 + y[j] * (1 - gate));
    }
    return g;
  }
};

template <typename T>
Norm<T> normOf(Work &work, const THTensor &x, const THGroupNorm *norm) {
  using real = Computed<T>;
  return {sourceOf<T>(&x), work.elements<real>(norm->weight), work.elements<real>(norm->bias),
          work.elements<Pair<real>>(norm->moments), norm->silu};
}

template <typename real>
struct NoteMoments {
  Pair<real> *moments;
  INLINE void operator()(int64_t which, Moments m) const {
    moments[which] = {(real)m.mean, (real)m.inverse};
  }
};

template <typename T>
void normalise(Work &work, const THTensor *result, const THGroupNorm *norm) {
  using real = Computed<T>;
  THShape shape = groupedShape(norm);
  THTensor x = grouped(work, norm->x, result, shape);
  THTensor which = counting(shape, {MEMBER, PLACE}), channel = counting(shape, {SAMPLE, PLACE});
  Norm<T> n = normOf<T>(work, x, norm);
  Target<T> out = targetOf<T>(result);
  measure<T>(work, x, which, norm->epsilon, NoteMoments<real>{dataOf<Pair<real>>(norm->moments)});
  forEach(work, runsOf(shape, {&x, &which, &channel}), [=] __device__(const Run<REST> &run) {
    Pack<real> y = n.affine(run, n.normal(run));
    FOR_RUN (j) y[j] = n.silu ? y[j] / (1 + exp(-y[j])) : y[j];
    store(out, run, X, y);
  });
}

/* From the sums of each plane: the gradients of the weight and the bias, and for each group the
 * means of the weighted gradient and of its product with the normal values. */
template <typename real>
void joinPlanes(const Work &work, const Sums *planes, const THShape &shape, const real *weight,
                THTensor *const grads[3], Pair<real> *means) {
  int64_t samples = shape.size[SAMPLE], groups = shape.size[GROUP], members = shape.size[MEMBER];
  int64_t channels = groups * members, count = members * shape.size[PLACE];
  real *ofWeight = dataOf<real>(grads[1]), *ofBias = dataOf<real>(grads[2]);
  forEach(work, channels, [=] __device__(int64_t c) {
    Sums sums = {};
    for (int64_t n = 0; n < samples; n++) sums = sums + planes[n * channels + c];
    ofBias[c] = (real)sums.first;
    ofWeight[c] = (real)sums.second;
  });
  forEach(work, samples * groups, [=] __device__(int64_t which) {
    Sums sums = {};
    for (int64_t plane = which * members; plane < (which + 1) * members; plane++) {
      double w = weight ? weight[plane % channels] : 1;
      sums = sums + Sums{w * planes[plane].first, w * planes[plane].second};
    }
    means[which] = {(real)(sums.first / count), (real)(sums.second / count)};
  });
}

template <typename T>
void differentiate(Work &work, THTensor *const grads[3], const THTensor *gradOut,
                   const THGroupNorm *norm) {
  using real = Computed<T>;
  THShape shape = groupedShape(norm);
  THTensor x = grouped(work, norm->x, grads[0], shape), g = grouped(work, gradOut, grads[0], shape);
  THTensor which = counting(shape, {MEMBER, PLACE}), channel = counting(shape, {SAMPLE, PLACE});
  THTensor plane = counting(shape, {PLACE});
  Norm<T> n = normOf<T>(work, x, norm);
  Source<T> gs = sourceOf<T>(&g);
  Target<T> out = targetOf<T>(grads[0]);
  Sums *planes = work.array<Sums>(TH_count(&plane));
  Pair<real> *means = work.array<Pair<real>>(TH_count(&which));
  auto read = [=] __device__(const Run<REST + 1> &run) {
    Pack<real> normal = n.normal(run);
    return paired(n.gradient(gs, run, normal), normal);
  };
  auto finish = [=] __device__(const Run<REST + 1> &place, Sums sums) {
    planes[place.at[REST]] = sums;
  };
  reduceWith<0>(work, reductionOf(plane.shape, {&x, &which, &channel, &plane}), Sums{}, read,
                Everywhere<SumAndDot>(), Plus(), finish);
  joinPlanes(work, planes, shape, n.weight, grads, means);
  forEach(work, runsOf(shape, {&x, &which, &channel}), [=] __device__(const Run<REST> &run) {
    Pack<real> normal = n.normal(run), d = n.gradient(gs, run, normal);
    Pack<real> weight = loadOr(1, n.weight, run, CHANNEL);
    FOR_RUN (j) {
      Pair<real> mean = means[run.at[WHICH] + (j < run.length ? j * run.step[WHICH] : 0)];
      d[j] = (d[j] * weight[j] - mean.first - normal[j] * mean.second) * n.momentsAt(run, j).second;
    }
    store(out, run, X, d);
  });
}

} // namespace

bool groupNorm(const THTensor *out, const THGroupNorm *norm) {
  Work work(out->device);
  FOR_FLOATING(out, normalise)(work, out, norm);
  return work.finish();
}

bool groupNormGrad(THTensor *const grads[3], const THTensor *gradOut, const THGroupNorm *norm) {
  Work work(gradOut->device);
  FOR_FLOATING(gradOut, differentiate)(work, grads, gradOut, norm);
  return work.finish();
}

} // namespace thc
