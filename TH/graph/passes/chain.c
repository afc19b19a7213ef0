/* Pointwise ops that feed each other become one program, which makes one pass over memory.
 *
 * Chains grow backwards from their last op, whose place the program takes. An op can join once all
 * its users are in the chain or come later; if any come later, it is a result of the program too.
 */
#include <stdlib.h>

#include "graph/passes/passes.h"

typedef struct Chain {
  int stepCount, inputCount, resultCount;
  const THInstruction *steps[TH_PROGRAM_STEPS];
  const THTensor *inputs[TH_PROGRAM_INPUTS + 3], *results[TH_PROGRAM_RESULTS];
} Chain;

typedef struct Chainer {
  Chain **chainOf; /* by position */
  int *seen;       /* by id: the uses that come later than the growing chain, or are in it */
} Chainer;

static bool isLink(const THInstruction *instruction) {
  const THCall *c = &instruction->call;
  return TH_floatingOperands(TH_rowOf(c->op, c->attrs).row) > 0 && TH_isFloating(c->in[0]->dtype) &&
         TH_kernels(c->in[0])->program && !instruction->results->differentiable;
}

static int indexOf(const THTensor *const *list, int count, const THTensor *x) {
  int i = 0;
  while (i < count && list[i] != x) i++;
  return i;
}

static int usesIn(const Chain *chain, const THTensor *x) {
  int uses = 0;
  for (int i = 0; i < chain->stepCount; i++)
    for (int k = 0; k < chain->steps[i]->call.inputCount; k++)
      uses += chain->steps[i]->call.in[k] == x;
  return uses;
}

/* The chain with one more step, if a program has room for it. Steps stay in the block's order. */
static bool extend(Chain *chain, const THInstruction *step) {
  Chain longer = *chain;
  const THTensor *value = &step->results->tensor;
  bool escapes = usesIn(chain, value) < step->results->uses || chain->stepCount == 0;
  if (chain->stepCount == TH_PROGRAM_STEPS || (escapes && chain->resultCount == TH_PROGRAM_RESULTS))
    return false;
  if (escapes) longer.results[longer.resultCount++] = value;
  int at = longer.stepCount++;
  for (; at > 0 && longer.steps[at - 1]->position > step->position; at--)
    longer.steps[at] = longer.steps[at - 1];
  longer.steps[at] = step;
  if (chain->stepCount > 0) {
    int was = indexOf(longer.inputs, longer.inputCount, value);
    longer.inputs[was] = longer.inputs[--longer.inputCount];
  }
  for (int i = 0; i < step->call.inputCount; i++) {
    const THTensor *x = step->call.in[i];
    if (x && indexOf(longer.inputs, longer.inputCount, x) == longer.inputCount)
      longer.inputs[longer.inputCount++] = x;
  }
  return longer.inputCount <= TH_PROGRAM_INPUTS && (*chain = longer, true);
}

static void see(Chainer *chainer, const THCall *c) {
  for (int i = 0; i < c->inputCount; i++)
    if (c->in[i]) chainer->seen[TH_value(c->in[i])->id]++;
}

static bool mayJoin(const Chainer *chainer, const THValue *value, const THValue *last) {
  return isLink(value->source) && chainer->seen[value->id] == value->uses &&
         value->fixed == last->fixed && TH_sameLayout(&value->tensor, &last->tensor);
}

static bool grow(Chainer *chainer, const THInstruction *last) {
  Chain chain = {0};
  extend(&chain, last);
  for (int i = 0; i < chain.inputCount; i++) {
    const THValue *value = TH_value(chain.inputs[i]);
    if (!mayJoin(chainer, value, last->results) || !extend(&chain, value->source)) continue;
    see(chainer, &value->source->call);
    i = -1;
  }
  if (chain.stepCount == 1) return true;
  Chain *kept = TH_calloc(1, sizeof *kept);
  if (kept) *kept = chain;
  for (int i = 0; i < chain.stepCount; i++) chainer->chainOf[chain.steps[i]->position] = kept;
  return kept;
}

/* The number of x among a program's values. */
static int numberOf(const Chain *chain, const THTensor *x) {
  if (!x) return 0;
  for (int i = 0; i < chain->stepCount; i++)
    if (chain->steps[i]->call.out[0] == x) return chain->inputCount + i;
  return indexOf(chain->inputs, chain->inputCount, x);
}

/* The earlier steps are copied like any instruction, and lose their users here. */
static THTensor *emitProgram(THRewrite *r, THCall *c) {
  (void)c;
  const Chain *chain = ((const Chainer *)r->context)->chainOf[r->old->position];
  if (!chain || r->old != chain->steps[chain->stepCount - 1]) return NULL;
  THProgram program = {
      .inputs = chain->inputCount, .steps = chain->stepCount, .results = chain->resultCount};
  for (int i = 0; i < chain->stepCount; i++) {
    const THCall *step = &chain->steps[i]->call;
    THActivation f = TH_rowOf(step->op, step->attrs);
    program.row[i] = f.row, program.a[i] = f.a, program.b[i] = f.b;
    program.x[i] = numberOf(chain, step->in[0]);
    program.y[i] = numberOf(chain, step->in[1]);
    program.z[i] = numberOf(chain, step->in[2]);
  }
  THTensor *inputs[TH_PROGRAM_INPUTS], *results[TH_PROGRAM_RESULTS];
  for (int i = 0; i < chain->inputCount; i++) inputs[i] = TH_value(chain->inputs[i])->image;
  for (int i = 0; i < chain->resultCount; i++)
    program.result[i] = numberOf(chain, chain->results[i]);
  if (!TH_program(r->s, &program, inputs, results)) return NULL;
  for (int i = 1; i < chain->resultCount; i++) TH_value(chain->results[i])->image = results[i];
  return results[0];
}

THBlock *TH_chainPass(THBlock *block, bool automatic) {
  Chainer chainer = {TH_calloc(block->count, sizeof(Chain *)),
                     TH_calloc(block->valueCount, sizeof(int))};
  for (int i = block->count - 1; i >= 0 && !TH_failed(); i--) {
    if (chainer.chainOf[i]) continue;
    see(&chainer, &block->at[i]->call);
    if (isLink(block->at[i])) grow(&chainer, block->at[i]);
  }
  THBlock *chained = TH_failed() ? NULL : TH_rewrite(block, emitProgram, automatic, &chainer);
  for (int i = 0; chainer.chainOf && i < block->count; i++) {
    Chain *chain = chainer.chainOf[i];
    if (chain && chain->steps[chain->stepCount - 1] == block->at[i]) free(chain);
  }
  free(chainer.chainOf);
  free(chainer.seen);
  return chained;
}
