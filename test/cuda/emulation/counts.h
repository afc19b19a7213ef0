/* What the emulation has been asked to do. A check finds the function by dlsym. */
#pragma once

#include <stdint.h>

typedef struct THCEmulatedCounts {
  int64_t launches;     /* of kernels, of library calls and of whole graphs */
  int64_t waits;        /* of the host for a device */
  int64_t allocations;  /* by the driver */
  int64_t rankings;     /* of a convolution's algorithms */
  int64_t unrepeatable; /* runs of algorithms that are not deterministic */
} THCEmulatedCounts;

extern "C" __attribute__((visibility("default"))) const THCEmulatedCounts *THC_emulatedCounts(void);
