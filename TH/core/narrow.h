/* The bits of the 16-bit floating types, to and from floats. Narrowing rounds to the nearest, and a
 * tie to even. None of this branches, so loops over it vectorise. */
#pragma once

#include <string.h>

#include "TH/base.h"

static inline uint32_t TH_bitsOf(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float TH_floatWith(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/* ---- bfloat16, the upper half of a float ---- */

static inline float TH_widenBFloat16(uint16_t bits) { return TH_floatWith((uint32_t)bits << 16); }

static inline uint16_t TH_narrowBFloat16(float value) {
  uint32_t bits = TH_bitsOf(value), rounded = bits + 0x7fff + (bits >> 16 & 1);
  return (uint16_t)((value == value ? rounded : bits | 0x400000) >> 16);
}

/* ---- IEEE's binary16 ---- */

static inline float TH_widenHalf(uint16_t half) {
  uint32_t sign = (uint32_t)(half & 0x8000) << 16, size = half & 0x7fffu;
  uint32_t normal = (size << 13) + ((size < 0x7c00 ? 127u - 15 : 255u - 31) << 23);
  return TH_floatWith(sign | (size < 0x400 ? TH_bitsOf((float)(int32_t)size * 0x1p-24f) : normal));
}

static inline uint16_t TH_narrowHalf(float value) {
  uint32_t sign = TH_bitsOf(value) >> 16 & 0x8000, size = TH_bitsOf(value) & 0x7fffffff;
  uint32_t normal = (size - ((127u - 15) << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  /* The last place of a float near 0.5 is that of a subnormal half, so the sum does the rounding.
   */
  uint32_t subnormal = TH_bitsOf(TH_floatWith(size) + 0.5f) - TH_bitsOf(0.5f);
  uint32_t beyond = value == value ? 0x7c00 : 0x7e00;
  uint32_t finite = size < TH_bitsOf(0x1p-14f) ? subnormal : normal;
  return (uint16_t)(sign | (size < TH_bitsOf(0x1p16f) ? finite : beyond));
}

/* ---- Either ---- */

static inline float TH_widenBits(THDtype dtype, uint16_t bits) {
  return dtype == TH_HALF ? TH_widenHalf(bits) : TH_widenBFloat16(bits);
}

static inline uint16_t TH_narrowBits(THDtype dtype, float value) {
  return dtype == TH_HALF ? TH_narrowHalf(value) : TH_narrowBFloat16(value);
}

/* The way from a wider type. Rounding to the nearest twice can end on the wrong side of a tie.
 * Rounding to *odd* first cannot: its last digit says whether anything was cut off. */

static inline float TH_oddFloat(double value) {
  float nearest = (float)value;
  uint32_t towardZero = TH_bitsOf(nearest) - (__builtin_fabs(nearest) > __builtin_fabs(value));
  return TH_floatWith(towardZero | (nearest != value));
}

static inline double TH_oddDouble(int64_t value) {
  enum { CUT = 0x7ff };
  bool fits = value > -(INT64_C(1) << 53) && value < INT64_C(1) << 53;
  return (double)(fits ? value : (value | ((value & CUT) + CUT)) & ~(int64_t)CUT);
}
