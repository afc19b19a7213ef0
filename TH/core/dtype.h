/* Element types, and single elements of them. The types' traits are in TH/dtypes.def. */
#pragma once

#include <string.h>

#include "TH/base.h"

/* Every call asks for these, so they are constants with a bit or two for each type. */
enum {
#define TH_DTYPE(ID, Name, element, kind, ...) | (TH_##kind == TH_FLOATING) << TH_##ID
  TH_FLOATING_TYPES = 0
#include "TH/dtypes.def"
  ,
#define TH_DTYPE(ID, Name, element, kind, digits, least, largest, computed, ...) \
  | (TH_##computed != TH_##ID) << TH_##ID
  TH_NARROW_TYPES = 0
#include "TH/dtypes.def"
  ,
#define TH_DTYPE(ID, Name, element, ...) | __builtin_ctz(sizeof(element)) << 2 * TH_##ID
  TH_TYPE_SHIFTS = 0
#include "TH/dtypes.def"
};

static inline bool TH_isFloating(THDtype dtype) { return TH_FLOATING_TYPES >> dtype & 1; }

/* Whether its arithmetic is done in another type, as that of half and bfloat16 is in float. */
static inline bool TH_isNarrow(THDtype dtype) { return TH_NARROW_TYPES >> dtype & 1; }

static inline THDtype TH_computedType(THDtype dtype) {
  return TH_isNarrow(dtype) ? TH_traitsOf(dtype)->computed : dtype;
}

/* The base 2 logarithm of an element's size in bytes. */
static inline int TH_dtypeShift(THDtype dtype) { return TH_TYPE_SHIFTS >> 2 * dtype & 3; }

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

/* One element in host memory. Every NaN loads as the standard one: LuaJIT keeps its other values in
 * the bits of NaNs, and would take an unusual one for nil or for a pointer. */
TH_API double TH_load(THDtype dtype, const void *element);
TH_API void TH_store(THDtype dtype, void *element, double value);

/* The element of a narrow type that comes after `value`, once that is rounded, on the way to
 * `goal`.
 */
double TH_nextToward(THDtype dtype, double value, double goal);
