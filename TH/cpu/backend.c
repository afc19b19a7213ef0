/* The CPU back end: its memory, and the choice among the builds of its kernels. */
#include "core/backend.h"

#include <cblas.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "TH/cpu.h"
#include "core/allocator.h"
#include "core/error.h"
#include "cpu/isa.h"

enum { ALIGNMENT = 64, HUGE_PAGE = 2 << 20 };

static bool isOnHeap(int64_t bytes) { return bytes < HUGE_PAGE || TH_SANITIZED; }

static void *allocate(THDevice device, int64_t bytes) {
  (void)device;
  void *block = NULL;
  if (isOnHeap(bytes)) return posix_memalign(&block, ALIGNMENT, bytes) == 0 ? block : NULL;
  block = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) return NULL;
#ifdef MADV_HUGEPAGE
  madvise(block, bytes, MADV_HUGEPAGE);
#endif
  return block;
}

static void release(THDevice device, void *block, int64_t bytes) {
  (void)device;
  if (isOnHeap(bytes))
    free(block);
  else
    munmap(block, bytes);
}

static void transfer(void *target, const void *source, int64_t bytes) {
  memcpy(target, source, bytes);
}

/* Each is one build of typed/table.c or of narrow/table.c. */
extern const THKernels THCpu_kernels_byte_baseline, THCpu_kernels_char_baseline,
    THCpu_kernels_short_baseline, THCpu_kernels_int_baseline, THCpu_kernels_long_baseline;

static THBackend cpu = {allocate, release, transfer,
                        .kernels = {[TH_BYTE] = &THCpu_kernels_byte_baseline,
                                    [TH_CHAR] = &THCpu_kernels_char_baseline,
                                    [TH_SHORT] = &THCpu_kernels_short_baseline,
                                    [TH_INT] = &THCpu_kernels_int_baseline,
                                    [TH_LONG] = &THCpu_kernels_long_baseline}};

static const char *instructionSet;

const char *TH_instructionSet(void) { return instructionSet; }

static bool hasVnni, hasBFloat16, pairsPay;

bool THCpu_hasVnni(void) { return hasVnni; }

bool THCpu_hasBFloat16(void) { return hasBFloat16; }

bool THCpu_prefersPairs(void) {
  const char *setting = getenv("MOONFLOW_BFLOAT16_PAIRS");
  return setting && *setting ? strcmp(setting, "0") != 0 : pairsPay;
}

const char *TH_blasKernel(void) { return openblas_get_corename(); }

const char *TH_blasThreading(void) {
  int threading = openblas_get_parallel();
  return threading == OPENBLAS_OPENMP   ? "OpenMP"
         : threading == OPENBLAS_THREAD ? "pthreads"
                                        : "none";
}

bool TH_standInForDevices(int count) {
  if (count < 1 || count >= TH_MAX_DEVICES)
    return TH_fail("the CPU can stand in for 1 to %d devices, not %d", TH_MAX_DEVICES - 1, count);
  for (THDevice device = 1; device <= count; device++)
    if (!TH_backend(device)) TH_enterBackend(device, &cpu);
  return true;
}

/* Moves up to an instruction set, unless MOONFLOW_ISA caps the choice at the present one. */
static bool moveUpTo(const char *name) {
  const char *cap = getenv("MOONFLOW_ISA");
  if (instructionSet && cap && strcmp(cap, instructionSet) == 0) return false;
  instructionSet = name;
  return true;
}

static void use(const char *name, const THKernels *floats, const THKernels *doubles,
                const THKernels *narrow) {
  if (!moveUpTo(name)) return;
  cpu.kernels[TH_FLOAT] = floats;
  cpu.kernels[TH_DOUBLE] = doubles;
  cpu.kernels[TH_HALF] = cpu.kernels[TH_BFLOAT16] = narrow;
}

#define USE(isa)                                                                  \
  do {                                                                            \
    extern const THKernels THCpu_kernels_float_##isa, THCpu_kernels_double_##isa, \
        THCpu_narrowKernels_float_##isa;                                          \
    use(#isa, &THCpu_kernels_float_##isa, &THCpu_kernels_double_##isa,            \
        &THCpu_narrowKernels_float_##isa);                                        \
  } while (0)

__attribute__((constructor)) static void enter(void) {
  USE(baseline);
#ifdef THCPU_HAS_avx2
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) USE(avx2);
#endif
#ifdef THCPU_HAS_avx512
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    USE(avx512);
    hasVnni = __builtin_cpu_supports("avx512vnni") && moveUpTo("avx512vnni");
    hasBFloat16 = __builtin_cpu_supports("avx512bf16") && moveUpTo("avx512bf16");
    /* Pairs double the rate of AMD's processors, but halve that of Intel's. */
    pairsPay = hasBFloat16 && !__builtin_cpu_is("intel");
  }
#endif
  TH_backends[TH_CPU] = &cpu;
}
