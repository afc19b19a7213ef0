/* The functions that rows of pointwise.def may call, on `real`, in forms that vectorise. */
#pragma once

#include <math.h>

#include "cpu/typed/real.h"

#ifdef REAL_IS_FLOATING

#ifdef THCPU_TYPE_float
#define LIBM(name) name##f
#else
#define LIBM(name) name
#endif

/* In a vector loop, a call to a function declared so goes to SLEEF's vector version of it. */
#ifdef THCPU_HAS_SLEEF
#define VECTORISED(name, ...) \
  _Pragma("omp declare simd notinbranch") __attribute__((const)) real LIBM(name)(__VA_ARGS__)
VECTORISED(acos, real);
VECTORISED(asin, real);
VECTORISED(atan, real);
VECTORISED(atan2, real, real);
VECTORISED(cos, real);
VECTORISED(erf, real);
VECTORISED(exp, real);
VECTORISED(expm1, real);
VECTORISED(log, real);
VECTORISED(pow, real, real);
VECTORISED(sin, real);
VECTORISED(tan, real);
VECTORISED(tanh, real);
#endif

#ifdef THCPU_TYPE_float
/* exp and tanh are the inner loops of softmax and of recurrent nets. Inline they are several times
 * as fast as a library call, and within 1.5 (exp) and 2.5 (tanh) units in the last place. */

SPECIALISED float powerOfTwo(int32_t n) {
  union {
    int32_t bits;
    float value;
  } power = {(n + 127) << 23};
  return power.value;
}

/* Splits x as n ln 2 + r, and returns exp(r) - 1 by its Taylor series. */
SPECIALISED float reducedExpm1(float x, int32_t *n) {
  float whole = (x * 0x1.715476p0f + 0x1.8p23f) - 0x1.8p23f; /* the sum rounds to an integer */
  float r = (x - whole * 0x1.62e4p-1f) - whole * 0x1.7f7d1cp-20f;
  float tail = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720 + r * (1.0f / 5040)));
  *n = (int32_t)whole;
  return r + r * r * (0.5f + r * (1.0f / 6 + r * tail));
}

SPECIALISED float inlineExp(float x) {
  int32_t n;
  float bounded = x < -104 ? -104 : x;
  float fraction = 1 + reducedExpm1(bounded > 89 ? 89 : bounded, &n);
  /* In two steps, so that results near overflow and subnormal ones are right. */
  return fraction * powerOfTwo(n >> 1) * powerOfTwo(n - (n >> 1));
}

SPECIALISED float inlineTanh(float x) {
  int32_t n;
  float twice = 2 * fabsf(x), fraction = reducedExpm1(twice > 20 ? 20 : twice, &n);
  float expm1 = powerOfTwo(n) * fraction + (powerOfTwo(n) - 1);
  return copysignf(expm1 / (expm1 + 2), x);
}

#define acos acosf
#define asin asinf
#define atan atanf
#define atan2 atan2f
#define ceil ceilf
#define copysign copysignf
#define cos cosf
#define cosh coshf
#define erf erff
#define exp inlineExp
#define expm1 expm1f
#define fabs fabsf
#define floor floorf
#define log logf
#define log1p log1pf
#define round roundf
#define sin sinf
#define sinh sinhf
#define sqrt sqrtf
#define tan tanf
#define tanh inlineTanh
#define trunc truncf
#endif

#endif

#include "formulas/scalars.h"

SPECIALISED Number toNumber(double value) { return EITHER((real)value, TH_toInteger(value)); }
