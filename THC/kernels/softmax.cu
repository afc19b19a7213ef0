#include "kernels/loop.cuh"
#include "kernels/softmax.cuh"

namespace thc {
namespace {

template <typename T, typename Team>
struct Softmax {
  using real = Computed<T>;
  Loop<2> slices;
  Target<T> out;
  Source<T> x;
  int64_t length, outStep, xStep;
  bool logarithm;

  INLINE void operator()(int64_t n) const {
    Run<2> slice = slices[n];
    auto at = [&](int64_t i) { return x[slice.at[1] + i * xStep]; };
    real top = topOf<Team, real>(length, at), sum = sumOfExponentials<Team>(length, top, at);
    real finish = logarithm ? log(sum) : 1 / sum;
    for (int64_t i = Team::first(); i < length; i += Team::step())
      out[slice.at[0] + i * outStep] = logarithm ? at(i) - top - finish : exp(at(i) - top) * finish;
  }
};

template <typename T, typename Team>
Softmax<T, Team> softmaxOf(const THTensor *out, const THTensor *x, int dim, bool logarithm) {
  return {elementsOf(heads(*out, dim).shape, {out, x}),
          targetOf<T>(out),
          sourceOf<T>(x),
          x->size[dim],
          out->stride[dim],
          x->stride[dim],
          logarithm};
}

/* Where slices lie side by side, a thread for each reads memory in order. */
template <typename T>
void softmaxAs(const Work &work, const THTensor *out, const THTensor *x, int dim, bool logarithm) {
  int64_t length = x->size[dim], slices = TH_count(x) / length;
  if (length <= RUN || out->stride[dim] >= WARP)
    forEach(work, slices, softmaxOf<T, OneThread>(out, x, dim, logarithm));
  else
    forEachRow(work, slices, length, softmaxOf<T, WholeBlock>(out, x, dim, logarithm));
}

template <typename T>
void differentiate(const Work &work, const THTensor *gradX, const THTensor *gradOut,
                   const THTensor *result, bool logarithm) {
  using real = Computed<T>;
  int dim = gradX->dim - 1;
  Loop<3> rows = elementsOf(heads(*gradX, dim).shape, {gradX, gradOut, result});
  Target<T> out = targetOf<T>(gradX);
  Source<T> gs = sourceOf<T>(gradOut), ys = sourceOf<T>(result);
  int64_t length = gradX->size[dim], step = gradX->stride[dim];
  int64_t gStep = gradOut->stride[dim], yStep = result->stride[dim];
  forEachRow(work, rows.count, length, [=] __device__(int64_t n) {
    Run<3> row = rows[n];
    Source<T> g = gs + row.at[1], y = ys + row.at[2];
    double sum = 0;
    for (int64_t i = threadIdx.x; i < length; i += blockDim.x)
      sum += logarithm ? g[i * gStep] : strongProduct(g[i * gStep], y[i * yStep]);
    real total = (real)acrossBlock(sum, Plus());
    for (int64_t i = threadIdx.x; i < length; i += blockDim.x)
      out[row.at[0] + i * step] = logarithm
                                      ? g[i * gStep] - strongProduct<real>(exp(y[i * yStep]), total)
                                      : strongProduct(g[i * gStep] - total, y[i * yStep]);
  });
}

} // namespace

bool softmax(const THTensor *out, const THTensor *x, int dim, bool log) {
  Work work(out->device);
  FOR_FLOATING(out, softmaxAs)(work, out, x, dim, log);
  return work.finish();
}

bool softmaxGrad(const THTensor *gradX, const THTensor *gradOut, const THTensor *y, bool log) {
  Work work(gradX->device);
  FOR_FLOATING(gradX, differentiate)(work, gradX, gradOut, y, log);
  return work.finish();
}

} // namespace thc
