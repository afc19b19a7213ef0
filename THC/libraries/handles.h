/* A library's handle serves one thread on one device. Making one is slow, and destroying one as the
 * process ends can crash, so a thread that ends leaves its handles to the next. */
#pragma once

#include <mutex>
#include <new>

#include "runtime/runtime.h"

namespace thc {

/* The calling thread's place for its handle, which at first is zeros. NULL itself on failure. */
template <typename Handle>
Handle *handleSlot(THDevice device) {
  struct Set {
    Handle handles[TH_MAX_DEVICES];
    Set *next;
  };
  static std::mutex lock;
  static Set *spare;
  struct Holder {
    Set *set = nullptr;
    ~Holder() {
      std::lock_guard<std::mutex> guard(lock);
      if (set) set->next = spare, spare = set;
      set = nullptr;
    }
  };
  static thread_local Holder own;
  if (!own.set) {
    std::lock_guard<std::mutex> guard(lock);
    if ((own.set = spare)) spare = spare->next;
  }
  if (own.set || (own.set = new (std::nothrow) Set{})) return &own.set->handles[device];
  TH_setError(TH_OUT_OF_MEMORY, "not enough memory for a library's handles");
  return nullptr;
}

} // namespace thc
