/* The entries of TH's core/backend.h, under their names there. */
#pragma once

#include "core/backend.h"
#include "kernels/types.h"
#include "runtime/work.h"

/* By the types that have them. The plain ones are those that narrow types leave to the engine. */
/* clang-format off */
#define THC_COMMON_KERNELS(f) \
  f(copy) f(fill) f(pointwise) f(reduce) f(scan) f(sort) f(gather) f(scatter) f(checkValues) f(gemm)
#define THC_PLAIN_KERNELS(f) f(random)
#define THC_FLOATING_KERNELS(f)                                                               \
  f(pool) f(poolGrad) f(batchNorm) f(batchNormGrad) f(layerNorm) f(layerNormGrad) f(groupNorm) \
  f(groupNormGrad) f(softmax) f(softmaxGrad) f(crossEntropy) f(crossEntropyGrad) f(dropout)   \
  f(program) f(quantizedLinear)
#define THC_PRODUCT_KERNELS(f)                                                                     \
  f(mendProduct) f(convolution) f(convolutionInputGrad) f(convolutionWeightGrad)                   \
  f(fusedConvolution) f(packedSize) f(packWeight) f(packedConvolution) f(attention) f(attentionGrad) \
  f(cell) f(cellGrad)
#define THC_PLAIN_FLOATING_KERNELS(f) \
  f(update) f(updateAll) f(dequantize) f(distances) f(distancesGrad) f(ctc) f(ctcGrad)
#define THC_KERNELS(f)                                                                     \
  THC_COMMON_KERNELS(f) THC_PLAIN_KERNELS(f) THC_FLOATING_KERNELS(f) THC_PRODUCT_KERNELS(f) \
  THC_PLAIN_FLOATING_KERNELS(f)

namespace thc {

#define DECLARE(name) std::remove_pointer_t<decltype(THKernels::name)> name;
THC_KERNELS(DECLARE)
#undef DECLARE
/* clang-format on */

/* thin.cu: out = alpha a b + beta c, for the batches of one small product that it finds thin. */
bool isThin(const THTensor &out, const THTensor &a);
void multiplyThin(const Work &work, const THTensor &out, const THTensor &a, const THTensor &b,
                  const THTensor *c, double alpha, double beta);

/* Applies a row in place: x = row(x, y). y may be NULL. */
inline void applyTo(const THTensor &x, THRow row, const THTensor *y, double a = 0, double b = 0) {
  THTensor *const operands[] = {const_cast<THTensor *>(&x), const_cast<THTensor *>(y), nullptr};
  pointwise(row, &x, operands, a, b);
}

} // namespace thc
