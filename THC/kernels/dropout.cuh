#pragma once

#include "kernels/launch.cuh"

#define SPECIALISED static INLINE
#include "formulas/fate.h"
#undef SPECIALISED

namespace thc {

/* What a dropout multiplies the element at each position by. */
template <typename real>
struct Dropout {
  const int64_t *key;
  int64_t step;
  int32_t firstKept;
  real scale;

  static Dropout of(const THDropout &how) {
    return {dataOf<int64_t>(how.key), how.key ? how.key->stride[0] : 0,
            TH_firstKept(how.probability), (real)TH_keptScale(how.probability)};
  }

  INLINE real operator()(uint64_t position) const {
    if (!key) return 1;
    uint64_t stretchKey = TH_stretchKey(key[0], key[step], position / TH_STRETCH);
    return TH_fate(position % TH_STRETCH, stretchKey) >= firstKept ? scale : 0;
  }
};

} // namespace thc
