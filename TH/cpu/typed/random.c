/* Random fills. The stream is serial, so their speed comes from working on a block at a time in
 * loops that vectorise. As in Torch7, every type computes in double and rounds at the end. */
#include <math.h>

#include "cpu/categorical.h"
#include "cpu/typed/real.h"

enum { BLOCK = 512 };

/* Fills out[0, count), for a count of up to BLOCK. */
typedef void Filler(real *restrict out, int count, const THDraw *draw);

#ifdef REAL_IS_FLOATING

#ifdef THCPU_HAS_SLEEF
#pragma omp declare simd notinbranch
__attribute__((const)) double log(double);
#endif

static void uniform(real *restrict out, int count, const THDraw *draw) {
  uint32_t words[BLOCK];
  TH_nextWords(draw->generator, words, count);
  double low = draw->a, width = draw->b - draw->a;
  /* Rounding could give b itself, which the interval leaves out. */
  real end = (real)draw->b;
  real last = _Generic(end, float : nextafterf, double : nextafter)(end, (real)low);
  for (int i = 0; i < count; i++) {
    real value = (real)(TH_fractionOf(words[i]) * width + low);
    out[i] = value == end ? last : value;
  }
}

typedef struct Point {
  double x, y;
} Point;

/* The point at a fraction of a turn round a circle. Whole quarter turns come off exactly, and what
 * is left needs few Taylor terms, so this is quicker than a library's sin and cos. */
SPECIALISED Point onCircle(double turn, double radius) {
  enum { TERMS = sizeof(real) == sizeof(float) ? 5 : 8 };
  double quarters = (int)(4 * turn + 0.5), angle = (4 * turn - quarters) * M_PI_2;
  double x = 1, y = 1;
#pragma GCC unroll 8
  for (int k = 2 * TERMS; k > 0; k -= 2) {
    x = 1 - x * (angle * angle * (1.0 / (k * (k - 1))));
    y = 1 - y * (angle * angle * (1.0 / (k * (k + 1))));
  }
  y *= angle;
  bool odd = fabs(quarters - 2) == 1;
  radius = fabs(quarters - 2.5) < 1 ? -radius : radius;
  return (Point){radius * (odd ? -y : x), radius * (odd ? x : y)};
}

/* Box and Muller's method. An odd count leaves half of a pair with the generator, and writes one
 * element past the end. */
static void standardNormal(double *restrict out, int count, THGenerator *generator) {
  if (generator->hasSpare) {
    *out++ = onCircle(generator->turn, generator->radius).y;
    count--;
  }
  generator->hasSpare = count % 2;
  int pairs = (count + 1) / 2;
  if (pairs == 0) return;
  uint32_t words[BLOCK];
  double radius[BLOCK / 2];
  TH_nextWords(generator, words, 2 * pairs);
  for (int i = 0; i < pairs; i++) radius[i] = sqrt(-2 * log(1 - TH_fractionOf(words[2 * i + 1])));
  for (int i = 0; i < pairs; i++) {
    Point point = onCircle(TH_fractionOf(words[2 * i]), radius[i]);
    out[2 * i] = point.x;
    out[2 * i + 1] = point.y;
  }
  generator->turn = TH_fractionOf(words[2 * pairs - 2]);
  generator->radius = radius[pairs - 1];
}

static void normal(real *restrict out, int count, const THDraw *draw) {
  double values[BLOCK + 1];
  standardNormal(values, count, draw->generator);
  for (int i = 0; i < count; i++) out[i] = (real)(values[i] * draw->b + draw->a);
}

static void logNormal(real *restrict out, int count, const THDraw *draw) {
  double values[BLOCK + 1] = {0};
  standardNormal(values, count, draw->generator);
  for (int i = 0; i < count; i++) out[i] = (real)exp(values[i] * draw->b + draw->a);
}

static void exponential(real *restrict out, int count, const THDraw *draw) {
  uint32_t words[BLOCK];
  TH_nextWords(draw->generator, words, count);
  for (int i = 0; i < count; i++) out[i] = (real)(-1 / draw->a * log(1 - TH_fractionOf(words[i])));
}

