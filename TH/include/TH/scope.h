/* Scopes: the context in which ops run.
 *
 * A scope owns every tensor that an op returns, so code that composes ops has nothing to clean up.
 * It also holds the modes that ops obey. One thread uses a scope at a time. */
#pragma once

#include "TH/tensor.h"

TH_API THScope *TH_newScope(void);
TH_API void TH_freeScope(THScope *s);

/* The floating type that TH_paired gives for integers and a fraction. It starts as TH_DOUBLE. */
TH_API void TH_setFractionType(THScope *s, THDtype dtype);

/* TH_release frees the tensors made since the TH_mark that returned `mark`. */
TH_API int64_t TH_mark(THScope *s);
TH_API void TH_release(THScope *s, int64_t mark);

/* Makes `header`, which the caller owns, hold x beyond the life of the scope. */
TH_API bool TH_keep(THScope *s, THTensor *header, THTensor *x);

/* Gives `result` the shape and the values of `value`, as Torch7's result arguments do: a result of
 * the right shape keeps its strides. The tape sees a write to the result's storage. */
TH_API bool TH_assign(THScope *s, THTensor *result, THTensor *value);

/* For bindings, after each call from the host language: frees the scope's tensors and returns the
 * thread's status. In place of TH_OK it is TH_COLLECT or TH_RECLAIM when that is due (see
 * memory.h), and TH_LOCATE when a capture wants to know where the call was made (see graph.h). */
enum { TH_COLLECT = -1, TH_LOCATE = -2, TH_RECLAIM = -3 };
TH_API THStatus TH_endCall(THScope *s);

/* TH_COLLECT, TH_RECLAIM or TH_OK, as TH_endCall would find it. */
TH_API THStatus TH_garbageDue(void);

/* For a call that interrupts another, as a finaliser's does: sets the scope's tensors, its deferred
 * calls and the thread's error aside until TH_resume. Returns NULL if there is no memory. */
typedef struct THSuspension THSuspension;
TH_API THSuspension *TH_suspend(THScope *s);
TH_API void TH_resume(THScope *s, THSuspension *suspension);

/* ---- Deferral ----
 *
 * Ops return new tensors, yet callers often want the values in memory of their own. While a scope
 * defers, an op checks its arguments and returns a result that has a shape but no elements. They
 * are computed when first read, and by then the caller may have said where they belong. */

/* Defers until TH_endCall, so that TH_assign can have a function's last op write to the result. */
TH_API void TH_deferCall(THScope *s);

/* Defers until the matching TH_closeRegion, which frees the elements of every result made in
 * between, whoever still holds it. Regions nest. */
TH_API int64_t TH_openRegion(THScope *s);
TH_API void TH_closeRegion(THScope *s, int64_t region);

/* Whether x's elements will be freed with a region. */
TH_API bool TH_isTemporary(const THTensor *x);

/* Announces a TH_assign. Announcing all results of an op first lets it write each in place. */
TH_API bool TH_route(THScope *s, THTensor *result, THTensor *value);

/* Tells the scope that `known` already holds the elements of `value`, so they need not be computed.
 * Returns false, and raises no error, if the two differ in type or layout. */
TH_API bool TH_supply(THTensor *value, THTensor *known);
