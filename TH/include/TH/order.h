/* Sorting and order statistics along a dimension, which may count from the end and always stays.
 *
 * Each function returns elements of x, and sets *indices, unless `indices` is NULL, to a LongTensor
 * of their positions. NaN counts as the largest value, and equal elements keep their order. A slice
 * can have up to 2^32 - 1 elements, or any number if only its first in order is wanted. */
#pragma once

#include "TH/tensor.h"

TH_API THTensor *TH_sort(THScope *s, THTensor *x, THDim dim, bool descending,
                         TH_OPTIONAL THTensor **indices);

/* The k smallest or largest, sorted. */
TH_API THTensor *TH_topk(THScope *s, THTensor *x, int64_t k, THDim dim, bool largest,
                         TH_OPTIONAL THTensor **indices);

/* The k-th smallest, counting from 1. */
TH_API THTensor *TH_kthValue(THScope *s, THTensor *x, int64_t k, THDim dim,
                             TH_OPTIONAL THTensor **indices);

/* For these three a slice that has a NaN gives its first NaN. The median of an even number of
 * elements is the lower of the middle two. */
TH_API THTensor *TH_maxAlong(THScope *s, THTensor *x, THDim dim, TH_OPTIONAL THTensor **indices);
TH_API THTensor *TH_minAlong(THScope *s, THTensor *x, THDim dim, TH_OPTIONAL THTensor **indices);
TH_API THTensor *TH_median(THScope *s, THTensor *x, THDim dim, TH_OPTIONAL THTensor **indices);

/* The smallest of the most frequent values, at its last position. */
TH_API THTensor *TH_mode(THScope *s, THTensor *x, THDim dim, TH_OPTIONAL THTensor **indices);

/* Where each value would have to go into a sorted vector, counting from 1: before any equal
 * elements, or with `right` after them. With more dimensions, each slice of `values` along the last
 * goes with that of `sorted`. The two may differ in type. */
TH_API THTensor *TH_searchSorted(THScope *s, THTensor *sorted, THTensor *values, bool right);

/* What a quantile is that falls between two elements. */
typedef int32_t THQuantileMode;
enum {
  TH_QUANTILE_LINEAR,
  TH_QUANTILE_LOWER,
  TH_QUANTILE_HIGHER,
  TH_QUANTILE_MIDPOINT,
  TH_QUANTILE_NEAREST
};

/* The values at `shares` of the way from the smallest element to the largest, or NaN if there is
 * one. A vector of shares adds a first dimension. */
TH_API THTensor *TH_quantile(THScope *s, THTensor *x, THTensor *shares, THDim dim,
                             THQuantileMode mode);
