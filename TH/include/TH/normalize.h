/* Normalisations and softmax. */
#pragma once

#include "TH/tensor.h"

/* (x - mean) / sqrt(variance + epsilon) * weight + bias, where the four vectors have an element for
 * each index along dimension 1 of x. weight and bias may be NULL. */
TH_API THTensor *TH_batchNorm(THScope *s, THTensor *x, TH_OPTIONAL THTensor *weight,
                              TH_OPTIONAL THTensor *bias, THTensor *mean, THTensor *variance,
                              double epsilon);

/* The same with x's own mean and biased variance, which are also put in statistics[0] and [1]. */
TH_API THTensor *TH_batchNormMeasured(THScope *s, THTensor *x, TH_OPTIONAL THTensor *weight,
                                      TH_OPTIONAL THTensor *bias, double epsilon,
                                      TH_OPTIONAL THTensor *statistics[2]);

/* Gives each slice of x over its last dimensions, whose sizes are `shape`, the mean 0 and the
 * variance 1. Then weight and bias, which have that shape or are NULL, scale and shift it. */
TH_API THTensor *TH_layerNorm(THScope *s, THTensor *x, const THShape *shape,
                              TH_OPTIONAL THTensor *weight, TH_OPTIONAL THTensor *bias,
                              double epsilon);

/* The same without subtracting the mean: each slice is divided by its root mean square. */
TH_API THTensor *TH_rmsNorm(THScope *s, THTensor *x, const THShape *shape,
                            TH_OPTIONAL THTensor *weight, double epsilon);

/* Normalises each of `groups` runs of channels in each sample of x, which is (N, C, ...). weight
 * and bias have an element for each channel, or are NULL. */
TH_API THTensor *TH_groupNorm(THScope *s, THTensor *x, int64_t groups, TH_OPTIONAL THTensor *weight,
                              TH_OPTIONAL THTensor *bias, double epsilon);

/* max(batchNorm(x) + residual, 0), the end of a residual block, with no extra pass over memory.
 * `residual` may be NULL. If `mean` is NULL, x's own statistics are used, and put in `statistics`.
 */
TH_API THTensor *TH_batchNormRelu(THScope *s, THTensor *x, TH_OPTIONAL THTensor *weight,
                                  TH_OPTIONAL THTensor *bias, TH_OPTIONAL THTensor *residual,
                                  TH_OPTIONAL THTensor *mean, TH_OPTIONAL THTensor *variance,
                                  double epsilon, TH_OPTIONAL THTensor *statistics[2]);

/* A normalisation by x's own statistics whose kernel also moves their running averages, of which
 * the variance is unbiased, and sets `inverse` to 1 / sqrt(variance + epsilon). That saves an
 * accelerator seven launches. It is only for calls that the first function allows: those that run
 * at once, on plain vectors. */
TH_API bool TH_canMoveAverages(const THScope *s, const THTensor *x, const THTensor *mean,
                               const THTensor *variance, const THTensor *inverse);
TH_API TH_INTERNAL THTensor *TH_batchNormTraining(THScope *s, THTensor *x,
                                                  TH_OPTIONAL THTensor *weight,
                                                  TH_OPTIONAL THTensor *bias,
                                                  TH_OPTIONAL THTensor *residual, THTensor *mean,
                                                  THTensor *variance, THTensor *inverse,
                                                  double momentum, double epsilon, bool relu);

TH_API THTensor *TH_softmax(THScope *s, THTensor *x, THDim dim);
TH_API THTensor *TH_logSoftmax(THScope *s, THTensor *x, THDim dim);
