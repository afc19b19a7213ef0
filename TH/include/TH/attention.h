/* Scaled dot-product attention. */
#pragma once

#include "TH/tensor.h"

/* dropout(softmax(scale q k' + mask)) v, for q (..., L, E), k (..., S, E) and v (..., S, F), whose
 * leading dimensions broadcast. mask is NULL or expands to (..., L, S). One of bytes says which
 * keys take part. If `causal`, query i sees only the keys up to i. A query that sees none gets
 * zeros. */
TH_API THTensor *TH_attention(THScope *s, THTensor *q, THTensor *k, THTensor *v, THTensor *mask,
                              double scale, bool causal, double dropout);

/* The softmax alone, which is (..., L, S). */
TH_API THTensor *TH_attentionWeights(THScope *s, THTensor *q, THTensor *k, THTensor *mask,
                                     double scale, bool causal);
