/* The pixel work of a training pipeline, on pictures of bytes.
 *
 * Each function takes a picture as image.h describes it, but only of bytes, and makes a new one.
 * The formulas and the rounding are Pillow's, so that a recipe written for torchvision or timm
 * trains on the same pixels. They run in the calling thread: a loader's workers are the
 * parallelism. */
#pragma once

#include "TH/image.h"

/* ---- Geometry ---- */

/* Unless the interpolation is nearest, shrinking widens the filter, so that nothing aliases. */
TH_API THTensor *TH_resizeBytes(THScope *s, THTensor *x, int64_t height, int64_t width,
                                THInterpolation interpolation);

/* Reads x at matrix * (across, down, 1), for a 2x3 matrix and positions from the picture's top left
 * corner. Outside x, each channel has its value in `fill`. There is no Lanczos. */
TH_API THTensor *TH_affineBytes(THScope *s, THTensor *x, const double *matrix,
                                THInterpolation interpolation, const uint8_t *fill);

/* Swaps left and right. */
TH_API THTensor *TH_mirrorBytes(THScope *s, THTensor *x);

/* ---- Levels, in each channel separately ---- */

/* Replaces each level by its entry among the 256 of `table`. */
TH_API THTensor *TH_mapLevels(THScope *s, THTensor *x, const uint8_t *table);

/* Stretches the levels so that the darkest is black and the lightest white. */
TH_API THTensor *TH_autocontrast(THScope *s, THTensor *x);

/* Spreads the levels so that the histogram is as flat as it can be. */
TH_API THTensor *TH_equalize(THScope *s, THTensor *x);

/* (x / 255 - mean) / deviation in floats, with one mean and one deviation for each channel. */
TH_API THTensor *TH_normalizeBytes(THScope *s, THTensor *x, const float *means,
                                   const float *deviations);

/* ---- Colour, of pictures with 1 or 3 channels ---- */

typedef int32_t THEnhancement;
enum { TH_BRIGHTNESS, TH_CONTRAST, TH_SATURATION, TH_SHARPNESS };

/* A factor of 1 gives x, and 0 a picture that has none of the quality: black, flat, grey or
 * blurred. Others lie on the line through those two. */
TH_API THTensor *TH_enhance(THScope *s, THTensor *x, THEnhancement quality, float factor);

/* Moves every hue by a fraction of the colour wheel, from -1 to 1. Pillow would round the hues to
 * 256 steps; this does not, like torchvision on tensors. */
TH_API THTensor *TH_turnHue(THScope *s, THTensor *x, float turn);

/* The luma of ITU-R 601, in one channel. */
TH_API THTensor *TH_luma(THScope *s, THTensor *x);
