/* The distances between all pairs of rows. A thread makes one result, and y is laid out so that
 * neighbouring threads read neighbouring elements. */
#include "kernels/launch.cuh"

namespace thc {
namespace {

template <typename real>
struct Gaps {
  static INLINE real power(real x, real y) { return pow(x, y); }
#define TH_DISTANCE static INLINE
#include "formulas/distance.h"
};

template <typename real>
void measure(Work &work, const THTensor *out, const THTensor *x, const THTensor *y, real p) {
  using G = Gaps<real>;
  int64_t rows = x->size[1], columns = y->size[1], width = x->size[2];
  THTensor turned = transposed(*y, 1, 2);
  const real *xs = work.elements<real>(x), *ys = work.elements<real>(&turned);
  real *distances = dataOf<real>(out);
  forEach(work, TH_count(out), [=] __device__(int64_t at) {
    int64_t row = at / columns;
    const real *own = xs + row * width, *other = ys + row / rows * width * columns + at % columns;
    auto order = G::orderOf(p);
    real total = 0;
    for (int64_t k = 0; k < width; k++)
      total = G::withGap(order, total, own[k] - other[k * columns], p);
    distances[at] = G::isExtreme(order, total)
                        ? G::rescaledDistance(order, own, other, columns, width, p)
                        : G::rootOf(order, total, p);
  });
}

template <typename real>
void differentiate(Work &work, const THTensor *gradX, const THTensor *gradOut, const THTensor *out,
                   const THTensor *x, const THTensor *y, real p) {
  using G = Gaps<real>;
  int64_t rows = x->size[1], columns = y->size[1], width = x->size[2];
  const real *xs = work.elements<real>(x), *ys = work.elements<real>(y);
  const real *gs = work.elements<real>(gradOut), *distances = work.elements<real>(out);
  real *grads = dataOf<real>(gradX);
  forEach(work, TH_count(gradX), [=] __device__(int64_t at) {
    int64_t row = at / width, first = row * columns;
    const real *other = ys + row / rows * columns * width + at % width;
    auto order = G::orderOf(p);
    real sum = 0;
    for (int64_t j = 0; j < columns; j++)
      sum += G::gapGrad(order, gs[first + j], xs[at] - other[j * width], distances[first + j], p);
    grads[at] = sum;
  });
}

} // namespace

bool distances(const THTensor *out, const THTensor *x, const THTensor *y, double p) {
  Work work(out->device);
  FOR_PLAIN_FLOATING(out, measure)(work, out, x, y, p);
  return work.finish();
}

bool distancesGrad(const THTensor *gradX, const THTensor *gradOut, const THTensor *out,
                   const THTensor *x, const THTensor *y, double p) {
  Work work(gradX->device);
  FOR_PLAIN_FLOATING(gradX, differentiate)(work, gradX, gradOut, out, x, y, p);
  return work.finish();
}

} // namespace thc
