/* Views: results that share the storage of their input. A negative dimension counts from the end.
 */
#pragma once

#include "TH/tensor.h"

TH_API THTensor *TH_narrow(THScope *s, THTensor *x, THDim dim, THPosition start, int64_t length);

/* The slices from `first` to `last` inclusive, of which there must be at least one. A negative
 * position counts from the end. */
TH_API THTensor *TH_between(THScope *s, THTensor *x, THDim dim, THPosition first, THPosition last);

/* Drops `dim`. A negative index counts from the end. */
TH_API THTensor *TH_select(THScope *s, THTensor *x, THDim dim, THPosition index);

TH_API THTensor *TH_transpose(THScope *s, THTensor *x, THDim a, THDim b);

/* Dimension d of the result is dimension order->size[d] of x. */
TH_API THTensor *TH_permute(THScope *s, THTensor *x, const THDimList *order);

/* Repeats dimensions of size 1, and adds leading ones, without copying. A size of -1 stands for
 * the one that x has there. */
TH_API THTensor *TH_expand(THScope *s, THTensor *x, const THShape *shape);

/* Windows of `size` elements along `dim`, `step` apart. Each lies along a new last dimension. */
TH_API THTensor *TH_unfold(THScope *s, THTensor *x, THDim dim, int64_t size, int64_t step);

/* The elements (i, i + offset) of a matrix. */
TH_API THTensor *TH_diagonal(THScope *s, THTensor *x, int64_t offset);

/* The same elements in row-major order under another shape, in which one size may be -1.
 * Where the strides do not allow a view, TH_view fails and TH_reshape copies. */
TH_API THTensor *TH_view(THScope *s, THTensor *x, const THShape *shape);
TH_API THTensor *TH_reshape(THScope *s, THTensor *x, const THShape *shape);

/* Inserts a dimension of size 1, which becomes dimension `dim` of the result. */
TH_API THTensor *TH_unsqueeze(THScope *s, THTensor *x, THDim dim);

/* Drops `dim` if its size is 1. */
TH_API THTensor *TH_squeeze(THScope *s, THTensor *x, THDim dim);

/* Drops every dimension of size 1. */
TH_API THTensor *TH_squeezeAll(THScope *s, THTensor *x);
