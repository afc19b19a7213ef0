/* An H100 that does nothing. Preloaded before the real libTHC.so, it counts what is asked of CUDA
 * and of its libraries, so a whole model takes only the host's time. Its memory has addresses and
 * no contents, and what is copied from it is zeros.
 *
 * cuDNN is the real library, given h100.json in place of a device: it checks each graph, ranks its
 * engines and finalises their plans. Only running a plan is left out. */
#pragma once

#include <cuda_runtime_api.h>

#include "../counts.h"

#pragma GCC visibility push(hidden)

extern THCCounts counts;

/* Counts a piece of work, unless it is only being recorded. */
cudaError_t launch();

#pragma GCC visibility pop
