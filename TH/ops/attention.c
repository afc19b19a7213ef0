#include "TH/attention.h"

#include <math.h>

#include "TH/construct.h"
#include "TH/index.h"
#include "TH/matmul.h"
#include "TH/normalize.h"
#include "TH/statistics.h"
#include "engine/lower.h"
#include "ops/dropout.h"

TH_ATTRS(Attention, double scale, dropout; bool causal; int64_t offset;);

/* The inputs of the ops below, in order. Only the gradient ops have the last three. */
enum { Q, K, V, MASK, KEY, GRAD_OUT, LOG_SUM_EXP, RESULT };

/* ---- From simple ops ---- */

static THTensor *transposed(THScope *s, THTensor *x) { return TH_transpose(s, x, -2, -1); }

/* scale a b, for each head of a, whose neighbours may share one of b. What has a weight or a
 * gradient of zero contributes nothing. */
static THTensor *product(THScope *s, THTensor *a, THTensor *b, double scale) {
  if (TH_failed()) return NULL;
  int64_t heads = b->size[0] * b->size[1], group = b->size[1] > 0 ? a->size[1] / b->size[1] : 1;
  THTensor *left = TH_reshape(s, a, TH_SHAPE(heads, group * a->size[2], a->size[3]));
  THTensor *right = TH_reshape(s, b, TH_SHAPE(heads, b->size[2], b->size[3]));
  return TH_reshape(s, TH_strongMm(s, left, right, scale),
                    TH_SHAPE(a->size[0], a->size[1], a->size[2], b->size[3]));
}

/* With -inf for the keys that are hidden. */
static THTensor *scoresOf(THScope *s, THTensor *const *in, const Attention *a) {
  THTensor *scores = product(s, in[Q], transposed(s, in[K]), a->scale);
  if (in[MASK])
    scores = TH_maskedFill(s, TH_add(s, scores, in[MASK]), TH_eqScalar(s, in[MASK], -INFINITY),
                           -INFINITY);
  if (!a->causal) return scores;
  THTensor *all = TH_full(s, TH_BYTE, in[Q]->device, TH_SHAPE(in[Q]->size[2], in[K]->size[2]), 1);
  return TH_maskedFill(s, scores, TH_triu(s, all, 1 + a->offset), -INFINITY);
}

/* Only a mask can leave a query with no key. */
static THTensor *weightsOf(THScope *s, THTensor *scores, bool masked) {
  if (!masked) return TH_softmax(s, scores, -1);
  THTensor *seen = TH_reduce(s, TH_SUM, TH_neScalar(s, scores, -INFINITY), 1u << 3, true);
  THTensor *blind = TH_eqScalar(s, seen, 0);
  return TH_maskedFill(s, TH_softmax(s, TH_maskedFill(s, scores, blind, 0), -1), blind, 0);
}

static THTensor *lowerAttention(THScope *s, THCall *c) {
  const Attention *a = c->attrs;
  THTensor *scores = scoresOf(s, c->in, a), *weights = weightsOf(s, scores, c->in[MASK]);
  c->out[1] = TH_squeeze(s, TH_logSumExp(s, TH_detach(s, scores), 1u << 3), 3);
  return product(s, TH_dropByKey(s, weights, c->in[KEY], a->dropout), c->in[V], 1);
}

/* ---- The kernels ---- */

static THAttention kernelArguments(const THCall *c, const THTensor *logSumExp) {
  const Attention *a = c->attrs;
  return (THAttention){c->in[Q], c->in[K],  c->in[V],  c->in[MASK], {c->in[KEY], a->dropout},
                       a->scale, a->causal, a->offset, logSumExp};
}

static bool divides(int64_t part, int64_t whole) {
  return part == whole || (part > 0 && whole > 0 && whole % part == 0);
}

/* Checks what both ops take, and declares the two results of the attention. Those are laid out as
 * the inputs are, so heads that were split by a view merge by a view. */
