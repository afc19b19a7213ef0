/* The back-end table. An entry looks at the type of its tensors itself, so types share tables. */
#include <cstdlib>

#include "kernels/kernels.h"
#include "runtime/runtime.h"

namespace thc {
namespace {

THKernels storageKernels, numberKernels, floatingKernels;
THBackend cuda, pinned;

void fillTables() {
#define ENTER_STORAGE(name) storageKernels.name = name;
#define ENTER_NUMBER(name) numberKernels.name = name;
#define ENTER_FLOATING(name) floatingKernels.name = name;
  THC_STORAGE_KERNELS(ENTER_STORAGE)
  numberKernels = storageKernels;
  THC_NUMBER_KERNELS(ENTER_NUMBER)
  floatingKernels = numberKernels;
  THC_FLOATING_KERNELS(ENTER_FLOATING)
  THC_FUSED_KERNELS(ENTER_FLOATING)
}

} // namespace

void enterBackends(int deviceCount) {
  const char *uncached = getenv("MOONFLOW_CUDA_UNCACHED");
  pinned.allocate = allocate;
  pinned.release = release;
  TH_enterBackend(TH_PINNED, &pinned);

  fillTables();
  cuda = pinned;
  cuda.transfer = transfer;
  for (THDtype dtype = 0; dtype < TH_DTYPE_COUNT; dtype++)
    cuda.kernels[dtype] = TH_isNarrow(dtype)     ? &storageKernels
                          : TH_isFloating(dtype) ? &floatingKernels
                                                 : &numberKernels;
  cuda.uncached = uncached && strcmp(uncached, "1") == 0;
  cuda.stream = streamNumber;
  cuda.follow = follow;
  cuda.beginCapture = beginCapture;
  cuda.endCapture = endCapture;
  cuda.replay = replay;
  cuda.freeCapture = freeCapture;
  for (THDevice device = 1; device <= deviceCount; device++) TH_enterBackend(device, &cuda);
}

} // namespace thc
