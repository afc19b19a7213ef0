/* Collectives as ops. One begins a transfer and another waits for it, so that in eager code and in
 * a graph alike other work can come between the two. */
#pragma once

#include "engine/op.h"
#include "global/placement.h"

typedef enum THCollective {
  TH_ALL_GATHER,
  TH_GATHER_FALLBACK, /* the same, for an op that cannot be cut */
  TH_ALL_REDUCE,
  TH_REDUCE_SCATTER,
  TH_ALL_TO_ALL,
  TH_SEND_TO_ALL, /* from `root` */
  TH_COLLECTIVE_COUNT
} THCollective;

/* The input and the result are vectors. The one has `sent` blocks and the other `received`, which
 * are dealt to the group's ranks, or 0 if it is not cut. The last two describe the tensor. */
TH_ATTRS(Exchange, int group, ranks, root; bool mean; int64_t sent, received, length; int parameter; THShape whole;);

typedef struct THTransfer {
  THTensor *input, *result, *ticket; /* the result is not to be read yet */
  THDtype dtype;
  THDevice device;
} THTransfer;

THTransfer TH_beginTransfer(THScope *s, THCollective collective, const Exchange *how, THTensor *x);
THTensor *TH_endTransfer(THScope *s, const THTransfer *transfer);

/* Lets a transfer of eager code go on without a wait. */
void TH_abandonTransfer(const THTransfer *transfer);

/* Waits until this thread's transfers write no more. */
void TH_settleTransfers(void);

/* Fails, on all the ranks along an axis, unless they have the same x. */
bool TH_checkAlike(THScope *s, THTensor *x, THAxis axis);

/* x with one slice of each dimension along which it only repeats. */
THTensor *TH_withoutRepeats(THScope *s, THTensor *x);

/* For the passes: the two halves of a transfer. */
bool TH_beginsTransfer(const THOp *op);
bool TH_gathersParameter(const THCall *c);
extern const THOp TH_waitOp;
