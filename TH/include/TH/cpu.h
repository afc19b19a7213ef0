/* Settings and facts of the CPU back end. */
#pragma once

#include "TH/base.h"

/* How many threads the calling thread's kernels use, OpenBLAS's included. */
TH_API int TH_threadCount(void);
TH_API bool TH_setThreadCount(int count);

/* The cores that the process may run on, or its cgroup's quota of processor time if that is less,
 * rounded up. It is the default number of threads. */
TH_API int TH_coreCount(void);

/* The instruction set in use: "baseline", "avx2", "avx512", "avx512vnni" or "avx512bf16". It is the
 * best that the processor has, unless the environment variable MOONFLOW_ISA names a lesser one. */
TH_API const char *TH_instructionSet(void);

/* Makes the devices 1 to `count` further names of the CPU, for programs that insist on an
 * accelerator. Their tensors are kept apart from the CPU's as any device's are. */
TH_API bool TH_standInForDevices(int count);

/* The name of the kernel that OpenBLAS chose for this processor. */
TH_API const char *TH_blasKernel(void);

/* How OpenBLAS was built to share its work: "OpenMP", which is with TH's threads, "pthreads" or
 * "none". */
TH_API const char *TH_blasThreading(void);
