#pragma once

#include "core/generator.h"

/* The `random` kernel for TH_CATEGORICAL and TH_CATEGORICAL_DISTINCT: out holds longs, and
 * `weights` is contiguous and holds doubles. Nothing is drawn if any row of weights is unfit. */
bool THCpu_categorical(const THTensor *out, const THDraw *draw, const THTensor *weights);
