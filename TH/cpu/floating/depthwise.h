/* Two-dimensional convolution in which each plane has one kernel of its own, and its adjoints. As a
 * contraction it would use one row of each tile. */
#pragma once

#include "TH/convolution.h"
#include "core/backend.h"
#include "cpu/typed/real.h"

static inline bool isDepthwise(const THTensor *weight, const THConvolution *how) {
  return weight->dim == 4 && weight->size[1] == 1 && weight->size[0] == how->groups &&
         how->groups > 1 && how->stride[0] * how->stride[1] <= 16 &&
         TH_max(how->padding[0], how->padding[1]) < 1024;
}

typedef enum Pass { FOR_RESULT, FOR_INPUT, FOR_WEIGHT } Pass;

/* Of the three tensors, `pass` names the one that is written, or added to if `add`. In the adjoints
 * that one and `out` are gradients. `bias` is NULL or contiguous. */
bool TYPED(depthwise)(Pass pass, const THTensor *out, const THTensor *x, const THTensor *weight,
                      const real *bias, const THConvolution *how, bool add);

/* The same on channels-last tensors, where that is quicker (interleaved.c). */
bool TYPED(suitsInterleaving)(Pass pass, const THTensor *out, const THTensor *x,
                              const THTensor *weight, const THConvolution *how);
bool TYPED(interleaved)(Pass pass, const THTensor *out, const THTensor *x, const THTensor *weight,
                        const THTensor *bias, const THConvolution *how, bool add);
