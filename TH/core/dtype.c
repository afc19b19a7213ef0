#include "core/dtype.h"

#include <math.h>

const char *TH_dtypeName(THDtype dtype) {
  static const char *const names[TH_DTYPE_COUNT] = {"Byte", "Char",  "Short",  "Int",
                                                    "Long", "Float", "Double", "Half"};
  return names[dtype];
}

const char *TH_typeName(THDtype dtype, THDevice device) {
  static const char *const names[TH_DTYPE_COUNT] = {
      "CudaByte", "CudaChar", "CudaShort", "CudaInt", "CudaLong", "Cuda", "CudaDouble", "CudaHalf"};
  return device == TH_CPU ? TH_dtypeName(dtype) : names[dtype];
}

int TH_dtypeSize(THDtype dtype) { return 1 << TH_dtypeShift(dtype); }

bool TH_holds(THDtype dtype, double value) {
  if (TH_isFloating(dtype)) return true;
  double end = (double)(UINT64_C(1) << (8 * TH_dtypeSize(dtype) - (dtype != TH_BYTE)));
  return value >= (dtype == TH_BYTE ? 0 : -end) && value < end && value == (double)(int64_t)value;
}

typedef union FloatBits {
  float value;
  uint32_t bits;
} FloatBits;

enum { HALF_SIGN = 0x8000, HALF_INFINITY = 0x7c00, HALF_NAN = 0x7e00, DROPPED_BITS = 13 };

float TH_halfToFloat(uint16_t half) {
  uint32_t magnitude = half & (HALF_SIGN - 1);
  /* Shifting gives a float with the same digits; the factor corrects the exponent's bias. */
  float value = (FloatBits){.bits = magnitude << DROPPED_BITS}.value * 0x1p112f;
  if (magnitude >= HALF_INFINITY) value = magnitude == HALF_INFINITY ? INFINITY : NAN;
  return half & HALF_SIGN ? -value : value;
}

uint16_t TH_toHalf(double value) {
  enum { DROPPED = 52 - 10, BIAS_CHANGE = 1023 - 15 };
  uint16_t sign = signbit(value) ? HALF_SIGN : 0;
  double magnitude = fabs(value);
  if (isnan(value)) return sign | HALF_NAN;
  if (magnitude >= 65520) return sign | HALF_INFINITY;
  if (magnitude < 0x1p-14) return sign | (uint16_t)lrint(magnitude * 0x1p24);
  uint64_t bits;
  memcpy(&bits, &magnitude, sizeof bits);
  bits -= (uint64_t)BIAS_CHANGE << 52;
  uint64_t odd = (bits >> DROPPED) & 1;
  return sign | (uint16_t)((bits + (UINT64_C(1) << (DROPPED - 1)) - 1 + odd) >> DROPPED);
}

static double loadAsIs(THDtype dtype, const void *element) {
  switch (dtype) {
    case TH_BYTE: return *(const uint8_t *)element;
    case TH_CHAR: return *(const int8_t *)element;
    case TH_SHORT: return *(const int16_t *)element;
    case TH_INT: return *(const int32_t *)element;
    case TH_LONG: return (double)*(const int64_t *)element;
    case TH_FLOAT: return *(const float *)element;
    case TH_HALF: return TH_halfToFloat(*(const uint16_t *)element);
    default: return *(const double *)element;
  }
}

double TH_load(THDtype dtype, const void *element) {
  double value = loadAsIs(dtype, element);
  return isnan(value) ? NAN : value;
}

void TH_store(THDtype dtype, void *element, double value) {
  switch (dtype) {
    case TH_BYTE:
    case TH_CHAR: *(uint8_t *)element = (uint8_t)TH_toInteger(value); break;
    case TH_SHORT: *(int16_t *)element = (int16_t)TH_toInteger(value); break;
    case TH_INT: *(int32_t *)element = (int32_t)TH_toInteger(value); break;
    case TH_LONG: *(int64_t *)element = TH_toInteger(value); break;
    case TH_FLOAT: *(float *)element = (float)value; break;
    case TH_HALF: *(uint16_t *)element = TH_toHalf(value); break;
    default: *(double *)element = value;
  }
}
