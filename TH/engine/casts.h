/* The narrow copies that an autocast has made, so that a weight is converted once however often it
 * is used. Only the values are shared: each use is a cast of its own on the tape, so the gradients
 * of the uses add up in float. */
#pragma once

#include "TH/tensor.h"
#include "core/table.h"

/* It starts as zeros. */
typedef struct THCasts {
  THTable weights;
  int64_t bytes, bytesAfterSweep; /* of their copies */
  int64_t sweptAt;                /* how many collections there had been */
  struct THCast *latest; /* of another tensor, which the next op often takes too, as in attention */
} THCasts;

/* TH_cast, from a copy that is kept if that is safe. A leaf, or a view of one, counts as a weight.
 */
THTensor *TH_castOnce(THScope *s, THCasts *casts, THTensor *x, THDtype dtype, bool isWeight);

void TH_clearCasts(THCasts *casts, bool keepWeights);
