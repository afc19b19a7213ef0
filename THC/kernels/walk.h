/* The order in which a loop visits the elements of strided tensors. */
#pragma once

#include "TH/tensor.h"

namespace thc {

constexpr int MOST_OPERANDS = 12;

/* Dimensions are listed from the innermost. Those of size 1 are left out, and neighbours are merged
 * where every operand allows it, but there is always one. */
struct Walk {
  int dim;
  int64_t size[TH_MAX_DIMS], stride[TH_MAX_DIMS][MOST_OPERANDS];
};

/* x's stride along a dimension of a shape that it expands to, or 0 if it is NULL. */
int64_t strideOf(const THTensor *x, const THShape &shape, int d);

/* A walk over `shape` that follows the first operand through memory. Each operand is NULL, or is
 * aligned with the shape's end and repeated where it has size 1. Where the shape has size 1, it may
 * have any. */
Walk planWalk(const THShape &shape, const THTensor *const *operands, int count);

} // namespace thc
