/* From the type of a tensor to the instance of a template. All of it follows from dtypes.def. */
#pragma once

#include <type_traits>

#include "runtime/runtime.h"

namespace thc {

/* Stands for half and bfloat16 alike, so one instance serves both: see elements.cuh. */
struct Narrow;

template <THDtype dtype, typename Plain>
using ElementOf = std::conditional_t<(TH_NARROW_TYPES >> dtype & 1) != 0, Narrow, Plain>;

/* The type in which a kernel works on elements of type T. */
template <typename T>
using Computed = std::conditional_t<std::is_same_v<T, Narrow>, float, T>;

/* A set of types has a bit for each. */
enum : unsigned {
  ALL_TYPES = (1u << TH_DTYPE_COUNT) - 1,
  FLOATING_TYPES = TH_FLOATING_TYPES,
  PLAIN_TYPES = ALL_TYPES & ~(unsigned)TH_NARROW_TYPES,
};

inline void refuseType(THDtype dtype) {
  TH_setError(TH_INVALID, "the CUDA back end cannot do this in the type %s", TH_dtypeName(dtype));
}

/* Calls visit((T *)nullptr) with the T of `dtype`, or fails if that is not among `types`. */
template <unsigned types, typename Visit>
void withElement(THDtype dtype, Visit visit) {
#define TH_DTYPE(ID, Name, element, ...)     \
  if constexpr ((types >> TH_##ID & 1) != 0) \
    if (dtype == TH_##ID) return visit((ElementOf<TH_##ID, element> *)nullptr);
#include "TH/dtypes.def"
  refuseType(dtype);
}

/* The same with an unsigned T of its size, for a kernel that only moves elements. */
template <typename Visit>
void withBits(THDtype dtype, Visit visit) {
  switch (TH_dtypeSize(dtype)) {
    case 1: return visit((uint8_t *)nullptr);
    case 2: return visit((uint16_t *)nullptr);
    case 4: return visit((uint32_t *)nullptr);
    case 8: return visit((uint64_t *)nullptr);
    default: refuseType(dtype);
  }
}

} // namespace thc

/* FOR_ANY(x, f)(arguments) calls the instance of the function template f for the type of x. */
#define FOR_ANY(x, f) INSTANCE(withElement<ALL_TYPES>, x, f)
#define FOR_FLOATING(x, f) INSTANCE(withElement<FLOATING_TYPES>, x, f)
#define FOR_SIZE(x, f) INSTANCE(withBits, x, f)

/* For a kernel that narrow types do not have. */
#define FOR_PLAIN(x, f) INSTANCE(withElement<PLAIN_TYPES>, x, f)
#define FOR_PLAIN_FLOATING(x, f) INSTANCE(withElement<(PLAIN_TYPES & FLOATING_TYPES)>, x, f)

#define INSTANCE(with, x, f)                                                                     \
  [&](auto &&...arguments) {                                                                     \
    with((x)->dtype, [&](auto *tag) { f<std::remove_pointer_t<decltype(tag)>>(arguments...); }); \
  }
