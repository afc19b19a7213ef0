/* Counting values, and repeating slices by counts. Where the size of a result depends on values,
 * these read them, which a graph cannot. */
#pragma once

#include "TH/tensor.h"

/* The distinct slices of x along `dim`, in lexicographic order. Each NaN is distinct, and comes
 * last. *inverse gets the place among them of each of x's slices, and *counts how many have each.
 */
TH_API THTensor *TH_unique(THScope *s, THTensor *x, THDim dim, TH_OPTIONAL THTensor **inverse,
                           TH_OPTIONAL THTensor **counts);

/* How often each label from 1 up is in a vector of integers, or the sum of its weights, which is a
 * double unless they are floats. The result has at least `least` elements. */
TH_API THTensor *TH_bincount(THScope *s, THTensor *labels, TH_OPTIONAL THTensor *weights,
                             int64_t least);

/* A copy of x with each slice along `dim` there `times` times in a row. */
TH_API THTensor *TH_repeatEach(THScope *s, THTensor *x, THDim dim, int64_t times);

/* The same with a count for each slice, or one for all. `total` is their sum, or -1 if it is to be
 * found. */
TH_API THTensor *TH_repeatBy(THScope *s, THTensor *x, THDim dim, THTensor *counts, int64_t total);
