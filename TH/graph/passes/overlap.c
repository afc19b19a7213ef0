/* Puts other work between the beginning of each transfer and the wait for it. A wait is put off,
 * with all that depends on it, until something that must keep its turn needs it. The gathers of
 * lent parameters begin a few transfers early.
 *
 * The ranks' blocks differ where a piece is empty, but their transfers have to come in one order.
 * So where a transfer goes depends only on the list of transfers. */
#include <stdlib.h>

#include "global/exchange.h"
#include "graph/passes/passes.h"
#include "graph/structure.h"

/* These bound the memory that waits, as well as the search. */
enum { GATHERS_AHEAD = 4, MOST_WAITS = 6, MOST_PUT_OFF = 1024 };

typedef enum State { COMING, PUT_OFF, NEEDED, PLACED } State;

typedef struct Order {
  const THBlock *block;
  State *states; /* by the old position */
  THInstruction **placed, *putOff[MOST_PUT_OFF + 1];
  int placedCount, putOffCount, waits;
} Order;

static State *stateOfInput(const Order *order, const THCall *c, int i) {
  return &order->states[TH_value(c->in[i])->source->position];
}

static bool isBlocked(const Order *order, const THCall *c) {
  for (int i = 0; i < c->inputCount; i++)
    if (c->in[i] && *stateOfInput(order, c, i) != PLACED) return true;
  return false;
}

static void place(Order *order, THInstruction *instruction) {
  order->states[instruction->position] = PLACED;
  order->placed[order->placedCount++] = instruction;
}

static void needInputs(Order *order, const THCall *c) {
  for (int i = 0; i < c->inputCount; i++)
    if (c->in[i] && *stateOfInput(order, c, i) == PUT_OFF) *stateOfInput(order, c, i) = NEEDED;
}

/* Places what is needed, and with `all` whatever else no longer depends on a wait. */
static void resume(Order *order, bool all) {
  for (int i = order->putOffCount - 1; i >= 0; i--)
    if (order->states[order->putOff[i]->position] == NEEDED)
      needInputs(order, &order->putOff[i]->call);
  int left = 0;
  for (int i = 0; i < order->putOffCount; i++) {
    THInstruction *instruction = order->putOff[i];
    bool isWait = instruction->call.op == &TH_waitOp;
    if (order->states[instruction->position] == NEEDED ||
        (all && !isWait && !isBlocked(order, &instruction->call)))
      place(order, instruction), order->waits -= isWait;
    else
      order->putOff[left++] = instruction;
  }
  order->putOffCount = left;
}

static void resumeOldest(Order *order) {
  order->states[order->putOff[0]->position] = NEEDED;
  resume(order, true);
}

static void placeEarly(Order *order, THInstruction *instruction) {
  if (order->states[instruction->position] == PLACED) return;
  for (int i = 0; i < instruction->call.inputCount; i++)
    if (instruction->call.in[i]) placeEarly(order, TH_value(instruction->call.in[i])->source);
  place(order, instruction);
}

/* A run may end at a call of the host, so no transfer goes past one. */
static void gatherAhead(Order *order, int position) {
  for (int seen = 0; seen < GATHERS_AHEAD && ++position < order->block->count;) {
    THInstruction *instruction = order->block->at[position];
    if (instruction->call.op == &TH_hostOp) return;
    if (!TH_beginsTransfer(instruction->call.op)) continue;
    seen++;
    if (TH_gathersParameter(&instruction->call)) placeEarly(order, instruction);
  }
}

static void take(Order *order, THInstruction *instruction) {
  const THCall *c = &instruction->call;
  bool mayWait = !TH_hasEffect(c) || c->op == &TH_writeOp || c->op == &TH_accumulateOp;
  if (order->states[instruction->position] == PLACED) {
    if (TH_beginsTransfer(c->op)) gatherAhead(order, instruction->position);
  } else if (c->op == &TH_waitOp || (mayWait && isBlocked(order, c))) {
    order->states[instruction->position] = PUT_OFF;
    order->putOff[order->putOffCount++] = instruction;
    order->waits += c->op == &TH_waitOp;
    while (order->waits > MOST_WAITS || order->putOffCount == MOST_PUT_OFF) resumeOldest(order);
  } else {
    while (c->op == &TH_hostOp && order->putOffCount > 0) resumeOldest(order);
    if (isBlocked(order, c)) needInputs(order, c), resume(order, false);
    place(order, instruction);
    if (TH_beginsTransfer(c->op)) gatherAhead(order, instruction->position), resume(order, true);
  }
}

THBlock *TH_overlapPass(THBlock *from, bool automatic) {
  THBlock *block = TH_rewrite(from, NULL, automatic, NULL);
  if (!block) return NULL;
  Order order = {block, TH_calloc(block->count, sizeof(State)),
                 TH_calloc(block->count, sizeof(THInstruction *))};
  for (int i = 0; i < block->count && !TH_failed(); i++) take(&order, block->at[i]);
  while (order.putOffCount > 0) resumeOldest(&order);
  for (int i = 0; i < order.placedCount; i++) block->at[i] = order.placed[i];
  free(order.states);
  free(order.placed);
  TH_renumber(block);
  return TH_failed() ? TH_freeBlock(block), NULL : block;
}
