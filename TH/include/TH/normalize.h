/* Batch normalisation and softmax. */
#pragma once

#include "TH/tensor.h"

/* (x - mean) / sqrt(variance + epsilon) * weight + bias, where the four vectors have an element for
 * each index along dimension 1 of x. weight and bias may be NULL. */
TH_API THTensor *TH_batchNorm(THScope *s, THTensor *x, THTensor *weight, THTensor *bias,
                              THTensor *mean, THTensor *variance, double epsilon);

/* The same with x's own mean and biased variance, which are also put in statistics[0] and [1]. */
TH_API THTensor *TH_batchNormMeasured(THScope *s, THTensor *x, THTensor *weight, THTensor *bias,
                                      double epsilon, THTensor **statistics);

TH_API THTensor *TH_softmax(THScope *s, THTensor *x, int dim);
TH_API THTensor *TH_logSoftmax(THScope *s, THTensor *x, int dim);
