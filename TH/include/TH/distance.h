/* How far apart the vectors of floating tensors are. */
#pragma once

#include "TH/tensor.h"

/* The p-norm of the difference between each row of x and each row of y, for p from 0 to infinity.
 * Dimensions before the last two broadcast. The differences are really taken, so near points keep
 * their digits, and where a distance is 0 so is its gradient. */
TH_API THTensor *TH_distances(THScope *s, THTensor *x, THTensor *y, double p);

/* The cosine between the vectors along `dim`, which is dropped, of x and y once they are broadcast.
 * A norm counts as at least `epsilon`. */
TH_API THTensor *TH_cosineSimilarity(THScope *s, THTensor *x, THTensor *y, THDim dim,
                                     double epsilon);
