/* The rows of pointwise.def. A kernel has them all behind one switch, on which every thread agrees
 * and which costs nothing beside the traffic to memory. A kernel for each row and type would be
 * five hundred, and could not run a program. */
#pragma once

#include "kernels/loop.cuh"

#define ROW_CASE(name, mask, expression)                               \
  case TH_ROW_##name:                                                  \
    FOR_RUN (j) {                                                      \
      [[maybe_unused]] real x = xs[j], y = ys[j], z = zs[j], m = mask; \
      out[j] = (real)(expression);                                     \
    }                                                                  \
    break;

#define MASK_OF_X 0
#define MASK_OF_X_A 0
#define MASK_OF_X_AB 0
#define MASK_OF_XY 0
#define MASK_OF_XY_A 0
#define MASK_OF_XY_AB 0
#define MASK_OF_XYZ 0
#define MASK_OF_XYZ_A 0
#define MASK_OF_XM_A y
#define MASK_OF_XYM z

#define ONLY_ANY(...) __VA_ARGS__
#define ONLY_QUOTIENT ONLY_ANY
#define ONLY_TEST ONLY_ANY
#define SPECIALISED static INLINE

namespace thc {

template <typename real>
struct FloatingRows {
#define REAL_IS_FLOATING
#define LIBM(name) name
#define EITHER(floating, integer) (floating)
#define ONLY_FLOATING ONLY_ANY
#define ONLY_INTEGER(...)
#include "kernels/rows.inc"
#undef REAL_IS_FLOATING
#undef EITHER
#undef ONLY_FLOATING
#undef ONLY_INTEGER

  static Number toNumber(double value) { return (real)value; }
};

template <typename real>
struct IntegerRows {
#define EITHER(floating, integer) (integer)
#define ONLY_FLOATING(...)
#define ONLY_INTEGER ONLY_ANY
#include "kernels/rows.inc"

  static Number toNumber(double value) { return TH_toInteger(value); }
};

template <typename real>
using Rows =
    std::conditional_t<std::is_floating_point_v<real>, FloatingRows<real>, IntegerRows<real>>;

} // namespace thc
