#include "global/pieces.h"

#include <stdlib.h>

#include "TH/construct.h"
#include "ops/strided.h"

static bool isTerm(const THSbp *sbp) {
  return sbp->kind == TH_SBP_PARTIAL || sbp->kind == TH_SBP_MEAN;
}

static THTensor *asVector(THScope *s, THTensor *x) {
  return x ? TH_reshape(s, x, TH_SHAPE(TH_count(x))) : NULL;
}

/* ---- The blocks of one split ---- */

/* How many blocks axis k has to deal out. */
static int64_t blocksOf(const THPlacement *p, int k) {
  return TH_blocksAfter(p, &p->along[k], k).length;
}

/* The shape of a piece in which the dimension that axis k splits has become three: stretches, the
 * given number of blocks, and the slices of a block. */
static THShape inBlocks(const THShape *whole, const THPlacement *p, int k, int64_t blocks) {
  const THSbp *split = &p->along[k];
  int64_t stretches = whole->size[split->dim] / TH_periodOf(split), slices = split->block;
  for (int j = 0; j < TH_axesOf(p); j++) {
    const THSbp *other = &p->along[j];
    if (!TH_dealsFirst(p, j) || other->dim != split->dim || TH_dealAlike(other, split)) continue;
    int64_t *size = split->block % TH_periodOf(other) == 0 ? &slices : &stretches;
    *size = *size / other->count * TH_blocksAfter(p, other, TH_axesOf(p)).length;
  }
  THShape piece = TH_pieceShape(whole, p), shape = {0};
  for (int d = 0; d < piece.dim; d++) {
    const THShape *sizes =
        d == split->dim ? TH_SHAPE(stretches, blocks, slices) : TH_SHAPE(piece.size[d]);
    for (int i = 0; i < sizes->dim; i++, shape.dim++)
      if (shape.dim < TH_MAX_DIMS) shape.size[shape.dim] = sizes->size[i];
  }
  return shape;
}

/* The share of the rank at `place` in x, which has all the blocks that axis k deals out. */
static THTensor *shareOf(THScope *s, THTensor *x, const THShape *whole, const THPlacement *p, int k,
                         int place) {
  THShape shape = inBlocks(whole, p, k, blocksOf(p, k));
  THRange share = TH_dealt(blocksOf(p, k), TH_axisOf(p, k).size, place);
  return TH_narrow(s, TH_reshape(s, x, &shape), p->along[k].dim + 1, share.start, share.length);
}

/* Whether the ranks' shares lie one after another in such a tensor. */
static bool liesInTurn(const THShape *whole, const THPlacement *p, int k) {
  THShape shape = inBlocks(whole, p, k, blocksOf(p, k));
  return TH_product(&shape, 0, p->along[k].dim + 1) <= 1;
}

/* A vector in which they do. */
static THTensor *packed(THScope *s, THTensor *x, const THShape *whole, const THPlacement *p,
                        int k) {
  if (liesInTurn(whole, p, k)) return asVector(s, x);
  int ranks = TH_axisOf(p, k).size;
  THTensor **shares = TH_calloc(ranks, sizeof(THTensor *));
  for (int place = 0; shares && place < ranks; place++)
    shares[place] = asVector(s, shareOf(s, x, whole, p, k, place));
  THTensor *vector = TH_cat(s, ranks, shares, 0);
  free(shares);
  return vector;
}

/* The reverse, but for the shape. */
static THTensor *unpacked(THScope *s, THTensor *vector, const THShape *whole, const THPlacement *p,
                          int k) {
  if (liesInTurn(whole, p, k)) return vector;
  int ranks = TH_axisOf(p, k).size;
  THTensor **shares = TH_calloc(ranks, sizeof(THTensor *));
  for (int64_t place = 0, at = 0; shares && place < ranks; place++) {
    THShape shape = inBlocks(whole, p, k, TH_dealt(blocksOf(p, k), ranks, (int)place).length);
    int64_t count = TH_product(&shape, 0, shape.dim);
    shares[place] = TH_reshape(s, TH_narrow(s, vector, 0, at, count), &shape);
    at += count;
  }
  THTensor *joined = TH_cat(s, ranks, shares, p->along[k].dim + 1);
  free(shares);
  return joined;
}