static void cauchy(real *restrict out, int count, const THDraw *draw) {
  uint32_t words[BLOCK];
  TH_nextWords(draw->generator, words, count);
  for (int i = 0; i < count; i++)
    out[i] = (real)(draw->a + draw->b * tan(M_PI * (TH_fractionOf(words[i]) - 0.5)));
}

#endif

/* A trial succeeds if its word is at most this, unless the probability is 0. */
static uint32_t lastSuccess(double probability) {
  return probability < 1 ? (uint32_t)(probability * 0x1p32) : UINT32_MAX;
}

static void bernoulli(real *restrict out, int count, const THDraw *draw) {
  uint32_t words[BLOCK], last = lastSuccess(draw->a);
  real success = draw->a > 0;
  TH_nextWords(draw->generator, words, count);
  for (int i = 0; i < count; i++) out[i] = words[i] <= last ? success : 0;
}

static void geometric(real *restrict out, int count, const THDraw *draw) {
  uint32_t words[BLOCK];
  TH_nextWords(draw->generator, words, count);
  for (int i = 0; i < count; i++)
    out[i] = (real)(TH_toInteger(log(1 - TH_fractionOf(words[i])) / log(draw->a)) + 1);
}

/* A range of more than 2^32 values takes two words for each draw. */
static void integer(real *restrict out, int count, const THDraw *draw) {
  int64_t low = TH_toInteger(draw->a);
  uint64_t span = (uint64_t)TH_toInteger(draw->b) - (uint64_t)low;
  bool twoWords = span > UINT32_MAX;
  uint32_t words[2 * BLOCK];
  TH_nextWords(draw->generator, words, count << twoWords);
  for (int i = 0; i < count; i++) {
    uint64_t bits = twoWords ? (uint64_t)words[2 * i] << 32 | words[2 * i + 1] : words[i];
    out[i] = (real)(int64_t)(low + (bits > span ? bits % (span + 1) : bits));
  }
}

static Filler *const fillers[] = {
#ifdef REAL_IS_FLOATING
    [TH_UNIFORM] = uniform,     [TH_NORMAL] = normal,           [TH_LOG_NORMAL] = logNormal,
    [TH_CAUCHY] = cauchy,       [TH_EXPONENTIAL] = exponential,
#endif
    [TH_BERNOULLI] = bernoulli, [TH_GEOMETRIC] = geometric,     [TH_INTEGER] = integer};

static bool bernoulliEach(real *out, int64_t count, THGenerator *generator, const double *chance) {
  for (int64_t i = 0; i < count; i++)
    if (!(chance[i] >= 0 && chance[i] <= 1))
      return TH_fail("the probability %g is not between 0 and 1", chance[i]);
  for (int64_t i = 0; i < count; i++)
    out[i] = (TH_nextWord(generator) <= lastSuccess(chance[i])) & (chance[i] > 0);
  return true;
}

static bool permutation(real *out, int64_t count, THGenerator *generator) {
  for (int64_t i = 0; i < count; i++) out[i] = (real)(i + TH_INDEX_BASE);
  for (int64_t i = 0; i < count - 1; i++) {
    int64_t j = i + TH_nextWord(generator) % (count - i);
    real chosen = out[j];
    out[j] = out[i];
    out[i] = chosen;
  }
  return true;
}

bool TYPED(random)(const THTensor *out, const THDraw *draw, const THTensor *parameter) {
  real *data = realData(out);
  int64_t count = TH_count(out);
  if (draw->distribution >= TH_CATEGORICAL) return THCpu_categorical(out, draw, parameter);
  if (draw->distribution == TH_PERMUTATION) return permutation(data, count, draw->generator);
  if (parameter) return bernoulliEach(data, count, draw->generator, TH_data(parameter));
  for (int64_t done = 0; done < count; done += BLOCK)
    fillers[draw->distribution](data + done, (int)TH_min(BLOCK, count - done), draw);
  return true;
}
