/* Parameters that are split between replicas are gathered a block at a time, ahead of need.
 *
 * Nothing tells a schedule where a model is. It sees which block is used, and expects the one that
 * followed it last time. So it serves any pass, a recomputed or a hand-written one included, and a
 * wrong guess costs only time. */
#include <stdlib.h>

#include "core/tensor.h"
#include "global/storage.h"

enum { NONE = -1 };

typedef struct THLoan {
  struct Schedule *schedule;
  const THGlobal *parameter; /* NULL once it has been freed */
  int block;
  THDtype dtype;    /* in which it was last used */
  uint32_t version; /* of its piece, when that was sent */
  THKeptMove coming;
  THTensor whole;
  THPlacement placement; /* of that */
} THLoan;

typedef struct Block {
  int first, end;   /* among the loans */
  int following[2]; /* the block that came next when this one was reached backward, and forward */
} Block;

typedef struct Schedule {
  int references, current, ahead;
  int *following; /* where the block after the current one is to be noted */
  Block *blocks;
  THLoan loans[];
} Schedule;

/* ---- One parameter ---- */

static void drop(THLoan *loan) {
  TH_abandonMove(&loan->coming);
  TH_clear(&loan->whole);
}

static uint32_t versionOf(const THGlobal *global) {
  return global->piece.storage ? TH_versionOf(global->piece.storage) : 0;
}

/* The axis along which it takes one move to lend a parameter, or NONE. */
static int splitAxis(const THGlobal *parameter) {
  THPlacement from = TH_asVector(&parameter->placement), to = from;
  for (int k = 0; k < TH_axesOf(&from); k++) {
    if (from.along[k].lending != TH_LENT_TO_REPLICAS || from.along[k].kind != TH_SBP_SPLIT)
      continue;
    to.along[k] = TH_WHOLE;
    return TH_isOneMove(&from, &to, k) ? k : NONE;
  }
  return NONE;
}

static void send(THScope *s, THLoan *loan) {
  const THGlobal *parameter = loan->parameter;
  if (!parameter || loan->whole.storage || loan->coming.ticket.storage) return;
  THTensor *own = TH_cast(s, TH_detach(s, (THTensor *)&parameter->piece), loan->dtype);
  THPiece piece = {own, *TH_SHAPE(parameter->count), TH_asVector(&parameter->placement)};
  int axis = splitAxis(parameter);
  THSbp whole = {TH_SBP_BROADCAST, TH_LENT_TO_REPLICAS};
  THMove move = TH_beginMove(s, &piece, axis, whole, false);
  if (TH_failed()) return;
  TH_keepMove(&loan->coming, &move);
  loan->version = versionOf(parameter);
  loan->placement = parameter->placement;
  loan->placement.along[axis] = whole;
}

/* ---- Blocks ---- */

static void letGo(Schedule *schedule, int block) {
  if (block == NONE) return;
  for (int i = schedule->blocks[block].first; i < schedule->blocks[block].end; i++)
    drop(&schedule->loans[i]);
}

static void fetch(THScope *s, Schedule *schedule, int block) {
  if (block == NONE) return;
  for (int i = schedule->blocks[block].first; i < schedule->blocks[block].end; i++)
    send(s, &schedule->loans[i]);
}

/* Lets go of all but this block and the one that is expected next. With NONE, the pass is over. */
static void reach(Schedule *schedule, int block) {
  if (schedule->following) *schedule->following = block;
  schedule->following =
      block == NONE ? NULL : &schedule->blocks[block].following[block > schedule->current];
  int next = schedule->following ? *schedule->following : NONE;
  if (schedule->current != next) letGo(schedule, schedule->current);
  if (schedule->ahead != block && schedule->ahead != next) letGo(schedule, schedule->ahead);
  schedule->current = block;
  schedule->ahead = next;
}

THPiece TH_borrowStorage(THScope *s, const THStorage *storage) {
  const THGlobal *global = storage->global;
  THLoan *loan = global->loan;
  if (!loan->parameter ||
      (global != loan->parameter && global->version != versionOf(loan->parameter)))
    return TH_openStorage(s, storage, false);
  if (loan->dtype != storage->dtype || loan->version != versionOf(loan->parameter)) drop(loan);
  loan->dtype = storage->dtype;
  if (loan->block != loan->schedule->current) {
    reach(loan->schedule, loan->block);
    fetch(s, loan->schedule, loan->block);
    fetch(s, loan->schedule, loan->schedule->ahead);
  }
  send(s, loan);
  if (!TH_failed() && !loan->whole.storage) {
    THTensor *whole = TH_contiguous(s, TH_endKeptMove(s, &loan->coming).local);
    if (whole) TH_aliasDetached(&loan->whole, whole);
  }
  return (THPiece){TH_detach(s, &loan->whole), *TH_SHAPE(global->count), loan->placement};
}

void TH_lendCopy(THGlobal *copy, const THGlobal *parameter) {
  if (!parameter->loan || parameter->loan->parameter != parameter) return;
  copy->loan = parameter->loan;
  copy->version = versionOf(parameter);
  copy->loan->schedule->references++;
}

void TH_passLoan(THGlobal *from, THGlobal *to) {
  if (!(to->loan = from->loan)) return;
  from->loan = NULL;
  drop(to->loan);
  to->loan->parameter = to;
  to->loan->dtype = to->piece.dtype;
}

void TH_recallLoans(const THGlobal *parameter) {
  THLoan *loan = parameter->loan;
  if (loan->parameter != parameter)
    TH_endLoan((THGlobal *)parameter);
  else if (loan->schedule->current != NONE)
    reach(loan->schedule, NONE);
}

void TH_endLoan(THGlobal *parameter) {
  THLoan *loan = parameter->loan;
  Schedule *schedule = loan->schedule;
  parameter->loan = NULL;
  if (loan->parameter == parameter) drop(loan), loan->parameter = NULL;
  if (--schedule->references > 0) return;
  free(schedule->blocks);
  free(schedule);
}

bool TH_lendInBlocks(int count, THTensor **parameters, const int *numbers) {
  Schedule *schedule = TH_calloc(1, sizeof *schedule + count * sizeof(THLoan));
  Block *blocks = TH_calloc(count + 1, sizeof *blocks);
  int loans = 0, last = NONE;
  for (int i = 0, number = NONE; i < count && !TH_failed(); i++) {
    THGlobal *parameter = TH_globalOf(parameters[i]);
    if (!parameter || splitAxis(parameter) == NONE) continue;
    if (parameter->loan && parameter->loan->schedule == schedule) continue;
    if (parameter->loan) TH_endLoan(parameter);
    if (numbers[i] != number)
      last++, blocks[last] = (Block){loans, .following = {last - 1, last + 1}};
    number = numbers[i];
    parameter->loan = &schedule->loans[loans];
    *parameter->loan = (THLoan){schedule, parameter, last, parameters[i]->dtype};
    blocks[last].end = ++loans;
  }
  if (loans == 0) return free(schedule), free(blocks), !TH_failed();
  blocks[last].following[true] = last - 1;
  schedule->references = loans;
  schedule->current = schedule->ahead = NONE;
  schedule->blocks = blocks;
  return true;
}
