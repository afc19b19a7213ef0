#include "kernels/dropout.cuh"
#include "kernels/loop.cuh"

namespace thc {
namespace {

template <typename T>
void dropAs(const Work &work, const THTensor *out, const THTensor *x, const THDropout *how) {
  using real = Computed<T>;
  Target<T> to = targetOf<T>(out);
  Source<T> from = sourceOf<T>(x);
  auto factor = Dropout<real>::of(*how);
  THTensor positions = contiguousLayout(out->shape);
  forEach(work, runsOf(out->shape, {out, x, &positions}), [=] __device__(const Run<3> &run) {
    Pack<real> values = load(from, run, 1);
    FOR_RUN (j) values[j] *= factor(run.at[2] + j * run.step[2]);
    store(to, run, 0, values);
  });
}

} // namespace

bool dropout(const THTensor *out, const THTensor *x, const THDropout *how) {
  Work work(out->device);
  FOR_FLOATING(out, dropAs)(work, out, x, how);
  return work.finish();
}

} // namespace thc
