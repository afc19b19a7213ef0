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
  if (call.op == &TH_detachOp)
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
