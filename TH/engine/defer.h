/* Calls that have been checked but not run. TH/scope.h says what they are for. */
#pragma once

#include "core/pending.h"

struct THCall;

/* Gives the declared results of c storages that are filled when first read. */
bool TH_defer(THScope *s, const struct THCall *c);

/* The deferred call that x is waiting for, or NULL. */
const struct THCall *TH_awaitedCall(const THTensor *x);

/* Runs the deferred calls that read x's memory, which is about to change. */
bool TH_forceReaders(THScope *s, const THTensor *x);

/* total += value, done by the call that `value` is waiting for. Returns false, having done nothing,
 * if that is not possible; an error does not count as that. */
bool TH_addDeferred(THScope *s, THTensor *total, const THTensor *value);
