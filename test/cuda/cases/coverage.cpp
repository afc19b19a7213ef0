/* Puts a witness before each entry of a device's tables. */
#include <cstddef>
#include <set>
#include <utility>

#include "harness.h"
#include "kernels/kernels.h"

namespace {

#define ALL_KERNELS(f) THC_STORAGE_KERNELS(f) THC_NUMBER_KERNELS(f) THC_FLOATING_KERNELS(f)
#define ONE(name) +1
static_assert((ALL_KERNELS(ONE) + 1) * sizeof(void *) == sizeof(THKernels),
              "THC has every kernel of the table, and the table of fused ones");

std::set<std::string> waiting;

template <auto entry>
struct Witness;

template <typename Table, typename Result, typename... Arguments,
          Result (*Table::*entry)(Arguments...)>
struct Witness<entry> {
  static inline Result (*real)(Arguments...);
  static inline const char *name;

  static Result call(Arguments... arguments) {
    if (name) waiting.erase(std::exchange(name, nullptr));
    return real(arguments...);
  }

  static void watch(Table *table, const char *label) {
    if (!(table->*entry)) return;
    waiting.insert(name = label);
    real = std::exchange(table->*entry, call);
  }
};

} // namespace

void watchEntries(THDevice device) {
  static THBackend backend = *TH_backendOf(device);
  static THKernels kernels[TH_DTYPE_COUNT];
  static THFusedKernels fused = *backend.kernels[TH_FLOAT]->fused;
#define WATCH(Table, table, name) Witness<&Table::name>::watch(&table, #name);
#define WATCH_BACKEND(name) WATCH(THBackend, backend, name)
#define WATCH_FUSED(name) WATCH(THFusedKernels, fused, name)
#define WATCH_KERNEL(name) WATCH(THKernels, kernels[dtype], name)
#define BACKEND_ENTRIES(f)                                                                       \
  f(allocate) f(release) f(transfer) f(stream) f(follow) f(beginCapture) f(endCapture) f(replay) \
      f(freeCapture)
  BACKEND_ENTRIES(WATCH_BACKEND)
  THC_FUSED_KERNELS(WATCH_FUSED)
  for (THDtype dtype = 0; dtype < TH_DTYPE_COUNT; dtype++) {
    kernels[dtype] = *std::exchange(backend.kernels[dtype], &kernels[dtype]);
    if (kernels[dtype].fused) kernels[dtype].fused = &fused;
    ALL_KERNELS(WATCH_KERNEL)
  }
  TH_enterBackend(device, &backend);
}

std::vector<std::string> entriesNotCalled() { return {waiting.begin(), waiting.end()}; }
