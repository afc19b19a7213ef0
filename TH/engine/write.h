/* The steps of writing to an existing tensor. Ops return new tensors, so few places need these. */
#pragma once

#include "TH/tensor.h"

/* Returns `operand`, or a copy of it if writing `result` element by element could change an element
 * of it before that is read. */
THTensor *TH_separate(THScope *s, THTensor *operand, const THTensor *result);

/* Checks that a kernel may write x, and counts the write. The tape is not told. */
bool TH_beginWrite(THScope *s, THTensor *x);

/* Gives x the target's shape, by Torch7's rule if it has as many elements, or else checks that it
 * expands to that shape. */
THTensor *TH_pairWith(THScope *s, THTensor *x, const THTensor *target);

/* target += x, for readable tensors of one shape and type. An element that target repeats gets the
 * sum of its terms, as slices without repeats are added one at a time. */
void TH_addRepeating(THTensor target, THTensor x);

/* Copies between contiguous tensors of one type and size, of which one is on an accelerator. */
bool TH_transfer(const THTensor *target, const THTensor *source);
