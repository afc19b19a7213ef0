/* Vectors of `real`, as wide as this build's instruction set has them. */
#pragma once

#include "cpu/typed/real.h"

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define VECTOR_REGISTERS 32
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define VECTOR_REGISTERS 16
#elif defined(__aarch64__)
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 32
#else
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 16
#endif

#ifdef __AVX2__
#include <immintrin.h>
#endif

enum { LANES = VECTOR_BYTES / sizeof(real) };

typedef real Vector __attribute__((vector_size(VECTOR_BYTES)));
typedef real UnalignedVector __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));

/* What comparing two Vectors gives: all ones or all zeros in each lane. */
typedef __typeof__(_Generic((real)0, float
                            : (int32_t)0, double
                            : (int64_t)0, default
                            : (real)0)) Lane;
typedef Lane Mask __attribute__((vector_size(VECTOR_BYTES)));

SPECIALISED Vector load(const real *from) { return *(const UnalignedVector *)from; }
SPECIALISED void store(real *to, Vector v) { *(UnalignedVector *)to = v; }
SPECIALISED Vector splat(real x) { return x - (Vector){0}; }

/* Moves of the first `count` lanes, which touch no other memory. The rest are loaded as zeros. */
#if defined(__AVX512F__) && defined(REAL_IS_FLOATING)
enum { PARTS_ARE_FAST = true };
SPECIALISED __mmask16 wordsOf(int64_t count) { return (1U << count * (16 / LANES)) - 1; }
SPECIALISED Vector loadPart(const real *from, int64_t count) {
  return (Vector)_mm512_maskz_loadu_ps(wordsOf(count), from);
}
SPECIALISED void storePart(real *to, Vector v, int64_t count) {
  _mm512_mask_storeu_ps(to, wordsOf(count), (__m512)v);
}
#else
enum { PARTS_ARE_FAST = false };
SPECIALISED Vector loadPart(const real *from, int64_t count) {
  Vector v = {0};
  memcpy(&v, from, count * sizeof(real));
  return v;
}
SPECIALISED void storePart(real *to, Vector v, int64_t count) {
  memcpy(to, &v, count * sizeof(real));
}
#endif

SPECIALISED Mask laneNumbers(void) {
  Mask numbers = {0};
  for (int i = 0; i < LANES; i++) numbers[i] = (Lane)i;
  return numbers;
}

SPECIALISED Mask isNanIn(Vector v) { return EITHER((Mask)(v != v), (Mask)v & 0); }

SPECIALISED Vector blend(Mask mask, Vector yes, Vector no) {
#if defined(__AVX2__) && !defined(__AVX512F__) && defined(REAL_IS_FLOATING)
  return (Vector)_mm256_blendv_ps((__m256)no, (__m256)yes, (__m256)mask);
#else
  return (Vector)((mask & (Mask)yes) | (~mask & (Mask)no));
#endif
}

/* Lanes 0, 2, 4 and so on of the two vectors laid end to end. */
SPECIALISED Vector evenLanes(Vector first, Vector second) {
#ifdef __clang__
  Vector even = first;
  for (int i = 0; i < LANES; i++) even[i] = 2 * i < LANES ? first[2 * i] : second[2 * i - LANES];
  return even;
#else
  Mask even = {0};
  for (int i = 0; i < LANES; i++) even[i] = (Lane)(2 * i);
  return __builtin_shuffle(first, second, even);
#endif
}

/* Each lane changes places with the one whose number differs in this bit. */
SPECIALISED Vector partnersOf(Vector v, int bit) {
#ifdef __clang__
  Vector partners = v;
  for (int i = 0; i < LANES; i++) partners[i] = v[i ^ bit];
  return partners;
#else
  return __builtin_shuffle(v, laneNumbers() ^ (Lane)bit);
#endif
}

SPECIALISED real sumOfLanes(Vector v) {
#pragma GCC unroll 8
  for (int level = __builtin_ctz(LANES) - 1; level >= 0; level--) v += partnersOf(v, 1 << level);
  return v[0];
}

/* Transposes a square of LANES rows. */
SPECIALISED void transposeSquare(Vector rows[LANES]) {
#if defined(__AVX2__) && !defined(__AVX512F__) && defined(THCPU_TYPE_float)
  __m256 pairs[8], quads[8];
  for (int i = 0; i < 8; i += 2) {
    pairs[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
    pairs[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
  }
  for (int i = 0; i < 8; i += 2) {
    int first = (i & 4) + (i & 2) / 2;
    quads[i] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], 0x44);
    quads[i + 1] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], 0xee);
  }
  for (int i = 0; i < 4; i++) {
    rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
    rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
  }
#elif defined(REAL_IS_FLOATING) && !defined(__clang__)
  /* Interleaving row i with row i + LANES/2, log2(LANES) times over, is a transposition. */
  Mask low = {0};
  for (int i = 0; i < LANES; i++) low[i] = i / 2 + i % 2 * LANES;
  for (int round = 1; round < LANES; round *= 2) {
    Vector mixed[LANES];
    for (int i = 0; i < LANES / 2; i++) {
      mixed[2 * i] = __builtin_shuffle(rows[i], rows[i + LANES / 2], low);
      mixed[2 * i + 1] = __builtin_shuffle(rows[i], rows[i + LANES / 2], low + LANES / 2);
    }
    for (int i = 0; i < LANES; i++) rows[i] = mixed[i];
  }
#else
  for (int i = 0; i < LANES; i++)
    for (int j = 0; j < i; j++) {
      real upper = rows[j][i];
      rows[j][i] = rows[i][j];
      rows[i][j] = upper;
    }
#endif
}
