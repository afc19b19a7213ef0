#include "TH/packed.h"

#include <math.h>

#include "core/dtype.h"

/* ---- Floats of 8 bits ---- */

enum { SIGN = 0x80, CODES = 256 };

static float magnitudeOf(int code, int fractionBits, int bias) {
  int exponent = (code & ~SIGN) >> fractionBits, fraction = code & ((1 << fractionBits) - 1);
  if (exponent == 0) return ldexpf((float)fraction, 1 - bias - fractionBits);
  return ldexpf((float)(fraction + (1 << fractionBits)), exponent - bias - fractionBits);
}

/* FNUZ is "finite, with NaN in place of the negative zero". E8M0 is a bare exponent. */
static float valueOf(THPacking packing, int code) {
  float sign = code & SIGN ? -1 : 1;
  int rest = code & ~SIGN;
  switch (packing) {
    case TH_PACKED_F8_E4M3: return rest == 0x7f ? NAN : sign * magnitudeOf(code, 3, 7);
    case TH_PACKED_F8_E4M3FNUZ: return code == SIGN ? NAN : sign * magnitudeOf(code, 3, 8);
    case TH_PACKED_F8_E5M2:
      return rest > 0x7c ? NAN : sign * (rest == 0x7c ? INFINITY : magnitudeOf(code, 2, 15));
    case TH_PACKED_F8_E5M2FNUZ: return code == SIGN ? NAN : sign * magnitudeOf(code, 2, 16);
    default: return code == 0xff ? NAN : ldexpf(1, code - 127);
  }
}

static void tabulate(THPacking packing, float values[CODES]) {
  for (int code = 0; code < CODES; code++) values[code] = valueOf(packing, code);
}

static bool isSame(double a, double b) { return a == b || (isnan(a) && isnan(b)); }

/* The codes of the positive values are in order, with any NaN after them. */
static int nearestBelow(const float values[CODES], int positives, double value) {
  int code = 0;
  for (int step = positives / 2; step > 0; step /= 2)
    if (values[code + step] <= fabs(value)) code += step;
  return signbit(value) && !isnan(values[code | SIGN]) ? code | SIGN : code;
}

static bool packBytes(THPacking packing, THDtype dtype, const void *elements, uint8_t *packed,
                      int64_t count) {
  float values[CODES];
  tabulate(packing, values);
  int positives = packing == TH_PACKED_F8_E8M0 ? CODES : SIGN;
  int nan = isnan(values[SIGN]) ? SIGN : positives - 1;
  for (int64_t i = 0; i < count; i++) {
    double value = TH_load(dtype, (const char *)elements + (i << TH_dtypeShift(dtype)));
    packed[i] = (uint8_t)(isnan(value) ? nan : nearestBelow(values, positives, value));
    if (!isSame(values[packed[i]], value)) return false;
  }
  return true;
}

/* ---- All ---- */

void TH_unpackElements(THPacking packing, const void *packed, void *elements, int64_t count) {
  const uint8_t *bytes = packed;
  const uint16_t *pairs = packed;
  if (packing == TH_PACKED_BOOL) {
    for (int64_t i = 0; i < count; i++) ((uint8_t *)elements)[i] = bytes[i] != 0;
  } else if (packing == TH_PACKED_U16) {
    for (int64_t i = 0; i < count; i++) ((int32_t *)elements)[i] = pairs[i];
  } else if (packing == TH_PACKED_U32) {
    for (int64_t i = 0; i < count; i++) ((int64_t *)elements)[i] = ((const uint32_t *)packed)[i];
  } else {
    float values[CODES];
    tabulate(packing, values);
    for (int64_t i = 0; i < count; i++) ((float *)elements)[i] = values[bytes[i]];
  }
}

bool TH_packElements(THPacking packing, THDtype dtype, const void *elements, void *packed,
                     int64_t count) {
  if (TH_isFloating(dtype)) return packBytes(packing, dtype, elements, packed, count);
  int64_t excess = 0;
  if (packing == TH_PACKED_BOOL) {
    const uint8_t *from = elements;
    for (int64_t i = 0; i < count; i++) ((uint8_t *)packed)[i] = from[i], excess |= from[i] >> 1;
  } else if (packing == TH_PACKED_U16) {
    const int32_t *from = elements;
    for (int64_t i = 0; i < count; i++) ((uint16_t *)packed)[i] = from[i], excess |= from[i] >> 16;
  } else {
    const int64_t *from = elements;
    for (int64_t i = 0; i < count; i++) ((uint32_t *)packed)[i] = from[i], excess |= from[i] >> 32;
  }
  return excess == 0;
}
