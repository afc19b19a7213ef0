/* The files of this folder are compiled once for each element type that is not narrow, and for
 * float and double also once for each instruction set; those of ../floating likewise, for float and
 * double only. The build defines THCPU_TYPE_float or the like, and THCPU_VARIANT as float_avx2 or
 * the like.
 *
 * `real` is the element type, `wide` the type that sums accumulate in, and TYPED(name) the name of
 * this build's copy of a function. */
#pragma once

#include "core/layout.h"

#if defined(THCPU_TYPE_byte)
typedef uint8_t real;
#define REAL_DTYPE TH_BYTE
#elif defined(THCPU_TYPE_char)
typedef int8_t real;
#define REAL_DTYPE TH_CHAR
#elif defined(THCPU_TYPE_short)
typedef int16_t real;
#define REAL_DTYPE TH_SHORT
#elif defined(THCPU_TYPE_int)
typedef int32_t real;
#define REAL_DTYPE TH_INT
#elif defined(THCPU_TYPE_long)
typedef int64_t real;
#define REAL_DTYPE TH_LONG
#elif defined(THCPU_TYPE_float)
typedef float real;
#define REAL_DTYPE TH_FLOAT
#define REAL_IS_FLOATING
#elif defined(THCPU_TYPE_double)
typedef double real;
#define REAL_DTYPE TH_DOUBLE
#define REAL_IS_FLOATING
#endif

/* The builds for float compute for half and bfloat16 too: see elements.h. */
#ifdef THCPU_TYPE_float
#define REAL_SERVES_NARROW true
#else
#define REAL_SERVES_NARROW false
#endif

/* EITHER(f, i) is f in the floating builds and i in the others. */
#ifdef REAL_IS_FLOATING
#define EITHER(floating, integer) (floating)
typedef double wide;
#else
#define EITHER(floating, integer) (integer)
typedef int64_t wide;
#endif

#define TYPED_PASTE(name, variant) THCpu_##name##_##variant
#define TYPED_EXPAND(name, variant) TYPED_PASTE(name, variant)
#define TYPED(name) TYPED_EXPAND(name, THCPU_VARIANT)

/* For functions that take a constant, such as a kind of reduction, and are specialised on it. */
#define SPECIALISED static inline __attribute__((always_inline))

/* For those whose inner loop would lose registers to its caller. */
#define OUTLINED static __attribute__((noinline))

static inline real *realData(const THTensor *x) { return (real *)x->storage->data + x->offset; }

static inline bool isNan(real x) {
  (void)x;
  return EITHER(__builtin_isnan(x), false);
}
