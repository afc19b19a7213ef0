/* All that storages and scopes know of deferred calls, which are built on them. */
#pragma once

#include "TH/scope.h"
#include "core/recorder.h"
#include "core/storage.h"

/* Each deferred call begins with this. */
typedef struct THPending {
  struct THPending *previous; /* in its scope */
  bool (*force)(struct THPending *call);
  void (*release)(struct THPending *call);
} THPending;

/* Runs the call that `storage` is waiting for. In a capture too, it may read what it has kept. */
static inline bool TH_force(THStorage *storage) {
  uint32_t start = TH_captureStart;
  TH_captureStart = 0;
  bool ok = !storage->pending || storage->pending->force(storage->pending);
  TH_captureStart = start;
  return ok;
}

/* A constant of a capture has no elements until it is forced, and is then an ordinary tensor. */
static inline bool TH_isLazyConstant(const THStorage *storage) {
  return storage && storage->pending && storage->source == TH_SOURCE_SYMBOLIC;
}

/* Forgets all but the first `kept` deferred calls of the scope. */
void TH_dropDeferred(THScope *s, int64_t kept);
