/* Dot products of bytes, four to each lane of a vector: the one part of a quantised product that
 * differs between instruction sets. `vnni` is a constant, and true only where AVX-512 has those
 * instructions. */
#pragma once

#include "cpu/typed/elements.h"
#include "formulas/quantized.h"

typedef int8_t Bytes __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef int16_t Shorts __attribute__((vector_size(VECTOR_BYTES)));

#if defined(__AVX512F__)
#define INTRINSIC(name) _mm512_##name
typedef __m512i Register;
#elif defined(__AVX2__)
#define INTRINSIC(name) _mm256_##name
typedef __m256i Register;
#endif

/* What the levels are raised by, since the instructions take one operand as unsigned. Without VNNI
 * they add up in 16 bits, which has no room for that of 8-bit levels. */
SPECIALISED int offsetOf(int bits, bool vnni) { return bits == 4 ? 32 : vnni ? 128 : 0; }

/* The raised levels that the low nibbles stand for. */
SPECIALISED Bytes levelsOf(Bytes nibbles) {
  static const int8_t LEVELS[] = {TH_LEVELS, TH_LEVELS, TH_LEVELS, TH_LEVELS};
  Bytes table = *(const Bytes *)LEVELS + (int8_t)offsetOf(4, false), levels = nibbles & 15;
#ifdef INTRINSIC
  return (Bytes)INTRINSIC(shuffle_epi8)((Register)table, (Register)levels);
#else
  for (int i = 0; i < VECTOR_BYTES; i++) levels[i] = table[levels[i]];
  return levels;
#endif
}

/* Four columns of LANES rows, whose part of a tile begins at `codes`. */
SPECIALISED Bytes loadLevels(const uint8_t *codes, int column, int bits, bool vnni) {
  Bytes line = *(const Bytes *)(codes + TH_placeInTile(bits, 0, column));
  if (bits == 8) return line ^ (int8_t)(vnni ? 0 : -128);
  return levelsOf(column < TH_BLOCK / 2 ? line : (Bytes)((Bits)line >> 4));
}

SPECIALISED Bytes inEachLane(const int8_t steps[4]) {
  uint32_t quad;
  memcpy(&quad, steps, sizeof quad);
  return (Bytes)(quad + (Bits){0});
}

/* The sums of neighbouring products. */
SPECIALISED Shorts pairsOf(Bytes levels, Bytes steps, bool isSigned) {
#ifdef INTRINSIC
  Register x = (Register)steps, weights = (Register)levels;
  if (!isSigned) return (Shorts)INTRINSIC(maddubs_epi16)(weights, x);
#ifdef __AVX512F__
  x = _mm512_mask_sub_epi8(x, _mm512_movepi8_mask(weights), (Register){0}, x);
#else
  x = _mm256_sign_epi8(x, weights);
#endif
  return (Shorts)INTRINSIC(maddubs_epi16)(INTRINSIC(abs_epi8)(weights), x);
#else
  typedef uint16_t Pairs __attribute__((vector_size(VECTOR_BYTES)));
  Shorts even = ((Shorts)((Pairs)steps << 8) >> 8) * ((Shorts)((Pairs)levels << 8) >> 8);
  return (void)isSigned, even + ((Shorts)steps >> 8) * ((Shorts)levels >> 8);
#endif
}

SPECIALISED Mask addPairs(Mask sums, Shorts pairs) {
#ifdef INTRINSIC
  sums += (Mask)INTRINSIC(madd_epi16)((Register)pairs, INTRINSIC(set1_epi16)(1));
  __asm__("" : "+v"(sums)); /* or the compiler puts all the sums off, and runs out of registers */
  return sums;
#else
  return sums + ((Mask)((Bits)pairs << 16) >> 16) + ((Mask)pairs >> 16);
#endif
}

/* How many fours of columns go at once: the levels of 4 bits leave room in 16 for two. */
SPECIALISED int quadsAtOnce(int bits, bool vnni) { return bits == 4 && !vnni ? 2 : 1; }

/* Adds to each lane the products of its levels and the steps. A second four is half a block on. */
SPECIALISED Mask addDots(Mask sums, const Bytes *levels, const int8_t *steps, int bits, bool vnni) {
#ifdef __AVX512F__
  if (vnni) {
    /* Its intrinsic would need a build of its own. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(levels[0]), "v"(inEachLane(steps)));
    return sums;
  }
#endif
  Shorts pairs = pairsOf(levels[0], inEachLane(steps), bits == 8);
  if (quadsAtOnce(bits, vnni) == 2)
    pairs += pairsOf(levels[1], inEachLane(steps + TH_BLOCK / 2), false);
  return addPairs(sums, pairs);
}
