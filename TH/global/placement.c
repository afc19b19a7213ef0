#include "global/placement.h"

#include <string.h>

enum { MOST_MESHES = 256 };

static THMesh meshes[MOST_MESHES + 1];
static int meshCount;

const THMesh *TH_mesh(int number) { return &meshes[number]; }

int TH_enterMesh(const THMesh *mesh) {
  int number = __atomic_add_fetch(&meshCount, 1, __ATOMIC_RELAXED);
  if (number > MOST_MESHES)
    return TH_setError(TH_INVALID, "a program can have up to %d meshes", MOST_MESHES), 0;
  meshes[number] = *mesh;
  return number;
}

/* ---- Splits ---- */

THRange TH_dealt(int64_t count, int ranks, int place) {
  int64_t each = count / ranks, left = count % ranks;
  return (THRange){each * place + TH_min(place, left), each + (place < left)};
}

static bool areSplits(const THSbp *a, const THSbp *b) {
  return a->kind == TH_SBP_SPLIT && b->kind == TH_SBP_SPLIT && a->dim == b->dim;
}

bool TH_dealAlike(const THSbp *a, const THSbp *b) {
  return areSplits(a, b) && a->block == b->block && a->count == b->count;
}

bool TH_interfere(const THSbp *a, const THSbp *b) {
  return TH_dealAlike(a, b) ||
         (areSplits(a, b) && a->block % TH_periodOf(b) != 0 && b->block % TH_periodOf(a) != 0);
}

bool TH_dealsFirst(const THPlacement *p, int k) {
  for (int j = 0; j < k; j++)
    if (TH_dealAlike(&p->along[j], &p->along[k])) return false;
  return p->along[k].kind == TH_SBP_SPLIT;
}

THRange TH_blocksAfter(const THPlacement *p, const THSbp *split, int axes) {
  THRange own = {0, split->count};
  for (int k = 0; k < axes; k++) {
    if (!TH_dealAlike(&p->along[k], split)) continue;
    THRange part = TH_dealt(own.length, TH_axisOf(p, k).size, TH_axisOf(p, k).place);
    own = (THRange){own.start + part.start, part.length};
  }
  return own;
}

/* The set of axes that deal out the blocks of axis k. */
static unsigned dealers(const THPlacement *p, int k) {
  unsigned axes = 0;
  for (int j = 0; j < TH_axesOf(p); j++) axes |= TH_dealAlike(&p->along[j], &p->along[k]) << j;
  return axes;
}

int TH_ranksIn(const THPlacement *p, unsigned axes) {
  int ranks = 1;
  for (int k = 0; k < TH_axesOf(p); k++) ranks *= axes & 1u << k ? TH_axisOf(p, k).size : 1;
  return ranks;
}

/* Where each rank gets as much as the next, the size of the blocks does not matter. */
bool TH_sameAlong(const THPlacement *a, const THPlacement *b, int k) {
  const THSbp *x = &a->along[k], *y = &b->along[k];
  if (x->kind != TH_SBP_SPLIT)
    return x->kind == y->kind && (x->kind != TH_SBP_HELD || x->owner == y->owner);
  if (!areSplits(x, y) || TH_periodOf(x) != TH_periodOf(y) || dealers(a, k) != dealers(b, k))
    return false;
  int ranks = TH_ranksIn(a, dealers(a, k));
  return x->count == y->count || (x->count % ranks == 0 && y->count % ranks == 0);
}

/* ---- Whole placements ---- */

bool TH_samePlacement(const THPlacement *a, const THPlacement *b) {
  for (int k = 0; k < TH_MAX_AXES; k++)
    if (!TH_sameAlong(a, b, k)) return false;
  return a->mesh == b->mesh || TH_isLocal(a);
}

bool TH_isLocal(const THPlacement *p) {
  for (int k = 0; k < TH_axesOf(p); k++)
    if (p->along[k].kind != TH_SBP_LOCAL) return false;
  return true;
}

bool TH_isAbsent(const THPlacement *p) {
  for (int k = 0; k < TH_axesOf(p); k++)
    if (p->along[k].kind == TH_SBP_HELD && p->along[k].owner != TH_axisOf(p, k).place) return true;
  return false;
}

