/* Mixed precision. While a scope has an autocast, each op converts its floats and narrow tensors as
 * its policy says: products to the narrow type, what needs range or digits to float, and any other
 * only if their types differ, to float. Doubles and integers are never converted. A derivative runs
 * in the types of its op, and the gradient of a tensor has that tensor's type. */
#pragma once

#include "TH/tensor.h"

/* A narrow type, and the copies of weights that have been made in it. With TH_FLOAT for that type,
 * any may be mixed and no op makes its operands narrow. */
typedef struct THAutocast THAutocast;

TH_API THAutocast *TH_newAutocast(THDtype dtype);
TH_API void TH_freeAutocast(THAutocast *autocast);

/* Returns the earlier one. NULL turns it off. */
TH_API THAutocast *TH_setAutocast(THScope *s, THAutocast *autocast);

/* Lets go of the copies, or of all but those of weights. A copy serves until then, or until its
 * original is written to. */
TH_API void TH_forgetCasts(THAutocast *autocast, bool keepWeights);

/* x in the type that it is computed in: x itself, which may be NULL, unless it is narrow. */
TH_API THTensor *TH_widened(THScope *s, THTensor *x);

/* The type in which tensors of these two types meet under the scope's autocast, or -1 if they do
 * not. */
TH_API THDtype TH_promotedType(const THScope *s, THDtype a, THDtype b);
