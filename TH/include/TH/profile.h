/* Timing the kernels that one thread runs. */
#pragma once

#include "TH/base.h"

/* One run of a kernel, or the total of all with that name. Times are in seconds. */
typedef struct THProfileEntry {
  const char *name;
  double start, seconds; /* the start is since the profile began */
  double flops;          /* of products and convolutions, counted as if computed directly */
  int64_t calls, bytes;  /* the bytes that they wrote */
} THProfileEntry;

/* The totals cover every run; the list of runs ends after the first TH_MAX_PROFILE_RUNS. */
enum { TH_MAX_PROFILE_RUNS = 1 << 20 };

typedef struct THProfile {
  THProfileEntry *totals, *runs;
  int64_t totalCount, runCount;
  double seconds;    /* from its beginning to its end */
  int64_t peakBytes; /* the most host memory that was live after any run */
} THProfile;

/* Fails if the thread is being profiled already. */
TH_API bool TH_beginProfile(void);

/* Returns NULL if it was not. The caller frees the profile. */
TH_API THProfile *TH_endProfile(void);
TH_API void TH_freeProfile(THProfile *profile);
