/* What a stand-in for a device has been asked to do. A check finds the function by dlsym. */
#pragma once

#include <stdint.h>

typedef struct THCCounts {
  int64_t launches;     /* of kernels, of copies, of library calls and of whole graphs */
  int64_t waits;        /* of the host for a device */
  int64_t allocations;  /* by the driver */
  int64_t rankings;     /* of cuDNN's engines for a graph */
  int64_t plans;        /* that cuDNN has finalised */
  int64_t convolutions; /* that it has run */
  int64_t attentions;   /* likewise, forward or backward */
  int64_t offCores;     /* runs of either by an engine that does not use the tensor cores */
  int64_t unrepeatable; /* runs of engines that are not deterministic */
  int64_t contexts[8];  /* for each device, the calls that would open a context there */
} THCCounts;

extern "C" __attribute__((visibility("default"))) const THCCounts *THC_counts(void);

/* The emulation alone: has every run of cuDNN's fail with a status, until that is 0. */
extern "C" __attribute__((visibility("default"))) void THC_failEngines(int status);

/* Likewise: spoils that many of the next captures. */
extern "C" __attribute__((visibility("default"))) void THC_failCaptures(int count);
