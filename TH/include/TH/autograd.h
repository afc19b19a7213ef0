/* Reverse-mode differentiation. Ops on tracked tensors are recorded on a tape as they run. */
#pragma once

#include "TH/tensor.h"

/* Turns recording on or off for this scope, and returns the earlier setting. It starts on. */
TH_API bool TH_setRecording(THScope *s, bool on);

/* Makes x a leaf of the tape. TH_backward adds x's gradient to `grad`, or sets `grad` if it is
 * empty. That header must outlive x's. It may be NULL when only TH_gradients will be used. */
TH_API bool TH_requireGrad(THTensor *x, THTensor *grad);

/* Makes a leaf an ordinary tensor again. */
TH_API bool TH_stopGrad(THTensor *x);

TH_API bool TH_requiresGrad(const THTensor *x);
TH_API bool TH_isLeaf(const THTensor *x);

/* Whether an op on x would be recorded now. */
TH_API bool TH_isTracked(const THScope *s, const THTensor *x);

/* A view of x that the tape does not follow. */
TH_API THTensor *TH_detach(THScope *s, THTensor *x);

enum {
  TH_RETAIN_GRAPH = 1, /* keep the saved tensors, for another backward pass */
  TH_CREATE_GRAPH = 2  /* record the backward pass itself, for higher derivatives */
};

/* Propagates `seeds`, the gradients of `count` outputs, back to every leaf. The seed of an output
 * with one element may be NULL, which stands for 1. */
TH_API bool TH_backward(THScope *s, int count, THTensor **outputs, THTensor **seeds, int flags);

/* The same, but the leaves are left alone: the gradient of each of `inputs` is put in `gradients`,
 * or NULL if the outputs do not depend on it. */
TH_API bool TH_gradients(THScope *s, int count, THTensor **outputs, THTensor **seeds,
                         int inputCount, THTensor **inputs, THTensor **gradients, int flags);
