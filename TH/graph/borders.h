/* A plan has only local values. Where a global tensor enters or leaves it, the value is this rank's
 * piece as a vector, and a border says what that is a piece of. */
#pragma once

#include "global/pieces.h"
#include "graph/graph.h"

/* Beside the needs of the host, whose answer is the operand TH_ANSWER. */
enum { TH_AT_INPUT = -1, TH_AT_OUTPUT = -2, TH_ANSWER = -1 };

typedef struct THCrossing {
  int need, call, index, operand;
} THCrossing;

typedef struct THBorder {
  THCrossing where;
  THShape whole;
  THPlacement placement;
} THBorder;

/* Does nothing if the placement is local. */
bool TH_addBorder(THGraph *graph, THCrossing where, const THShape *whole, const THPlacement *p);

/* NULL where a tensor is local. */
const THBorder *TH_findBorder(const THGraph *graph, THCrossing where);

/* Whether any value is global in the block that has been captured for a graph. */
bool TH_hasGlobals(const THGraph *graph, const THBlock *block);

/* The vector that stands for x in a plan, which takes x to be laid out as `like` and placed so. If
 * it is to be written, it is x's own memory. */
THTensor *TH_entering(THScope *s, THTensor *x, const THTensor *like, const THPlacement *p,
                      bool isWritten);

/* The tensor that a vector stands for. Without a border, that is the vector. */
THTensor *TH_leaving(THScope *s, THTensor *vector, const THBorder *border);
