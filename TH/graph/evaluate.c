#include "graph/evaluate.h"

#include <stdlib.h>

#include "core/tensor.h"
#include "graph/structure.h"

bool TH_setSample(THValue *value, const THTensor *x) {
  if (!x) {
    if (value->sample) TH_clear(value->sample);
    return true;
  }
  if (!value->sample && !(value->sample = TH_calloc(1, sizeof *value->sample))) return false;
  TH_aliasDetached(value->sample, x);
  return true;
}

bool TH_evaluate(THScope *s, THInstruction *instruction) {
  THCall call = instruction->call;
  if (TH_onlyRoutesGradient(&call))
    return TH_setSample(instruction->results, TH_value(call.in[0])->sample);
  THTensor **in = TH_calloc(call.inputCount, sizeof(THTensor *));
  if (!in) return false;
  int64_t mark = TH_mark(s);
  for (int i = 0; i < call.inputCount; i++) {
    if (call.in[i]) in[i] = TH_value(call.in[i])->sample;
    if (in[i] && i < TH_MAX_READERS && (call.op->contiguous & TH_IN(i)))
      in[i] = TH_contiguous(s, in[i]);
  }
  call.in = in;
  TH_reapply(s, &call);
  for (int i = 0; i < TH_resultCount(&call) && !TH_failed(); i++)
    TH_setSample(&instruction->results[i], call.out[i]);
  TH_release(s, mark);
  free(in);
  return !TH_failed();
}

THTensor *TH_evaluateConstant(THScope *s, THValue *value, int64_t mostElements) {
  if (value->sample) return value->sample;
  if (TH_extent(&value->memory->tensor) > mostElements)
    return TH_fail("cannot read the values of %s while a graph is being captured for any size",
                   TH_describe(&value->tensor));
  const THCall *c = &value->source->call;
  for (int i = 0; i < c->inputCount; i++)
    if (c->in[i] && !TH_evaluateConstant(s, TH_value(c->in[i]), mostElements)) return NULL;
  return TH_evaluate(s, value->source) ? value->sample : NULL;
}
