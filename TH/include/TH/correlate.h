/* Torch7's convolutions of images and volumes, for every type of number. */
#pragma once

#include "TH/tensor.h"

/* Slides a kernel over the last `rank` dimensions of x, which are 2 or 3. The two are both single
 * images, or equally many planes that pair off, or else planes and a bank of kernels (results,
 * planes, ...). With `flip` it is a convolution, and without a cross-correlation. With `full` the
 * result has every position at which the two overlap, not only those where the kernel fits. */
TH_API THTensor *TH_correlate(THScope *s, THTensor *x, THTensor *kernel, int rank, bool flip,
                              bool full);
