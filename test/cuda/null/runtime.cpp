/* CUDA's runtime, for one thread. */
#include <sys/mman.h>

#include <cstring>
#include <map>

#include "null.h"

THCCounts counts;

namespace {

constexpr size_t DEVICE_BYTES = 85017624576;

struct Block {
  size_t bytes;
  cudaMemoryType type;
};

auto &blocks = *new std::map<const char *, Block>;
size_t inUse;
bool capturing;

cudaError_t allocate(void **address, size_t bytes, cudaMemoryType type) {
  counts.allocations++;
  bool onDevice = type == cudaMemoryTypeDevice;
  if (onDevice && bytes > DEVICE_BYTES - inUse) return cudaErrorMemoryAllocation;
  *address = mmap(nullptr, bytes, onDevice ? PROT_NONE : PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (*address == MAP_FAILED) return cudaErrorMemoryAllocation;
  blocks[(char *)*address] = {bytes, type};
  inUse += onDevice ? bytes : 0;
  return cudaSuccess;
}

cudaError_t wait() { return counts.waits++, cudaSuccess; }

cudaError_t release(void *address) {
  Block block = blocks.extract((char *)address).mapped();
  inUse -= block.type == cudaMemoryTypeDevice ? block.bytes : 0;
  munmap(address, block.bytes);
  return wait();
}

/* Nothing looks behind a handle. */
template <typename Handle>
cudaError_t make(Handle *handle) {
  return *handle = (Handle)&counts, cudaSuccess;
}

} // namespace

const THCCounts *THC_counts(void) { return &counts; }

cudaError_t launch() { return counts.launches += !capturing, cudaSuccess; }

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *, const void *, void **) {
  return launch();
}

/* ---- The device ---- */

cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaDriverGetVersion(int *version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaGetDeviceCount(int *count) { return *count = 1, cudaSuccess; }
cudaError_t cudaSetDevice(int) { return cudaSuccess; }
cudaError_t cudaDeviceSynchronize() { return wait(); }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int) {
  *properties = {"Null device"};
  properties->major = 9;
  properties->warpSize = 32;
  properties->multiProcessorCount = 132;
  properties->totalGlobalMem = DEVICE_BYTES;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr which, int device) {
  cudaDeviceProp p;
  cudaGetDeviceProperties(&p, device);
  *value = which == cudaDevAttrMultiProcessorCount      ? p.multiProcessorCount
           : which == cudaDevAttrComputeCapabilityMajor ? p.major
                                                        : 0;
  return cudaSuccess;
}

/* ---- Memory ---- */

cudaError_t cudaMalloc(void **address, size_t bytes) {
  return allocate(address, bytes, cudaMemoryTypeDevice);
}

cudaError_t cudaHostAlloc(void **address, size_t bytes, unsigned) {
  return allocate(address, bytes, cudaMemoryTypeHost);
}

cudaError_t cudaFree(void *address) { return release(address); }
cudaError_t cudaFreeHost(void *address) { return release(address); }

cudaError_t cudaMemGetInfo(size_t *available, size_t *total) {
  return *total = DEVICE_BYTES, *available = DEVICE_BYTES - inUse, cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *facts, const void *address) {
  *facts = {cudaMemoryTypeUnregistered};
  auto after = blocks.upper_bound((const char *)address);
  if (after == blocks.begin()) return cudaSuccess;
  auto [start, block] = *--after;
  if (address < start + block.bytes) facts->type = block.type;
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *target, const void *, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t) {
  if (kind == cudaMemcpyDeviceToHost) memset(target, 0, bytes);
  return launch();
}

cudaError_t cudaMemsetAsync(void *, int, size_t, cudaStream_t) { return launch(); }

/* ---- Streams, events and graphs ---- */

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned) { return make(stream); }
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamQuery(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return wait(); }
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return cudaSuccess; }

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) { return make(event); }
cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return cudaSuccess; }
cudaError_t cudaEventQuery(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return wait(); }

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t, cudaEvent_t) {
  return *milliseconds = 0, cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t, cudaStreamCaptureMode) {
  return capturing = true, cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t *graph) {
  return capturing = false, make(graph);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *ready, cudaGraph_t, unsigned long long) {
  return make(ready);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t, cudaStream_t) { return launch(); }
cudaError_t cudaGraphDestroy(cudaGraph_t) { return cudaSuccess; }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t) { return cudaSuccess; }
