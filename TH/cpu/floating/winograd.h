/* 3x3 and 2x2 convolution of stride 1, and its adjoints, by Winograd's algorithm: a quarter of the
 * products, or two fifths. `padding` is that before the input: the result's size says the rest. */
#pragma once

#include "TH/convolution.h"
#include "core/backend.h"
#include "cpu/typed/real.h"

/* With fewer planes on either side, the transforms cost more than they save. */
enum { LEAST_PLANES = 16 };

/* It is never used for double, nor if the environment variable MOONFLOW_WINOGRAD is 0. */
bool TYPED(mayUseWinograd)(void);

/* A weight's errors reach results that the weight does not, as where it meets a zero. So none may
 * be far above the rest, or huge, or not finite. */
bool TYPED(isEvenWeight)(const THTensor *weight);

/* Whether it applies to the convolution that gives `out`, and would be faster. */
bool TYPED(suitsWinograd)(const THTensor *out, const THShape *weight, const THConvolution *how);

/* `bias` is NULL or contiguous. */
bool TYPED(winograd)(const THTensor *out, const THTensor *x, const THTensor *weight,
                     const real *bias, const int64_t *padding);

/* The same from what packWeight made: [panel][tap][plane of x][TILE_COLUMNS]. */
bool TYPED(packedWinograd)(const THTensor *out, const THTensor *x, const real *packed, int taps,
                           const int64_t *padding, const THEpilogue *epilogue);

bool TYPED(winogradInputGrad)(const THTensor *gradX, const THTensor *gradOut,
                              const THTensor *weight, const int64_t *padding, bool add);

bool TYPED(winogradWeightGrad)(const THTensor *gradWeight, const THTensor *gradOut,
                               const THTensor *x, const int64_t *padding, bool add);
