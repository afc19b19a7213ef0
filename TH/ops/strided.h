/* The most general view and its adjoint. Between them they differentiate every other view. */
#pragma once

#include "TH/tensor.h"

struct THCall;
struct THOp;

/* The elements of x, taken as one row-major array, that the geometry of `place` picks. */
THTensor *TH_strided(THScope *s, THTensor *x, const THTensor *place);

/* Zeros of the given shape, with each element of x added where the geometry of `place` puts it. */
THTensor *TH_spread(THScope *s, THTensor *x, const THTensor *place, const THShape *shape);

/* A copy of x that has `value`, which repeats none of its places, where `place` picks. */
THTensor *TH_overwrite(THScope *s, THTensor *x, const THTensor *place, THTensor *value);

/* The geometry with which a view op picks its elements from `base`, taken as one row-major array.
 */
THTensor TH_placeOfView(const struct THOp *op, const void *attrs, const THTensor *base);

/* Puts in `room` the attributes of a call of TH_spread or TH_overwrite. */
const void *TH_describePlace(void *room, const THTensor *place, const THShape *whole);

/* The `place` that such a call was given. */
THTensor TH_placeOfSpread(const struct THCall *c);
