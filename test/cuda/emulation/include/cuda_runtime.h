/* Stands in for NVIDIA's header of this name, so that a C++ compiler takes THC's kernels as they
 * are. It has as much of the language as they use. Types and host functions keep NVIDIA's
 * declarations. */
#pragma once

#include <cuda_runtime_api.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

#undef __global__
#undef __shared__
#undef __launch_bounds__
#undef __forceinline__
#define __global__
#define __shared__ static /* blocks run one at a time */
#define __launch_bounds__(...)
#define __forceinline__ inline

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

void __syncthreads();
int __shfl_sync(unsigned mask, int value, int lane);

inline float rsqrt(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline void __threadfence_system() {}
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned)((uint64_t)a * b >> 32); }

namespace emulation {

/* Queues call(closure) for each thread of the grid. It keeps a copy of the closure's bytes. */
cudaError_t launch(const cudaLaunchConfig_t &config, void (*call)(const void *),
                   const void *closure, size_t bytes);

template <typename... Parameters>
cudaError_t launch(const cudaLaunchConfig_t &config, void (*kernel)(Parameters...),
                   const Parameters &...parameters) {
  static_assert((sizeof(Parameters) + ...) <= 4096, "a kernel's parameters are too large");
  auto closure = [=] { kernel(parameters...); };
  auto call = [](const void *copy) { (*(decltype(closure) *)copy)(); };
  return launch(config, call, &closure, sizeof closure);
}

} // namespace emulation

template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...),
                               const Arguments &...arguments) {
  return emulation::launch<Parameters...>(*config, kernel, arguments...);
}
