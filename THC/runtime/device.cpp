/* Starting up, the devices and their properties, and the switches. */
#include <atomic>
#include <cstdio>
#include <mutex>

#include "libraries/libraries.h"
#include "runtime/runtime.h"

namespace thc {
namespace {

enum Access : uint8_t { UNDECIDED, ENABLED, DISABLED };

struct Device {
  int multiprocessors, major;
  Access access[TH_MAX_DEVICES]; /* to each peer */
};

std::mutex lock;
std::atomic<int> deviceCount;
Device devices[TH_MAX_DEVICES];
std::atomic<bool> switches[THC_SWITCH_COUNT] = {false, /* THC_TF32_CONVOLUTION */ true};
thread_local THDevice current = 1;
std::atomic<THDevice> latest = 1; /* that any thread has chosen or used */

bool attribute(THDevice device, cudaDeviceAttr which, int *value) {
  return check(cudaDeviceGetAttribute(value, which, ordinalOf(device)), "describe a device");
}

/* CUDA's own words for a missing driver speak of one that is too old. */
bool countDevices(int *count) {
  int driver = 0;
  cudaError_t status = cudaGetDeviceCount(count);
  if (status == cudaSuccess && *count > 0) return true;
  cudaGetLastError();
  cudaDriverGetVersion(&driver);
  if (driver == 0) return THC_fail("there is no CUDA device: NVIDIA's driver is not installed");
  if (status == cudaErrorInsufficientDriver)
    return THC_fail("NVIDIA's driver supports CUDA %d.%d, but Moonflow was built for CUDA %d",
                    driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
  return THC_fail("there is no CUDA device: %s",
                  cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status));
}

bool canReach(THDevice device, THDevice peer) {
  int can = 0;
  return check(cudaDeviceCanAccessPeer(&can, ordinalOf(device), ordinalOf(peer)),
               "ask about peers") &&
         can;
}

/* Another library, such as NCCL, may have switched it already. */
cudaError_t setAccess(THDevice device, THDevice peer, bool enabled) {
  cudaError_t status = cudaSetDevice(ordinalOf(device));
  if (status == cudaSuccess)
    status = enabled ? cudaDeviceEnablePeerAccess(ordinalOf(peer), 0)
                     : cudaDeviceDisablePeerAccess(ordinalOf(peer));
  if (status == cudaErrorPeerAccessAlreadyEnabled || status == cudaErrorPeerAccessNotEnabled)
    status = cudaSuccess;
  cudaGetLastError();
  devices[device].access[peer] = enabled && status == cudaSuccess ? ENABLED : DISABLED;
  return status;
}

bool checkSwitch(THCSwitch which) {
  return (which >= 0 && which < THC_SWITCH_COUNT) || THC_fail("there is no switch %d", which);
}

} // namespace

bool check(cudaError_t status, const char *action) {
  if (status == cudaSuccess) return true;
  cudaGetLastError(); /* or another library would take it for its own */
  bool unbuilt = status == cudaErrorNoKernelImageForDevice;
  TH_setError(status == cudaErrorMemoryAllocation ? TH_OUT_OF_MEMORY : TH_INVALID,
              "CUDA could not %s: %s%s", action, cudaGetErrorString(status),
              unbuilt ? " (build Moonflow with this GPU in CMAKE_CUDA_ARCHITECTURES)" : "");
  return false;
}

bool checkDevice(THDevice device) {
  int count = deviceCount;
  if (count == 0) return THC_fail("CUDA has not been started");
  return (device >= 1 && device <= count) ||
         THC_fail("there is no CUDA device %d: they count from 1 to %d", device, count);
}

bool activate(THDevice device) {
  if (!checkDevice(device)) return false;
  latest.store(device, std::memory_order_relaxed);
  return check(cudaSetDevice(ordinalOf(device)), "select a device");
}

THDevice latestDevice() { return latest; }

int multiprocessorCount(THDevice device) { return devices[device].multiprocessors; }

int majorCapability(THDevice device) { return devices[device].major; }

void connect(THDevice device, THDevice peer) {
  std::lock_guard<std::mutex> guard(lock);
  if (devices[device].access[peer] != UNDECIDED) return;
  devices[device].access[peer] = DISABLED;
  /* Should this fail, copies go through the host. */
  if (canReach(device, peer)) setAccess(device, peer, true);
}

} // namespace thc

