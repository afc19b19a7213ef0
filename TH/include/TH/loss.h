/* Losses. Each is a scalar, or with TH_LOSS_EACH has one element for each term. */
#pragma once

#include "TH/tensor.h"

typedef int32_t THLossReduction;
enum { TH_LOSS_EACH, TH_LOSS_MEAN, TH_LOSS_SUM };

/* The terms of a loss as they are, or their mean or their sum, which accumulate in double. */
TH_API THTensor *TH_reduceLoss(THScope *s, THTensor *terms, THLossReduction reduction);

/* ---- Losses of elements. Those of x and of the target pair off in row-major order. ---- */

TH_API THTensor *TH_mseLoss(THScope *s, THTensor *x, THTensor *target, THLossReduction reduction);

/* Quadratic where the difference is within `beta`, and its absolute value less beta / 2 beyond. */
TH_API THTensor *TH_smoothL1Loss(THScope *s, THTensor *x, THTensor *target, double beta,
                                 THLossReduction reduction);

/* The Kullback-Leibler divergence of log-probabilities x from the probabilities `target`. */
TH_API THTensor *TH_klDivLoss(THScope *s, THTensor *x, THTensor *target, THLossReduction reduction);

/* The cross entropy of probabilities x, which is finite even at 0 and 1; or that of the sigmoid of
 * scores x. `weights` is NULL or expands to the target's shape. */
TH_API THTensor *TH_binaryCrossEntropy(THScope *s, THTensor *x, THTensor *target,
                                       TH_OPTIONAL THTensor *weights, THLossReduction reduction);
TH_API THTensor *TH_binaryCrossEntropyWithLogits(THScope *s, THTensor *x, THTensor *target,
                                                 TH_OPTIONAL THTensor *weights,
                                                 THLossReduction reduction);

/* ---- Losses of elements by PyTorch's rules: shapes broadcast, and never pair off ---- */

/* The absolute difference to the `power` 1 or 2. `weights` is NULL or has x's shape, and then a
 * mean is taken over them. */
TH_API THTensor *TH_distanceLoss(THScope *s, THTensor *x, THTensor *target, int power,
                                 TH_OPTIONAL THTensor *weights, THLossReduction reduction);

/* The divergence of log-probabilities x from `target`, which holds probabilities or their logs. */
TH_API THTensor *TH_divergenceLoss(THScope *s, THTensor *x, THTensor *target, bool logTarget,
                                   THLossReduction reduction);

/* TH_binaryCrossEntropyWithLogits for a target of x's shape. `positiveWeights` multiply only the
 * part that is due to positive answers. Each kind of weights is NULL or expands to that shape. */
TH_API THTensor *TH_logitLoss(THScope *s, THTensor *x, THTensor *target,
                              TH_OPTIONAL THTensor *weights, TH_OPTIONAL THTensor *positiveWeights,
                              THLossReduction reduction);

/* The cross entropy of probabilities x with those of a target of its shape. Each logarithm is at
 * least -100. `weights` is NULL or expands to that shape. */
TH_API THTensor *TH_probabilityLoss(THScope *s, THTensor *x, THTensor *target,
                                    TH_OPTIONAL THTensor *weights, THLossReduction reduction);

/* Half the squared difference within `delta`, and linear beyond. `weights` is NULL or has x's
 * shape, and does not enter the divisor of a mean. */
TH_API THTensor *TH_huberLoss(THScope *s, THTensor *x, THTensor *target, double delta,
                              TH_OPTIONAL THTensor *weights, THLossReduction reduction);

/* By how much each anchor fails to be `margin` nearer to its positive than to its negative. A
 * distance is the p-norm, along the last dimension, of a difference plus `epsilon`. With `swap`,
 * the negative's distance is from the positive if that is less. */
TH_API THTensor *TH_tripletLoss(THScope *s, THTensor *anchor, THTensor *positive,
                                THTensor *negative, double margin, double p, double epsilon,
                                bool swap, THLossReduction reduction);

/* ---- Losses of class labels, which count from 1 and may have any type ---- */

/* `labels` as a LongTensor. A label with a fraction is an error. */
TH_API THTensor *TH_labels(THScope *s, THTensor *labels);

/* The same, and so is one that is not between `first` and `last`. */
TH_API THTensor *TH_labelsBetween(THScope *s, THTensor *labels, int64_t first, int64_t last);

/* The negative log-likelihood of `labels` under x (samples, classes, ...) or (classes). `weights`
 * is NULL or has one for each class. Samples labelled `ignored` count for nothing, and a mean is
 * taken over the weights of the others. */
TH_API THTensor *TH_nllLoss(THScope *s, THTensor *x, THTensor *labels,
                            TH_OPTIONAL THTensor *weights, int64_t ignored,
                            THLossReduction reduction);

/* The same by PyTorch's rules: the labels have x's shape without its classes, and a mean of nothing
 * is NaN. The share `smoothing` of each label is spread evenly over all classes. */
TH_API THTensor *TH_labelLoss(THScope *s, THTensor *x, THTensor *labels,
                              TH_OPTIONAL THTensor *weights, int64_t ignored, double smoothing,
                              THLossReduction reduction);

/* TH_labelLoss of the log-softmax of scores x. A floating target of x's shape holds a probability
 * for each class instead, and then a mean is taken over the samples. */
TH_API THTensor *TH_crossEntropy(THScope *s, THTensor *x, THTensor *target,
                                 TH_OPTIONAL THTensor *weights, int64_t ignored, double smoothing,
                                 THLossReduction reduction);

/* The negative log-likelihood of sequences of labels under log-probabilities x (frames, [batch,]
 * classes), summed over all alignments: connectionist temporal classification. The targets are
 * padded rows, or one vector in which they lie end to end. A mean first divides each loss by its
 * target's length. One without any alignment is infinite, or 0 if `zeroInfinity`, and has no
 * gradient. The targets and the lengths may be on any device. */
TH_API THTensor *TH_ctcLoss(THScope *s, THTensor *x, THTensor *targets, THTensor *inputLengths,
                            THTensor *targetLengths, int64_t blank, bool zeroInfinity,
                            THLossReduction reduction);
