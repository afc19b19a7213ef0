/* Turns a call on global tensors into one on this rank's pieces. Along each axis one label of the
 * op's cuts is chosen, and the operands are brought into the placements that suit it. The choice
 * depends on nothing that differs between the ranks. */
#pragma once

#include "global/pieces.h"

typedef struct THPartition {
  const THCall *call; /* whose tensors have the whole shapes, its results included */
  THCuts cuts;
  THPlacement *seen, *wanted; /* of each input */
  bool isWholeParameter;      /* whether input 0 is all of its storage */
  bool mayTakeApart;          /* whether the caller heeds `lookUps` and `wouldLower` */
  THPlacement results[TH_MAX_OUTPUTS];

  /* Sets of axes. */
  unsigned cut, fallbacks;
  unsigned staged;  /* along which the op is applied again to the ranks' results */
  unsigned lookUps; /* along which each rank looks up what it has */
  bool wouldLower;  /* whether its lowered form would spare a gather */
  bool isIdle;      /* whether this rank has no share */
} THPartition;

/* Leaves `seen` and the two flags after it for the caller to fill in. */
bool TH_beginPartition(THPartition *p, const THCall *c);
void TH_endPartition(THPartition *p);

/* Fills in the rest. */
bool TH_chooseCuts(THPartition *p);

/* The input that is the key of a dropout, or -1. */
int TH_keyOf(const THPartition *p);

/* Computes this rank's piece of each result, from those of the inputs in their wanted placements.
 */
bool TH_runPartition(THScope *s, const THPartition *p, THTensor **inputs, THTensor **results);
