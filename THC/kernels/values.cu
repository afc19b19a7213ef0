/* Checks of labels and probabilities, which would otherwise make a training step wait. */
#include "kernels/loop.cuh"

namespace thc {
namespace {

template <typename T>
void checkAs(const Work &work, const THTensor *x, THValueRule rule) {
  Source<T> data = sourceOf<T>(x);
  Fault *fault = faultOf(work.device);
  Fault::Kind kind = rule.labels ? Fault::LABEL : Fault::PROBABILITY;
  if (rule.whole) kind = rule.labels ? Fault::FRACTIONAL_LABEL : Fault::FRACTIONAL_NUMBER;
  int64_t first = TH_toInteger(rule.first), last = TH_toInteger(rule.last);
  forEach(work, elementsOf(x->shape, {x}), [=] __device__(const Run<1> &e) {
    double value = (double)data[e.at[0]];
    bool right = rule.whole ? value - trunc(value) == 0 : value >= rule.first && value <= rule.last;
    if (!right) report(fault, kind, value, last, first);
  });
}

} // namespace

bool checkValues(const THTensor *x, const THValueRule *rule) {
  Work work(x->device);
  FOR_ANY(x, checkAs)(work, x, *rule);
  return work.finish();
}

} // namespace thc
