#include "core/generator.h"

#include <math.h>
#include <time.h>
#include <unistd.h>

static _Thread_local THGenerator threadGenerator;

static THGenerator *orDefault(THGenerator *generator) {
  return generator ? generator : &threadGenerator;
}

void TH_manualSeed(THGenerator *generator, int64_t seed) {
  generator = orDefault(generator);
  *generator = (THGenerator){.words = {(uint32_t)seed}, .seeded = true, .seed = seed};
  uint32_t *words = generator->words;
  for (uint32_t i = 1; i < TH_TWISTER_WORDS; i++)
    words[i] = 1812433253 * (words[i - 1] ^ words[i - 1] >> 30) + i;
}

int64_t TH_seed(THGenerator *generator) {
  uint32_t seed;
  if (getentropy(&seed, sizeof seed) != 0) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    seed = (uint32_t)(now.tv_nsec ^ now.tv_sec ^ (long)getpid() << 16);
  }
  TH_manualSeed(generator, seed);
  return seed;
}

THGenerator *TH_readyGenerator(THGenerator *generator) {
  generator = orDefault(generator);
  if (!generator->seeded) TH_seed(generator);
  return generator;
}

int64_t TH_initialSeed(THGenerator *generator) { return TH_readyGenerator(generator)->seed; }

/* Torch7 saves its generator's struct as it lies in memory. */
typedef struct Packed {
  int64_t seed;
  int32_t left; /* one more than the unread words */
  int32_t seeded;
  uint64_t next; /* the first of them */
  uint64_t words[TH_TWISTER_WORDS];
  double turn, radiusSource, radius;
  int32_t hasSpare, padding;
} Packed;

_Static_assert(sizeof(Packed) == TH_GENERATOR_STATE_BYTES, "the layout is a file format");

void TH_packGenerator(const THGenerator *generator, void *bytes) {
  Packed packed = {.seed = generator->seed,
                   .left = generator->unread + 1,
                   .seeded = 1,
                   .next = TH_TWISTER_WORDS - generator->unread,
                   .turn = generator->turn,
                   .radiusSource = -expm1(-generator->radius * generator->radius / 2),
                   .radius = generator->radius,
                   .hasSpare = generator->hasSpare};
  for (int i = 0; i < TH_TWISTER_WORDS; i++) packed.words[i] = generator->words[i];
  memcpy(bytes, &packed, sizeof packed);
}

/* What is wrong with a state, or NULL. */
static const char *damageTo(const Packed *packed) {
  uint64_t bits = 0;
  for (int i = 0; i < TH_TWISTER_WORDS; i++) bits |= packed->words[i];
  if (packed->seeded != 1) return "it is not marked as seeded";
  if (bits == 0 || bits > UINT32_MAX) return "its words are not those of a Mersenne Twister";
  if (packed->left < 1 || packed->left > TH_TWISTER_WORDS || packed->next > TH_TWISTER_WORDS ||
      (packed->left > 1 && packed->next + packed->left != TH_TWISTER_WORDS + 1))
    return "its position is out of range";
  if (packed->hasSpare && !(packed->turn >= 0 && packed->turn < 1 && isfinite(packed->radius)))
    return "its spare normal value is out of range";
  return NULL;
}

bool TH_unpackGenerator(THGenerator *generator, const void *bytes) {
  Packed packed;
  memcpy(&packed, bytes, sizeof packed);
  const char *damage = damageTo(&packed);
  if (damage) return TH_fail("invalid generator state: %s", damage);
  generator = orDefault(generator);
  *generator = (THGenerator){.unread = packed.left - 1,
                             .seeded = true,
                             .seed = packed.seed,
                             .hasSpare = packed.hasSpare,
                             .turn = packed.turn,
                             .radius = packed.radius};
  for (int i = 0; i < TH_TWISTER_WORDS; i++) generator->words[i] = (uint32_t)packed.words[i];
  return true;
}