/* ---- Along one axis ---- */

static THCollective collectiveFor(const THSbp *from, const THSbp *to, bool isFallback) {
  if (from->kind == TH_SBP_HELD) return TH_SEND_TO_ALL;
  if (isTerm(from)) return to->kind == TH_SBP_SPLIT ? TH_REDUCE_SCATTER : TH_ALL_REDUCE;
  if (to->kind == TH_SBP_SPLIT) return TH_ALL_TO_ALL;
  return isFallback ? TH_GATHER_FALLBACK : TH_ALL_GATHER;
}

THMove TH_beginMove(THScope *s, const THPiece *piece, int axis, THSbp to, bool isFallback) {
  const THSbp *from = &piece->placement.along[axis];
  THMove move = {*piece, piece->placement, axis, collectiveFor(from, &to, isFallback)};
  move.to.along[axis] = to;
  THShape shape = TH_pieceShape(&piece->whole, &move.to);
  THAxis along = TH_axisOf(&move.to, axis);
  Exchange how = {along.group,
                  along.size,
                  from->kind == TH_SBP_HELD ? from->owner : 0,
                  from->kind == TH_SBP_MEAN,
                  to.kind == TH_SBP_SPLIT ? blocksOf(&move.to, axis) : 0,
                  from->kind == TH_SBP_SPLIT ? blocksOf(&piece->placement, axis) : 0,
                  TH_product(&shape, 0, shape.dim),
                  piece->placement.parameter,
                  piece->whole};
  if (TH_failed()) return move;
  if (move.collective == TH_ALL_GATHER && from->lending != TH_LENT_TO_REPLICAS) how.parameter = 0;
  /* What is sent is cut as the result will be, from the piece that this rank has now. */
  THShape own = piece->whole;
  if (from->kind == TH_SBP_SPLIT && to.kind == TH_SBP_SPLIT)
    own.size[from->dim] = piece->local->size[from->dim];
  THTensor *x = to.kind == TH_SBP_SPLIT ? packed(s, piece->local, &own, &move.to, axis)
                                        : asVector(s, piece->local);
  move.transfer = TH_beginTransfer(s, move.collective, &how, x);
  return move;
}

THPiece TH_endMove(THScope *s, const THMove *move) {
  const THPlacement *from = &move->from.placement;
  THShape shape = TH_pieceShape(&move->from.whole, &move->to), own = move->from.whole;
  THTensor *x = TH_endTransfer(s, &move->transfer);
  int dim = move->to.along[move->axis].dim;
  if (move->collective == TH_ALL_TO_ALL) own.size[dim] = shape.size[dim];
  if (x && from->along[move->axis].kind == TH_SBP_SPLIT) x = unpacked(s, x, &own, from, move->axis);
  return (THPiece){TH_reshape(s, x, &shape), move->from.whole, move->to};
}

/* Whether this rank takes no part along axis k, or is all of it. */
static bool isAlone(const THPiece *piece, int k, const THSbp *to) {
  THPlacement after = piece->placement, others = after;
  after.along[k] = *to;
  others.along[k] = TH_WHOLE;
  bool hasBlocks =
      (to->kind != TH_SBP_SPLIT || blocksOf(&after, k) > 0) &&
      (piece->placement.along[k].kind != TH_SBP_SPLIT || blocksOf(&piece->placement, k) > 0);
  return TH_axisOf(&after, k).size == 1 || TH_isAbsent(&others) || !hasBlocks;
}

static void relabel(THScope *s, THPiece *piece, int k, THSbp to) {
  piece->placement.along[k] = to;
  THShape shape = TH_pieceShape(&piece->whole, &piece->placement);
  if (piece->local && !TH_sameShape(&piece->local->shape, &shape))
    piece->local = TH_zeros(s, piece->local, &shape);
}

static void move(THScope *s, THPiece *piece, int k, THSbp to, bool isFallback) {
  const THSbp *from = &piece->placement.along[k];
  if (from->kind == TH_SBP_LOCAL) TH_checkAlike(s, piece->local, TH_axisOf(&piece->placement, k));
  if (from->kind == TH_SBP_LOCAL || from->kind == TH_SBP_BROADCAST || isAlone(piece, k, &to)) {
    relabel(s, piece, k, to);
    return;
  }
  THMove half = TH_beginMove(s, piece, k, to, isFallback);
  *piece = TH_endMove(s, &half);
}

