#include "kernels/accumulate.cuh"
#include "kernels/reduction.cuh"

namespace thc {
namespace {

template <typename T>
void reduceAs(Work &work, THReduction kind, const THTensor *out, const THTensor *x) {
  using real = Computed<T>;
  using Total = Wide<real>;
  Accumulate<real> merge = {kind};
  Source<T> in = sourceOf<T>(x);
  Untyped result = Untyped::of(out);
  bool wide = out->dtype != x->dtype;
  auto read = [=] __device__(const Run<2> &run) { return load(in, run, 0); };
  auto fold = [=] __device__(const Pack<real> &values, int length) {
    Total total = merge.of(values[0]);
    FOR_RUN (j) {
      if (j > 0 && j < length) total = merge(total, merge.of(values[j]));
    }
    return total;
  };
  auto finish = [=] __device__(const Run<2> &place, Total total) {
    if (wide)
      result.target<Total>()[place.at[1]] = total;
    else
      result.target<T>()[place.at[1]] = total;
  };
  reduceWith(work, reductionOf(work, out->shape, {x, out}), merge.none(), read, fold, merge,
             finish);
}

} // namespace

bool reduce(THReduction kind, const THTensor *out, const THTensor *x) {
  Work work(out->device);
  FOR_ANY(x, reduceAs)(work, kind, out, x);
  return work.finish();
}

} // namespace thc
