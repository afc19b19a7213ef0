/* THC, the CUDA back end. Once THC_init has succeeded, the tensors of TH may live on the devices 1
 * to THC_deviceCount(), and every op of TH works on them. TH_copy, TH_toDevice and TH_storageGet
 * and Set work across devices. This header has only what TH's lack.
 *
 * libTHC.so lies beside libTH.so, and is loaded on demand. If the environment variable MOONFLOW_THC
 * is set, bindings load the file that it names instead: that is how the checks get the emulation,
 * build/test/cuda/libTHC-emulated.so (CMake option MOONFLOW_CUDA_HOST).
 *
 * Failures are TH's: false, NULL or -1, and an error left with the thread. Work is queued on the
 * calling thread's current stream of the tensors' device, and a call waits for it only if it
 * brings values to the host. So a fault that a kernel finds, which is an index out of range or bad
 * weights for a multinomial, is raised by the next call that waits. */
#pragma once

#ifndef TH_FFI /* TH's declarations are made already */
#include "TH/scope.h"
#endif

#ifdef TH_FFI
#define THC_API
#else
#define THC_API TH_API
#endif

/* This header as text for ffi.cdef, to follow TH's. Declare this one function to get the rest. */
THC_API const char *THC_declarations(void);

/* Enters the back end for each device, or fails with the reason that there is none. Any thread may
 * call it, any number of times. Everything below needs it. */
THC_API bool THC_init(void);

typedef struct THCVersions {
  int driver, runtime; /* 13000 for CUDA 13.0 */
  int cublas, cudnn;   /* 90100 for 9.1.0 */
  bool emulated;
} THCVersions;

THC_API void THC_versions(THCVersions *versions);

/* ---- Devices ---- */

typedef struct THCProperties {
  char name[256];
  int major, minor; /* the compute capability */
  int multiProcessorCount, warpSize, regsPerBlock, maxThreadsPerBlock, maxThreadsPerMultiProcessor;
  int clockRate, memoryClockRate; /* in kHz */
  int memoryBusWidth, l2CacheSize, pciBusID, pciDeviceID, pciDomainID;
  int integrated, canMapHostMemory, computeMode, kernelExecTimeoutEnabled;
  int64_t totalGlobalMem, totalConstMem, sharedMemPerBlock;
} THCProperties;

THC_API int THC_deviceCount(void);
THC_API bool THC_properties(THDevice device, THCProperties *properties);

/* The calling thread's current device, at first 1. It is for bindings, which make new tensors
 * there: an op runs where its tensors are. */
THC_API THDevice THC_device(void);
THC_API bool THC_setDevice(THDevice device);

/* Waits for all streams of a device. */
THC_API bool THC_synchronize(THDevice device);

/* Whether `device` can reach the memory of `peer` directly, which makes copies between them faster.
 * It is switched on at the first such copy, unless THC_setPeerAccess has said otherwise. */
THC_API bool THC_peerAccess(THDevice device, THDevice peer);
THC_API bool THC_setPeerAccess(THDevice device, THDevice peer, bool enabled);

/* ---- Memory ---- */

/* As the driver sees it, to which cached blocks are in use. TH_memoryStats has the cache's view. */
THC_API bool THC_memoryUsage(THDevice device, int64_t *freeBytes, int64_t *totalBytes);

/* Gives the device's cached blocks back to the driver. TH_emptyCache does so for all. */
THC_API bool THC_emptyCache(THDevice device);

/* A storage on the CPU in page-locked memory, where it stays when resized. */
THC_API THStorage *THC_newPinnedStorage(THDtype dtype, int64_t size);
THC_API bool THC_isPinned(const THStorage *storage);

/* TH_copy, but it does not wait if one tensor is pinned and the other on a device, and both are
 * contiguous and of one type. The caller then leaves the pinned elements alone until it has
 * synchronised. Either tensor may be freed at once. */
THC_API bool THC_copyAsync(THScope *s, THTensor *x, THTensor *source);

/* ---- Streams and events ----
 *
 * Where a stream is taken with a device, NULL is that device's default stream. Memory is never
 * reused while work that ops queued on any stream needs it. The caller has to order that work. */

typedef struct THCStream THCStream;
typedef struct THCEvent THCEvent;

/* Unless `nonBlocking`, the stream and the default stream take turns, as in CUDA. */
THC_API THCStream *THC_newStream(THDevice device, bool nonBlocking);

/* Queued work still finishes. A thread that has it as its current stream may go on using it. */
THC_API void THC_freeStream(THCStream *stream);

/* The calling thread's current stream on a device. */
THC_API THCStream *THC_stream(THDevice device);
THC_API bool THC_setStream(THDevice device, THCStream *stream);

THC_API bool THC_synchronizeStream(THDevice device, THCStream *stream);

/* Makes later work on `waiter` wait for what has been queued on `stream`. The host goes on. */
THC_API bool THC_streamWait(THDevice waiterDevice, THCStream *waiter, THDevice device,
                            THCStream *stream);

/* For libraries such as NCCL: makes the device CUDA's current one, and gives the cudaStream_t of
 * the current stream, which is NULL for the default. */
THC_API void *THC_rawStream(THDevice device);

/* Tells the allocator that such a library uses x on the current stream. Ops do so themselves. */
THC_API void THC_recordUse(const THTensor *x);

THC_API THCEvent *THC_newEvent(THDevice device, bool timing);
THC_API void THC_freeEvent(THCEvent *event);

/* Marks the present end of the current stream of the event's device. */
THC_API bool THC_recordEvent(THCEvent *event);

/* Makes later work on the current stream of `device` wait for the mark. The host goes on. */
THC_API bool THC_waitForEvent(THDevice device, THCEvent *event);

THC_API bool THC_synchronizeEvent(THCEvent *event);
THC_API bool THC_eventDone(THCEvent *event);

/* The seconds between two marks, after waiting for both. NaN on failure. */
THC_API double THC_elapsed(THCEvent *start, THCEvent *end);

/* ---- Random numbers ----
 *
 * Each thread has a counter-based generator for each device, whose whole state is these two
 * numbers. Until it is seeded it takes the seed of the thread's CPU generator. A draw that is given
 * a THGenerator takes its key from that instead. */

typedef struct THCGenerator {
  int64_t seed, draws;
} THCGenerator;

THC_API bool THC_manualSeed(THDevice device, int64_t seed);
THC_API bool THC_generator(THDevice device, THCGenerator *state);
THC_API bool THC_setGenerator(THDevice device, const THCGenerator *state);

/* ---- Switches, for the whole process ---- */

typedef int32_t THCSwitch;
enum {
  THC_TF32_MATMUL,         /* float matrix products may round their inputs to TF32; at first off */
  THC_TF32_CONVOLUTION,    /* likewise convolutions; at first on, as in PyTorch */
  THC_CUDNN_BENCHMARK,     /* time the engines for each new convolution, instead of guessing */
  THC_CUDNN_FASTEST,       /* let an engine have as much workspace as there is memory */
  THC_CUDNN_DETERMINISTIC, /* use only engines whose results repeat exactly */
  THC_BLOCKING,            /* wait after each kernel, so that its faults are raised by its op */
  THC_SWITCH_COUNT
};

THC_API bool THC_switch(THCSwitch which);
THC_API bool THC_setSwitch(THCSwitch which, bool on);
