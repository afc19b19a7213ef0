/* Spreads, norms and histograms of floating tensors. As in reduce.h, reduced dimensions stay with
 * size 1, and the result is double if `wide`. No power on the way overflows or underflows. */
#pragma once

#include "TH/reduce.h"

/* The squared deviations from the mean, summed and divided by their number less `correction`: 0
 * for the variance of the elements themselves, 1 for an unbiased estimate from a sample. */
TH_API THTensor *TH_variance(THScope *s, THTensor *x, THDims dims, double correction, bool wide);

/* Its square root. Where that is 0, so is its gradient. */
TH_API THTensor *TH_standardDeviation(THScope *s, THTensor *x, THDims dims, double correction,
                                      bool wide);

/* The p-norm. p = 0 counts the elements that are not zero, and p = infinity or its negative gives
 * the largest or the smallest magnitude. Where the norm is 0, so is its gradient. */
TH_API THTensor *TH_norm(THScope *s, THTensor *x, double p, THDims dims, bool wide);

/* x divided by its p-norm over `dims`, or by `epsilon` where that is larger. */
TH_API THTensor *TH_normalize(THScope *s, THTensor *x, double p, THDims dims, double epsilon);

/* The same, but the divisor is the norm of order `blend` of those two. So 1 adds them, p adds their
 * powers, and infinity takes the larger. */
TH_API THTensor *TH_softNormalize(THScope *s, THTensor *x, double p, THDims dims, double epsilon,
                                  double blend);

/* log(sum(exp(x))), without overflow. */
TH_API THTensor *TH_logSumExp(THScope *s, THTensor *x, THDims dims);

/* Scales down each of x's sub-tensors along `dim` whose p-norm is above `limit`. */
TH_API THTensor *TH_renorm(THScope *s, THTensor *x, double p, THDim dim, double limit);

/* Counts the elements of each row of a matrix in `bins` equal bins from `low` to `high`, of which
 * the last includes its upper edge. NaN and elements outside are left out. If the two are equal,
 * the range is that of the whole matrix. The counts have x's type, and are never tracked. */
TH_API THTensor *TH_histogram(THScope *s, THTensor *x, int64_t bins, double low, double high);
