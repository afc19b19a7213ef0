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

uint16_t TH_floatToHalf(float value) {
  uint16_t sign = signbit(value) ? HALF_SIGN : 0;
  float magnitude = fabsf(value);
  if (isnan(value)) return sign | HALF_NAN;
  if (magnitude >= 65520.0f) return sign | HALF_INFINITY;
  if (magnitude < 0x1p-14f) return sign | (uint16_t)lrintf(magnitude * 0x1p24f);
  uint32_t bits = (FloatBits){.value = magnitude * 0x1p-112f}.bits;
  uint32_t odd = (bits >> DROPPED_BITS) & 1;
  return sign | (uint16_t)((bits + (1 << (DROPPED_BITS - 1)) - 1 + odd) >> DROPPED_BITS);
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
    case TH_HALF: *(uint16_t *)element = TH_floatToHalf((float)value); break;
    default: *(double *)element = value;
  }
}
