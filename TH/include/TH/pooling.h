/* Pooling over the last one to three dimensions of a tensor. */
#pragma once

#include "TH/convolution.h"

/* The arrays have an entry for each of the `dims` dimensions, outermost first. */
typedef struct THPooling {
  int dims;
  int64_t size[TH_MAX_SPATIAL_DIMS], stride[TH_MAX_SPATIAL_DIMS], padding[TH_MAX_SPATIAL_DIMS];
  int64_t dilation[TH_MAX_SPATIAL_DIMS];
  bool ceil;         /* keep a last window that is only partly inside */
  bool countPadding; /* an average divides by the padding's elements too */
} THPooling;

/* The first largest element of each window, or a NaN. *indices, unless that is NULL, gets an
 * IntTensor with the position of each in its plane. */
TH_API THTensor *TH_maxPool(THScope *s, THTensor *x, const THPooling *how,
                            TH_OPTIONAL THTensor **indices);

TH_API THTensor *TH_averagePool(THScope *s, THTensor *x, const THPooling *how);

/* The sum of each window, divided by `divisor`. */
TH_API THTensor *TH_sumPool(THScope *s, THTensor *x, const THPooling *how, double divisor);
