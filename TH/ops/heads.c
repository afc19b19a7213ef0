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

/* ---- One step. No file may hold this op, since it writes to an input. ---- */

TH_ATTRS(Step, double scale;);

enum { Q, K, V, CACHE, POSITION };

static bool stepShape(const THCall *c) {
  const THTensor *q = c->in[Q], *k = c->in[K], *cache = c->in[CACHE], *position = c->in[POSITION];
  if (q->device != TH_CPU || position->dtype != TH_LONG || TH_count(position) != 1)
    return TH_fail("the position must be one long on the CPU, not %s", TH_describe(position));
  if (q->size[2] != 1 || k->size[1] == 0 || q->size[1] % k->size[1] != 0 || cache->dim != 5)
    return TH_fail("%s cannot attend to %s", TH_describe(q), TH_describe(cache));
  const THShape *next = TH_SHAPE(q->size[0], k->size[1], 1, q->size[3]);
  return TH_checkFloating(q) && TH_checkOperand(q, "key", k, next) &&
         TH_checkOperand(q, "value", c->in[V], next) &&
         TH_checkOperand(q, "cache", cache,
                         TH_SHAPE(2, q->size[0], k->size[1], cache->size[3], q->size[3])) &&
         TH_declare(c->out[0], q->dtype, &q->shape) &&
         TH_declare(c->out[1], TH_computedType(q->dtype), TH_SHAPE(q->size[0], q->size[1], 1));
}

/* Some positions of a cache's keys, or of its values. */
static THTensor partOf(const THTensor *cache, int which, int64_t first, int64_t count) {
  const int64_t *size = cache->size, *stride = cache->stride;
  return (THTensor){cache->storage,
                    cache->offset + which * stride[0] + first * stride[3],
                    cache->dtype,
                    cache->device,
                    .dim = 4,
                    .size = {size[1], size[2], count, size[4]},
                    .stride = {stride[1], stride[2], stride[3], stride[4]}};
}

static bool stepRun(const THCall *c) {
  const THTensor *cache = c->in[CACHE];
  int64_t length = *(const int64_t *)TH_bytes(c->in[POSITION]);
  if (length < 1 || length > cache->size[3])
    return TH_fail("%s has no position %" PRId64, TH_describe(cache), length);
  for (int which = 0; which < 2; which++) {
    THTensor room = partOf(cache, which, length - 1, 1);
    TH_kernels(cache)->copy(&room, c->in[K + which]);
  }
  THTensor keys = partOf(cache, 0, 0, length), values = partOf(cache, 1, 0, length);
  THAttention how = {c->in[Q], &keys, &values, .scale = ((const Step *)c->attrs)->scale,
                     .logSumExp = c->out[1]};
  return TH_kernels(cache)->attention(c->out[0], &how);
}

static const THOp stepOp = {"attendAt",
                            &StepType,
                            TH_OP_EFFECT | TH_OP_CONSTANT,
                            .kernel = TH_KERNEL(attention),
                            .extraOutputs = 1,
                            .shape = stepShape,
                            .run = stepRun};

THTensor *TH_attendAt(THScope *s, THTensor *q, THTensor *k, THTensor *v, int64_t width,
                      double scale, THTensor *cache, THTensor *position) {
  THTensor *mixed = TH_apply(s, &stepOp, &(Step){scale}, split(s, q, width), split(s, k, width),
                             split(s, v, width), cache, position);
  return TH_reshape(s, mixed, &q->shape);
}