static bool declareResults(const THCall *c, THTensor *out, THTensor *logSumExp) {
  const Attention *a = c->attrs;
  const THTensor *q = c->in[Q], *v = c->in[V];
  if (q->dim != 4 || v->dim != 4 || !divides(v->size[1], q->size[1]))
    return TH_fail("the query %s and the value %s must be batches of heads", TH_describe(q),
                   TH_describe(v));
  if (a->offset < 0 || a->offset > INT32_MAX)
    return TH_fail("the causal offset cannot be %" PRId64, a->offset);
  int64_t batch = q->size[0], heads = q->size[1], queries = q->size[2];
  int64_t shared = v->size[1], keys = v->size[2];
  return TH_checkFloating(q) &&
         TH_checkOperand(q, "key", c->in[K], TH_SHAPE(batch, shared, keys, q->size[3])) &&
         TH_checkOperand(q, "value", v, TH_SHAPE(batch, shared, keys, v->size[3])) &&
         TH_checkOperand(q, "mask", c->in[MASK], TH_SHAPE(batch, heads, queries, keys)) &&
         TH_checkShape(TH_SHAPE(batch, heads, queries, keys)) &&
         TH_checkDropout(c->in[KEY], a->dropout) &&
         TH_declareInOrder(out, q->dtype, TH_SHAPE(batch, heads, queries, v->size[3]), q) &&
         TH_declare(logSumExp, TH_computedType(q->dtype), TH_SHAPE(batch, heads, queries));
}

static bool attentionShape(const THCall *c) { return declareResults(c, c->out[0], c->out[1]); }

static bool attentionRun(const THCall *c) {
  THAttention how = kernelArguments(c, c->out[1]);
  return TH_kernels(how.q)->attention(c->out[0], &how);
}

static bool gradShape(const THCall *c) {
  THTensor out = {.device = c->in[Q]->device}, logSumExp = out;
  if (!declareResults(c, &out, &logSumExp) ||
      !TH_checkOperand(&out, "gradient", c->in[GRAD_OUT], &out.shape) ||
      (c->inputCount > RESULT && !TH_checkOperand(&out, "result", c->in[RESULT], &out.shape)) ||
      !TH_checkOperand(&logSumExp, "log-sum-exp", c->in[LOG_SUM_EXP], &logSumExp.shape))
    return false;
  if (TH_count(c->in[Q]) == 0 || TH_count(c->in[V]) == 0) return TH_fail("its tensors are empty");
  for (int i = Q; i <= V; i++)
    if (!TH_declareInOrder(c->out[i], c->in[i]->dtype, &c->in[i]->shape, c->in[i])) return false;
  if (c->op->extraOutputs < MASK) return true;
  if (!c->in[MASK]) return TH_fail("it has no mask");
  return TH_declare(c->out[MASK], out.dtype, &c->in[MASK]->shape);
}

static bool gradRun(const THCall *c) {
  THAttention how = kernelArguments(c, c->in[LOG_SUM_EXP]);
  how.out = c->inputCount > RESULT ? c->in[RESULT] : NULL;
  if (c->op->extraOutputs == MASK)
    return TH_kernels(how.q)->attentionMaskGrad(c->out, c->in[GRAD_OUT], &how);
  return TH_kernels(how.q)->attentionGrad(c->out[Q], c->out[K], c->out[V], c->in[GRAD_OUT], &how);
}

#define GRAD_OP(opName, entry, last)                                                      \
  {                                                                                       \
    opName, &AttentionType, .extraOutputs = (last), .optional = TH_IN(MASK) | TH_IN(KEY), \
                            .kernel = TH_KERNEL(entry), .contiguous = TH_IN(LOG_SUM_EXP), \
                            .shape = gradShape, .run = gradRun, .cuts = {                 \
                              "bh~ bh~ bh~ bh~ ! bh~ > bh~"                               \
                            }                                                             \
  }

/* Without and with the mask's gradient. They are never recorded. */
static const THOp gradOps[] = {GRAD_OP("attentionGrad", attentionGrad, V),
                               GRAD_OP("attentionMaskGrad", attentionMaskGrad, MASK)};
TH_REGISTER_EACH(gradOps, LOG_SUM_EXP + 1);
static const THOp flashGradOp = GRAD_OP("flashAttentionGrad", attentionGrad, V);
TH_REGISTER(flashGradOp, RESULT + 1);

static const THOp flashOp;

static void attentionDerive(THScope *s, const THCall *c, THGradients *grad) {
  if (TH_isRecording(s)) {
    TH_deriveLowered(s, c, grad);
    return;
  }
  THCall call = TH_CALL(&gradOps[grad->wanted[MASK]], c->attrs, c->in[Q], c->in[K], c->in[V],
                        c->in[MASK], c->in[KEY], grad->out[0], c->out[1], c->out[0]);
  if (c->op == &flashOp && c->out[0]->storage && !grad->wanted[MASK])
    call.op = &flashGradOp;
  else
    call.inputCount = RESULT;
  TH_applyCall(s, &call);
  for (int i = Q; i <= MASK; i++) grad->in[i] = call.out[i];
}

