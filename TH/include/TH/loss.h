/* Classification losses. */
#pragma once

#include "TH/tensor.h"

typedef int32_t THLossReduction;
enum { TH_LOSS_EACH, TH_LOSS_MEAN, TH_LOSS_SUM };

/* `labels`, of any type, as a LongTensor. A label with a fraction is an error. */
TH_API THTensor *TH_labels(THScope *s, THTensor *labels);

/* The negative log-likelihood of `labels`, which count from 1, under x (samples, classes, ...) or
 * (classes). `weights` is NULL or has one for each class. Samples labelled `ignored` count for
 * nothing, and a mean is taken over the weights of the others. */
TH_API THTensor *TH_nllLoss(THScope *s, THTensor *x, THTensor *labels, THTensor *weights,
                            int64_t ignored, THLossReduction reduction);
