/* Writes to global tensors, which keep their placements. */
#include <math.h>
#include <stdlib.h>

#include "core/tensor.h"
#include "engine/sparse.h"
#include "global/reshard.h"
#include "global/storage.h"

/* This rank's piece of a view, to be written. If the view cuts across the pieces, it is one of a
 * gathered copy, from which `close` takes the rank's own part back. */
typedef struct Target {
  THPiece stored, gathered, piece;
  unsigned lost;
} Target;

static Target open(THScope *s, THTensor *x) {
  Target target = {TH_openStorage(s, x->storage, true)};
  target.lost = TH_viewedPlacement(&target.stored.placement, x, &target.piece.placement);
  target.gathered = TH_gatheredAlong(s, target.stored, target.lost, true);
  target.piece = TH_viewOf(s, &target.gathered, x);
  return target;
}

static void close(THScope *s, const Target *target) {
  if (target->lost && !TH_failed())
    TH_copy(s, target->stored.local, TH_takenBack(s, target->gathered, &target->stored.placement));
}

/* The piece of `value` as it is to be taken by a tensor that is placed as `target`. */
static THPiece taken(THScope *s, THTensor *value, const THPlacement *target) {
  THPlacement seen;
  TH_placementOf(value, &seen);
  if (!TH_isLocal(&seen) && seen.mesh != target->mesh)
    TH_setError(TH_INVALID, "its tensors lie on different meshes");
  return (THPiece){TH_fetch(s, value, &seen, 0), value->shape, TH_asWrittenTo(&seen, target)};
}

bool TH_writeGlobal(THScope *s, THTensor *x, THTensor *value) {
  THAside aside = TH_enterPieces(s);
  value = TH_expand(s, value, &x->shape);
  if (value && TH_count(x) > 0) {
    Target target = open(s, x);
    const THPlacement *p = &target.piece.placement;
    THTensor *own = TH_pieceAs(s, taken(s, value, p), p, 0);
    if (own && !TH_isAbsent(p)) TH_copy(s, target.piece.local, own);
    close(s, &target);
  }
  return TH_leavePieces(s, &aside);
}

static bool isWhole(const THTensor *x) {
  return TH_count(x) == TH_globalOf(x)->count && TH_isContiguous(x);
}

/* A gradient that is zeroed gives up its memory, as a local one does. */
bool TH_fillGlobal(THScope *s, THTensor *x, double value) {
  THGlobal *global = TH_globalOf(x);
  if (TH_count(x) == 0) return true;
  if (value == 0 && !signbit(value) && global->placement.isGradient && isWhole(x))
    return TH_settleGradients(s), TH_zeroGradient(s, &global->piece);
  THAside aside = TH_enterPieces(s);
  Target target = open(s, x);
  const THPlacement *p = &target.piece.placement;
  for (int k = 0; k < TH_axesOf(p); k++)
    if (p->along[k].kind == TH_SBP_PARTIAL && TH_axisOf(p, k).place > 0) value = 0;
  if (!TH_failed()) TH_fill(s, target.piece.local, value);
  close(s, &target);
  return TH_leavePieces(s, &aside);
}

bool TH_takePieces(THScope *s, int count, THTensor **tensors, unsigned written) {
  THPlacement p;
  TH_placementOf(tensors[0], &p);
  const THTensor *x = tensors[0];
  for (int k = 0; k < TH_axesOf(&p); k++)
    if (p.along[k].kind == TH_SBP_PARTIAL)
      return TH_fail("%s is a partial sum; make it broadcast or split", TH_describe(x));
  THAside aside = TH_enterPieces(s);
  for (int i = 0; i < count && !TH_failed(); i++) {
    if (!tensors[i]) continue;
    THTensor *each = TH_reshape(s, tensors[i], &x->shape);
    if (each && !(written & 1u << i)) {
      tensors[i] = TH_fetch(s, each, &p, 0);
    } else if (each && TH_globalOf(each) && TH_isPlaced(each, &p)) {
      Target target = open(s, each);
      tensors[i] = target.piece.local;
      if (target.lost)
        TH_setError(TH_INVALID, "%s cuts across the pieces of a global tensor", TH_describe(each));
    } else if (each) {
      TH_setError(TH_INVALID, "%s must be laid out as its parameter is", TH_describe(each));
    }
  }
  aside.mark = TH_mark(s);
  return TH_leavePieces(s, &aside);
}

/* ---- Gradients ----
 *
 * The replicas' terms of a gradient are reduced while the backward pass goes on. */

/* How many bytes of terms may be on their way, beside those of the latest gradient. */
enum { MOST_OWED_BYTES = 32 << 20 };

typedef struct Owed {
  THKeptMove move;
  THTensor grad;
  int64_t bytes;
  struct Owed *next;
} Owed;

static _Thread_local struct {
  Owed *oldest, *newest;
  int64_t bytes;
} debts;

