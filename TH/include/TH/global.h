/* Global tensors: one value, of which each rank of a job holds a piece.
 *
 * A global tensor is an ordinary header with the whole shape. It is its storage that is spread over
 * the ranks, so views, the tape and every composite treat it as they do any tensor. All ranks make
 * the same calls on it. */
#pragma once

#include "TH/tensor.h"

enum { TH_MAX_AXES = 4 };

/* The ranks of a job as a grid. Along each axis, this rank is at `place` in a group of THD's. */
typedef struct THAxis {
  int size, place, group;
} THAxis;

typedef struct THMesh {
  int axes;
  THAxis axis[TH_MAX_AXES];
} THMesh;

/* Gives a mesh a number, from 1, which lasts as long as the process. It is 0 on failure. */
TH_API int TH_addMesh(const THMesh *mesh);

/* What the ranks along one axis have. */
typedef int32_t THSbpKind;
enum {
  TH_SBP_LOCAL,     /* each has a tensor of its own */
  TH_SBP_BROADCAST, /* each has the whole */
  TH_SBP_PARTIAL,   /* each has a term of a sum */
  TH_SBP_SPLIT,     /* each has some slices */
  TH_SBP_HELD,      /* one has the whole, and the others nothing */
  TH_SBP_MEAN       /* each has a term of a mean. Only a gradient on its way to a leaf is this */
};

/* Along an axis on which the ranks compute apart, a parameter is lent: an op takes it as the local
 * tensor that it stands for, and its gradient joins those of the ranks. */
typedef int32_t THLending;
enum {
  TH_NOT_LENT,
  TH_LENT_TO_REPLICAS, /* which have their own data, so their gradients are averaged */
  TH_LENT_TO_STAGES    /* which have their own layers, so their gradients are summed */
};

/* A split deals out `count` blocks of `block` slices along `dim`, and again for any further such
 * stretch of that dimension. The first ranks get what is left over. Where several axes deal out
 * the same blocks, each deals the share that the one before it has left. */
typedef struct THSbp {
  THSbpKind kind;
  THLending lending;
  int dim;
  int owner; /* of what is held */
  int64_t block, count;
} THSbp;

/* A local tensor's is all zeros. */
typedef struct THPlacement {
  int mesh;
  int parameter;   /* a number that tells a lent tensor from others of its shape, or 0 */
  bool isGradient; /* of a lent tensor. It is lent only beside a local one */
  THSbp along[TH_MAX_AXES];
} THPlacement;

TH_API bool TH_isGlobal(const THTensor *x);

/* A view that cuts across the pieces, as a row of a matrix that is split by rows does, is read as
 * broadcast. */
TH_API void TH_placementOf(const THTensor *x, THPlacement *placement);

/* Whether `placement` puts the same elements on every rank as x's does. */
TH_API bool TH_isPlaced(const THTensor *x, const THPlacement *placement);

/* The next three change the set of `axes` of a mesh, and leave x as it is along the others. They
 * are differentiable. */

/* The same value in another placement. Where x is local, the ranks check that it is one value. */
TH_API TH_INTERNAL THTensor *TH_redistribute(THScope *s, THTensor *x, const THPlacement *to,
                                             unsigned axes);

/* The tensor of this shape whose piece is x, which is local along those axes. It shares x's memory
 * if that is contiguous. Where the placement is broadcast, the first rank's x counts, unless the
 * caller knows that all are alike. */
TH_API TH_INTERNAL THTensor *TH_joinPieces(THScope *s, THTensor *x, const THShape *shape,
                                           const THPlacement *placement, unsigned axes,
                                           bool areAlike);

/* The reverse, which shares x's memory. */
TH_API TH_INTERNAL THTensor *TH_pieceOf(THScope *s, THTensor *x, unsigned axes);

/* Zeros of x's shape, placed as x is. They are for its gradient, or else for other state. */
TH_API TH_INTERNAL THTensor *TH_zerosPlacedLike(THScope *s, THTensor *x, THDtype dtype,
                                                bool forGradient);

/* All of a global x's storage as a vector of another type or device, placed and lent as that is. It
 * takes the storage's place among the blocks below. */
TH_API TH_INTERNAL THTensor *TH_convertStorage(THScope *s, THTensor *x, THDtype dtype,
                                               THDevice device);

/* Has lent parameters gathered a block at a time. When one is used, those with the same number in
 * `blocks` are fetched too, as is the block that is expected next, and all others are let go. The
 * numbers rise from 0, in the order of a forward pass. */
TH_API bool TH_lendInBlocks(int count, THTensor **parameters, const int *blocks);
