/* Whether two captures do the same. They may differ in the copies and the views that change
 * nothing, of which ops make fewer where a size happens to be 1, or to equal another. */
#pragma once

#include "graph/graph.h"

/* What tells a state from others: where it lies, or its elements if the capture has made it. */
uint64_t TH_identityOf(const THState *state);

/* The first instruction of b that does what none of a's does, or NULL if there is none and both
 * have the same effects. The blocks read the states of those graphs. */
const THInstruction *TH_findDifference(const THBlock *a, const THGraph *graphOfA, const THBlock *b,
                                       const THGraph *graphOfB);
