/* Scaled dot-product attention, and the dropout that it shares with the layers around it. */
#pragma once

#include "TH/tensor.h"

/* Zeroes each element of x with this probability, and scales up the others to keep the mean. The
 * generator gives two words, whatever the size of x, and no mask is kept. */
TH_API THTensor *TH_keyedDropout(THScope *s, THTensor *x, double probability);

/* dropout(softmax(scale q k' + mask)) v, for q (..., L, E), k (..., S, E) and v (..., S, F), whose
 * leading dimensions broadcast. mask is NULL or expands to (..., L, S). One of bytes says which
 * keys take part. If `causal`, query i sees only the keys up to i. A query that sees none gets
 * zeros. */
TH_API THTensor *TH_attention(THScope *s, THTensor *q, THTensor *k, THTensor *v, THTensor *mask,
                              double scale, bool causal, double dropout);

/* The softmax alone, which is (..., L, S). */
TH_API THTensor *TH_attentionWeights(THScope *s, THTensor *q, THTensor *k, THTensor *mask,
                                     double scale, bool causal);
