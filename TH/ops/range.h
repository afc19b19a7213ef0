/* Norms and normalisations whose results fit a type, though the powers on the way do not. */
#pragma once

#include "TH/reduce.h"

/* Whether values like x's can be read now, and without waiting. */
bool TH_canLook(const THScope *s, const THTensor *x);

/* Whether a look at these norms or deviations of x shows that their squares and inverse squares are
 * well inside its type's range. Ask TH_canLook before measuring them. */
bool TH_looksModerate(THScope *s, THTensor *sizes, const THTensor *x);

/* x as doubles whose squares are in range: floats are widened, and each slice of doubles is divided
 * by a power of two, so no digit changes. `unit` gets those, which are about `least` or more. */
THTensor *TH_moderated(THScope *s, THTensor *x, THDims dims, double least, THTensor **unit);

/* The norm that is left after a multiplication by limit / (norm + margin). Where the margin would
 * be over a hundredth of the norm it fades out, so that it does not swamp a tiny one. */
THTensor *TH_clippedNorm(THScope *s, THTensor *norm, double limit, double margin);

/* x, less its mean if `centred`, over sqrt(variance + epsilon). */
THTensor *TH_standardised(THScope *s, THTensor *x, THDims dims, bool centred, double epsilon);
