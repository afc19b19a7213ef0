/* Rearranging elements, by PyTorch's rules. A negative dimension counts from the end. */
#pragma once

#include "TH/reduce.h"

/* A view of x without `dims`, which have size 1: what is left of a reduction. */
TH_API THTensor *TH_dropDims(THScope *s, THTensor *x, THDims dims);

/* x expanded to the shape to which it and `other` broadcast. */
TH_API THTensor *TH_broadcastWith(THScope *s, THTensor *x, THTensor *other);

/* Merges the dimensions from `first` to `last` inclusive. A scalar counts as a vector. */
TH_API THTensor *TH_flatten(THScope *s, THTensor *x, THDim first, THDim last);

/* Joins tensors of one shape along a dimension that is added, and is `dim` of the result. */
TH_API THTensor *TH_stack(THScope *s, int count, THTensor **tensors, THDim dim);

/* A copy of x with its slices along each of `dims` moved up by that one of `shifts`, and those that
 * fall off the end put first. With no dimensions, all elements move in row-major order. */
TH_API THTensor *TH_roll(THScope *s, THTensor *x, const THShape *shifts, const THDimList *dims);

/* A copy of x that is reversed along each of `dims`. */
TH_API THTensor *TH_flipDims(THScope *s, THTensor *x, THDims dims);
