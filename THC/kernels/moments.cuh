#pragma once

#include "kernels/reduction.cuh"

namespace thc {

/* Calls note(offset, mean, variance) for each slice of x that has one element in `results`, with
 * that element's offset. One pass gives both: measured from the slice's first element, a large
 * common offset costs no digits. */
template <typename real, typename Note>
void measure(Work &work, const THTensor &x, const THTensor &results, Note note) {
  const real *data = dataOf<real>(&x);
  double count = (double)(TH_count(&x) / TH_count(&results));
  THTensor firsts = x;
  firsts.shape = results.shape;
  auto fold = [=] __device__(const Run<3> &run) {
    Pack<real> d = load(data, run, 0);
    real first = data[run.at[1]];
    FOR_RUN (j) d[j] -= first;
    return sumAndDot(d, d, run.length);
  };
  auto finish = [=] __device__(const Run<3> &place, Sums sums) {
    double shift = sums.first / count, variance = sums.second / count - shift * shift;
    note(place.at[2], data[place.at[1]] + shift, variance < 0 ? 0 : variance);
  };
  reduceWith(work, reductionOf(work, results.shape, {&x, &firsts, &results}), Sums{}, fold, Plus(),
             finish);
}

} // namespace thc
