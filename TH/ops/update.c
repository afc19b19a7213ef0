#include "ops/update.h"

#include "core/profile.h"
#include "ops/op.h"
#include "ops/write.h"

static bool checkTensors(THUpdateRule rule, THTensor *const *tensors) {
  if (rule < 0 || rule >= TH_UPDATE_RULE_COUNT) return TH_fail("there is no update rule %d", rule);
  const THTensor *x = tensors[0];
  unsigned given = (tensors[2] ? 1 : 0) | (tensors[3] ? 2 : 0) | (tensors[4] ? 4 : 0);
  THUpdateUse use = TH_updateUse(rule);
  if (!x || !tensors[1] || use.needed & ~given || given & ~use.taken)
    return TH_fail("update rule %d was not given the tensors that it takes", rule);
  for (int i = 1; i < TH_UPDATE_TENSORS; i++) {
    if (tensors[i] && TH_count(tensors[i]) != TH_count(x))
      return TH_fail("the parameters are %s, but their %s is %s", TH_describe(x),
                     i == 1 ? "gradient" : "optimizer's state", TH_describe(tensors[i]));
    if (!TH_checkSameType(x, tensors[i])) return false;
  }
  return TH_checkKernel(x, update);
}

/* State may have been made for a gradient of another shape. Only a view of it can be written. */
static THTensor *stateLike(THScope *s, THTensor *state, const THTensor *x) {
  if (TH_sameShape(&state->shape, &x->shape)) return state;
  if (TH_isContiguous(state)) return TH_reshape(s, state, &x->shape);
  return TH_fail("the optimizer's state, %s, must be contiguous or have the shape %s",
                 TH_describe(state), TH_describeShape(&x->shape));
}

/* Gives all the tensors one shape, and sees that no write changes what has yet to be read. */
static bool lineUp(THScope *s, THUpdateRule rule, THTensor **tensors) {
  for (int i = 1; i < TH_UPDATE_TENSORS; i++) {
    if (!tensors[i]) continue;
    tensors[i] = TH_updateWrites(rule, i) ? stateLike(s, tensors[i], tensors[0])
                                          : TH_pairWith(s, tensors[i], tensors[0]);
    if (!tensors[i]) return false;
  }
  for (int out = 0; out < TH_UPDATE_TENSORS; out++) {
    if (!tensors[out] || !TH_updateWrites(rule, out)) continue;
    if (!TH_beginWrite(s, tensors[out])) return false;
    for (int i = 0; i < TH_UPDATE_TENSORS; i++) {
      if (!tensors[i]) continue;
      if (!TH_updateWrites(rule, i)) {
        if (!(tensors[i] = TH_separate(s, tensors[i], tensors[out]))) return false;
      } else if (i < out && TH_overlap(tensors[i], tensors[out]) != TH_APART) {
        return TH_fail("the optimizer's state, %s, shares memory with %s",
                       TH_describe(tensors[out]), i == 0 ? "the parameters" : "other state");
      }
    }
  }
  return true;
}

bool TH_update(THScope *s, const THUpdate *how, THTensor *x, THTensor *gradient, THTensor *first,
               THTensor *second, THTensor *third) {
  THTensor *tensors[TH_UPDATE_TENSORS] = {x, gradient, first, second, third};
  if (TH_failed()) return false;
  if (!checkTensors(how->rule, tensors)) return TH_failedIn("update");
  if (TH_isTracked(s, x) && !TH_isLeaf(x))
    return TH_fail("update: %s was computed from tracked tensors; optimize those", TH_describe(x));
  if (TH_count(x) == 0) return true;
  bool recording = TH_setRecording(s, false), ready = lineUp(s, how->rule, tensors);
  TH_setRecording(s, recording);
  if (!ready) return TH_failedIn("update");
  TH_TIMED("update", x, TH_kernels(x)->update(how, tensors));
  return true;
}
