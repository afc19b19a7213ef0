/* Scaled dot-product attention. */
#pragma once

#include "TH/tensor.h"

/* dropout(softmax(scale q k' + mask)) v, for q (..., L, E), k (..., S, E) and v (..., S, F), whose
 * leading dimensions broadcast. mask is NULL or expands to (..., L, S). One of bytes says which
 * keys take part. If `causal`, query i sees only the keys up to i. A query that sees none gets
 * zeros. */
TH_API THTensor *TH_attention(THScope *s, THTensor *q, THTensor *k, THTensor *v,
                              TH_OPTIONAL THTensor *mask, double scale, bool causal,
                              double dropout);

/* The same for k and v whose heads, the last but two of their dimensions, each serve as many
 * neighbouring heads of q. If `causal`, query i sees the keys up to i + offset, as it must when
 * `offset` keys come from a cache. `logSumExp` gets that of each query's scores, which is (..., L)
 * and has no gradient. */
TH_API THTensor *TH_groupedAttention(THScope *s, THTensor *q, THTensor *k, THTensor *v,
                                     TH_OPTIONAL THTensor *mask, double scale, bool causal,
                                     int64_t offset, double dropout,
                                     TH_OPTIONAL THTensor **logSumExp);

/* The softmax alone, which is (..., L, S). */
TH_API THTensor *TH_attentionWeights(THScope *s, THTensor *q, THTensor *k,
                                     TH_OPTIONAL THTensor *mask, double scale, bool causal);
