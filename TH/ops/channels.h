/* Vectors with an element for each channel of a batch, for the lowered normalisations. */
#pragma once

#include "engine/op.h"

/* A vector, shaped to broadcast along dimension 1 of x. */
static inline THTensor *TH_perChannel(THScope *s, THTensor *vector, const THTensor *x) {
  if (TH_failed()) return NULL;
  THShape shape = {.dim = x->dim};
  for (int d = 0; d < x->dim; d++) shape.size[d] = d == 1 ? x->size[1] : 1;
  return TH_reshape(s, vector, &shape);
}

/* x weight + bias. Either may be NULL. */
static inline THTensor *TH_scaleChannels(THScope *s, THTensor *x, THTensor *weight,
                                         THTensor *bias) {
  if (weight) x = TH_mul(s, x, TH_perChannel(s, weight, x));
  return bias ? TH_add(s, x, TH_perChannel(s, bias, x)) : x;
}