/* From a broadcast piece to any other, which takes no collective. */
static void keepOwn(THScope *s, THPiece *piece, int k, THSbp to) {
  int place = TH_axisOf(&piece->placement, k).place;
  piece->placement.along[k] = to;
  THShape shape = TH_pieceShape(&piece->whole, &piece->placement);
  if (to.kind == TH_SBP_SPLIT && !TH_isAbsent(&piece->placement))
    piece->local =
        TH_reshape(s, shareOf(s, piece->local, &piece->whole, &piece->placement, k, place), &shape);
  else if (to.kind == TH_SBP_PARTIAL && place > 0)
    piece->local = TH_zeros(s, piece->local, &shape);
  else
    relabel(s, piece, k, to);
}

/* ---- Along all ---- */

static bool splitsDim(const THSbp *sbp, int dim) {
  return sbp->kind == TH_SBP_SPLIT && sbp->dim == dim;
}

/* Whether one collective takes axis k from its present layout to a split. */
static bool reachesSplit(const THPlacement *from, const THPlacement *to, int k) {
  const THSbp *source = &from->along[k], *target = &to->along[k];
  bool swaps = source->kind == TH_SBP_SPLIT && !splitsDim(target, source->dim);
  if (target->kind != TH_SBP_SPLIT || !(swaps || isTerm(source))) return false;
  for (int j = 0; j < TH_axesOf(to); j++) {
    for (const THPlacement *p = from; j != k && p; p = p == from ? to : NULL) {
      const THSbp *other = &p->along[j];
      if (swaps ? splitsDim(other, source->dim) || splitsDim(other, target->dim)
                : TH_interfere(other, target))
        return false;
    }
  }
  return true;
}

/* An axis that deals out what another has left has to deal again when that one changes. */
static unsigned changingAxes(const THPlacement *from, const THPlacement *to) {
  unsigned axes = 0;
  for (int k = 0; k < TH_axesOf(from); k++) axes |= !TH_sameAlong(from, to, k) << k;
  for (int k = 0; k < TH_axesOf(from); k++)
    for (int j = 0; j < k; j++)
      if (axes & 1u << j && TH_dealAlike(&from->along[j], &from->along[k])) axes |= 1u << k;
  return axes;
}

bool TH_isOneMove(const THPlacement *from, const THPlacement *to, int axis) {
  THPiece piece = {.placement = *from};
  const THSbp *source = &from->along[axis], *target = &to->along[axis];
  bool isDirect = target->kind == TH_SBP_BROADCAST ? source->kind > TH_SBP_BROADCAST
                                                   : reachesSplit(from, to, axis);
  return isDirect && changingAxes(from, to) == 1u << axis && !isAlone(&piece, axis, target);
}

THTensor *TH_pieceAs(THScope *s, THPiece piece, const THPlacement *given, unsigned fallbacks) {
  if (TH_failed()) return NULL;
  THPlacement to = *given;
  if (!piece.placement.mesh) piece.placement.mesh = to.mesh;
  to.mesh = piece.placement.mesh;
  unsigned axes = changingAxes(&piece.placement, &to);
  for (int k = TH_axesOf(&to) - 1; k >= 0 && !TH_failed(); k--) {
    if (!(axes & 1u << k)) continue;
    bool isDirect = reachesSplit(&piece.placement, &to, k);
    move(s, &piece, k, isDirect ? to.along[k] : TH_WHOLE, fallbacks & 1u << k);
    if (isDirect) axes &= ~(1u << k);
  }
  for (int k = 0; k < TH_axesOf(&to); k++)
    if (!(axes & 1u << k)) piece.placement.along[k] = to.along[k];
  for (int k = 0; k < TH_axesOf(&to) && !TH_failed(); k++)
    if (axes & 1u << k) keepOwn(s, &piece, k, to.along[k]);
  return TH_failed() ? NULL : piece.local;
}

/* ---- Storages ---- */

