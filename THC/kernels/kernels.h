/* The entries of TH's core/backend.h, under their names there. */
#pragma once

#include <type_traits>

#include "core/backend.h"
#include "runtime/work.h"

/* clang-format off */
#define THC_STORAGE_KERNELS(f) f(copy) f(fill)
#define THC_NUMBER_KERNELS(f) \
  f(pointwise) f(reduce) f(scan) f(sort) f(gather) f(scatter) f(checkValues) f(random) f(gemm)
#define THC_FLOATING_KERNELS(f)                                                           \
  f(convolution) f(convolutionInputGrad) f(convolutionWeightGrad) f(pool) f(poolGrad)     \
  f(batchNorm) f(batchNormGrad) f(layerNorm) f(layerNormGrad) f(softmax) f(softmaxGrad)   \
  f(dropout) f(attention) f(attentionGrad) f(mendProduct) f(update) f(updateAll)
#define THC_FUSED_KERNELS(f) f(groupNorm) f(groupNormGrad) f(program)

namespace thc {

#define DECLARE(name) std::remove_pointer_t<decltype(THKernels::name)> name;
THC_STORAGE_KERNELS(DECLARE)
THC_NUMBER_KERNELS(DECLARE)
THC_FLOATING_KERNELS(DECLARE)
THC_FUSED_KERNELS(DECLARE)
#undef DECLARE
/* clang-format on */

/* Applies a row in place: x = row(x, y). y may be NULL. */
inline void applyTo(const THTensor &x, THRow row, const THTensor *y, double a = 0, double b = 0) {
  THTensor *const operands[] = {const_cast<THTensor *>(&x), const_cast<THTensor *>(y), nullptr};
  pointwise(row, &x, operands, a, b);
}

} // namespace thc

/* The instance of a function template for the type of x. */
#define FOR_FLOATING(x, f) ((x)->dtype == TH_FLOAT ? f<float> : f<double>)
#define FOR_INTEGER(x, f)                \
  ((x)->dtype == TH_BYTE    ? f<uint8_t> \
   : (x)->dtype == TH_CHAR  ? f<int8_t>  \
   : (x)->dtype == TH_SHORT ? f<int16_t> \
   : (x)->dtype == TH_INT   ? f<int32_t> \
                            : f<int64_t>)
#define FOR_NUMBER(x, f) (TH_isFloating((x)->dtype) ? FOR_FLOATING(x, f) : FOR_INTEGER(x, f))

/* The same for a kernel that only moves elements, and so cares only about their size. */
#define FOR_SIZE(x, f)                           \
  (TH_dtypeSize((x)->dtype) == 1   ? f<uint8_t>  \
   : TH_dtypeSize((x)->dtype) == 2 ? f<uint16_t> \
   : TH_dtypeSize((x)->dtype) == 4 ? f<uint32_t> \
                                   : f<uint64_t>)
