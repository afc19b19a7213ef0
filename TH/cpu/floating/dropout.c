/* Each element's fate is a hash of its position. Every stretch of positions gets a 64-bit key of
 * its own, so that the hash within it can be a 32-bit one, which vectorises. */
#include "cpu/floating/runs.h"
#include "cpu/parallel.h"

enum { STRETCH = 1 << 12 };

/* SplitMix64 (Steele, Lea and Flood, 2014). */
static uint64_t stretchKey(const THTensor *key, int64_t stretch) {
  const int64_t *halves = (const int64_t *)key->storage->data + key->offset;
  uint64_t z = (uint64_t)halves[0] << 32 ^ (uint64_t)halves[key->stride[0]];
  z += (uint64_t)stretch * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

/* 31 bits: the high ones of MurmurHash3's finaliser, with half of the key added to each round. */
SPECIALISED int32_t hash(uint32_t position, uint64_t key) {
  uint32_t z = position * 0x9e3779b9 + (uint32_t)key;
  z = (z ^ z >> 16) * 0x85ebca6b + (uint32_t)(key >> 32);
  return (int32_t)((z ^ z >> 13) * 0xc2b2ae35 >> 1);
}

void TYPED(dropRun)(real *out, const real *x, int64_t count, int64_t position,
                    const THDropout *how) {
  real scale = how->probability < 1 ? (real)(1 / (1 - how->probability)) : 0;
  int32_t firstKept = (int32_t)(how->probability * INT32_MAX);
  for (int32_t length; count > 0; count -= length, position += length, x += length, out += length) {
    int32_t first = (int32_t)(position % STRETCH);
    uint64_t key = stretchKey(how->key, position / STRETCH);
    length = (int32_t)TH_min(count, STRETCH - first);
#pragma omp simd
    for (int32_t i = 0; i < length; i++)
      out[i] = x[i] * (hash((uint32_t)(first + i), key) >= firstKept ? scale : 0);
  }
}

typedef struct Job {
  real *out;
  const real *x;
  const THDropout *how;
} Job;

static void dropShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  TYPED(dropRun)(job->out + begin, job->x + begin, end - begin, begin, job->how);
}

bool TYPED(dropout)(const THTensor *out, const THTensor *x, const THDropout *how) {
  THScratch scratch = {0};
  Job job = {realData(out), elements(&scratch, x), how};
  if (job.x) THCpu_parallel(TH_count(x), 1, dropShare, &job);
  return THScratch_free(&scratch);
}
