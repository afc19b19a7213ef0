/* Which tensor type holds a dataset's elements, and the other way round. */
#include "server/server.h"

/* IEEE's half, which libhdf5 has no name for before 1.14.4. */
static hid_t halfType(void) {
  static hid_t half;
  if (half) return half;
  half = H5Tcopy(H5T_NATIVE_FLOAT);
  H5Tset_fields(half, 15, 10, 5, 0, 10);
  H5Tset_size(half, 2);
  H5Tset_ebias(half, 15);
  return half;
}

hid_t typeOfTensor(THDtype dtype) {
  const hid_t types[TH_DTYPE_COUNT] = {
      [TH_BYTE] = H5T_NATIVE_UINT8,    [TH_CHAR] = H5T_NATIVE_INT8,  [TH_SHORT] = H5T_NATIVE_INT16,
      [TH_INT] = H5T_NATIVE_INT32,     [TH_LONG] = H5T_NATIVE_INT64, [TH_FLOAT] = H5T_NATIVE_FLOAT,
      [TH_DOUBLE] = H5T_NATIVE_DOUBLE, [TH_HALF] = halfType()};
  return types[dtype];
}

static bool choose(Element *element, const char *name, hid_t type) {
  element->name = name;
  element->type = H5Tcopy(type);
  element->bytes = (int64_t)H5Tget_size(type);
  return element->type >= 0 || failTo("read the type");
}

static bool hasSoundBits(hid_t stored) {
  size_t precision = H5Tget_precision(stored);
  return (precision > 0 && H5Tget_offset(stored) + precision <= 8 * H5Tget_size(stored)) ||
         refuse("the file is damaged: a number has more bits than bytes to hold them");
}

static bool chooseInteger(hid_t stored, Element *element) {
  static const char *const SIGNED[] = {"Char", "Short", "Int", "Long"};
  static const char *const UNSIGNED[] = {"Byte", "UShort", "UInt", "ULong"};
  const hid_t withSign[] = {H5T_NATIVE_INT8, H5T_NATIVE_INT16, H5T_NATIVE_INT32, H5T_NATIVE_INT64};
  const hid_t without[] = {H5T_NATIVE_UINT8, H5T_NATIVE_UINT16, H5T_NATIVE_UINT32,
                           H5T_NATIVE_UINT64};
  const hid_t bits[] = {H5T_NATIVE_B8, H5T_NATIVE_B16, H5T_NATIVE_B32, H5T_NATIVE_B64};
  size_t bytes = H5Tget_size(stored);
  if (bytes > 8) return refuse("no tensor holds integers of %zu bits", 8 * bytes);
  if (!hasSoundBits(stored)) return false;
  int width = (bytes > 1) + (bytes > 2) + (bytes > 4);
  if (H5Tget_class(stored) == H5T_BITFIELD) return choose(element, UNSIGNED[width], bits[width]);
  if (H5Tget_sign(stored) == H5T_SGN_NONE) return choose(element, UNSIGNED[width], without[width]);
  return choose(element, SIGNED[width], withSign[width]);
}

static bool chooseFloat(hid_t stored, Element *element) {
  size_t sign, exponentAt, exponent, mantissaAt, mantissa;
  if (H5Tget_fields(stored, &sign, &exponentAt, &exponent, &mantissaAt, &mantissa) < 0)
    return failTo("read the type");
  if (!hasSoundBits(stored)) return false;
  if (exponent == 5 && mantissa == 10 && H5Tget_ebias(stored) == 15)
    return choose(element, "Half", halfType());
  if (exponent <= 8 && mantissa <= 23) return choose(element, "Float", H5T_NATIVE_FLOAT);
  if (exponent <= 11 && mantissa <= 52) return choose(element, "Double", H5T_NATIVE_DOUBLE);
  return refuse("no tensor holds floats of %zu bits", 8 * H5Tget_size(stored));
}

/* h5py stores a bool as an enum of signed bytes, but Torch's masks are ByteTensors. */
static bool chooseEnum(hid_t stored, Element *element) {
  int8_t no, yes;
  bool isBool = H5Tget_size(stored) == 1 && H5Tget_nmembers(stored) == 2 &&
                H5Tenum_valueof(stored, "FALSE", &no) >= 0 && no == 0 &&
                H5Tenum_valueof(stored, "TRUE", &yes) >= 0 && yes == 1;
  if (isBool) return choose(element, "Byte", H5T_NATIVE_UINT8);
  return chooseInteger(temporary(H5Tget_super(stored)), element);
}

static const char *nameOfClass(H5T_class_t class) {
  switch (class) {
    case H5T_COMPOUND: return "compound";
    case H5T_ARRAY: return "array";
    case H5T_VLEN: return "variable-length";
    case H5T_REFERENCE: return "reference";
    case H5T_OPAQUE: return "opaque";
    case H5T_TIME: return "time";
    default: return "such";
  }
}

bool chooseElement(hid_t stored, Element *element) {
  element->class = H5Tget_class(stored);
  switch (element->class) {
    case H5T_INTEGER:
    case H5T_BITFIELD: return chooseInteger(stored, element);
    case H5T_FLOAT: return chooseFloat(stored, element);
    case H5T_ENUM: return chooseEnum(stored, element);
    case H5T_STRING: return choose(element, "String", stored);
    default: return refuse("no tensor holds %s elements", nameOfClass(element->class));
  }
}
