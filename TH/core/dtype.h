/* Element types, and single elements of them. */
#pragma once

#include <string.h>

#include "TH/base.h"

static inline bool TH_isFloating(THDtype dtype) { return dtype >= TH_FLOAT; }

/* The base 2 logarithm of an element's size in bytes. */
static inline int TH_dtypeShift(THDtype dtype) {
  static const int8_t shifts[TH_DTYPE_COUNT] = {0, 0, 1, 2, 3, 2, 3, 1};
  return shifts[dtype];
}

/* The type in which sums and products of `dtype` accumulate. */
static inline THDtype TH_wideDtype(THDtype dtype) {
  return TH_isFloating(dtype) ? TH_DOUBLE : TH_LONG;
}

/* Truncates toward zero, saturates at the ends of the range and takes NaN to 0. */
static inline int64_t TH_toInteger(double value) {
  if (value >= 0x1p63) return INT64_MAX;
  if (value <= -0x1p63) return INT64_MIN;
  return value == value ? (int64_t)value : 0;
}

/* IEEE binary16, rounding once, to nearest even. */
float TH_halfToFloat(uint16_t half);
uint16_t TH_toHalf(double value);

/* One element in host memory. Every NaN loads as the standard one: LuaJIT keeps its other values in
 * the bits of NaNs, and would take an unusual one for nil or for a pointer. */
double TH_load(THDtype dtype, const void *element);
TH_API void TH_store(THDtype dtype, void *element, double value);
