/* Backward passes as instructions, which each op's own derivative writes when it runs on values. */
#pragma once

#include "graph/ir.h"

/* A pass over the values from `firstId` on, whose images are what the derivatives are given. */
typedef struct THBackward {
  THScope *s; /* of the block that it adds to */
  int firstId;
  struct THGradientOfValue {
    THTensor *sum; /* so far */
    bool wanted;
  } * at;
} THBackward;

static inline struct THGradientOfValue *TH_gradientOfValue(const THBackward *b, const THTensor *x) {
  return x && TH_value(x)->id >= b->firstId ? &b->at[TH_value(x)->id - b->firstId] : NULL;
}

void TH_addToGradient(THBackward *b, const THTensor *x, THTensor *g);

/* Takes the gradients of an instruction's results to those of its inputs that are wanted. */
void TH_deriveInstruction(THBackward *b, const THInstruction *instruction);

/* TH_gradients of values, in the scope of their own block. */
bool TH_gradientsOfValues(THScope *s, const THGradientRequest *request);
