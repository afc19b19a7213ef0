/* Winograd's rounding errors grow with every value in a patch, and reach all its results. That is
 * harmless while each result's window holds a fair share of the patch's magnitude, and outweighs
 * any one value in it. Any other patch, as with an outlier, a NaN or the edge of a hole, is uneven:
 * it is taken out of the products, and summed directly. */
#pragma once

#include "cpu/typed/vector.h"

/* Above this the transforms could overflow where the sums do not. */
static const real MOST_MAGNITUDE = 0x1p64;

/* Whether a patch is even, given the magnitudes of its least window, of it all and of its largest
 * value. Any NaN makes it not. A window has a quarter of an even patch's magnitude, or a sixth in
 * the corner of an image. One of 2x2 has a sixth, or a sixteenth. */
SPECIALISED bool holdsItsShare(real least, real whole, real peak) {
  return least >= whole * (real)(1.0 / 20) && least >= 2 * peak;
}

SPECIALISED Vector absolute(Vector v) { return (Vector)((Mask)v & ~(Mask)splat(-0.0)); }

SPECIALISED Vector larger(Vector a, Vector b) { return blend((Mask)(a > b), a, b); }

SPECIALISED real largestLane(Vector v) {
  real peak = 0;
  for (int i = 0; i < LANES; i++) peak = v[i] > peak ? v[i] : peak;
  return peak;
}
