/* Gradients that are zero but for some rows.
 *
 * Such a gradient is an ordinary tensor whose elements are deferred: its storage holds a list of
 * rows and their values, and fills itself from that when it is first read. So any code may use it,
 * and code that asks for the list pays only for those rows. */
#pragma once

#include "TH/tensor.h"

/* Makes a gradient zero. If nothing else views its memory, it gives that back until it is next
 * needed, and the next backward pass writes it instead of adding to it. */
TH_API bool TH_zeroGradient(THScope *s, THTensor *grad);

/* Whether the rows of a gradient are listed, and its elements not yet made. */
TH_API bool TH_isSparse(const THTensor *grad);

/* The rows of such a gradient, which count from 1, and their values. Rows may repeat, and then add
 * up, unless `distinct`. A write to those values is a write to the gradient. */
TH_API TH_INTERNAL THTensor *TH_sparseRows(THScope *s, THTensor *grad, bool distinct,
                                           THTensor **values);

/* For any matrix: the rows that were listed, or that hold something other than zero. */
TH_API TH_INTERNAL THTensor *TH_reachedRows(THScope *s, THTensor *grad);