static bool wantsMask(const THCall *c, unsigned wanted) {
  return (wanted & TH_IN(MASK)) && !TH_hasKernel(&gradOps[true], c->in[Q]);
}

enum { READ = TH_IN(Q) | TH_IN(K) | TH_IN(V) | TH_IN(MASK) | TH_IN(KEY) | TH_OUT(1) };

#define ATTENTION_OP(opName, opFlags, read)                                                    \
  {                                                                                            \
    opName, &AttentionType, opFlags,                                                           \
        .optional = TH_IN(MASK) | TH_IN(KEY), .autocast = TH_ALWAYS_NARROW, .extraOutputs = 1, \
        .reads = {read, read, read, read}, .kernel = TH_KERNEL(attention),                     \
        .shape = attentionShape, .run = attentionRun, .derive = attentionDerive,               \
        .lower = lowerAttention, .declines = wantsMask, .cuts = {                              \
          "bh~ bh~ bh~ bh~ ! > bh~"                                                            \
        }                                                                                      \
  }

static const THOp attentionOp = ATTENTION_OP("scaledDotProductAttention", 0, READ);
TH_REGISTER(attentionOp, KEY + 1);

/* The same for an accelerator's fused kernels, whose gradient is quicker with the result. */
static const THOp flashOp = ATTENTION_OP("flashAttention", TH_OP_HINTED, READ | TH_OUT(0));
TH_REGISTER(flashOp, KEY + 1);

/* ---- From any batch to four dimensions ---- */

static int64_t rowsOf(const THTensor *x) { return x->size[x->dim - 2]; }
static int64_t columnsOf(const THTensor *x) { return x->size[x->dim - 1]; }

static THShape withMatrix(THShape shape, int64_t rows, int64_t columns) {
  shape.size[shape.dim - 2] = rows;
  shape.size[shape.dim - 1] = columns;
  return shape;
}

static int64_t headsOf(const THTensor *x) { return x->dim > 2 ? x->size[x->dim - 3] : 1; }

/* The shape of the scores, if q, k and v fit each other. With `grouped`, the heads are q's. */
static bool scoresShape(THTensor *const *in, bool grouped, THShape *shape) {
  *shape = (THShape){.dim = (int)TH_max(in[Q]->dim, TH_max(in[K]->dim, in[V]->dim))};
  for (int d = 0; d < shape->dim; d++) shape->size[d] = 1;
  for (int i = Q; i <= V; i++) {
    if (in[i]->dim < 2) return false;
    int64_t *sizes = shape->size + shape->dim - in[i]->dim;
    for (int d = 0; d < in[i]->dim - (grouped && i > Q ? 3 : 2); d++) {
      if (sizes[d] == 1) sizes[d] = in[i]->size[d];
      if (sizes[d] != in[i]->size[d] && in[i]->size[d] != 1) return false;
    }
  }
  *shape = withMatrix(*shape, rowsOf(in[Q]), rowsOf(in[K]));
  return columnsOf(in[Q]) == columnsOf(in[K]) && rowsOf(in[K]) == rowsOf(in[V]);
}

static THTensor *asHeads(THScope *s, THTensor *x, THShape shape) {
  if (TH_failed()) return NULL;
  int last = shape.dim - 1;
  int64_t heads = last > 1 ? shape.size[last - 2] : 1;
  int64_t batch = last > 2 ? TH_product(&shape, 0, last - 2) : 1;
  return TH_reshape(s, TH_expand(s, x, &shape),
                    TH_SHAPE(batch, heads, shape.size[last - 1], shape.size[last]));
}

/* A batch of heads with each repeated, so that it has `count` of them. */
static THTensor *withHeads(THScope *s, THTensor *x, int64_t count) {
  if (TH_failed() || x->size[1] == count) return x;
  const int64_t *n = x->size;
  x = TH_expand(s, TH_unsqueeze(s, x, 2), TH_SHAPE(n[0], n[1], count / n[1], n[2], n[3]));
  return TH_reshape(s, x, TH_SHAPE(n[0], count, n[2], n[3]));
}

