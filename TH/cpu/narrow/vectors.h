/* The conversions of core/narrow.h, on a vector of floats at a time. */
#pragma once

#include "core/narrow.h"
#include "cpu/typed/vector.h"

typedef uint16_t NarrowVector __attribute__((vector_size(VECTOR_BYTES / 2), aligned(2), may_alias));
typedef uint32_t Bits __attribute__((vector_size(VECTOR_BYTES)));

SPECIALISED Vector widenVector(THDtype dtype, NarrowVector v) {
#if defined(__AVX512F__)
  if (dtype == TH_HALF) return (Vector)_mm512_cvtph_ps((__m256i)v);
  return (Vector)((Bits)_mm512_cvtepu16_epi32((__m256i)v) << 16);
#elif defined(__AVX2__)
  if (dtype == TH_HALF) return (Vector)_mm256_cvtph_ps((__m128i)v);
  /* The load does the broadcast, so this is one operation where extending and shifting are two. */
  Bits places = ((Bits)laneNumbers() * 0x202 + 0x100) << 16 | 0x8080;
  return (Vector)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256((__m128i)v), (__m256i)places);
#else
  Bits bits = __builtin_convertvector(v, Bits), size = bits & 0x7fff;
  if (dtype != TH_HALF) return (Vector)(bits << 16);
  Bits normal = (size << 13) + ((127u - 15) << 23), beyond = (Bits)((Mask)size >= 0x7c00);
  Vector subnormal = __builtin_convertvector((Mask)size, Vector) * 0x1p-24f;
  Vector value = blend((Mask)size < 0x400, subnormal, (Vector)(normal | (beyond & 0x7f800000)));
  return (Vector)((Bits)value | (bits ^ size) << 16);
#endif
}

SPECIALISED NarrowVector narrowToHalves(Vector v) {
#if defined(__AVX512F__)
  return (NarrowVector)_mm512_cvtps_ph((__m512)v, _MM_FROUND_TO_NEAREST_INT);
#elif defined(__AVX2__)
  return (NarrowVector)_mm256_cvtps_ph((__m256)v, _MM_FROUND_TO_NEAREST_INT);
#else
  Bits bits = {0};
#pragma omp simd
  for (int i = 0; i < LANES; i++) bits[i] = TH_narrowHalf(v[i]);
  return __builtin_convertvector(bits, NarrowVector);
#endif
}

/* AVX-512's own conversion to bfloat16 will not do, since it takes subnormal numbers to zero. */
SPECIALISED NarrowVector narrowVector(THDtype dtype, Vector v) {
  if (dtype == TH_HALF) return narrowToHalves(v);
  Bits bits = (Bits)v, rounded = bits + 0x7fff + (bits >> 16 & 1);
  bits = (Bits)blend(isNanIn(v), (Vector)(bits | 0x400000), (Vector)rounded);
#if defined(__AVX2__) && !defined(__AVX512F__)
  __m256i upper = _mm256_shuffle_epi8((__m256i)bits, _mm256_set1_epi64x(0x0f0e0b0a07060302));
  return (NarrowVector)_mm256_castsi256_si128(_mm256_permute4x64_epi64(upper, 8));
#else
  return __builtin_convertvector(bits >> 16, NarrowVector);
#endif
}
