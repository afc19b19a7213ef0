/* Dot products of bytes, four to each lane of a vector: the one part of a quantised product that
 * differs between instruction sets. `vnni` is a constant, and true only where AVX-512 has those
 * instructions. They take one operand as unsigned, so there the levels keep their offset of 128. */
#pragma once

#include "cpu/typed/elements.h"
#include "formulas/quantized.h"

typedef int8_t Bytes __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));

#if defined(__AVX512F__)
#define INTRINSIC(name) _mm512_##name
typedef __m512i Register;
#elif defined(__AVX2__)
#define INTRINSIC(name) _mm256_##name
typedef __m256i Register;
#endif

/* The levels that the low nibbles stand for. */
SPECIALISED Bytes levelsOf(Bytes nibbles, bool vnni) {
  static const int8_t LEVELS[] = {TH_LEVELS, TH_LEVELS, TH_LEVELS, TH_LEVELS};
  Bytes table = *(const Bytes *)LEVELS ^ (int8_t)(vnni ? -128 : 0), levels = nibbles & 15;
#ifdef INTRINSIC
  return (Bytes)INTRINSIC(shuffle_epi8)((Register)table, (Register)levels);
#else
  for (int i = 0; i < VECTOR_BYTES; i++) levels[i] = table[levels[i]];
  return levels;
#endif
}

/* Four columns of LANES rows, whose part of a tile begins at `codes`. */
SPECIALISED Bytes loadLevels(const uint8_t *codes, int quad, int bits, bool vnni) {
  Bytes line = *(const Bytes *)(codes + TH_placeInTile(bits, 0, 4 * quad));
  if (bits == 8) return line ^ (int8_t)(vnni ? 0 : -128);
  return levelsOf(4 * quad < TH_BLOCK / 2 ? line : (Bytes)((Bits)line >> 4), vnni);
}

/* Adds to each lane the product of its four levels and the four steps. */
SPECIALISED Mask addDots(Mask sums, Bytes levels, const int8_t steps[4], bool vnni) {
#ifdef INTRINSIC
  int32_t quad;
  memcpy(&quad, steps, sizeof quad);
  Register x = INTRINSIC(set1_epi32)(quad), weights = (Register)levels;
#ifdef __AVX512F__
  if (vnni) {
    /* Its intrinsic would need a build of its own. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(x));
    return sums;
  }
  x = _mm512_mask_sub_epi8(x, _mm512_movepi8_mask(weights), (Register){0}, x);
#else
  x = _mm256_sign_epi8(x, weights);
#endif
  /* With the weights' signs moved to the steps, a pair of products fits 16 bits. */
  Register pairs = INTRINSIC(maddubs_epi16)(INTRINSIC(abs_epi8)(weights), x);
  (void)vnni;
  return sums + (Mask)INTRINSIC(madd_epi16)(pairs, INTRINSIC(set1_epi16)(1));
#else
  /* Products of 16 bits are what any processor's vectors have. */
  typedef int16_t Shorts __attribute__((vector_size(VECTOR_BYTES)));
  typedef uint16_t Pairs __attribute__((vector_size(VECTOR_BYTES)));
  Bits quad = {0};
  memcpy(&quad, steps, 4);
  Shorts x = (Shorts)(quad[0] + (Bits){0}), weights = (Shorts)levels;
  Shorts even = ((Shorts)((Pairs)x << 8) >> 8) * ((Shorts)((Pairs)weights << 8) >> 8);
  Mask pairs = (Mask)(even + (x >> 8) * (weights >> 8));
  (void)vnni;
  return sums + ((Mask)((Bits)pairs << 16) >> 16) + (pairs >> 16);
#endif
}
