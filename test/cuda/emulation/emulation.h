/* An emulation of as much of CUDA, cuBLAS and cuDNN as THC uses, on the CPU. It is there to be
 * strict, not fast:
 *
 * - The threads of a block are fibers. Each warp runs as far as it can before the next starts, from
 *   the first to the last, or with MOONFLOW_EMULATED_ORDER=reverse the other way.
 * - Device memory faults when the host, or a kernel on another device, touches it. A block has
 *   guards on both sides, and starts out as NaNs.
 * - Queued work runs as late as CUDA would allow.
 *
 * MOONFLOW_EMULATED_DEVICES gives the number of devices, which is otherwise 2. */
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <mutex>

#include "../counts.h"

namespace emulation {

constexpr int MOST_DEVICES = 8;
constexpr size_t DEVICE_BYTES = size_t{4} << 30;

/* Every call holds this. */
extern std::recursive_mutex lock;
#define EXCLUSIVELY std::lock_guard<std::recursive_mutex> guard(emulation::lock)

extern THCCounts counts;

/* For what would be undefined on a GPU: says so, and ends the process. */
[[noreturn]] void fatal(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* ---- devices.cpp ---- */

int currentDevice();

/* For a call that starts the current device, if nothing has yet. */
void openContext();

/* The compute capability. Every second device is too old for products in bfloat16. */
inline int majorOf(int device) { return device % 2 == 0 ? 8 : 7; }

/* Notes an error for cudaGetLastError, and returns it. */
cudaError_t refuse(cudaError_t error);

/* ---- streams.cpp ---- */

/* Queues work on a stream of the current device, or records it if the stream is capturing. */
cudaError_t submit(cudaStream_t stream, std::function<void()> work);

bool isCapturing(cudaStream_t stream);

/* Waits for a device. That spoils every capture on it, whichever thread is making it. */
cudaError_t finish(int device);

/* ---- memory.cpp ---- */

/* Lets the calling thread reach one device's memory, or that of all, while it lives. */
class Access {
 public:
  static constexpr int ALL = -1;
  explicit Access(int device);
  ~Access();

 private:
  unsigned before;
};

/* Whether the bytes lie within one block of the current device. */
bool onDevice(const void *address, size_t bytes);

size_t bytesInUse(int device);

/* ---- For the libraries ---- */

/* A float as tensor cores see it in TF32, with ten bits of fraction. */
inline float toTf32(float value) {
  uint32_t bits;
  __builtin_memcpy(&bits, &value, sizeof bits);
  if (value == value) bits = (bits + 0x1000) & ~0x1fffu;
  __builtin_memcpy(&value, &bits, sizeof bits);
  return value;
}

} // namespace emulation
