/* Global storages in eager code. */
#pragma once

#include "global/pieces.h"

/* Gives x, a dense header that has no storage, a global one. */
bool TH_attachGlobal(THTensor *x, const THPiece *stored);

/* Says that the storage which x has in a capture stands for a global one, placed so. */
bool TH_markGlobal(const THTensor *x, const THPlacement *p);

void TH_releaseGlobal(THGlobal *global);

/* The piece of a global storage, to be read or to be written. */
THPiece TH_openStorage(THScope *s, const THStorage *storage, bool toWrite);

/* This rank's piece of any tensor, global or not, in a placement. */
THTensor *TH_fetch(THScope *s, THTensor *x, const THPlacement *wanted, unsigned fallbacks);

/* Makes x, a dense header that has no storage, the tensor whose piece is `local`. */
bool TH_assemble(THScope *s, THTensor *x, THTensor *local, const THPlacement *p);

/* Work on pieces is computed at once, and no tape, capture or autocast sees it. This sets the
 * scope's modes aside until TH_leavePieces, which also frees what has been made since. */
typedef struct THAside {
  bool recording, deferringCall;
  int regions;
  struct THAutocast *autocast;
  int64_t mark;
} THAside;

THAside TH_enterPieces(THScope *s);
bool TH_leavePieces(THScope *s, const THAside *aside);

/* ---- Lent parameters (lending.c) ---- */

/* TH_openStorage for one whose block is gathered ahead of need. It is whole along its lent axes. */
THPiece TH_borrowStorage(THScope *s, const THStorage *storage);

/* Says that `copy` has the values of `parameter` in a narrower type. */
void TH_lendCopy(THGlobal *copy, const THGlobal *parameter);

void TH_passLoan(THGlobal *from, THGlobal *to);

/* Before a write to a parameter, and when it is freed. */
void TH_recallLoans(const THGlobal *parameter);
void TH_endLoan(THGlobal *parameter);

/* ---- Writes (writes.c), which are the entries of THDispatch ---- */

bool TH_writeGlobal(THScope *s, THTensor *x, THTensor *value);
bool TH_fillGlobal(THScope *s, THTensor *x, double value);
bool TH_takePieces(THScope *s, int count, THTensor **tensors, unsigned written);
void TH_accumulateGlobal(THScope *s, THTensor *grad, THTensor *g, const THPlacement *leaf);
void TH_settleGradients(THScope *s);

/* A move that outlasts its scope. */
typedef struct THKeptMove {
  THMove move;
  THTensor result, ticket;
} THKeptMove;

void TH_keepMove(THKeptMove *kept, const THMove *move);

/* Each of these lets go of it. */
THPiece TH_endKeptMove(THScope *s, THKeptMove *kept);
void TH_abandonMove(THKeptMove *kept);
