#include "engine/autocast.h"

#include <stdlib.h>

#include "core/scope.h"
#include "core/tensor.h"
#include "engine/casts.h"
#include "engine/op.h"

struct THAutocast {
  THDtype dtype;
  THCasts casts;
};

THAutocast *TH_newAutocast(THDtype dtype) {
  if (TH_computedType(dtype) != TH_FLOAT)
    return TH_fail("autocast: it cannot be to %s", TH_dtypeName(dtype));
  THAutocast *autocast = TH_calloc(1, sizeof *autocast);
  if (autocast) autocast->dtype = dtype;
  return autocast;
}

void TH_forgetCasts(THAutocast *autocast, bool keepWeights) {
  TH_clearCasts(&autocast->casts, keepWeights);
}

void TH_freeAutocast(THAutocast *autocast) {
  if (autocast) TH_forgetCasts(autocast, false);
  free(autocast);
}

THAutocast *TH_setAutocast(THScope *s, THAutocast *autocast) {
  THAutocast *earlier = s->autocast;
  s->autocast = autocast;
  return earlier;
}

static bool isCastable(THDtype dtype) { return TH_computedType(dtype) == TH_FLOAT; }

THDtype TH_promotedType(const THScope *s, THDtype a, THDtype b) {
  if (a == b) return a;
  return s->autocast && isCastable(a) && isCastable(b) ? TH_FLOAT : -1;
}

/* The part of a policy that holds for x. As in PyTorch, none does for a call that writes to a
 * tensor of the caller's. */
static THPolicy policyFor(const THScope *s, THPolicy policy, const THTensor *x) {
  if (!s->autocast || s->deferringCall) return 0;
  return policy & (x->device == TH_CPU ? TH_NARROW_ON_CPU | TH_FLOAT_ON_CPU
                                       : TH_NARROW_ON_GPU | TH_FLOAT_ON_GPU);
}

static bool isAmong(unsigned set, int i) { return i < TH_MAX_READERS && (set & TH_IN(i)); }

/* The type for the operands of a call, or -1 if they stay as they are. Neither a weight nor a
 * scalar widens the others. */
static THDtype typeFor(const THScope *s, THPolicy policy, unsigned weights, int count,
                       THTensor *const *tensors) {
  THDtype common[2] = {-1, -1}; /* of the tensors with dimensions, and of scalars */
  for (int i = 0; i < count; i++) {
    const THTensor *x = tensors[i];
    if (!x || !isCastable(x->dtype) || isAmong(weights, i)) continue;
    THPolicy own = policyFor(s, policy, x);
    if (own) return own & TH_ALWAYS_NARROW ? s->autocast->dtype : TH_FLOAT;
    THDtype *dtype = &common[x->dim == 0];
    *dtype = *dtype < 0 ? x->dtype : TH_promotedType(s, *dtype, x->dtype);
  }
  return common[common[0] < 0];
}

bool TH_autocast(THScope *s, THPolicy policy, unsigned weights, int count, THTensor **tensors) {
  THDtype dtype = s->autocast && !TH_failed() ? typeFor(s, policy, weights, count, tensors) : -1;
  for (int i = 0; dtype >= 0 && i < count && !TH_failed(); i++) {
    THTensor *x = tensors[i];
    if (!x || x->dtype == dtype || !isCastable(x->dtype)) continue;
    bool isWeight = isAmong(weights, i);
    if (dtype != s->autocast->dtype || !(policy & TH_ALWAYS_NARROW))
      tensors[i] = TH_cast(s, x, isWeight && !(policy & TH_ALWAYS_NARROW) ? TH_FLOAT : dtype);
    else
      tensors[i] = TH_castOnce(s, &s->autocast->casts, x, dtype, isWeight);
  }
  return !TH_failed();
}

THTensor *TH_widened(THScope *s, THTensor *x) {
  return x && TH_isNarrow(x->dtype) ? TH_cast(s, x, TH_computedType(x->dtype)) : x;
}

THTensor *TH_narrowedLike(THScope *s, THTensor *result, const THTensor *x, THPolicy policy) {
  if (TH_failed()) return NULL;
  bool staysWide = policyFor(s, policy, x) & TH_ALWAYS_FLOAT;
  return TH_cast(s, result, staysWide ? TH_computedType(x->dtype) : x->dtype);
}
