/* An instruction's types are right by construction, as its op's shape function made them. */
#include "graph/structure.h"

static bool definedBefore(const THBlock *block, const THValue *value, int position) {
  int at = value->source->position;
  return at < position && block->at[at] == value->source;
}

static bool verifyInstruction(const THBlock *block, int position) {
  const THCall *c = &block->at[position]->call;
  for (int i = 0; i < c->inputCount; i++)
    if (c->in[i] && !definedBefore(block, TH_value(c->in[i]), position))
      return TH_fail("input %d is not defined before it", i + TH_INDEX_BASE);
  for (int i = 0; i < TH_resultCount(c); i++) {
    const THTensor *x = c->out[i], *memory = &TH_value(x)->memory->tensor;
    if (!TH_checkGeometry(x)) return false;
    if (TH_extent(x) > 0 && x->offset + TH_extent(x) > TH_extent(memory))
      return TH_fail("%s lies outside what it is a view of", TH_describe(x));
  }
  return true;
}

bool TH_verify(const THBlock *block) {
  int inputs = 0, outputs = 0;
  for (int i = 0; i < block->count; i++) {
    const THCall *c = &block->at[i]->call;
    if (!verifyInstruction(block, i)) return TH_failedIn(c->op->name);
    int *count = c->op == &TH_inputOp ? &inputs : c->op == &TH_outputOp ? &outputs : NULL;
    if (count && TH_slotOf(c) != (*count)++)
      return TH_fail("the %ss are out of order", c->op->name);
  }
  return true;
}
