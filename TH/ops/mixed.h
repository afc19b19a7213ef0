/* What composites share in mixing float with the narrow types. */
#pragma once

#include "TH/matmul.h"
#include "engine/op.h"

/* TH_autocast for two operands. */
static inline bool TH_autocastPair(THScope *s, THPolicy policy, THTensor **a, THTensor **b) {
  THTensor *both[] = {*a, *b};
  bool ok = TH_autocast(s, policy, 0, 2, both);
  *a = both[0], *b = both[1];
  return ok;
}

/* Checks that y, if there is one, is computed in the same type as x, and on its device. */
static inline bool TH_checkComputedAlike(const THTensor *x, const THTensor *y) {
  return y && TH_computedType(x->dtype) == TH_computedType(y->dtype) ? TH_checkSameDevice(x, y)
                                                                     : TH_checkSameType(x, y);
}

/* TH_gemm for a function that has another policy. */
static inline THTensor *TH_gemmUnder(THScope *s, THPolicy policy, THTensor *a, THTensor *b,
                                     THTensor *c, double alpha, double beta) {
  THTensor *in[] = {a, b, c};
  if (!TH_autocast(s, policy, 0, 3, in)) return NULL;
  THAutocast *autocast = TH_setAutocast(s, NULL);
  THTensor *product = TH_gemm(s, in[0], in[1], in[2], alpha, beta);
  TH_setAutocast(s, autocast);
  return product;
}
