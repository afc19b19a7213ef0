/* What the losses share. Narrow scores, targets and weights are widened, so any of them may be
 * floats beside the others. */
#pragma once

#include "TH/loss.h"
#include "ops/mixed.h"

static inline THTensor *asLossOf(THScope *s, THTensor *loss, const THTensor *x) {
  return TH_narrowedLike(s, loss, x, TH_ALWAYS_FLOAT);
}

/* Where nothing has any weight, the mean is 0 rather than 0 / 0. */
static inline THTensor *weightedMean(THScope *s, THTensor *total, THTensor *weight) {
  return TH_div(s, total, TH_maskedFill(s, weight, TH_eqScalar(s, weight, 0), 1));
}

static inline THTensor *weighted(THScope *s, THTensor *weights, THTensor *terms) {
  return weights ? TH_weigh(s, TH_widened(s, weights), terms, 1) : terms;
}
