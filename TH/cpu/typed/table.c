/* This build's kernels, as the back-end table lists them. */
#include "core/fusion.h"
#include "cpu/typed/real.h"

#define STORAGE_KERNELS(f) f(copy) f(fill)
#define NUMBER_KERNELS(f) \
  f(pointwise) f(reduce) f(scan) f(sort) f(gather) f(scatter) f(random) f(gemm)
#define FLOATING_KERNELS(f)                                                                        \
  f(convolution) f(convolutionInputGrad) f(convolutionWeightGrad) f(pool) f(poolGrad) f(batchNorm) \
      f(batchNormGrad) f(layerNorm) f(layerNormGrad) f(softmax) f(softmaxGrad) f(dropout)          \
          f(attention) f(attentionGrad) f(mendProduct) f(update)

#if defined(THCPU_TYPE_half)
#define KERNELS(f) STORAGE_KERNELS(f)
#elif defined(REAL_IS_FLOATING)
#define KERNELS(f) STORAGE_KERNELS(f) NUMBER_KERNELS(f) FLOATING_KERNELS(f)
#else
#define KERNELS(f) STORAGE_KERNELS(f) NUMBER_KERNELS(f)
#endif

#define DECLARE(name) extern __typeof__(*(THKernels){0}.name) TYPED(name);
KERNELS(DECLARE)

#define ENTRY(name) .name = TYPED(name),

#ifdef REAL_IS_FLOATING
#define FUSED_KERNELS(f) \
  f(packedSize) f(packWeight) f(packedConvolution) f(groupNorm) f(groupNormGrad) f(program)

#define DECLARE_FUSED(name) extern __typeof__(*(THFusedKernels){0}.name) TYPED(name);
FUSED_KERNELS(DECLARE_FUSED)

static const THFusedKernels fused = {FUSED_KERNELS(ENTRY)};
#define FUSED &fused
#else
#define FUSED NULL
#endif

const THKernels TYPED(kernels) = {.fused = FUSED, KERNELS(ENTRY)};
