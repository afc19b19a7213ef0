/* This rank's piece of a global tensor, and how it gets from one placement to another. These
 * functions are made of ops on local tensors, so they serve eager code and a graph's pass alike. */
#pragma once

#include "global/exchange.h"

typedef struct THPiece {
  THTensor *local; /* NULL after a failure */
  THShape whole;
  THPlacement placement;
} THPiece;

/* The piece in another placement. It may be the same memory, or a view of it. Gathers along the
 * axes in `fallbacks` are named so. */
THTensor *TH_pieceAs(THScope *s, THPiece piece, const THPlacement *given, unsigned fallbacks);

/* A change along one axis by one collective, in two halves. No other axis may interfere. */
typedef struct THMove {
  THPiece from; /* its elements are not needed once it has begun */
  THPlacement to;
  int axis;
  THCollective collective;
  THTransfer transfer;
} THMove;

THMove TH_beginMove(THScope *s, const THPiece *piece, int axis, THSbp to, bool isFallback);
THPiece TH_endMove(THScope *s, const THMove *move);

/* Whether that is all that it takes to get from one placement to the other. */
bool TH_isOneMove(const THPlacement *from, const THPlacement *to, int axis);

/* ---- Storages. The piece of one is a vector, and has its stored placement. ---- */

/* The storage under a dense x, of which `local` is the piece in placement p. */
THPiece TH_storedPiece(THScope *s, THTensor *local, const THTensor *x, const THPlacement *p);

/* A storage, gathered along a set of axes, and the reverse for one that has been written since. */
THPiece TH_gatheredAlong(THScope *s, THPiece stored, unsigned axes, bool isFallback);
THTensor *TH_takenBack(THScope *s, THPiece gathered, const THPlacement *stored);

/* The axes along which the ranks take a storage as a local tensor, in placement `wanted`. Their
 * views of it may then differ. */
unsigned TH_lentAxes(const THPlacement *stored, const THPlacement *wanted);

/* This rank's piece of a view that follows the storage's splits. */
THPiece TH_viewOf(THScope *s, const THPiece *stored, const THTensor *view);

/* Its piece of any view, in any placement. */
THTensor *TH_viewAs(THScope *s, THPiece stored, const THTensor *view, const THPlacement *wanted,
                    unsigned fallbacks);

/* How a value that is placed so is to be taken when it is written or added to `target`: what the
 * ranks have apart are the terms of a lent tensor's gradient. */
THPlacement TH_asWrittenTo(const THPlacement *value, const THPlacement *target);
