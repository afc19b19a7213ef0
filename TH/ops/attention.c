#include "TH/attention.h"

#include <math.h>

#include "TH/construct.h"
#include "TH/matmul.h"
#include "TH/normalize.h"
#include "engine/op.h"
#include "ops/dropout.h"

TH_ATTRS(Attention, double scale, dropout; bool causal;);

/* The inputs of the ops below, in order. All but the key are (batch, heads, rows, columns). */
enum { Q, K, V, MASK, KEY, GRAD_OUT };

/* ---- From simple ops ---- */

static THTensor *transposed(THScope *s, THTensor *x) { return TH_transpose(s, x, -2, -1); }

/* scale a b, for each head. What has a weight or a gradient of zero contributes nothing. */
static THTensor *product(THScope *s, THTensor *a, THTensor *b, double scale) {
  if (TH_failed()) return NULL;
  int64_t heads = a->size[0] * a->size[1];
  THTensor *left = TH_reshape(s, a, TH_SHAPE(heads, a->size[2], a->size[3]));
  THTensor *right = TH_reshape(s, b, TH_SHAPE(heads, b->size[2], b->size[3]));
  return TH_reshape(s, TH_strongMm(s, left, right, scale),
                    TH_SHAPE(a->size[0], a->size[1], a->size[2], b->size[3]));
}

static THTensor *weightsOf(THScope *s, THTensor *const *in, const Attention *a) {
  THTensor *scores = product(s, in[Q], transposed(s, in[K]), a->scale);
  if (!scores) return NULL;
  if (in[MASK])
    scores = TH_maskedFill(s, TH_add(s, scores, in[MASK]), TH_eqScalar(s, in[MASK], -INFINITY),
                           -INFINITY);
  if (a->causal) {
    THTensor *all = TH_full(s, TH_BYTE, in[Q]->device, TH_SHAPE(in[Q]->size[2], in[K]->size[2]), 1);
    scores = TH_maskedFill(s, scores, TH_triu(s, all, 1), -INFINITY);
  }
  if (!in[MASK]) return TH_softmax(s, scores, -1);
  THTensor *seen = TH_reduce(s, TH_SUM, TH_neScalar(s, scores, -INFINITY), 1u << 3, true);
  THTensor *blind = TH_eqScalar(s, seen, 0);
  return TH_maskedFill(s, TH_softmax(s, TH_maskedFill(s, scores, blind, 0), -1), blind, 0);
}

/* For when the gradients are to be differentiated in turn, or that of the mask is wanted. */
static void deriveBySteps(THScope *s, const THCall *c, THGradients *grad) {
  const Attention *a = c->attrs;
  THTensor *g = grad->out[0], *key = c->in[KEY], *weights = weightsOf(s, c->in, a);
  THTensor *back = TH_dropByKey(s, product(s, g, transposed(s, c->in[V]), 1), key, a->dropout);
  THTensor *total = TH_sum(s, TH_strongMul(s, back, weights, 1), 1u << 3);
  THTensor *gradScores = TH_strongMul(s, TH_sub(s, back, total), weights, 1);
  grad->in[Q] = product(s, gradScores, c->in[K], a->scale);
  grad->in[K] = product(s, transposed(s, gradScores), c->in[Q], a->scale);
  grad->in[V] = product(s, transposed(s, TH_dropByKey(s, weights, key, a->dropout)), g, 1);
  grad->in[MASK] = gradScores;
}

/* ---- The kernels ---- */

static THAttention kernelArguments(const THCall *c) {
  const Attention *a = c->attrs;
  return (THAttention){c->in[Q], c->in[K], c->in[V], c->in[MASK], {c->in[KEY], a->dropout},
                       a->scale, a->causal};
}

/* Checks what both ops take, and gives the shape of the attention's result. */
static bool checkHeads(const THCall *c, THShape *result) {
  const THTensor *q = c->in[Q], *v = c->in[V];
  if (q->dim != 4 || v->dim != 4 || TH_count(q) == 0 || TH_count(v) == 0)
    return TH_fail("the query %s and the value %s must be batches of heads", TH_describe(q),
                   TH_describe(v));
  int64_t batch = q->size[0], heads = q->size[1], queries = q->size[2], keys = v->size[2];
  *result = *TH_SHAPE(batch, heads, queries, v->size[3]);
  return TH_checkOperand(q, "key", c->in[K], TH_SHAPE(batch, heads, keys, q->size[3])) &&
         TH_checkOperand(q, "value", v, TH_SHAPE(batch, heads, keys, v->size[3])) &&
         TH_checkOperand(q, "mask", c->in[MASK], TH_SHAPE(batch, heads, queries, keys)) &&
         TH_checkShape(TH_SHAPE(batch, heads, queries, keys)) &&
         TH_checkDropout(c->in[KEY], ((const Attention *)c->attrs)->dropout);
}

/* Results are laid out as the inputs are, so heads that were split by a view merge by a view. */
static bool attentionShape(const THCall *c) {
  THShape shape;
  return checkHeads(c, &shape) && TH_declareLike(c->out[0], c->in[Q]->dtype, &shape, c->in[Q]);
}

static bool attentionRun(const THCall *c) {
  THAttention how = kernelArguments(c);
  return TH_kernels(how.q)->attention(c->out[0], &how);
}

static bool gradShape(const THCall *c) {
  THShape shape;
  if (!checkHeads(c, &shape) || !TH_checkOperand(c->in[Q], "gradient", c->in[GRAD_OUT], &shape))
    return false;
  for (int i = Q; i <= V; i++)
    if (!TH_declareLike(c->out[i], c->in[i]->dtype, &c->in[i]->shape, c->in[i])) return false;
  return true;
}

