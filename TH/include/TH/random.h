/* Random numbers. For a given seed the streams are those of Torch7. */
#pragma once

#include "TH/tensor.h"

enum { TH_TWISTER_WORDS = 624, TH_GENERATOR_STATE_BYTES = 5048 };

/* A Mersenne Twister, whose fields are the library's own. One that is all zeros seeds itself when
 * first used. Wherever a generator is taken, NULL stands for the calling thread's. */
typedef struct THGenerator {
  uint32_t words[TH_TWISTER_WORDS];
  int32_t unread; /* how many words, at the end, have yet to be used */
  bool seeded;
  int64_t seed;

  /* Normal values come in pairs: a point with this radius, at this fraction of a turn. */
  bool hasSpare;
  double turn, radius;
} THGenerator;

/* The generator itself, or the thread's for NULL, seeded if it was not. A copy of its bytes is its
 * state within the process. */
TH_API THGenerator *TH_readyGenerator(THGenerator *generator);

/* The stream depends on the low 32 bits of the seed. */
TH_API void TH_manualSeed(THGenerator *generator, int64_t seed);

/* Takes a seed from the operating system, and returns it. */
TH_API int64_t TH_seed(THGenerator *generator);
TH_API int64_t TH_initialSeed(THGenerator *generator);

/* The state as a vector of bytes in Torch7's layout. A damaged one is refused. */
TH_API THTensor *TH_generatorState(THScope *s, THGenerator *generator);
TH_API bool TH_setGeneratorState(THScope *s, THGenerator *generator, THTensor *state);

/* What the numbers a and b of a draw mean. */
typedef int32_t THDistribution;
enum {
  /* For float and double. */
  TH_UNIFORM,     /* in [a, b) */
  TH_NORMAL,      /* mean a, standard deviation b */
  TH_LOG_NORMAL,  /* the exponential of that */
  TH_EXPONENTIAL, /* rate a */
  TH_CAUCHY,      /* median a, half width b */

  /* For every type of number. */
  TH_BERNOULLI,   /* 1 with probability a, and otherwise 0 */
  TH_GEOMETRIC,   /* the number of trials up to the first failure, each succeeding with chance a */
  TH_INTEGER,     /* from a to b inclusive */
  TH_PERMUTATION, /* each of 1 to the number of elements, once */

  /* For TH_multinomial alone. */
  TH_CATEGORICAL,
  TH_CATEGORICAL_DISTINCT
};

/* A tensor drawn in row-major order, and never tracked. `parameter` is NULL, or for TH_BERNOULLI
 * holds a probability for each element. A deferred draw moves the generator only when it runs, and
 * the generator has to live until then. */
TH_API THTensor *TH_random(THScope *s, THGenerator *generator, THDistribution distribution,
                           THDtype dtype, THDevice device, const THShape *shape, double a, double b,
                           TH_OPTIONAL THTensor *parameter);

/* Overwrites x with such a draw. */
TH_API bool TH_fillRandom(THScope *s, THGenerator *generator, THDistribution distribution,
                          THTensor *x, double a, double b, THTensor *parameter);

/* One value. NaN on failure. */
TH_API double TH_randomNumber(THGenerator *generator, THDistribution distribution, double a,
                              double b);

/* `count` positions drawn in proportion to a vector of weights, or to each row of a matrix. */
TH_API THTensor *TH_multinomial(THScope *s, THGenerator *generator, THTensor *weights,
                                int64_t count, bool replacement);
