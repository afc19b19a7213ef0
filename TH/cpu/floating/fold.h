/* The gradient of a strided convolution's input, as one product that gives the gradient of every
 * window, and a pass that adds those up. Done phase by phase, as in convolution.c, it would scatter
 * each tile and read all the weights for each phase. */
#pragma once

#include "TH/convolution.h"
#include "cpu/typed/real.h"

/* Whether the stride is above 1, gradX is contiguous, and an image's windows fit the cache. */
bool TYPED(suitsFolding)(const THTensor *gradX, const THTensor *gradOut, const THTensor *weight,
                         const THConvolution *how);

bool TYPED(foldInputGrad)(const THTensor *gradX, const THTensor *gradOut, const THTensor *weight,
                          const THConvolution *how, bool add);
