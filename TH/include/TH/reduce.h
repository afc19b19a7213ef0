/* Reductions over any set of dimensions. Reduced dimensions stay, with size 1. */
#pragma once

#include "TH/tensor.h"

/* A set of dimensions, with bit d for dimension d. */
typedef uint32_t THDims;
enum { TH_ALL_DIMS = (1 << TH_MAX_DIMS) - 1 };

/* The set that holds just `dim` of x, which may count from the end. Fails, giving 0, if x has no
 * such dimension. */
TH_API THDims TH_dimOf(const THTensor *x, int dim);

/* How many of x's elements go into each result of a reduction over `dims`. */
TH_API double TH_countIn(const THTensor *x, THDims dims);

typedef int32_t THReduction;
enum { TH_SUM, TH_SUM_OF_SQUARES, TH_PRODUCT, TH_MAXIMUM, TH_MINIMUM };

/* Sums and products accumulate in double or in 64-bit integers. The result has x's type, or the
 * accumulator's if `wide`. A maximum or a minimum is NaN if any element is. */
TH_API THTensor *TH_reduce(THScope *s, THReduction kind, THTensor *x, THDims dims, bool wide);

TH_API THTensor *TH_sum(THScope *s, THTensor *x, THDims dims);
TH_API THTensor *TH_mean(THScope *s, THTensor *x, THDims dims);

/* The mean as a double. */
TH_API THTensor *TH_wideMean(THScope *s, THTensor *x, THDims dims);

/* Undoes an expansion from `shape` by summing. */
TH_API THTensor *TH_sumTo(THScope *s, THTensor *x, const THShape *shape);
