/* This build's kernels, as the back-end table lists them. */
#include "core/backend.h"
#include "cpu/typed/real.h"

/* clang-format off */
#define NUMBER_KERNELS(f) \
  f(copy) f(fill) f(pointwise) f(reduce) f(scan) f(sort) f(gather) f(scatter) f(random) f(gemm) \
  f(searchSorted)
#define FLOATING_KERNELS(f)                                                                \
  f(convolution) f(convolutionInputGrad) f(convolutionWeightGrad) f(pool) f(poolGrad)      \
  f(batchNorm) f(batchNormGrad) f(layerNorm) f(layerNormGrad) f(softmax) f(softmaxGrad)    \
  f(dropout) f(attention) f(attentionGrad) f(attentionMaskGrad) f(mendProduct) f(update)   \
  f(crossEntropy) f(crossEntropyGrad) f(cell) f(cellGrad) f(rotary) f(ctc) f(ctcGrad)      \
  f(distances) f(distancesGrad) f(gridSample) f(gridSampleGrad) f(bagSums) f(bagWinners)   \
  f(packedSize) f(packWeight) f(packedConvolution) f(groupNorm) f(groupNormGrad) f(program)
#define QUANTIZED_KERNELS(f) f(quantize) f(dequantize) f(quantizedLinear)
/* clang-format on */

#if defined(THCPU_TYPE_float)
#define KERNELS(f) NUMBER_KERNELS(f) FLOATING_KERNELS(f) QUANTIZED_KERNELS(f)
#elif defined(REAL_IS_FLOATING)
#define KERNELS(f) NUMBER_KERNELS(f) FLOATING_KERNELS(f)
#else
#define KERNELS(f) NUMBER_KERNELS(f)
#endif

#define DECLARE(name) extern __typeof__(*(THKernels){0}.name) TYPED(name);
KERNELS(DECLARE)

#define ENTRY(name) .name = TYPED(name),
const THKernels TYPED(kernels) = {KERNELS(ENTRY)};
