#include "core/dtype.h"

#include <math.h>

#include "core/narrow.h"

const THDtypeTraits *TH_traitsOf(THDtype dtype) {
  static const THDtypeTraits traits[] = {
#define TH_DTYPE(ID, Name, element, kind, digits, least, largest, computed, code) \
  {#Name, #element, code, TH_##kind, TH_##computed, sizeof(element), digits, least, largest},
#include "TH/dtypes.def"
  };
  return &traits[dtype];
}

const char *TH_dtypeName(THDtype dtype) { return TH_traitsOf(dtype)->name; }

const char *TH_typeName(THDtype dtype, THDevice device) {
  static const char *const onDevices[] = {
#define TH_DTYPE(ID, Name, ...) TH_##ID == TH_FLOAT ? "Cuda" : "Cuda" #Name,
#include "TH/dtypes.def"
  };
  return device == TH_CPU ? TH_dtypeName(dtype) : onDevices[dtype];
}

int TH_dtypeSize(THDtype dtype) { return 1 << TH_dtypeShift(dtype); }

bool TH_holds(THDtype dtype, double value) {
  if (TH_isFloating(dtype)) return true;
  const THDtypeTraits *type = TH_traitsOf(dtype);
  double end = (double)(UINT64_C(1) << type->digits);
  return value >= (type->kind == TH_SIGNED ? -end : 0) && value < end &&
         value == (double)(int64_t)value;
}

static double loadAsIs(THDtype dtype, const void *element) {
  if (TH_isNarrow(dtype)) return TH_widenBits(dtype, *(const uint16_t *)element);
#define TH_DTYPE(ID, Name, Element, ...) \
  if (dtype == TH_##ID) return (double)*(const Element *)element;
#include "TH/dtypes.def"
  return NAN;
}

double TH_load(THDtype dtype, const void *element) {
  double value = loadAsIs(dtype, element);
  return isnan(value) ? NAN : value;
}

void TH_store(THDtype dtype, void *element, double value) {
  if (TH_isNarrow(dtype)) {
    *(uint16_t *)element = TH_narrowBits(dtype, TH_oddFloat(value));
    return;
  }
#define TH_DTYPE(ID, Name, Element, kind, ...) \
  if (dtype == TH_##ID)                        \
    *(Element *)element = TH_##kind == TH_FLOATING ? (Element)value : (Element)TH_toInteger(value);
#include "TH/dtypes.def"
}

double TH_rounded(THDtype dtype, double value) {
  union {
    double room;
    char bytes[sizeof(double)];
  } element;
  TH_store(dtype, element.bytes, value);
  return TH_load(dtype, element.bytes);
}

double TH_nextToward(THDtype dtype, double value, double goal) {
  uint16_t bits = TH_narrowBits(dtype, TH_oddFloat(value));
  value = TH_widenBits(dtype, bits);
  if (value == goal) return value;
  if (value == 0) return copysign(TH_widenBits(dtype, 1), goal);
  return TH_widenBits(dtype, (goal > value) == (value > 0) ? bits + 1 : bits - 1);
}
