/* Trading channels for resolution. Both take images (..., C, H, W) of any type, and give contiguous
 * copies. */
#pragma once

#include "TH/tensor.h"

/* Spreads each h w channels over blocks of h by w pixels: (..., C h w, H, W) is read as
 * (..., C, h, w, H, W), and becomes (..., C, H h, W w). */
TH_API THTensor *TH_pixelShuffle(THScope *s, THTensor *x, int64_t h, int64_t w);

/* The inverse. */
TH_API THTensor *TH_pixelUnshuffle(THScope *s, THTensor *x, int64_t h, int64_t w);
