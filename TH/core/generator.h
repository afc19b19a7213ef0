/* What a back end's `random` kernel is given, and the stream of words that the CPU's draws from. */
#pragma once

#include "TH/random.h"
#include "core/layout.h"

typedef struct THDraw {
  THGenerator *generator; /* seeded, and never NULL */
  THDistribution distribution;
  double a, b;
} THDraw;

/* Conversions to and from the TH_GENERATOR_STATE_BYTES of Torch7's layout, at any alignment. */
void TH_packGenerator(const THGenerator *generator, void *bytes);
bool TH_unpackGenerator(THGenerator *generator, const void *bytes);

/* MT19937 (Matsumoto and Nishimura, 1998). It is inline so that each build of the kernel vectorises
 * it for its own instruction set. */

static inline uint32_t TH_twistedWord(uint32_t word, uint32_t next, uint32_t far) {
  uint32_t joined = (word & 0x80000000) | (next & 0x7fffffff);
  return far ^ joined >> 1 ^ (-(joined & 1) & 0x9908b0df);
}

static inline void TH_twist(uint32_t *w) {
  enum { N = TH_TWISTER_WORDS, M = 397 };
  for (int i = 0; i < N - M; i++) w[i] = TH_twistedWord(w[i], w[i + 1], w[i + M]);
  for (int i = N - M; i < N - 1; i++) w[i] = TH_twistedWord(w[i], w[i + 1], w[i + M - N]);
  w[N - 1] = TH_twistedWord(w[N - 1], w[0], w[M - 1]);
}

static inline uint32_t TH_temperedWord(uint32_t word) {
  word ^= word >> 11;
  word ^= word << 7 & 0x9d2c5680;
  word ^= word << 15 & 0xefc60000;
  return word ^ word >> 18;
}

static inline void TH_nextWords(THGenerator *generator, uint32_t *__restrict out, int count) {
  while (count > 0) {
    if (generator->unread == 0) {
      TH_twist(generator->words);
      generator->unread = TH_TWISTER_WORDS;
    }
    const uint32_t *words = generator->words + TH_TWISTER_WORDS - generator->unread;
    int length = (int)TH_min(count, generator->unread);
    for (int i = 0; i < length; i++) out[i] = TH_temperedWord(words[i]);
    generator->unread -= length;
    out += length;
    count -= length;
  }
}

static inline uint32_t TH_nextWord(THGenerator *generator) {
  uint32_t word = 0;
  TH_nextWords(generator, &word, 1);
  return word;
}

/* A word as a number in [0, 1). */
static inline double TH_fractionOf(uint32_t word) { return word * 0x1p-32; }
