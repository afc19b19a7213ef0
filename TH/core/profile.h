/* The library's side of profiles. */
#pragma once

#include "TH/profile.h"
#include "TH/tensor.h"

/* How many threads are being profiled. While it is 0, timing costs one load. */
extern int TH_profiles;

TH_API double TH_clock(void);

/* Notes a run that began at `start` and wrote `count` results. */
void TH_noteRun(const char *name, double start, double flops, THTensor *const *results, int count);

static inline bool TH_profiling(void) {
  return __atomic_load_n(&TH_profiles, __ATOMIC_RELAXED) > 0;
}

/* Runs `statement`, a kernel's call that writes `result` in place, and notes it if need be. */
#define TH_TIMED(name, result, statement)                      \
  do {                                                         \
    double start_ = TH_profiling() ? TH_clock() : 0;           \
    statement;                                                 \
    if (start_ > 0) TH_noteRun(name, start_, 0, &(result), 1); \
  } while (0)
