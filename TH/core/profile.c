#include "core/profile.h"

#include <stdlib.h>
#include <time.h>

#include "TH/memory.h"
#include "core/layout.h"

/* More than there are names of ops. */
enum { MAX_TOTALS = 1024 };

int TH_profiles;

static _Thread_local THProfile *current;
static _Thread_local double began;

double TH_clock(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void TH_freeProfile(THProfile *profile) {
  if (!profile) return;
  free(profile->totals);
  free(profile->runs);
  free(profile);
}

bool TH_beginProfile(void) {
  if (current) return TH_fail("profile: this thread is being profiled already");
  THProfile *profile = TH_calloc(1, sizeof *profile);
  if (!profile) return false;
  profile->totals = TH_calloc(MAX_TOTALS, sizeof(THProfileEntry));
  profile->runs = TH_calloc(TH_MAX_PROFILE_RUNS, sizeof(THProfileEntry)); /* pages come when used */
  if (!profile->totals || !profile->runs) {
    TH_freeProfile(profile);
    return false;
  }
  current = profile;
  began = TH_clock();
  __atomic_fetch_add(&TH_profiles, 1, __ATOMIC_RELAXED);
  return true;
}

THProfile *TH_endProfile(void) {
  THProfile *profile = current;
  if (!profile) return NULL;
  profile->seconds = TH_clock() - began;
  current = NULL;
  __atomic_fetch_sub(&TH_profiles, 1, __ATOMIC_RELAXED);
  return profile;
}

void TH_noteRun(const char *name, double start, double flops, THTensor *const *results, int count) {
  THProfile *profile = current;
  if (!profile) return;
  THProfileEntry run = {name, start - began, TH_clock() - start, flops, 1};
  for (int i = 0; i < count; i++)
    run.bytes += TH_count(results[i]) * TH_dtypeSize(results[i]->dtype);
  if (profile->runCount < TH_MAX_PROFILE_RUNS) profile->runs[profile->runCount++] = run;

  int64_t at = 0;
  while (at < profile->totalCount && strcmp(profile->totals[at].name, name) != 0) at++;
  if (at == MAX_TOTALS) return;
  THProfileEntry *total = &profile->totals[at];
  if (at == profile->totalCount)
    profile->totals[profile->totalCount++] = (THProfileEntry){name, run.start};
  total->seconds += run.seconds;
  total->flops += run.flops;
  total->bytes += run.bytes;
  total->calls++;

  THMemoryStats stats;
  TH_memoryStats(TH_CPU, &stats);
  profile->peakBytes = TH_max(profile->peakBytes, stats.liveBytes);
}
