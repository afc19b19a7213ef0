/* The most general view and its adjoint. Between them they differentiate every other view. */
#pragma once

#include "TH/tensor.h"

/* The elements of x, taken as one row-major array, that the geometry of `place` picks. */
THTensor *TH_strided(THScope *s, THTensor *x, const THTensor *place);

/* Zeros of the given shape, with each element of x added where the geometry of `place` puts it. */
THTensor *TH_spread(THScope *s, THTensor *x, const THTensor *place, const THShape *shape);
