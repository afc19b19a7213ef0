/* Reading and writing the elements that an index or a mask picks.
 *
 * An index is a LongTensor whose values count from TH_INDEX_BASE. A value out of range is an error,
 * and then nothing has been written. The functions that write return the changed tensor and leave x
 * alone. When that result is assigned to x, only the picked elements are touched, unless x is
 * tracked or has gaps between its elements: then all of x is copied and written back. */
#pragma once

#include "TH/tensor.h"

/* result[.. i ..] = x[.. index[.. i ..] ..] along `dim`. The index has x's size in every other
 * dimension, and the result has the index's shape. */
TH_API THTensor *TH_gather(THScope *s, THTensor *x, THDim dim, THTensor *index);

/* x with x[.. index[.. i ..] ..] set to, or increased by, source[.. i ..], in the order of i. The
 * source is a scalar or has the index's shape, except that it may be longer along `dim`. */
TH_API THTensor *TH_scatter(THScope *s, THTensor *x, THDim dim, THTensor *index, THTensor *source,
                            bool add);
TH_API THTensor *TH_scatterFill(THScope *s, THTensor *x, THDim dim, THTensor *index, double value);

/* TH_scatter that adds, by PyTorch's rules: the index may be smaller than x outside `dim`, and than
 * the source anywhere. It may be of ints, and a scalar counts as a vector. */
TH_API THTensor *TH_addAt(THScope *s, THTensor *x, THDim dim, THTensor *index, THTensor *source);

/* The same for whole slices along `dim`, which a vector lists. The source has one slice for each
 * entry, whose elements pair off with those of a slice of x. */
TH_API THTensor *TH_indexSelect(THScope *s, THTensor *x, THDim dim, THTensor *index);
TH_API THTensor *TH_indexCopy(THScope *s, THTensor *x, THDim dim, THTensor *index,
                              THTensor *source);
TH_API THTensor *TH_indexAdd(THScope *s, THTensor *x, THDim dim, THTensor *index, THTensor *source);
TH_API THTensor *TH_indexFill(THScope *s, THTensor *x, THDim dim, THTensor *index, double value);

/* A copy of x with its slices along `dim` in reverse order. */
TH_API THTensor *TH_flip(THScope *s, THTensor *x, THDim dim);

/* A mask is a ByteTensor that picks where it is not 0. It pairs off with x in row-major order, or
 * expands to x's shape. These three read values to find how many elements are picked. */

/* The picked elements, as a vector. */
TH_API THTensor *TH_maskedSelect(THScope *s, THTensor *x, THTensor *mask);

/* x with the picked elements replaced by the leading ones of `source`. */
TH_API THTensor *TH_maskedCopy(THScope *s, THTensor *x, THTensor *mask, THTensor *source);

/* A matrix with a row for each element of x that is not 0, which holds that element's position.
 * If there is none, the result has the shape {0}. */
TH_API THTensor *TH_nonzero(THScope *s, THTensor *x);

/* Torch7 lets the index or the mask of a tensor on an accelerator be on the CPU, or be on the
 * accelerator in floats or in the tensor's own type. There an index may have any type but bytes
 * too. This gives such a selector beside x and as `dtype`, and any other as it is. The functions
 * above call it. */
TH_API TH_INTERNAL THTensor *TH_selectorFor(THScope *s, const THTensor *x, THTensor *selector,
                                            THDtype dtype);
