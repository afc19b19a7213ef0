/* Attention as a transformer's layer calls it: on heads that lie side by side, and with a cache. */
#include "TH/attention.h"
#include "engine/op.h"

/* (batch, length, heads * width) as (batch, heads, length, width). */
static THTensor *split(THScope *s, THTensor *x, int64_t width) {
  if (TH_failed()) return NULL;
  if (x->dim != 3 || width < 1 || x->size[2] % width != 0)
    return TH_fail("attendByHeads: %s is not a batch of sequences of heads of width %" PRId64,
                   TH_describe(x), width);
  THTensor *heads = TH_reshape(s, x, TH_SHAPE(x->size[0], x->size[1], x->size[2] / width, width));
  return TH_transpose(s, heads, 1, 2);
}

/* Writes x after the `cached` positions that a store holds, and gives them all. */
static THTensor *appended(THScope *s, THTensor *store, int64_t cached, THTensor *x) {
  if (TH_failed()) return NULL;
  THTensor *room = TH_narrow(s, store, 2, cached, x->size[2]);
  if (!room || !TH_checkOperand(x, "cache", room, &x->shape) || !TH_copy(s, room, x))
    return TH_failedIn("attendByHeads");
  return TH_narrow(s, store, 2, 0, cached + x->size[2]);
}

THTensor *TH_attendByHeads(THScope *s, THTensor *q, THTensor *k, THTensor *v, int64_t width,
                           THTensor *mask, double scale, bool causal, double dropout,
                           THTensor *cache, int64_t cached) {
  THTensor *queries = split(s, q, width), *keys = split(s, k, width), *values = split(s, v, width);
  if (cache) {
    keys = appended(s, TH_select(s, cache, 0, 0), cached, keys);
    values = appended(s, TH_select(s, cache, 0, 1), cached, values);
  }
  if (TH_failed()) return NULL;
  THTensor *mixed = TH_groupedAttention(s, queries, keys, values, mask, scale, causal,
                                        cache ? cached : 0, dropout, NULL);
  return TH_reshape(s, TH_transpose(s, mixed, 1, 2), &q->shape);
}