THShape TH_pieceShape(const THShape *whole, const THPlacement *p) {
  if (TH_isAbsent(p)) return *TH_SHAPE(0);
  THShape shape = *whole;
  for (int k = 0; k < TH_axesOf(p); k++) {
    const THSbp *split = &p->along[k];
    if (TH_dealsFirst(p, k))
      shape.size[split->dim] =
          shape.size[split->dim] / split->count * TH_blocksAfter(p, split, TH_axesOf(p)).length;
  }
  return shape;
}

static bool checkSplit(const THShape *whole, const THPlacement *p, int k) {
  const THSbp *split = &p->along[k];
  if (split->dim < 0 || split->dim >= whole->dim || split->block < 1 || split->count < 1 ||
      split->count > whole->size[split->dim] / split->block ||
      whole->size[split->dim] % TH_periodOf(split) != 0)
    return TH_fail("dimension %d of a tensor of size %s cannot be split into blocks of %" PRId64,
                   split->dim + TH_INDEX_BASE, TH_describeShape(whole), split->block);
  for (int j = 0; j < k; j++)
    if (TH_interfere(&p->along[j], split) && !TH_dealAlike(&p->along[j], split))
      return TH_fail("dimension %d cannot be split into blocks of two sizes",
                     split->dim + TH_INDEX_BASE);
  return true;
}

bool TH_checkPlacement(const THShape *whole, const THPlacement *p) {
  if (p->mesh < 0 || p->mesh > __atomic_load_n(&meshCount, __ATOMIC_RELAXED))
    return TH_fail("there is no mesh %d", p->mesh);
  for (int k = 0; k < TH_axesOf(p); k++)
    if (p->along[k].kind == TH_SBP_SPLIT && !checkSplit(whole, p, k)) return false;
  return true;
}

/* Stages that share a parameter each keep their own term until the step needs the sum. */
THPlacement TH_gradientPlacement(const THPlacement *p) {
  THPlacement gradient = *p;
  for (THSbp *sbp = gradient.along; sbp < gradient.along + TH_MAX_AXES; sbp++) {
    if (sbp->kind == TH_SBP_PARTIAL)
      sbp->kind = TH_SBP_BROADCAST;
    else if (sbp->kind == TH_SBP_BROADCAST && sbp->lending == TH_LENT_TO_STAGES)
      sbp->kind = TH_SBP_PARTIAL;
    gradient.isGradient |= sbp->lending != TH_NOT_LENT;
  }
  return gradient;
}

THPlacement TH_passedGradient(const THPlacement *p) {
  THPlacement plain = TH_withoutLending(p);
  for (int k = 0; k < TH_MAX_AXES; k++)
    if (p->along[k].lending) plain.along[k] = (THSbp){TH_SBP_LOCAL};
  return TH_gradientPlacement(&plain);
}

THPlacement TH_withoutLending(const THPlacement *p) {
  THPlacement plain = {p->mesh};
  memcpy(plain.along, p->along, sizeof plain.along);
  for (int k = 0; k < TH_MAX_AXES; k++) plain.along[k].lending = TH_NOT_LENT;
  return plain;
}

/* ---- Storages and their views ---- */

/* The stride of a dimension of size 1 means nothing, but is kept if it lies between two others. */
static int64_t strideOf(const THTensor *x, int dim) {
  if (x->size[dim] > 1 || x->stride[dim] == 1) return x->stride[dim];
  for (int d = 0; d < x->dim; d++)
    if (x->size[d] > 1 && x->stride[d] == x->stride[dim]) return x->stride[dim];
  return TH_count(x);
}

THPlacement TH_storedPlacement(const THPlacement *p, const THTensor *x) {
  THPlacement stored = *p;
  for (THSbp *sbp = stored.along; sbp < stored.along + TH_MAX_AXES; sbp++)
    if (sbp->kind == TH_SBP_SPLIT) sbp->block *= strideOf(x, sbp->dim);
  return stored;
}

