/* The op behind TH_crossEntropy. */
#pragma once

#include "TH/tensor.h"

/* The loss of each row of the matrix x, in its type of computation, given a vector of longs. A row
 * whose label is `ignored` has none. */
THTensor *TH_crossEntropyOfRows(THScope *s, THTensor *x, THTensor *labels, int64_t ignored,
                                double smoothing);
