#include "global/storage.h"

#include <stdlib.h>

#include "core/scope.h"
#include "core/tensor.h"

bool TH_isGlobal(const THTensor *x) { return TH_globalOf(x); }

void TH_placementOf(const THTensor *x, THPlacement *placement) {
  *placement = (THPlacement){0};
  if (TH_globalOf(x)) TH_viewedPlacement(&TH_globalOf(x)->placement, x, placement);
}

bool TH_isPlaced(const THTensor *x, const THPlacement *placement) {
  THPlacement own;
  TH_placementOf(x, &own);
  return TH_samePlacement(&own, placement);
}

static THGlobal *newGlobal(const THTensor *x, const THPlacement *stored) {
  THGlobal *global = TH_calloc(1, sizeof *global);
  if (!global) return NULL;
  *global = (THGlobal){*stored, TH_count(x)};
  TH_init(&global->piece, x->dtype, x->device);
  return x->storage->global = global;
}

bool TH_attachGlobal(THTensor *x, const THPiece *stored) {
  if (TH_failed() || !TH_readable(stored->local) || !TH_attachNew(x, 0)) return false;
  x->storage->source = TH_SOURCE_GLOBAL;
  THGlobal *global = newGlobal(x, &stored->placement);
  if (!global) return false;
  static int64_t lowest = -1;
  global->address =
      __atomic_sub_fetch(&lowest, TH_count(x) * TH_dtypeSize(x->dtype), __ATOMIC_RELAXED);
  TH_aliasDetached(&global->piece, stored->local);
  return true;
}

bool TH_markGlobal(const THTensor *x, const THPlacement *p) {
  THPlacement stored = TH_storedPlacement(p, x);
  return TH_isLocal(p) || TH_count(x) == 0 || newGlobal(x, &stored);
}

void TH_releaseGlobal(THGlobal *global) {
  if (global->loan) TH_endLoan(global);
  TH_clear(&global->piece);
  free(global);
}

THPiece TH_openStorage(THScope *s, const THStorage *storage, bool toWrite) {
  const THGlobal *global = storage->global;
  if (global->placement.isGradient) TH_settleGradients(s);
  if (toWrite && global->loan) TH_recallLoans(global);
  if (storage->source == TH_SOURCE_SYMBOLIC)
    TH_setError(TH_INVALID, "a global tensor of a graph's function has no values of its own");
  return (THPiece){TH_detach(s, (THTensor *)&global->piece), *TH_SHAPE(global->count),
                   global->placement};
}

THTensor *TH_fetch(THScope *s, THTensor *x, const THPlacement *wanted, unsigned fallbacks) {
  if (TH_failed()) return NULL;
  const THGlobal *global = TH_globalOf(x);
  if (!global) return TH_pieceAs(s, (THPiece){TH_detach(s, x), x->shape}, wanted, fallbacks);
  bool isBorrowed = global->loan && TH_lentAxes(&global->placement, wanted);
  THPiece stored =
      isBorrowed ? TH_borrowStorage(s, x->storage) : TH_openStorage(s, x->storage, false);
  return TH_failed() ? NULL : TH_viewAs(s, stored, x, wanted, fallbacks);
}

bool TH_assemble(THScope *s, THTensor *x, THTensor *local, const THPlacement *p) {
  if (TH_failed()) return false;
  if (TH_count(x) == 0) return TH_attachNew(x, 0);
  if (!TH_isLocal(p)) {
    THPiece stored = TH_storedPiece(s, TH_isTemporary(local) ? TH_clone(s, local) : local, x, p);
    return TH_attachGlobal(x, &stored);
  }
  TH_attach(x, local->storage);
  TH_copyGeometry(x, local);
  return true;
}

THTensor *TH_convertStorage(THScope *s, THTensor *x, THDtype dtype, THDevice device) {
  if (TH_failed()) return NULL;
  if (!TH_globalOf(x)) return TH_fail("%s is not global", TH_describe(x));
  THTensor *vector = TH_newHeader(s, dtype, device);
  if (!vector) return NULL;
  THAside aside = TH_enterPieces(s);
  THPiece stored = TH_openStorage(s, x->storage, true);
  stored.local = TH_cast(s, TH_toDevice(s, stored.local, device), dtype);
  if (TH_declare(vector, dtype, &stored.whole) && TH_attachGlobal(vector, &stored))
    TH_passLoan(TH_globalOf(x), TH_globalOf(vector));
  return TH_leavePieces(s, &aside) ? vector : NULL;
}

THAside TH_enterPieces(THScope *s) {
  THAside aside = {s->recording, s->deferringCall, s->regions, s->autocast, TH_mark(s)};
  s->recording = s->deferringCall = false;
  s->regions = 0;
  s->autocast = NULL;
  return aside;
}

bool TH_leavePieces(THScope *s, const THAside *aside) {
  TH_release(s, aside->mark);
  s->recording = aside->recording;
  s->deferringCall = aside->deferringCall;
  s->regions = aside->regions;
  s->autocast = aside->autocast;
  return !TH_failed();
}

/* ---- Moves that outlast their scopes ---- */

void TH_keepMove(THKeptMove *kept, const THMove *move) {
  *kept = (THKeptMove){*move};
  TH_aliasDetached(kept->move.transfer.result = &kept->result, move->transfer.result);
  TH_aliasDetached(kept->move.transfer.ticket = &kept->ticket, move->transfer.ticket);
}

THPiece TH_endKeptMove(THScope *s, THKeptMove *kept) {
  kept->move.transfer.result = TH_detach(s, &kept->result);
  THPiece piece = TH_endMove(s, &kept->move);
  TH_abandonMove(kept);
  return piece;
}

void TH_abandonMove(THKeptMove *kept) {
  if (kept->ticket.storage) TH_abandonTransfer(&kept->move.transfer);
  TH_clear(&kept->result);
  TH_clear(&kept->ticket);
}
