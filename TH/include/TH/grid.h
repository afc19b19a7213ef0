/* Sampling images and volumes at the points of a grid, as spatial transformers do. */
#pragma once

#include "TH/resample.h"

/* `mode` is nearest, linear or, for images, cubic. `padding` is constant, which means zeros,
 * replicate or reflect. The coordinates -1 and 1 are the outer edges of the outermost cells, or
 * with `alignCorners` their centres. Those are also where a reflection turns. */
typedef struct THGridSampling {
  THInterpolation mode;
  THPadding padding;
  bool alignCorners;
} THGridSampling;

/* x is (batch, channels, [depth,] height, width) and the grid (batch, ..., 2 or 3), with the
 * coordinate along the width first. The result is (batch, channels, ...), and NaN where a
 * coordinate is. */
TH_API THTensor *TH_gridSample(THScope *s, THTensor *x, THTensor *grid, const THGridSampling *how);

/* The grid for a result of this shape, whose points are those of its cells under a batch of affine
 * maps, of 2x3 or 3x4 elements. */
TH_API THTensor *TH_affineGrid(THScope *s, THTensor *maps, const THShape *shape, bool alignCorners);
