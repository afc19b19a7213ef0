/* An optimizer's step. One launch takes many parameters, whose addresses travel as its argument. */
#include "formulas/update.h"
#include "kernels/loop.cuh"

namespace thc {
namespace {

constexpr int TENSORS = TH_UPDATE_TENSORS, MOST_SETS = 64;

template <typename real>
struct Rules {
#define TH_RULE static __host__ __device__ __forceinline__
#include "formulas/rules.h"
};

template <typename real>
struct Step {
  THUpdateRule rule;
  typename Rules<real>::RuleNumbers numbers;
  unsigned written; /* bit i for tensor i */

  static Step of(const THUpdate *how) {
    return {how->rule, Rules<real>::ruleNumbers(how), 1 | TH_updateUse(how->rule).written << 2};
  }

  /* The rule's set of tensors becomes a constant, so that the state stays in registers. */
  template <unsigned set>
  INLINE void applyTo(Pack<real> (&v)[TENSORS], unsigned given) const {
    if constexpr (set < 7)
      if (set != given) return applyTo<set + 1>(v, given);
    auto k = numbers;
    FOR_RUN (j) {
      v[0][j] = Rules<real>::applyRule(rule, &k, v[0][j], v[1][j], set & 1 ? &v[2][j] : nullptr,
                                       set & 2 ? &v[3][j] : nullptr, set & 4 ? &v[4][j] : nullptr);
    }
  }

  INLINE void operator()(real *const (&data)[TENSORS], const Run<TENSORS> &run) const {
    Pack<real> v[TENSORS];
#pragma unroll
    for (int i = 0; i < TENSORS; i++) v[i] = loadOr(0, data[i], run, i);
    applyTo<0>(v, (data[2] ? 1 : 0) | (data[3] ? 2 : 0) | (data[4] ? 4 : 0));
#pragma unroll
    for (int i = 0; i < TENSORS; i++)
      if (data[i] && written >> i & 1) store(data[i], run, i, v[i]);
  }
};

/* Sets whose tensors are dense and alike, taken end to end. */
template <typename real>
struct Batch {
  Step<real> step;
  int count;
  real *data[MOST_SETS][TENSORS];
  int64_t length[MOST_SETS], firstRun[MOST_SETS + 1];

  void add(THTensor *const *set) {
    for (int i = 0; i < TENSORS; i++) data[count][i] = dataOf<real>(set[i]);
    length[count] = TH_count(set[0]);
    firstRun[count + 1] = firstRun[count] + TH_ceilDiv(length[count], RUN);
    count++;
  }

  INLINE void operator()(int64_t i) const {
    int set = 0;
    for (int leap = MOST_SETS / 2; leap > 0; leap /= 2)
      if (set + leap < count && firstRun[set + leap] <= i) set += leap;
    int64_t at = (i - firstRun[set]) * RUN;
    Run<TENSORS> run = {
        {at, at, at, at, at}, {1, 1, 1, 1, 1}, (int)lesser<int64_t>(RUN, length[set] - at)};
    real *const tensors[] = {data[set][0], data[set][1], data[set][2], data[set][3], data[set][4]};
    step(tensors, run);
  }
};

bool liesAlike(THTensor *const *set) {
  for (int i = 1; i < TENSORS; i++)
    if (set[i] && !TH_sameLayout(set[i], set[0])) return false;
  return TH_isDense(set[0]);
}

template <typename real>
struct Strided {
  Step<real> step;
  real *data[TENSORS];

  INLINE void operator()(const Run<TENSORS> &run) const { step(data, run); }
};

template <typename real>
void stepStrided(const Work &work, const Step<real> &step, THTensor *const *set) {
  Strided<real> strided = {step};
  for (int i = 0; i < TENSORS; i++) strided.data[i] = dataOf<real>(set[i]);
  forEach(work, runsOf(set[0]->shape, {set[0], set[1], set[2], set[3], set[4]}), strided);
}

template <typename real>
void stepAll(const Work &work, const THUpdate *rule, THTensor *const *sets, int64_t count) {
  Batch<real> batch = {Step<real>::of(rule)};
  for (; count > 0; count--, sets += TENSORS) {
    if (liesAlike(sets))
      batch.add(sets);
    else
      stepStrided(work, batch.step, sets);
    if (batch.count == MOST_SETS || (count == 1 && batch.count > 0)) {
      forEach(work, batch.firstRun[batch.count], batch);
      batch.count = 0;
    }
  }
}

} // namespace

void updateAll(const THUpdate *rule, THTensor *const *tensors, int64_t count) {
  Work work(tensors[0]->device);
  FOR_PLAIN_FLOATING(tensors[0], stepAll)(work, rule, tensors, count);
  work.finish();
}

void update(const THUpdate *rule, THTensor *const *tensors) { updateAll(rule, tensors, 1); }

} // namespace thc