using namespace thc;

const char *THC_declarations(void) {
  return
#include "declarations.inc"
      ;
}

bool THC_init(void) {
  std::lock_guard<std::mutex> guard(lock);
  if (deviceCount > 0) return true;
  int count = 0;
  if (!countDevices(&count)) return false;
  count = (int)TH_min(count, TH_MAX_DEVICES - 1);
  for (THDevice d = 1; d <= count; d++)
    if (!attribute(d, cudaDevAttrMultiProcessorCount, &devices[d].multiprocessors) ||
        !attribute(d, cudaDevAttrComputeCapabilityMajor, &devices[d].major))
      return false;
  enterBackends(count);
  deviceCount = count;
  return true;
}

void THC_versions(THCVersions *versions) {
  *versions = {0, 0, cublasVersion(), cudnnVersion(), THC_EMULATED};
  cudaDriverGetVersion(&versions->driver);
  cudaRuntimeGetVersion(&versions->runtime);
}

int THC_deviceCount(void) { return deviceCount; }

/* CUDA 13 has dropped the last four from cudaDeviceProp. */
bool THC_properties(THDevice device, THCProperties *properties) {
  cudaDeviceProp p;
  if (!checkDevice(device) ||
      !check(cudaGetDeviceProperties(&p, ordinalOf(device)), "describe a device"))
    return false;
  snprintf(properties->name, sizeof properties->name, "%s", p.name);
#define COPY(field) properties->field = p.field
  COPY(major), COPY(minor), COPY(multiProcessorCount), COPY(warpSize), COPY(regsPerBlock);
  COPY(maxThreadsPerBlock), COPY(maxThreadsPerMultiProcessor), COPY(memoryBusWidth);
  COPY(l2CacheSize), COPY(pciBusID), COPY(pciDeviceID), COPY(pciDomainID), COPY(integrated);
  COPY(canMapHostMemory), COPY(totalGlobalMem), COPY(totalConstMem), COPY(sharedMemPerBlock);
#undef COPY
  return attribute(device, cudaDevAttrClockRate, &properties->clockRate) &&
         attribute(device, cudaDevAttrMemoryClockRate, &properties->memoryClockRate) &&
         attribute(device, cudaDevAttrComputeMode, &properties->computeMode) &&
         attribute(device, cudaDevAttrKernelExecTimeout, &properties->kernelExecTimeoutEnabled);
}

THDevice THC_device(void) { return current; }

bool THC_setDevice(THDevice device) {
  if (!checkDevice(device)) return false;
  latest = current = device;
  return true;
}

bool THC_synchronize(THDevice device) {
  if (!activate(device) || !checkNotCapturing(device, "wait for the device")) return false;
  begin(Activity::WAITING, device);
  cudaError_t status = cudaDeviceSynchronize();
  end(Activity::WAITING, device);
  if (!check(status, "finish the device's work")) return false;
  retireCopies();
  return checkFault(device);
}

bool THC_peerAccess(THDevice device, THDevice peer) {
  if (!checkDevice(device) || !checkDevice(peer)) return false;
  std::lock_guard<std::mutex> guard(lock);
  return device == peer || (devices[device].access[peer] != DISABLED && canReach(device, peer));
}

bool THC_setPeerAccess(THDevice device, THDevice peer, bool enabled) {
  if (!checkDevice(device) || !checkDevice(peer)) return false;
  if (device == peer) return enabled || THC_fail("a device always reaches its own memory");
  if (!canReach(device, peer))
    return !enabled || THC_fail("device %d cannot reach the memory of device %d", device, peer);
  std::lock_guard<std::mutex> guard(lock);
  return check(setAccess(device, peer, enabled), "switch the access to a peer");
}

bool THC_switch(THCSwitch which) { return checkSwitch(which) && switches[which]; }

bool THC_setSwitch(THCSwitch which, bool on) {
  if (!checkSwitch(which)) return false;
  switches[which] = on;
  return true;
}
