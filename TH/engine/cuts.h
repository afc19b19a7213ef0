/* How a call on global tensors can be cut into one for each rank. An op that does not say is given
 * whole tensors. */
#pragma once

#include "TH/reduce.h"

struct THCall;

enum {
  TH_CUT_LINEAR = 1,    /* the result of terms of sums is a term of the sum's result */
  TH_CUT_LOWERED = 2,   /* where input 0 is split and cannot be cut, the lowered form can be */
  TH_CUT_IN_STAGES = 4, /* it reduces, and can be applied again to the results of its parts */
  TH_CUT_LOOKS_UP = 8   /* it picks from input 0, along `along`, what input 1 names */
};

/* `labels` names the dimensions of the inputs and, after a '>', of the results, as in "rk kc > rc".
 * The last of each kind stands for any more. A call can be cut along any one label: a tensor that
 * has it is split there, an input that lacks it is whole, and a result that lacks it is a partial
 * sum. A dimension of size 1 lacks the label of longer ones, and sizes may be multiples.
 *
 *   .  a dimension that cannot be cut       *  any number that can, matched from the end
 *   ~  any number of those                  +  before an input that is added to the result
 *   !  the key of a dropout, of which each piece gets its own */
typedef struct THCuts {
  const char *labels;
  unsigned traits;
  THDims along;   /* dimensions that cannot be cut either... */
  unsigned of;    /* ...in this set of tensors, or if it is empty in any */
  size_t shapeAt; /* the offset, unless it is 0, of an attribute that is the result's shape */

  /* Changes the others to suit a call. It may be NULL. */
  void (*refine)(const struct THCall *c, struct THCuts *cuts);
} THCuts;

/* A `refine` for an op whose first attribute is the dimension along which it works. */
void TH_alongItsDim(const struct THCall *c, THCuts *cuts);
