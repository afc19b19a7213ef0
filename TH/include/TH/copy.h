/* Making, filling, copying and converting tensors. */
#pragma once

#include "TH/tensor.h"

/* A contiguous tensor whose elements are not initialised. */
TH_API THTensor *TH_empty(THScope *s, THDtype dtype, THDevice device, const THShape *shape);

TH_API THTensor *TH_full(THScope *s, THDtype dtype, THDevice device, const THShape *shape,
                         double value);

/* Zeros with the type and the device of `like`. */
TH_API THTensor *TH_zeros(THScope *s, const THTensor *like, const THShape *shape);

/* A contiguous copy. */
TH_API THTensor *TH_clone(THScope *s, THTensor *x);

/* These two return x itself if it is already as asked, and otherwise a contiguous copy. Conversion
 * to an integer type truncates toward zero and wraps around. */
TH_API THTensor *TH_contiguous(THScope *s, THTensor *x);
TH_API THTensor *TH_cast(THScope *s, THTensor *x, THDtype dtype);

/* x itself if it is on that device, and otherwise a contiguous copy there. */
TH_API THTensor *TH_toDevice(THScope *s, THTensor *x, THDevice device);

/* Writes `source` into x, converting it. Equally many elements pair off in row-major order;
 * otherwise the source must expand to x's shape. The two may overlap, or be on different devices.
 */
TH_API bool TH_copy(THScope *s, THTensor *x, THTensor *source);

TH_API bool TH_fill(THScope *s, THTensor *x, double value);
