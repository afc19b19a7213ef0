/* Lowering: a call is computed by its op's definition in simpler ops, and not by its kernel. */
#pragma once

#include "engine/op.h"

/* Whether a checked call cannot be left to its op's `run` and `derive`. `wanted` is the set of the
 * inputs that have gradients. */
bool TH_mustLower(const THCall *c, unsigned wanted);

/* Replaces the declared results in c->out by those of op->lower. Like a kernel it works in float
 * for narrow tensors, and the results have the declared types. */
bool TH_lower(THScope *s, THCall *c);

/* A derivative that can be differentiated again, for an op whose own is a kernel: that of its
 * lowered form, which is applied anew on the tape. Where an op's `reads` leave an input out, zeros
 * stand in for it. */
void TH_deriveLowered(THScope *s, const THCall *c, THGradients *grad);
