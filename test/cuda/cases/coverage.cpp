/* Puts a witness before each entry of a device's tables. */
#include <cstddef>
#include <mutex>
#include <set>
#include <utility>

#include "harness.h"
#include "kernels/kernels.h"

namespace {

/* The CPU quantises, and the others are lowered. */
#define ABSENT_KERNELS(f)                                                                    \
  f(quantize) f(attentionMaskGrad) f(rotary) f(searchSorted) f(gridSample) f(gridSampleGrad) \
      f(bagSums) f(bagWinners)
#define ONE(name) +1
static_assert((THC_KERNELS(ONE) ABSENT_KERNELS(ONE)) * sizeof(void *) == sizeof(THKernels),
              "THC has every other kernel of the table");

std::set<std::string> waiting;

void noteCall(const std::string &name) {
  static std::mutex lock;
  std::lock_guard<std::mutex> guard(lock);
  waiting.erase(name);
}

/* There is one for each entry and type. The back end's own entries count as a type. */
template <auto entry, THDtype dtype>
struct Witness;

template <typename Table, typename Result, typename... Arguments,
          Result (*Table::*entry)(Arguments...), THDtype dtype>
struct Witness<entry, dtype> {
  static inline Result (*real)(Arguments...);
  static inline std::string name;

  static Result call(Arguments... arguments) {
    noteCall(name);
    return real(arguments...);
  }

  static void watch(Table *table, const std::string &label) {
    if (!(table->*entry)) return;
    waiting.insert(name = label);
    real = std::exchange(table->*entry, call);
  }
};

/* A narrow type must reach each of its kernels itself. Among the others, any will do. */
template <THDtype dtype>
void watchKernels(THBackend *backend) {
  static THKernels kernels = *std::exchange(backend->kernels[dtype], &kernels);
  std::string suffix = TH_isNarrow(dtype) ? std::string("/") + TH_dtypeName(dtype) : "";
#define WATCH_KERNEL(name) Witness<&THKernels::name, dtype>::watch(&kernels, #name + suffix);
  THC_KERNELS(WATCH_KERNEL)
}

} // namespace

void watchEntries(THDevice device) {
  static THBackend backend = *TH_backendOf(device);
#define WATCH_BACKEND(name) Witness<&THBackend::name, TH_DTYPE_COUNT>::watch(&backend, #name);
#define BACKEND_ENTRIES(f)                                                                    \
  f(allocate) f(release) f(transfer) f(takeWorkspace) f(giveBack) f(room) f(stream) f(follow) \
      f(beginCapture) f(endCapture) f(replay) f(freeCapture)
  BACKEND_ENTRIES(WATCH_BACKEND)
#define TH_DTYPE(ID, ...) watchKernels<TH_##ID>(&backend);
#include "TH/dtypes.def"
  TH_enterBackend(device, &backend);
}

std::vector<std::string> entriesNotCalled() { return {waiting.begin(), waiting.end()}; }