THPlacement TH_asVector(const THPlacement *stored) {
  THPlacement vector = *stored;
  for (int k = 0; k < TH_MAX_AXES; k++) vector.along[k].dim = 0;
  return vector;
}

/* With one block the first rank has everything, so any dimension can be the one that is split. */
static bool followWhole(const THSbp *split, const THTensor *view, THSbp *seen) {
  int best = -1, bestFit = -1;
  for (int d = 0; d < view->dim; d++) {
    int fit = 4 * (view->size[d] * view->stride[d] == split->block) + 2 * (d == split->dim) +
              (view->size[d] == 1);
    if (fit > bestFit) best = d, bestFit = fit;
  }
  if (best >= 0) seen->dim = best, seen->block = view->size[best];
  return best >= 0;
}

/* A view follows a split if one of its dimensions steps through whole periods of it, meeting every
 * border between two ranks, and each other stays within one such step or jumps whole periods. */
static bool follow(const THSbp *split, int ranks, const THTensor *view, THSbp *seen) {
  if (split->count == 1) return followWhole(split, view, seen);
  int64_t period = TH_periodOf(split), reach = view->offset % period;
  int dim = -1;
  for (int d = 0; d < view->dim; d++) {
    int64_t size = view->size[d], stride = view->stride[d];
    if (size == 1 || stride % period == 0) continue;
    if (dim < 0 && size * stride % period == 0 && period % stride == 0)
      dim = d;
    else
      reach += (size - 1) * stride;
  }
  if (dim < 0 || reach >= view->stride[dim]) return false;
  int64_t stride = view->stride[dim];
  seen->dim = dim;
  seen->block = split->block / stride;
  if (split->block % stride == 0) return true;
  seen->block = 1;
  seen->count = period / stride;
  return split->count % ranks == 0 && period / ranks % stride == 0;
}

unsigned TH_viewedPlacement(const THPlacement *stored, const THTensor *view, THPlacement *seen) {
  THPlacement vector = TH_asVector(stored);
  unsigned lost = 0;
  *seen = *stored;
  for (int k = 0; k < TH_axesOf(stored); k++) {
    if (stored->along[k].kind != TH_SBP_SPLIT) continue;
    unsigned axes = dealers(&vector, k);
    bool follows = TH_count(view) > 0 &&
                   follow(&stored->along[k], TH_ranksIn(stored, axes), view, &seen->along[k]);
    for (int j = 0; follows && stored->along[k].count > 1 && j < k; j++)
      follows = (lost | axes) & 1u << j || !TH_interfere(&seen->along[j], &seen->along[k]);
    if (!follows) lost |= axes;
  }
  for (int k = 0; k < TH_axesOf(stored); k++)
    if (lost & 1u << k) seen->along[k] = (THSbp){TH_SBP_BROADCAST, stored->along[k].lending};
  return lost;
}

/* A distance in a storage, less the other ranks' elements that it passes over. */
static int64_t distanceInPiece(const THPlacement *vector, int64_t distance) {
  unsigned done = 0;
  for (;;) {
    int widest = -1;
    for (int k = 0; k < TH_axesOf(vector); k++)
      if (!(done & 1u << k) && TH_dealsFirst(vector, k) &&
          (widest < 0 || TH_periodOf(&vector->along[k]) > TH_periodOf(&vector->along[widest])))
        widest = k;
    if (widest < 0) return distance;
    done |= 1u << widest;
    const THSbp *split = &vector->along[widest];
    int64_t own = TH_blocksAfter(vector, split, TH_axesOf(vector)).length * split->block;
    distance = distance / TH_periodOf(split) * own + distance % TH_periodOf(split);
  }
}

THTensor TH_placeInPiece(const THPlacement *stored, const THTensor *view) {
  THPlacement vector = TH_asVector(stored), seen;
  TH_viewedPlacement(stored, view, &seen);
  THTensor place = {.shape = TH_pieceShape(&view->shape, &seen)};
  if (TH_count(&place) == 0) return TH_setContiguousStrides(&place), place;
  place.offset = distanceInPiece(&vector, view->offset);
  for (int d = 0; d < view->dim; d++) place.stride[d] = distanceInPiece(&vector, view->stride[d]);
  return place;
}
