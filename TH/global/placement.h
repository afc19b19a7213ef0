/* The arithmetic of placements: which elements a rank has. Nothing here communicates. */
#pragma once

#include "core/global.h"
#include "core/layout.h"

/* Mesh 0, that of local tensors, has no axes. */
const THMesh *TH_mesh(int number);
int TH_enterMesh(const THMesh *mesh);

static inline int TH_axesOf(const THPlacement *p) { return TH_mesh(p->mesh)->axes; }
static inline THAxis TH_axisOf(const THPlacement *p, int k) { return TH_mesh(p->mesh)->axis[k]; }

enum { TH_ALL_AXES = (1 << TH_MAX_AXES) - 1 };

/* The number of ranks along a set of axes. */
int TH_ranksIn(const THPlacement *p, unsigned axes);

static const THSbp TH_WHOLE = {TH_SBP_BROADCAST};

typedef struct THRange {
  int64_t start, length;
} THRange;

/* Part `place` of `count` things that are dealt to `ranks`. */
THRange TH_dealt(int64_t count, int ranks, int place);

/* The blocks of a split that this rank has once the first `axes` axes have dealt. */
THRange TH_blocksAfter(const THPlacement *p, const THSbp *split, int axes);

static inline int64_t TH_periodOf(const THSbp *split) { return split->block * split->count; }

/* Whether both are splits that deal out the same blocks. */
bool TH_dealAlike(const THSbp *a, const THSbp *b);

/* Whether both are splits, and one cuts through or between the other's blocks. */
bool TH_interfere(const THSbp *a, const THSbp *b);

/* Whether p's split along axis k is the first of its axes to deal out its blocks. */
bool TH_dealsFirst(const THPlacement *p, int k);

/* Whether two placements give every rank the same along axis k, and along all axes. */
bool TH_sameAlong(const THPlacement *a, const THPlacement *b, int k);
bool TH_samePlacement(const THPlacement *a, const THPlacement *b);

bool TH_isLocal(const THPlacement *p);

/* Whether the tensor is held by another rank. */
bool TH_isAbsent(const THPlacement *p);

/* The shape of this rank's piece. That of an absent tensor is {0}. */
THShape TH_pieceShape(const THShape *whole, const THPlacement *p);

bool TH_checkPlacement(const THShape *whole, const THPlacement *p);

/* That of the gradient of a tensor that is placed so. */
THPlacement TH_gradientPlacement(const THPlacement *p);

/* The same for one that is passed on, and not added to a leaf's: the ranks that borrow the tensor
 * each have their own. */
THPlacement TH_passedGradient(const THPlacement *p);

THPlacement TH_withoutLending(const THPlacement *p);

/* ---- Storages and their views ---- */

/* The placement of the storage under a dense x that is placed so. */
THPlacement TH_storedPlacement(const THPlacement *p, const THTensor *x);

/* The same with the `dim` of a vector, for the functions above. */
THPlacement TH_asVector(const THPlacement *stored);

/* The placement of a view of a storage. It is broadcast along the set of axes that this returns,
 * whose splits the view does not follow. */
unsigned TH_viewedPlacement(const THPlacement *stored, const THTensor *view, THPlacement *seen);

/* The geometry, within this rank's piece of a storage, of its piece of a view that follows every
 * split. */
THTensor TH_placeInPiece(const THPlacement *stored, const THTensor *view);
