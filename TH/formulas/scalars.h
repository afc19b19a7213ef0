/* The functions that rows of pointwise.def may call besides those of <math.h>, for every back end.
 * The file that includes this defines the type `real`, and SPECIALISED, the qualifiers of an inline
 * function. For a floating type it defines REAL_IS_FLOATING, and LIBM(f) as the name of its f. */
#ifdef REAL_IS_FLOATING

/* A row's numbers, a and b. */
typedef real Number;

SPECIALISED real power(real x, real y) { return LIBM(pow)(x, y); }
SPECIALISED real shifted(real x, real bits) { return x * LIBM(exp2)(bits); }
SPECIALISED real truncatedRest(real x, real y) { return LIBM(fmod)(x, y); }

/* The exponents that need no logarithm. */
#define TH_EASY_EXPONENTS(each) \
  each(0) each(1) each(2) each(3) each(4) each(-1) each(0.5) each(-0.5)

SPECIALISED real powerByNumber(real x, real a) {
  if (a == 0 || a == 1) return a == 0 ? 1 : x;
  if (a == 2 || a == 3) return a == 2 ? x * x : x * x * x;
  if (a == 4 || a == -1) return a == 4 ? (x * x) * (x * x) : 1 / x;
  if (a != (real)0.5 && a != (real)-0.5) return power(x, a);
  real root = LIBM(sqrt)(x == -INFINITY ? -x : x + 0); /* which makes -0 positive */
  return a > 0 ? root : 1 / root;
}

/* A back end may have quicker forms of these. The first is exp, of what is at most 0. */
#ifndef decay
SPECIALISED real decay(real x) { return LIBM(exp)(x); }
SPECIALISED real normalCdf(real x) { return (1 + LIBM(erf)(x * (real)M_SQRT1_2)) / 2; }
#endif

/* Products in which a zero is strong: it cancels an infinity or a NaN. */
SPECIALISED real weighed(real weight, real x) { return weight == 0 ? 0 : weight * x; }
SPECIALISED real strongProduct(real x, real y) { return ((x == 0) | (y == 0)) ? 0 : x * y; }

SPECIALISED real binadeOf(real x) {
  return x > 0 && x < INFINITY ? LIBM(ldexp)((real)1, LIBM(ilogb)(x)) : 1;
}

#else /* integers */

/* 64 bits, so that a byte compares rightly with 300. Results wrap around as they are stored. */
typedef int64_t Number;

/* Dividing the smallest integer by -1 would trap. */
SPECIALISED Number quotient(Number x, Number y) { return y == -1 ? -x : x / y; }
SPECIALISED Number truncatedRest(Number x, Number y) { return y == -1 ? 0 : x % y; }

SPECIALISED Number power(Number x, Number y) {
  if (y < 0) return x == 1 || x == -1 ? (y & 1 ? x : 1) : 0;
  Number result = 1;
  for (; y > 0; y >>= 1, x *= x) result *= y & 1 ? x : 1;
  return result;
}

SPECIALISED Number powerByNumber(Number x, Number a) { return a == 2 ? x * x : power(x, a); }

/* Left for positive counts. A shift to the right brings in zeros, as in Torch7. */
SPECIALISED Number shifted(Number x, Number bits) {
  uint64_t own = (uint64_t)x & (UINT64_MAX >> (64 - 8 * sizeof(real)));
  if (bits <= -64 || bits >= 64) return 0;
  return (Number)(bits >= 0 ? own << bits : own >> -bits);
}

#endif

SPECIALISED Number flooredRest(Number x, Number y) {
  Number rest = truncatedRest(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}