static bool checkFit(THTensor *const *in, bool grouped, THShape *scores) {
  for (int i = K; grouped && i <= V; i++)
    if (in[Q]->dim < 3 || in[i]->dim < 3 || !divides(headsOf(in[i]), headsOf(in[Q])))
      return TH_fail("the heads of %s cannot share those of %s", TH_describe(in[Q]),
                     TH_describe(in[i]));
  if (!scoresShape(in, grouped, scores))
    return TH_fail("the query %s, the key %s and the value %s do not fit each other",
                   TH_describe(in[Q]), TH_describe(in[K]), TH_describe(in[V]));
  return !in[MASK] || TH_expandsTo(&in[MASK]->shape, scores) ||
         TH_fail("the mask %s does not fit scores of size %s", TH_describe(in[MASK]),
                 TH_describeShape(scores));
}

/* Checks the tensors, and replaces them by those that the ops take. They are converted first, while
 * none is expanded. */
static bool prepare(THScope *s, THTensor **in, bool grouped, THShape *scores) {
  if (!TH_autocast(s, attentionOp.autocast, 0, MASK + 1, in)) return false;
  if (!TH_failed() && in[MASK] && in[MASK]->dtype == TH_BYTE &&
      !(in[MASK] = TH_selectorFor(s, in[Q], in[MASK], TH_BYTE)))
    return false;
  if (!checkFit(in, grouped, scores)) return TH_failedIn(attentionOp.name);
  THTensor *mask = in[MASK];
  if (mask && mask->dtype == TH_BYTE)
    mask = TH_maskedFill(s, TH_zeros(s, in[Q], &mask->shape), TH_eqScalar(s, mask, 0), -INFINITY);
  if (mask) in[MASK] = asHeads(s, mask, *scores);
  for (int i = Q; i <= V && !TH_failed(); i++) {
    THShape shape = withMatrix(*scores, rowsOf(in[i]), columnsOf(in[i]));
    if (grouped) shape.size[shape.dim - 3] = headsOf(in[i]);
    in[i] = asHeads(s, in[i], shape);
  }
  if (TH_failed() || in[K]->size[1] == in[V]->size[1]) return !TH_failed();
  for (int i = K; i <= V; i++) in[i] = withHeads(s, in[i], in[Q]->size[1]);
  return !TH_failed();
}

static THTensor *attend(THScope *s, THTensor **in, bool grouped, Attention attrs,
                        THTensor **logSumExp) {
  THShape shape;
  if (logSumExp) *logSumExp = NULL;
  if (!prepare(s, in, grouped, &shape)) return NULL;
  THTensor *key = TH_dropoutKey(s, in[Q], attrs.dropout);
  bool isFlash = in[Q]->device != TH_CPU && TH_isNarrow(in[Q]->dtype) && !in[MASK] && !key;
  THCall call =
      TH_CALL(isFlash ? &flashOp : &attentionOp, &attrs, in[Q], in[K], in[V], in[MASK], key);
  shape.size[shape.dim - 1] = columnsOf(in[V]);
  THTensor *out = TH_reshape(s, TH_applyCall(s, &call), &shape);
  shape.dim--;
  if (logSumExp) *logSumExp = TH_reshape(s, call.out[1], &shape);
  return out;
}

THTensor *TH_attention(THScope *s, THTensor *q, THTensor *k, THTensor *v, THTensor *mask,
                       double scale, bool causal, double dropout) {
  return attend(s, (THTensor *[]){q, k, v, mask}, false, (Attention){scale, dropout, causal}, NULL);
}

THTensor *TH_groupedAttention(THScope *s, THTensor *q, THTensor *k, THTensor *v, THTensor *mask,
                              double scale, bool causal, int64_t offset, double dropout,
                              THTensor **logSumExp) {
  Attention attrs = {scale, dropout, causal, offset};
  return attend(s, (THTensor *[]){q, k, v, mask}, true, attrs, logSumExp);
}

THTensor *TH_attentionWeights(THScope *s, THTensor *q, THTensor *k, THTensor *mask, double scale,
                              bool causal) {
  THTensor *in[] = {q, k, k, mask};
  THShape shape;
  if (!prepare(s, in, false, &shape)) return NULL;
  THTensor *scores = scoresOf(s, in, &(Attention){scale, 0, causal});
  return TH_reshape(s, weightsOf(s, scores, mask), &shape);
}
