/* The one op that changes placements. Along some axes it brings its input into one placement, and
 * then calls the piece that of another. Its derivative is the same op. */
#pragma once

#include "global/partition.h"

typedef struct THReshard {
  unsigned axes;
  THPlacement from, to;
  THPlacement gradientFrom, gradientTo; /* the same two, for the way back */
} THReshard;

extern const THOp TH_reshardOp;

/* `shape` is that of the result. */
THTensor *TH_reshard(THScope *s, THTensor *x, const THShape *shape, const THReshard *how);

/* TH_pieceOf for x in placement p, whose gradient is taken to be placed as `gradient`. */
THTensor *TH_toPiece(THScope *s, THTensor *x, const THPlacement *p, const THPlacement *gradient,
                     unsigned axes);

static inline THTensor *TH_fromPiece(THScope *s, THTensor *x, const THShape *shape,
                                     const THPlacement *p, unsigned axes) {
  return TH_joinPieces(s, x, shape, p, axes, true);
}

/* The axes along which a placement is not local. */
unsigned TH_globalAxes(const THPlacement *p);

/* Whether a call takes the piece of a global tensor. */
bool TH_sharesPiece(const THCall *c);

/* For partition.c. */
int TH_meshOfReshard(const THCall *c);
bool TH_chooseForReshard(THPartition *p);
THTensor *TH_reshardPiece(THScope *s, const THPartition *p, THTensor *x);

/* An autocast's copy of a whole parameter is made of its pieces, and lent like it. Otherwise the
 * tape would hold all of every weight. */
void TH_keepCastLent(THPartition *p);
