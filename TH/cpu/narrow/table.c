/* The kernels that half and bfloat16 share. For any other, the engine widens the operands. */
#include "core/backend.h"
#include "cpu/typed/real.h"

#define OWN_KERNELS(f) f(copy) f(pointwise)
#define DECLARE(name) extern __typeof__(*(THKernels){0}.name) TYPED(narrow_##name);
#define ENTRY(name) .name = TYPED(narrow_##name),
OWN_KERNELS(DECLARE)

/* These load and store through typed/elements.h, so they take narrow tensors as they are. */
/* clang-format off */
#define KERNELS_OF_FLOATS(f)                                                                \
  f(reduce) f(gemm) f(convolution) f(convolutionInputGrad) f(convolutionWeightGrad) f(pool) \
  f(poolGrad) f(batchNorm) f(batchNormGrad) f(layerNorm) f(layerNormGrad) f(softmax)        \
  f(softmaxGrad) f(crossEntropy) f(crossEntropyGrad) f(dropout) f(attention)                \
  f(attentionGrad) f(attentionMaskGrad) f(program) f(rotary) f(quantize) f(quantizedLinear)
/* clang-format on */
#define DECLARE_OF_FLOATS(name) extern __typeof__(*(THKernels){0}.name) TYPED(name);
#define ENTRY_OF_FLOATS(name) .name = TYPED(name),
KERNELS_OF_FLOATS(DECLARE_OF_FLOATS)

/* These only move bits. */
#define KERNELS_OF_SHORTS(f) f(fill) f(gather) f(scatter)
#define DECLARE_OF_SHORTS(name) \
  extern __typeof__(*(THKernels){0}.name) THCpu_##name##_short_baseline;
#define ENTRY_OF_SHORTS(name) .name = THCpu_##name##_short_baseline,
KERNELS_OF_SHORTS(DECLARE_OF_SHORTS)

const THKernels TYPED(narrowKernels) = {OWN_KERNELS(ENTRY) KERNELS_OF_FLOATS(ENTRY_OF_FLOATS)
                                            KERNELS_OF_SHORTS(ENTRY_OF_SHORTS)};
