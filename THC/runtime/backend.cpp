/* The back-end table. An entry looks at the type of its tensors itself, so types share entries. */
#include <cstdlib>

#include "kernels/kernels.h"
#include "runtime/runtime.h"

namespace thc {
namespace {

struct Tables {
  THBackend backend;
  THKernels kernels[TH_DTYPE_COUNT];
};

THBackend pinned;

/* For devices that have no products in bfloat16, and for those that have. */
Tables older, newer;

THKernels kernelsFor(THDtype dtype, bool multipliesBFloat16) {
  THKernels table = {};
#define ENTER(name) table.name = name;
  THC_COMMON_KERNELS(ENTER)
  if (!TH_isNarrow(dtype)) {
    THC_PLAIN_KERNELS(ENTER)
  }
  if (TH_isFloating(dtype)) {
    THC_FLOATING_KERNELS(ENTER)
  }
  if (TH_isFloating(dtype) && !TH_isNarrow(dtype)) {
    THC_PLAIN_FLOATING_KERNELS(ENTER)
  }
  if (dtype == TH_BFLOAT16 && !multipliesBFloat16) {
    table.gemm = nullptr;
  } else if (TH_isFloating(dtype)) {
    THC_PRODUCT_KERNELS(ENTER)
  }
  return table;
}

void fillTables(Tables *tables, bool multipliesBFloat16) {
  const char *uncached = getenv("MOONFLOW_CUDA_UNCACHED");
  THBackend &cuda = tables->backend = pinned;
  for (THDtype dtype = 0; dtype < TH_DTYPE_COUNT; dtype++)
    cuda.kernels[dtype] = &(tables->kernels[dtype] = kernelsFor(dtype, multipliesBFloat16));
  cuda.transfer = transfer;
  cuda.takeWorkspace = takeWorkspace;
  cuda.giveBack = giveBack;
  cuda.uncached = uncached && strcmp(uncached, "1") == 0;
  cuda.room = room;
  cuda.prefersChannelsLast = true;
  cuda.stream = streamNumber;
  cuda.follow = follow;
  cuda.beginCapture = beginCapture;
  cuda.endCapture = endCapture;
  cuda.replay = replay;
  cuda.freeCapture = freeCapture;
  cuda.takeLane = takeLane;
}

} // namespace

void enterBackends(int deviceCount) {
  pinned.allocate = allocate;
  pinned.release = release;
  TH_enterBackend(TH_PINNED, &pinned);

  fillTables(&older, false);
  fillTables(&newer, true);
  for (THDevice device = 1; device <= deviceCount; device++)
    TH_enterBackend(device, &(majorCapability(device) >= 8 ? newer : older).backend);
}

} // namespace thc
