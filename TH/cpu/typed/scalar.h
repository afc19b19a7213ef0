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
VECTORISED(log2, real);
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

/* exp of what is at most 0, or NaN. It is cheaper, as a result that would be subnormal is 0. */
SPECIALISED float inlineDecay(float x) {
  union {
    float value;
    uint32_t bits;
  } power = {x * 0x1.715476p0f + (0x1.8p23f + 127)}; /* whose last bits are then the exponent */
  float whole = power.value - (0x1.8p23f + 127);
  float r = (x - whole * 0x1.62e4p-1f) - whole * 0x1.7f7d1cp-20f;
  float tail = 0.166665206f + r * (0.041668388f + r * (0.00836871801f + r * 0.00138146121f));
  power.bits <<= 23;
  float result = (1 + r * (1 + r * (0.499999934f + r * tail))) * power.value;
  return x < -87 ? 0 : result;
}

/* A tail of the distribution is its density times a smooth function, which this fits to 2e-7. */
SPECIALISED float inlineNormalCdf(float x) {
  float u = 1 / (1 + 0.3125f * fabsf(x));
  float high = -0.00311748823f + u * (0.138906598f + u * (-0.134999752f + u * 0.0351437442f));
  float low =
      0.124665298f + u * (0.124860622f + u * (0.109924152f + u * (0.104616933f + u * high)));
  float tail = inlineDecay(x * x * -0.5f) * u * low;
  return x < 0 ? tail : 1 - tail;
}

#define decay inlineDecay
#define normalCdf inlineNormalCdf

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