THPiece TH_storedPiece(THScope *s, THTensor *local, const THTensor *x, const THPlacement *p) {
  if (local && !TH_isContiguous(x) && !TH_isAbsent(p)) {
    THShape order = {x->dim};
    for (int d = 0; d < x->dim; d++) {
      int at = d;
      for (; at > 0 && x->stride[order.size[at - 1]] < x->stride[d]; at--)
        order.size[at] = order.size[at - 1];
      order.size[at] = d;
    }
    local = TH_permute(s, local, &order);
  }
  return (THPiece){asVector(s, TH_contiguous(s, local)), *TH_SHAPE(TH_count(x)),
                   TH_storedPlacement(p, x)};
}

static THTensor *storageAs(THScope *s, THPiece stored, const THPlacement *to, unsigned fallbacks) {
  THPlacement vector = TH_asVector(to);
  stored.placement = TH_asVector(&stored.placement);
  return TH_contiguous(s, TH_pieceAs(s, stored, &vector, fallbacks));
}

THPiece TH_gatheredAlong(THScope *s, THPiece stored, unsigned axes, bool isFallback) {
  THPlacement whole = stored.placement;
  if (!axes) return stored;
  for (int k = 0; k < TH_axesOf(&whole); k++)
    if (axes & 1u << k) whole.along[k] = (THSbp){TH_SBP_BROADCAST, whole.along[k].lending};
  return (THPiece){storageAs(s, stored, &whole, isFallback ? axes : 0), stored.whole, whole};
}

THTensor *TH_takenBack(THScope *s, THPiece gathered, const THPlacement *stored) {
  return storageAs(s, gathered, stored, 0);
}

unsigned TH_lentAxes(const THPlacement *stored, const THPlacement *wanted) {
  unsigned axes = 0;
  for (int k = 0; k < TH_axesOf(stored); k++)
    axes |=
        (stored->along[k].lending == TH_LENT_TO_REPLICAS && wanted->along[k].kind == TH_SBP_LOCAL)
        << k;
  return axes;
}

THPiece TH_viewOf(THScope *s, const THPiece *stored, const THTensor *view) {
  THPiece piece = {NULL, view->shape};
  TH_viewedPlacement(&stored->placement, view, &piece.placement);
  THTensor place = TH_placeInPiece(&stored->placement, view);
  piece.local = TH_strided(s, stored->local, &place);
  return piece;
}

THTensor *TH_viewAs(THScope *s, THPiece stored, const THTensor *view, const THPlacement *wanted,
                    unsigned fallbacks) {
  stored = TH_gatheredAlong(s, stored, TH_lentAxes(&stored.placement, wanted), false);
  THPlacement seen;
  stored = TH_gatheredAlong(s, stored, TH_viewedPlacement(&stored.placement, view, &seen), true);
  THPiece piece = TH_viewOf(s, &stored, view);
  for (int k = 0; k < TH_axesOf(&seen); k++) {
    THSbp *sbp = &piece.placement.along[k];
    if (sbp->kind != TH_SBP_HELD || !sbp->lending || wanted->along[k].kind != TH_SBP_LOCAL)
      continue;
    if (sbp->owner != TH_axisOf(&seen, k).place)
      return TH_fail("%s belongs to stage %d of a pipeline, so only that can use it",
                     TH_describe(view), sbp->owner + TH_INDEX_BASE);
    sbp->kind = TH_SBP_LOCAL;
  }
  return TH_pieceAs(s, piece, wanted, fallbacks);
}

THPlacement TH_asWrittenTo(const THPlacement *value, const THPlacement *target) {
  THPlacement taken = *value;
  taken.mesh = target->mesh;
  taken.parameter = target->parameter;
  for (int k = 0; k < TH_axesOf(target); k++) {
    const THSbp *sbp = &target->along[k];
    if (taken.along[k].kind != TH_SBP_LOCAL || !sbp->lending) continue;
    if (sbp->kind == TH_SBP_HELD)
      taken.along[k] = *sbp;
    else if (target->isGradient)
      taken.along[k].kind = sbp->lending == TH_LENT_TO_REPLICAS ? TH_SBP_MEAN : TH_SBP_PARTIAL;
  }
  return taken;
}
