/* Norms of floating tensors with PyTorch's meanings, and the clipping of gradients. The reduced
 * dimensions are dropped, unless `keep`. */
#pragma once

#include "TH/tensor.h"

/* The norm of order p, as in TH_norm, over the dimensions listed in `dims`, or over all if it lists
 * none. */
TH_API THTensor *TH_vectorNorm(THScope *s, THTensor *x, double p, const THDimList *dims, bool keep);

typedef int32_t THMatrixNorm;
enum {
  TH_NORM_FROBENIUS,
  TH_NORM_NUCLEAR, /* the sum of the singular values */
  /* The largest column sum for p = 1, singular value for 2 and row sum for infinity. The negative
   * of each p gives the smallest. */
  TH_NORM_OF_ORDER
};

/* The norm of each matrix whose rows and columns lie along the two dimensions in `dims`. */
TH_API THTensor *TH_matrixNorm(THScope *s, THTensor *x, THMatrixNorm kind, double p,
                               const THDimList *dims, bool keep);

/* Scales the gradients in place so that the p-norm of their p-norms is at most `limit`, and returns
 * what it was. No value is read back from their device, unless `mustBeFinite`: then a norm that is
 * NaN or infinite is an error, and nothing has changed. */
TH_API TH_INTERNAL THTensor *TH_clipGradNorm(THScope *s, int count, THTensor **gradients,
                                             double limit, double p, bool mustBeFinite);

/* What that multiplies them by, given their total norm. */
TH_API THTensor *TH_clipFactor(THScope *s, THTensor *total, double limit);
