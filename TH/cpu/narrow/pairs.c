#include "cpu/narrow/pairs.h"

#include "cpu/floating/tile.h"
#include "cpu/narrow/vectors.h"

void TYPED(pairRows)(real *panel, int64_t width, int64_t rows) {
  for (int64_t k = 0; k < rows; k += 2)
    for (int64_t i = 0; i < width; i += LANES) {
      Bits even = (Bits)load(panel + k * width + i), odd = {0};
      if (k + 1 < rows) odd = (Bits)load(panel + (k + 1) * width + i);
      store(panel + k / 2 * width + i, (Vector)(even >> 16 | (odd & 0xffff0000)));
    }
}

void TYPED(pairNeighbours)(real *pairs, const real *row, int64_t length) {
  for (int64_t k = 0; k < length / 2; k++)
    pairs[k] = TH_floatWith(TH_bitsOf(row[2 * k]) >> 16 | TH_bitsOf(row[2 * k + 1]));
  if (length % 2) pairs[length / 2] = TH_floatWith(TH_bitsOf(row[length - 1]) >> 16);
}

SPECIALISED Vector flushed(Bits v) { return (Vector)(v & (Bits)((v & 0x7f800000) != 0)); }

/* vdpbf16ps, or what Intel's manual says that it does. */
SPECIALISED Vector addPairs(Vector sum, Bits a, Bits b, bool natively) {
  if (natively) {
#ifdef __AVX512F__
    /* Its intrinsic would need a build of its own. */
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#endif
  }
  sum = flushed((Bits)(sum + flushed(a & 0xffff0000) * flushed(b & 0xffff0000)));
  return flushed((Bits)(sum + flushed(a << 16) * flushed(b << 16)));
}

SPECIALISED void multiplyAs(real *sums, int64_t sumsStep, const real *a, int64_t rowStep,
                            int64_t aStep, const real *b, int64_t bStep, int64_t depth,
                            bool natively) {
  Tile tile;
  clearTile(&tile);
  for (int64_t k = 0; k < depth; k += 2, a += aStep, b += bStep) {
    Bits row[TILE_VECTORS];
    UNROLLED for (int64_t v = 0; v < TILE_VECTORS; v++) row[v] = (Bits)load(b + v * LANES);
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
      Bits factor = TH_bitsOf(a[i * rowStep]) + (Bits){0};
      UNROLLED for (int v = 0; v < TILE_VECTORS; v++) tile.sums[i][v] =
          addPairs(tile.sums[i][v], factor, row[v], natively);
    }
  }
  storeTile(sums, sumsStep, &tile);
}

void TYPED(multiplyPairs)(real *sums, int64_t sumsStep, const real *a, int64_t rowStep,
                          int64_t aStep, const real *b, int64_t bStep, int64_t depth) {
  if (VECTOR_BYTES != 64 || !THCpu_hasBFloat16())
    multiplyAs(sums, sumsStep, a, rowStep, aStep, b, bStep, depth, false);
  else if (rowStep == 1) /* a packed panel, whose addresses need no registers */
    multiplyAs(sums, sumsStep, a, 1, aStep, b, bStep, depth, true);
  else
    multiplyAs(sums, sumsStep, a, rowStep, aStep, b, bStep, depth, true);
}
