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

/* TH_groupedAttention for q, k and v of (batch, length, heads * width), with a result like q.
 * `cache` is NULL or (2, batch, heads of k, capacity, width), and holds the keys and the values of
 * `cached` earlier positions. k and v are written after those, and q attends to them all. */
TH_API THTensor *TH_attendByHeads(THScope *s, THTensor *q, THTensor *k, THTensor *v, int64_t width,
                                  TH_OPTIONAL THTensor *mask, double scale, bool causal,
                                  double dropout, TH_OPTIONAL THTensor *cache, int64_t cached);

/* Turns each head of x, which is (batch, length, heads * width): its elements i and i + width / 2
 * are a point, and get angle i of their position. The cosines and the sines of those expand to
 * (batch, length, width / 2), and may be floats beside a narrow x. */
TH_API THTensor *TH_rotary(THScope *s, THTensor *x, THTensor *cosines, THTensor *sines);

/* The same for the next token of a text, on the CPU. Its `position` is a long that counts from 1,
 * and is read only when the call runs, so one graph serves every step. A graph takes its arguments
 * to be unchanged, so nothing else in it may read the cache. */
TH_API TH_INTERNAL THTensor *TH_attendAt(THScope *s, THTensor *q, THTensor *k, THTensor *v,
                                         int64_t width, double scale, THTensor *cache,
                                         THTensor *position);
