/* For ops that have no meaning on integers, and no kernels for halves. */
#pragma once

#include "ops/op.h"

/* Whether x holds floats or doubles, raising an error if not. */
static inline bool TH_checkFloating(const THTensor *x) {
  return x->dtype == TH_FLOAT || x->dtype == TH_DOUBLE ||
         TH_fail("not defined for %s", TH_describeType(x));
}
