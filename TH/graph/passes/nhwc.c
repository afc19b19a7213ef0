/* Automatic channels-last. Layout is only strides, and the ops on images keep their input's. So the
 * pass converts what goes into a convolution, a normalisation or a pooling, and stops the ops in
 * between from converting back. A view or an output that needs the other order gets a copy then. */
#include "TH/construct.h"
#include "graph/passes/passes.h"

/* The CPU trains faster with channels first. */
static bool mayMove(const THInstruction *instruction, bool automatic) {
  const THValue *result = instruction->results;
  return result->tensor.dim == 4 &&
         !(automatic && result->differentiable && result->tensor.device == TH_CPU);
}

static THTensor *convert(THScope *s, THTensor *x) {
  return x ? TH_channelsLast(s, x, x->dtype) : NULL;
}

/* Converts the inputs that are as large as the result, and leaves those that broadcast. */
static void convertOperands(THScope *s, THCall *c, int first, const THTensor *result) {
  for (int i = first; i < c->inputCount; i++)
    if (c->in[i] && TH_sameShape(&c->in[i]->shape, &result->shape) && TH_isDense(c->in[i]))
      c->in[i] = convert(s, c->in[i]);
}

static THTensor *moveChannels(THRewrite *r, THCall *c) {
  THScope *s = r->s;
  const THTensor *result = r->old->call.out[0];
  if ((c->op->flags & TH_OP_IMAGES) && mayMove(r->old, r->automatic)) {
    c->in[0] = convert(s, c->in[0]);
    convertOperands(s, c, 2, result); /* a residual */
    return NULL;
  }
  bool flows = false;
  for (int i = 0; result && i < c->inputCount; i++)
    flows |= c->in[i] && c->in[i]->dim == result->dim && TH_isChannelsLast(c->in[i]);
  if (!flows) return NULL;
  if (c->op == &TH_copyOp || c->op == &TH_channelsLastOp)
    return TH_channelsLast(s, c->in[0], result->dtype);
  if (c->op == &TH_catOp) {
    for (int i = 0; i < c->inputCount; i++) c->in[i] = convert(s, c->in[i]);
    return TH_cat(s, c->inputCount, c->in, ((const Cat *)c->attrs)->dim);
  }
  THActivation f = TH_rowOf(c->op, c->attrs);
  if (f.row == TH_NO_ROW) return NULL;
  convertOperands(s, c, 0, result);
  return TH_applyRow(s, f.row, c->in, f.a, f.b);
}

THBlock *TH_nhwcPass(THBlock *block, bool automatic) {
  bool worthwhile = false;
  for (int i = 0; i < block->count; i++)
    worthwhile |=
        (block->at[i]->call.op->flags & TH_OP_CONVOLVES) && mayMove(block->at[i], automatic);
  return TH_rewrite(block, worthwhile ? moveChannels : NULL, automatic, NULL);
}
