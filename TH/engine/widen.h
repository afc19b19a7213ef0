/* Narrow types on the kernels of float: where a back end has no kernel of its own for half or
 * bfloat16, the operands are widened into workspace, and the results are rounded from there. What
 * the tape and a graph's plan hold stays narrow. */
#pragma once

#include "engine/op.h"

/* Runs a call with floats in place of its narrow tensors. */
bool TH_runWidened(const THCall *c);

/* A tensor for the length of one kernel's call. It may be in use until the device has done all that
 * was queued, even by a capture that is replayed. */
typedef struct THWorkspace {
  THTensor tensor;
} THWorkspace;

/* Room for elements of `dtype` in x's shape. They are laid out as x's are if those are dense, and
 * are not initialised. NULL on failure. */
THTensor *TH_takeWorkspace(THWorkspace *workspace, const THTensor *x, THDtype dtype);

/* x itself unless it is narrow, and then a widened copy. x may be NULL. */
THTensor *TH_widenInto(THWorkspace *workspace, THTensor *x);

/* A workspace starts without a storage, and may be given back without having been taken. */
void TH_giveBack(THWorkspace *workspace);

/* The scatter kernel's addition, for narrow types too. */
bool TH_scatterAdd(const THTensor *out, int dim, const THTensor *index, THTensor *source);
