/* Tensors built from progressions, from diagonals and from other tensors. */
#pragma once

#include "TH/tensor.h"

/* The vector of `count` elements first, first + step, ... For an integer type, first and step are
 * truncated. */
TH_API THTensor *TH_range(THScope *s, THDtype dtype, THDevice device, double first, double step,
                          int64_t count);

/* The same, with as many elements as do not pass `last`. */
TH_API THTensor *TH_rangeTo(THScope *s, THDtype dtype, THDevice device, double first, double step,
                            double last);

/* `count` equally spaced points from `first` to `last`, and 10 to the power of each. */
TH_API THTensor *TH_linspace(THScope *s, THDtype dtype, THDevice device, double first, double last,
                             int64_t count);
TH_API THTensor *TH_logspace(THScope *s, THDtype dtype, THDevice device, double first, double last,
                             int64_t count);

/* A matrix with ones on its diagonal and zeros elsewhere. */
TH_API THTensor *TH_eye(THScope *s, THDtype dtype, THDevice device, int64_t rows, int64_t columns);

/* For a vector, the square matrix that has it as its elements (i, i + offset). For a matrix, a copy
 * of those elements. */
TH_API THTensor *TH_diag(THScope *s, THTensor *x, int64_t offset);

/* A matrix, or a batch of them, with zeros above or below the elements (i, i + offset). */
TH_API THTensor *TH_tril(THScope *s, THTensor *x, int64_t offset);
TH_API THTensor *TH_triu(THScope *s, THTensor *x, int64_t offset);

/* x tiled times->size[d] times along each dimension d. Extra counts add leading dimensions. */
TH_API THTensor *TH_repeat(THScope *s, THTensor *x, const THShape *times);

/* Joins tensors along `dim`. They have one type, and the same size in every other dimension. */
TH_API THTensor *TH_cat(THScope *s, int count, THTensor **tensors, THDim dim);

/* The same by Torch7's rules: empty tensors are skipped, and the others count as having as many
 * trailing dimensions of size 1 as they need. */
TH_API THTensor *TH_catPadded(THScope *s, int count, THTensor **tensors, THDim dim);
