/* Which elements a dropout keeps, for every back end. Each element's fate is a hash of its
 * position. Every stretch of positions gets a 64-bit key of its own, so that the hash within it can
 * be a 32-bit one, which vectorises. The file that includes this defines SPECIALISED, the
 * qualifiers of an inline function. */
#pragma once

#include <stdint.h>

enum { TH_STRETCH = 1 << 12 };

/* SplitMix64 (Steele, Lea and Flood, 2014), seeded by the two halves of a dropout's key. */
SPECIALISED uint64_t TH_stretchKey(int64_t high, int64_t low, int64_t stretch) {
  uint64_t z = (uint64_t)high << 32 ^ (uint64_t)low;
  z += (uint64_t)stretch * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

/* 31 bits: the high ones of MurmurHash3's finaliser, with half of the key added to each round. */
SPECIALISED int32_t TH_fate(uint32_t position, uint64_t key) {
  uint32_t z = position * 0x9e3779b9 + (uint32_t)key;
  z = (z ^ z >> 16) * 0x85ebca6b + (uint32_t)(key >> 32);
  return (int32_t)((z ^ z >> 13) * 0xc2b2ae35 >> 1);
}

/* An element is kept if its fate is at least the first of these, and then scaled by the second. */
static inline int32_t TH_firstKept(double probability) {
  return (int32_t)(probability * INT32_MAX);
}

static inline double TH_keptScale(double probability) {
  return probability < 1 ? 1 / (1 - probability) : 0;
}
