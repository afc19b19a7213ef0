/* The patches that a window covers as it slides over images, laid out as the columns of a matrix.
 */
#pragma once

#include "TH/tensor.h"

/* Each array is {height, width}. */
typedef struct THPatches {
  int64_t size[2], stride[2], padding[2], dilation[2];
} THPatches;

/* ([batch,] channels, height, width) becomes ([batch,] channels x the window's size, places). */
TH_API THTensor *TH_unfoldPatches(THScope *s, THTensor *x, const THPatches *how);

/* The adjoint: images of this size, in which patches add up where they overlap. */
TH_API THTensor *TH_foldPatches(THScope *s, THTensor *x, int64_t height, int64_t width,
                                const THPatches *how);
