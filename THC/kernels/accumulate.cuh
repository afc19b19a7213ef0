/* The kinds of THReduction, on the type in which they accumulate. */
#pragma once

#include "kernels/launch.cuh"

namespace thc {

template <typename real>
struct Accumulate {
  using Total = Wide<real>;
  static constexpr bool floating = std::is_floating_point_v<real>;
  THReduction kind;

  Total none() const {
    if (kind != TH_MAXIMUM && kind != TH_MINIMUM) return kind == TH_PRODUCT;
    if constexpr (floating)
      return kind == TH_MAXIMUM ? -INFINITY : INFINITY;
    else
      return kind == TH_MAXIMUM ? INT64_MIN : INT64_MAX;
  }

  INLINE Total of(real x) const { return kind == TH_SUM_OF_SQUARES ? (Total)x * (Total)x : x; }

  /* A NaN on either side wins. */
  INLINE Total operator()(Total a, Total b) const {
    using Signed = std::conditional_t<floating, double, int64_t>;
    if (kind == TH_MAXIMUM) return (Signed)a > (Signed)b || a != a ? a : b;
    if (kind == TH_MINIMUM) return (Signed)a < (Signed)b || a != a ? a : b;
    return kind == TH_PRODUCT ? a * b : a + b;
  }
};

} // namespace thc
