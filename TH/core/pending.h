/* All that storages and scopes know of deferred calls, which are built on them. */
#pragma once

#include "TH/scope.h"

/* Each deferred call begins with this. */
typedef struct THPending {
  struct THPending *previous; /* in its scope */
  bool (*force)(struct THPending *call);
  void (*release)(struct THPending *call);
} THPending;

/* Runs the call that `storage` is waiting for. */
static inline bool TH_force(THStorage *storage) {
  return storage->pending->force(storage->pending);
}

/* Forgets all but the first `kept` deferred calls of the scope. */
void TH_dropDeferred(THScope *s, int64_t kept);
