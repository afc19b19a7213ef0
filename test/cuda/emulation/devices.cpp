/* The emulated devices, and errors. They are small, so that small tensors fill them. */
#include <unistd.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "emulation.h"

namespace emulation {
namespace {

thread_local int current;
thread_local cudaError_t lastError;
bool reaches[MOST_DEVICES][MOST_DEVICES];

int deviceCount() {
  static const char *given = getenv("MOONFLOW_EMULATED_DEVICES");
  return given ? std::clamp(atoi(given), 0, MOST_DEVICES) : 2;
}

bool exists(int device) { return device >= 0 && device < deviceCount(); }

cudaError_t setPeerAccess(int peer, bool enabled) {
  EXCLUSIVELY;
  if (!exists(peer) || peer == current) return refuse(cudaErrorInvalidDevice);
  if (reaches[current][peer] == enabled)
    return refuse(enabled ? cudaErrorPeerAccessAlreadyEnabled : cudaErrorPeerAccessNotEnabled);
  reaches[current][peer] = enabled;
  return cudaSuccess;
}

} // namespace

std::recursive_mutex lock;
THCCounts counts;

void fatal(const char *format, ...) {
  va_list values;
  va_start(values, format);
  fflush(stdout);
  fputs("emulated CUDA: ", stderr);
  vfprintf(stderr, format, values);
  fputs("\n", stderr);
  va_end(values);
  _exit(EXIT_FAILURE);
}

int currentDevice() { return current; }

void openContext() {
  EXCLUSIVELY;
  counts.contexts[current]++;
}

cudaError_t refuse(cudaError_t error) { return lastError = error; }

} // namespace emulation

using namespace emulation;

const THCCounts *THC_counts(void) { return &counts; }

cudaError_t cudaGetLastError() { return std::exchange(lastError, cudaSuccess); }

const char *cudaGetErrorString(cudaError_t error) {
  static thread_local char text[32];
  switch (error) {
    case cudaErrorNoDevice: return "no CUDA-capable device is detected";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInvalidValue: return "invalid argument";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
    case cudaErrorInvalidResourceHandle: return "invalid resource handle";
    default: return snprintf(text, sizeof text, "error %d", error), text;
  }
}

cudaError_t cudaDriverGetVersion(int *version) { return *version = CUDART_VERSION, cudaSuccess; }

cudaError_t cudaRuntimeGetVersion(int *version) { return *version = CUDART_VERSION, cudaSuccess; }

cudaError_t cudaGetDeviceCount(int *count) {
  return (*count = deviceCount()) > 0 ? cudaSuccess : refuse(cudaErrorNoDevice);
}

cudaError_t cudaSetDevice(int device) {
  if (!exists(device)) return refuse(cudaErrorInvalidDevice);
  current = device;
  openContext();
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *p, int device) {
  if (!exists(device)) return refuse(cudaErrorInvalidDevice);
  *p = {"Emulated device"};
  p->major = majorOf(device);
  p->multiProcessorCount = 2;
  p->warpSize = 32;
  p->regsPerBlock = p->totalConstMem = 1 << 16;
  p->maxThreadsPerBlock = 1024;
  p->maxThreadsPerMultiProcessor = 2048;
  p->canMapHostMemory = 1;
  p->pciBusID = device + 1;
  p->totalGlobalMem = DEVICE_BYTES;
  p->sharedMemPerBlock = 48 << 10;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr which, int device) {
  cudaDeviceProp p;
  if (cudaError_t error = cudaGetDeviceProperties(&p, device)) return error;
  *value = which == cudaDevAttrMultiProcessorCount      ? p.multiProcessorCount
           : which == cudaDevAttrComputeCapabilityMajor ? p.major
                                                        : 0;
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total) {
  *total = DEVICE_BYTES;
  *available = DEVICE_BYTES - bytesInUse(current);
  return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer) {
  if (!exists(device) || !exists(peer)) return refuse(cudaErrorInvalidDevice);
  *can = device != peer;
  return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned) { return setPeerAccess(peer, true); }

cudaError_t cudaDeviceDisablePeerAccess(int peer) { return setPeerAccess(peer, false); }
