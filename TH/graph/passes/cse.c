/* Common subexpressions: calls of one op with equal attributes on the same values, wherever in the
 * source they were made. */
#include "core/table.h"
#include "graph/passes/passes.h"
#include "graph/structure.h"

static size_t attrBytes(const THCall *c) { return c->op->attrs ? c->op->attrs->size : 0; }

static uint64_t hashOf(const THCall *c) {
  uint64_t hash = TH_hash(0, &c->op, sizeof(void *));
  return TH_hash(TH_hash(hash, c->in, c->inputCount * sizeof(void *)), c->attrs, attrBytes(c));
}

static bool sameCall(const void *first, const void *second) {
  const THCall *a = first, *b = second;
  return a->op == b->op && a->inputCount == b->inputCount &&
         memcmp(a->in, b->in, a->inputCount * sizeof(void *)) == 0 &&
         memcmp(a->attrs, b->attrs, attrBytes(a)) == 0;
}

/* The gradients of the uses of one cast would add up in its narrow type. So such casts are merged
 * only once the backward pass has been written. */
static bool narrowsGradient(const THInstruction *instruction) {
  const THValue *result = instruction->results;
  return instruction->call.op == &TH_copyOp && result->differentiable &&
         TH_isNarrow(result->tensor.dtype);
}

static THTensor *merge(THRewrite *r, THCall *c) {
  if (TH_hasEffect(c) || TH_isSource(c) || narrowsGradient(r->old)) return NULL;
  THTable *seen = r->context;
  const THCall *earlier = TH_lookUp(seen, hashOf(c), sameCall, c);
  if (earlier)
    memcpy(c->out, earlier->out, sizeof c->out);
  else if (TH_reapply(r->s, c))
    TH_enter(seen, hashOf(TH_sourceCall(c->out[0])), &TH_value(c->out[0])->source->call);
  return c->out[0];
}

THBlock *TH_csePass(THBlock *block, bool automatic) {
  THTable seen = {0};
  THBlock *merged = TH_rewrite(block, merge, automatic, &seen);
  TH_clearTable(&seen, NULL);
  return merged;
}
