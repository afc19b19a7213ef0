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
