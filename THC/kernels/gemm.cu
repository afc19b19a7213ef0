/* Matrix products. cuBLAS takes the floating ones, and has none for these integers. */
#include "kernels/loop.cuh"
#include "kernels/softmax.cuh"
#include "libraries/libraries.h"

namespace thc {
namespace {

/* Unsigned arithmetic wraps around, so only the size of the type matters. */
template <typename T>
void multiplyIntegers(const Work &work, const THTensor *result, const THTensor *left,
                      const THTensor *right, const THTensor *added, double scale, double kept) {
  T *out = dataOf<T>(result);
  const T *a = dataOf<T>(left), *b = dataOf<T>(right), *c = dataOf<T>(added);
  THTensor rows = heads(*left, 2), columns = heads(*right, 1);
  int64_t depth = left->size[2], aStep = left->stride[2], bStep = right->stride[1];
  uint64_t alpha = TH_toInteger(scale), beta = TH_toInteger(kept);
  forEach(work, elementsOf(result->shape, {result, &rows, &columns, added}),
          [=] __device__(const Run<4> &e) {
            uint64_t sum = 0;
            for (int64_t k = 0; k < depth; k++)
              sum += (uint64_t)a[e.at[1] + k * aStep] * b[e.at[2] + k * bStep];
            out[e.at[0]] = (T)(alpha * sum + (c ? beta * c[e.at[3]] : 0));
          });
}

template <typename T, typename Out>
void mendInto(const Work &work, const THTensor *result, const THTensor *left, const THTensor *right,
              double alpha) {
  using real = Computed<T>;
  Target<Out> out = targetOf<Out>(result);
  Source<Out> held = sourceOf<Out>(result);
  Source<T> a = sourceOf<T>(left), b = sourceOf<T>(right);
  THTensor rows = heads(*left, 2), columns = heads(*right, 1);
  int64_t depth = left->size[2], aStep = left->stride[2], bStep = right->stride[1];
  forEach(work, runsOf(result->shape, {result, &rows, &columns}),
          [=] __device__(const Run<3> &run) {
            Pack<real> values = load(held, run, 0);
            FOR_RUN (j) {
              if (j >= run.length || values[j] == values[j]) continue;
              Run<3> e = elementOf(run, j);
              real sum = 0;
              for (int64_t k = 0; k < depth; k++)
                sum += strongProduct(a[e.at[1] + k * aStep], b[e.at[2] + k * bStep]);
              out[e.at[0]] = (real)alpha * sum;
            }
          });
}

/* Within THC, narrow factors may have a result of floats. */
template <typename T>
void mendAs(const Work &work, const THTensor *out, const THTensor *a, const THTensor *b,
            double alpha) {
  (out->dtype == a->dtype ? mendInto<T, T> : mendInto<T, Computed<T>>)(work, out, a, b, alpha);
}

} // namespace

void mendProduct(const THTensor *out, const THTensor *a, const THTensor *b, double alpha) {
  Work work(out->device);
  FOR_FLOATING(a, mendAs)(work, out, a, b, alpha);
  work.finish();
}

bool gemm(const THTensor *out, const THTensor *a, const THTensor *b, const THTensor *c,
          double alpha, double beta) {
  Work work(out->device);
  if (TH_isFloating(out->dtype))
    multiplyFloating(work, *out, *a, *b, c, alpha, beta);
  else
    FOR_SIZE(out, multiplyIntegers)(work, out, a, b, c, alpha, beta);
  return work.finish();
}

} // namespace thc