/* Adds this rank's piece of a term to that of an accumulator. */
static void add(THScope *s, const THTensor *grad, THTensor *term) {
  THGlobal *global = TH_globalOf(grad);
  if (TH_failed() || TH_count(term) == 0) return;
  if (isWhole(grad) && TH_isContiguous(term) &&
      TH_addLazily(s, &global->piece, TH_view(s, term, &global->piece.shape), NULL))
    return;
  THPiece stored = {TH_detach(s, &global->piece), .placement = global->placement};
  THTensor *sum = TH_viewOf(s, &stored, grad).local;
  if (sum) TH_pairedInto(s, sum, TH_ROW_add, sum, term, NULL, 0, 0);
}

static void payOldest(THScope *s) {
  Owed *owed = debts.oldest;
  debts.oldest = owed->next;
  debts.bytes -= owed->bytes;
  THAside aside = TH_enterPieces(s);
  add(s, &owed->grad, TH_endKeptMove(s, &owed->move).local);
  TH_leavePieces(s, &aside);
  TH_clear(&owed->grad);
  free(owed);
}

void TH_settleGradients(THScope *s) {
  while (debts.oldest) payOldest(s);
}

static void owe(THScope *s, const THTensor *grad, const THMove *move) {
  Owed *owed = TH_failed() ? NULL : TH_calloc(1, sizeof *owed);
  if (!owed) return;
  TH_keepMove(&owed->move, move);
  TH_aliasDetached(&owed->grad, grad);
  while (debts.bytes > MOST_OWED_BYTES) payOldest(s);
  debts.bytes += owed->bytes =
      TH_count(move->transfer.input) * TH_dtypeSize(move->transfer.input->dtype);
  *(debts.oldest ? &debts.newest->next : &debts.oldest) = owed;
  debts.newest = owed;
}

/* The last move, along the last axis of replicas, is left to go on. */
static void addTerms(THScope *s, THTensor *grad, THTensor *g) {
  THAside aside = TH_enterPieces(s);
  THPlacement p, before;
  TH_placementOf(grad, &p);
  THPiece terms = taken(s, g, &p);
  int axis = TH_axesOf(&p) - 1;
  while (axis > 0 && terms.placement.along[axis].kind != TH_SBP_MEAN) axis--;
  before = p;
  before.along[axis] = terms.placement.along[axis];
  if (before.along[axis].kind == TH_SBP_MEAN && TH_isOneMove(&before, &p, axis)) {
    terms = (THPiece){TH_pieceAs(s, terms, &before, 0), terms.whole, before};
    THMove move = TH_beginMove(s, &terms, axis, p.along[axis], false);
    owe(s, grad, &move);
  } else {
    add(s, grad, TH_pieceAs(s, terms, &p, 0));
  }
  TH_leavePieces(s, &aside);
}

/* The same on the tape, for a pass that is itself recorded. */
static THTensor *recordedTerms(THScope *s, THTensor *g, const THPlacement *p) {
  THPlacement seen;
  TH_placementOf(g, &seen);
  THPlacement terms = TH_asWrittenTo(&seen, p), plain = TH_withoutLending(p);
  for (int k = 0; k < TH_axesOf(p); k++) {
    if (terms.along[k].kind == seen.along[k].kind) continue;
    if (terms.along[k].kind == TH_SBP_MEAN) g = TH_divScalar(s, g, TH_axisOf(p, k).size);
    if (terms.along[k].kind == TH_SBP_MEAN) terms.along[k].kind = TH_SBP_PARTIAL;
    terms.along[k].lending = TH_NOT_LENT;
    if (g) g = TH_fromPiece(s, g, &g->shape, &terms, 1u << k);
  }
  return TH_redistribute(s, g, &plain, TH_ALL_AXES);
}

/* Whether `grad` can take terms as it is. */
static bool isReady(const THTensor *grad, const THPlacement *p) {
  THPlacement seen;
  return TH_globalOf(grad) && !TH_viewedPlacement(&TH_globalOf(grad)->placement, grad, &seen) &&
         TH_samePlacement(&seen, p) && seen.isGradient == p->isGradient;
}

void TH_accumulateGlobal(THScope *s, THTensor *grad, THTensor *g, const THPlacement *leaf) {
  THPlacement p = TH_gradientPlacement(leaf);
  bool isBlank = TH_count(grad) == 0;
  if (!isBlank && !TH_sameShape(&grad->shape, &g->shape)) {
    TH_setError(TH_INVALID, "a leaf's grad is %s, but its gradient %s", TH_describe(grad),
                TH_describe(g));
  } else if (TH_isRecording(s)) {
    THTensor *terms = recordedTerms(s, g, &p);
    THTensor *total = isBlank ? TH_clone(s, terms) : TH_add(s, grad, terms);
    if (total) TH_keep(s, grad, total);
  } else {
    if (isBlank || !isReady(grad, &p)) {
      THShape shape = TH_pieceShape(&g->shape, &p);
      THTensor *sum = TH_fromPiece(s, TH_zeros(s, g, &shape), &g->shape, &p, TH_globalAxes(&p));
      if (!sum || (!isBlank && !TH_writeGlobal(s, sum, grad))) return;
      TH_keep(s, grad, sum);
    }
    if (TH_globalOf(grad) && TH_beginStorageWrite(grad->storage)) addTerms(s, grad, g);
  }
}
