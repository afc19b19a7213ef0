/* The constants that a program still holds when a capture ends. Most are garbage, so each is only
 * computed if it is read. */
#pragma once

#include "graph/ir.h"

typedef struct THLeftovers THLeftovers;

/* Leaves it to x's storage, all of which x covers, to compute `value`. *shared is NULL for the
 * first constant of a capture, and is to be released after the last. The values' images are used.
 */
bool TH_leaveConstant(THLeftovers **shared, const THTensor *x, THValue *value);

void TH_releaseLeftovers(THLeftovers *shared);

/* Gives x's empty storage the elements of a constant. */
bool TH_realize(const THTensor *x, THValue *value, int64_t mostElements);
