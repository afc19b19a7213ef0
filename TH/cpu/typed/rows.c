#include "cpu/typed/rows.h"

#include "cpu/typed/scalar.h"

#define UNUSED __attribute__((unused))
#define OPERAND(type, name, n) UNUSED type name = ((const type *)operands[n])[i];

#define READ_X OPERAND(real, x, 0)
#define READ_X_A READ_X
#define READ_X_AB READ_X
#define READ_XY READ_X OPERAND(real, y, 1)
#define READ_XY_A READ_XY
#define READ_XY_AB READ_XY
#define READ_XYZ READ_XY OPERAND(real, z, 2)
#define READ_XYZ_A READ_XYZ
#define READ_XM_A READ_X OPERAND(uint8_t, m, 1)
#define READ_XYM READ_XY OPERAND(uint8_t, m, 2)

/* FOR_kind(f, ...) is f(the result's type, ...) if this build has rows of that kind. */
#define FOR_ANY(f, ...) f(real, __VA_ARGS__)
#define FOR_QUOTIENT FOR_ANY
#define FOR_TEST(f, ...) f(uint8_t, __VA_ARGS__)
#ifdef REAL_IS_FLOATING
#define FOR_FLOATING FOR_ANY
#define FOR_INTEGER(...)
#else
#define FOR_FLOATING(...)
#define FOR_INTEGER FOR_ANY
#endif

#define LOOP(Result, name, read, expression)                                         \
  static void name(char *const *data, int64_t length, double first, double second) { \
    const char *const operands[3] = {data[1], data[2], data[3]};                     \
    UNUSED const Number a = toNumber(first), b = toNumber(second);                   \
    Result *out = (Result *)data[0];                                                 \
    _Pragma("omp simd") for (int64_t i = 0; i < length; i++) {                       \
      read out[i] = (Result)(expression);                                            \
    }                                                                                \
  }
#define TH_ROW(name, signature, kind, expression, ...) \
  FOR_##kind(LOOP, name##Loop, READ_##signature, expression)
#include "TH/pointwise.def"

#ifdef REAL_IS_FLOATING
/* A loop vectorises only once the exponent is known to be an easy one, or known not to be. */
LOOP(real, anyPowerLoop, READ_X, power(x, a))

__attribute__((flatten)) static void powerLoop(char *const *data, int64_t length, double a,
                                               double b) {
#define TRY(exponent)                         \
  if (a == (exponent))                        \
    powScalarLoop(data, length, exponent, b); \
  else
  TH_EASY_EXPONENTS(TRY) anyPowerLoop(data, length, a, b);
}
#define powScalarLoop powerLoop
#endif

#define ENTRY(Result, row, loop) [row] = (loop),
#define TH_ROW(name, signature, kind, ...) FOR_##kind(ENTRY, TH_ROW_##name, name##Loop)
RowLoop *const TYPED(rowLoops)[TH_ROW_COUNT] = {
#include "TH/pointwise.def"
};
