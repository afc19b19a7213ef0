/* A kernel cannot raise an error, and a device-side assertion would end CUDA for the whole process.
 * So a kernel leaves a note and skips the element, and the next call that waits raises the note. */
#include <atomic>
#include <mutex>

#include "runtime/runtime.h"

namespace thc {
namespace {

std::mutex lock;
std::atomic<Fault *> faults[TH_MAX_DEVICES];

bool describe(const Fault &f) {
  switch (f.kind) {
    case Fault::INDEX:
      return THC_fail("index %.0f is out of range for dimension %d, of size %" PRId64, f.value,
                      (int)f.detail + TH_INDEX_BASE, f.limit);
    case Fault::PLANE_INDEX:
      return THC_fail("index %.0f is out of range for a plane of %" PRId64 " elements", f.value,
                      f.limit);
    case Fault::PROBABILITY: return THC_fail("the probability %g is not between 0 and 1", f.value);
    case Fault::LABEL:
      return THC_fail("the label %.15g is not between %" PRId64 " and %" PRId64, f.value, f.detail,
                      f.limit);
    case Fault::FRACTIONAL_LABEL: return THC_fail(TH_FRACTIONAL_LABEL, f.value);
    case Fault::FRACTIONAL_NUMBER: return THC_fail(TH_FRACTIONAL_NUMBER, f.value);
    case Fault::WEIGHT: return THC_fail("the weight %g is negative or not a number", f.value);
    case Fault::TOTAL_WEIGHT: return THC_fail("the weights add up to %g", f.value);
    default:
      return THC_fail("cannot draw %" PRId64
                      " samples without replacement from %.0f positive weights",
                      f.limit, f.value);
  }
}

} // namespace

Fault *faultOf(THDevice device) {
  if (Fault *fault = faults[device]) return fault;
  std::lock_guard<std::mutex> guard(lock);
  void *memory;
  if (!faults[device] &&
      check(cudaHostAlloc(&memory, sizeof(Fault), cudaHostAllocPortable | cudaHostAllocMapped),
            "lock a page of memory"))
    faults[device] = new (memory) Fault{};
  return faults[device];
}

/* The note waits if another error does, as that would hide it. */
bool checkFault(THDevice device) {
  Fault *fault = faults[device];
  if (!fault || TH_failed()) return true;
  std::lock_guard<std::mutex> guard(lock);
  if (__atomic_load_n((int *)&fault->kind, __ATOMIC_ACQUIRE) == Fault::NONE) return true;
  describe(*fault);
  fault->kind = Fault::NONE;
  if (!THC_switch(THC_BLOCKING)) TH_blame("an earlier kernel");
  return false;
}

} // namespace thc