static bool gradRun(const THCall *c) {
  THAttention how = kernelArguments(c);
  return TH_kernels(how.q)->attentionGrad(c->out[Q], c->out[K], c->out[V], c->in[GRAD_OUT], &how);
}

/* It is never recorded. */
static const THOp gradOp = {"attentionGrad",
                            &AttentionType,
                            .extraOutputs = 2,
                            .optional = TH_IN(MASK) | TH_IN(KEY),
                            .kernel = TH_KERNEL(attentionGrad),
                            .shape = gradShape,
                            .run = gradRun};
TH_REGISTER(gradOp, GRAD_OUT + 1);

static void attentionDerive(THScope *s, const THCall *c, THGradients *grad) {
  bool bySteps = grad->wanted[MASK] || TH_isTracked(s, grad->out[0]);
  for (int i = Q; i <= MASK; i++) bySteps |= c->in[i] && TH_isTracked(s, c->in[i]);
  if (bySteps) {
    deriveBySteps(s, c, grad);
    return;
  }
  THCall call = TH_CALL(&gradOp, c->attrs, c->in[Q], c->in[K], c->in[V], c->in[MASK], c->in[KEY],
                        grad->out[0]);
  TH_applyCall(s, &call);
  for (int i = Q; i <= V; i++) grad->in[i] = call.out[i];
}

enum { READ = TH_IN(Q) | TH_IN(K) | TH_IN(V) | TH_IN(MASK) | TH_IN(KEY) };

static const THOp attentionOp = {"scaledDotProductAttention",
                                 &AttentionType,
                                 .optional = TH_IN(MASK) | TH_IN(KEY),
                                 .reads = {READ, READ, READ, READ},
                                 .kernel = TH_KERNEL(attention),
                                 .shape = attentionShape,
                                 .run = attentionRun,
                                 .derive = attentionDerive};
TH_REGISTER(attentionOp, KEY + 1);

/* ---- From any batch to four dimensions ---- */

static int64_t rowsOf(const THTensor *x) { return x->size[x->dim - 2]; }
static int64_t columnsOf(const THTensor *x) { return x->size[x->dim - 1]; }

static THShape withMatrix(THShape shape, int64_t rows, int64_t columns) {
  shape.size[shape.dim - 2] = rows;
  shape.size[shape.dim - 1] = columns;
  return shape;
}

/* The shape of the scores, if q, k and v fit each other. */
static bool scoresShape(THTensor *const *in, THShape *shape) {
  *shape = (THShape){.dim = (int)TH_max(in[Q]->dim, TH_max(in[K]->dim, in[V]->dim))};
  for (int d = 0; d < shape->dim; d++) shape->size[d] = 1;
  for (int i = Q; i <= V; i++) {
    if (in[i]->dim < 2) return false;
    int64_t *sizes = shape->size + shape->dim - in[i]->dim;
    for (int d = 0; d < in[i]->dim - 2; d++) {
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

/* Checks the tensors, and replaces them by those that the ops take. */
static bool prepare(THScope *s, THTensor **in, THShape *scores) {
  if (TH_failed()) return false;
  if (!scoresShape(in, scores))
    return TH_fail("%s: the query %s, the key %s and the value %s do not fit each other",
                   attentionOp.name, TH_describe(in[Q]), TH_describe(in[K]), TH_describe(in[V]));
  THTensor *mask = in[MASK];
  if (mask && !TH_expandsTo(&mask->shape, scores))
    return TH_fail("%s: the mask %s does not fit scores of size %s", attentionOp.name,
                   TH_describe(mask), TH_describeShape(scores));
  if (mask && mask->dtype == TH_BYTE)
    mask = TH_maskedFill(s, TH_zeros(s, in[Q], &mask->shape), TH_eqScalar(s, mask, 0), -INFINITY);
  if (mask) in[MASK] = asHeads(s, mask, *scores);
  for (int i = Q; i <= V; i++)
    in[i] = asHeads(s, in[i], withMatrix(*scores, rowsOf(in[i]), columnsOf(in[i])));
  return !TH_failed();
}

THTensor *TH_attention(THScope *s, THTensor *q, THTensor *k, THTensor *v, THTensor *mask,
                       double scale, bool causal, double dropout) {
  THTensor *in[] = {q, k, v, mask};
  THShape shape;
  if (!prepare(s, in, &shape)) return NULL;
  Attention attrs = {scale, dropout, causal};
  THTensor *key = TH_dropoutKey(s, q, dropout);
  bool empty = TH_count(in[Q]) == 0 || TH_count(in[V]) == 0;
  THTensor *out =
      empty ? product(s, TH_dropByKey(s, weightsOf(s, in, &attrs), key, dropout), in[V], 1)
            : TH_apply(s, &attentionOp, &attrs, in[Q], in[K], in[V], in[MASK], key);
  shape.size[shape.dim - 1] = columnsOf(v);
  return TH_reshape(s, out, &shape);
}

THTensor *TH_attentionWeights(THScope *s, THTensor *q, THTensor *k, THTensor *mask, double scale,
                              bool causal) {
  THTensor *in[] = {q, k, k, mask};
  THShape shape;
  if (!prepare(s, in, &shape)) return NULL;
  return TH_reshape(s, weightsOf(s, in, &(Attention){scale, 0, causal}), &shape);
}
