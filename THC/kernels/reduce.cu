#include "kernels/accumulate.cuh"
#include "kernels/reduction.cuh"

namespace thc {
namespace {

template <typename real>
struct Fold {
  using Total = Wide<real>;
  Accumulate<real> merge;

  /* A sum, which is the usual kind, does not ask for its kind at each element. */
  INLINE Total operator()(const Pack<real> &values, int length) const {
    return merge.kind == TH_SUM ? by({TH_SUM}, values, length) : by(merge, values, length);
  }

  static INLINE Total by(Accumulate<real> merge, const Pack<real> &values, int length) {
    Total total = merge.of(values[0]);
    FOR_RUN (j) {
      if (j > 0 && j < length) total = merge(total, merge.of(values[j]));
    }
    return total;
  }
};

template <typename T>
void reduceAs(Work &work, THReduction kind, const THTensor *out, const THTensor *x) {
  using real = Computed<T>;
  using Total = Wide<real>;
  Accumulate<real> merge = {kind};
  Source<T> in = sourceOf<T>(x);
  Untyped result = Untyped::of(out);
  bool wide = out->dtype != x->dtype;
  auto read = [=] __device__(const Run<2> &run) { return load(in, run, 0); };
  auto finish = [=] __device__(const Run<2> &place, Total total) {
    if (wide)
      result.target<Total>()[place.at[1]] = total;
    else
      result.target<T>()[place.at[1]] = total;
  };
  reduceWith<std::is_floating_point_v<real>>(work, reductionOf(out->shape, {x, out}), merge.none(),
                                             read, Everywhere<Fold<real>>{{merge}}, merge, finish);
}

} // namespace

bool reduce(THReduction kind, const THTensor *out, const THTensor *x) {
  Work work(out->device);
  FOR_ANY(x, reduceAs)(work, kind, out, x);
  return work.finish();
}

} // namespace thc
