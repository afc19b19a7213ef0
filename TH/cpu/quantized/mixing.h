/* The mixing of formulas/quantized.h, on a block that is held in vectors. */
#pragma once

#include "cpu/floating/tile.h"
#include "cpu/typed/elements.h"
#include "formulas/quantized.h"

enum { PARTS = TH_BLOCK / LANES };

SPECIALISED Vector magnitudes(Vector v) { return (Vector)((Mask)v & INT32_MAX); }

SPECIALISED void flipSigns(Vector block[PARTS]) {
  UNROLLED for (int part = 0; part < PARTS; part++) {
    Mask j = laneNumbers() + part * LANES;
    block[part] = (Vector)((Bits)block[part] ^ (Bits)TH_IS_FLIPPED(j) << 31);
  }
}

SPECIALISED void hadamard(Vector block[PARTS]) {
  UNROLLED for (int level = 0; level < __builtin_ctz(LANES); level++) {
    Vector signs = blend((laneNumbers() & 1 << level) != 0, splat(-1), splat(1));
    UNROLLED for (int part = 0; part < PARTS; part++) block[part] =
        signs * block[part] + partnersOf(block[part], 1 << level);
  }
  UNROLLED for (int level = 0; level < __builtin_ctz(PARTS); level++) {
    UNROLLED for (int part = 0; part < PARTS; part++) {
      if (part & 1 << level) continue;
      Vector low = block[part], high = block[part + (1 << level)];
      block[part] = low + high, block[part + (1 << level)] = low - high;
    }
  }
}

/* `factor` applies only if the block is mixed. */
SPECIALISED void loadBlock(Vector block[PARTS], const float *from, int bits, float factor) {
  if (!TH_isMixed(bits)) factor = 1;
  UNROLLED for (int64_t part = 0; part < PARTS; part++) block[part] =
      load(from + part * LANES) * factor;
  if (TH_isMixed(bits)) flipSigns(block), hadamard(block);
}
