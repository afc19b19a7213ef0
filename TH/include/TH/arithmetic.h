/* Pointwise functions that are made of the rows of pointwise.def. They take any type. */
#pragma once

#include "TH/tensor.h"

/* x / y rounded toward zero, or toward minus infinity. */
TH_API THTensor *TH_truncDiv(THScope *s, THTensor *x, THTensor *y);
TH_API THTensor *TH_floorDiv(THScope *s, THTensor *x, THTensor *y);

/* Masks of the elements that are NaN, that are infinite, and that are neither. */
TH_API THTensor *TH_nanMask(THScope *s, THTensor *x);
TH_API THTensor *TH_infiniteMask(THScope *s, THTensor *x);
TH_API THTensor *TH_finiteMask(THScope *s, THTensor *x);

/* A mask of where x equals y, or is within absolute + relative |y| of a finite one. */
TH_API THTensor *TH_closeMask(THScope *s, THTensor *x, THTensor *y, double relative,
                              double absolute, bool equalNan);

/* A copy of x with these numbers in place of NaN, of infinity and of minus infinity. */
TH_API THTensor *TH_replaceNonFinite(THScope *s, THTensor *x, double nan, double highest,
                                     double lowest);
