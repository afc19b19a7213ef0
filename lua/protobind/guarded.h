/* How an exception becomes what THProto_error gives. */
#ifndef TH_PROTO_GUARDED_H
#define TH_PROTO_GUARDED_H

#include <cstdio>
#include <stdexcept>

#include "THProto.h"

inline thread_local char lastError[512];

// Runs `work`, and turns an exception into NULL or false.
template <typename Work>
auto guarded(Work work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::bad_alloc &) {
    snprintf(lastError, sizeof lastError, "out of memory");
  } catch (const std::exception &error) {
    snprintf(lastError, sizeof lastError, "%s", error.what());
  }
  return {};
}

#endif
