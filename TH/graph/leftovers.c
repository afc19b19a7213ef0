#include "graph/leftovers.h"

#include <stdlib.h>

#include "core/storage.h"
#include "graph/evaluate.h"

/* A copy of the instructions that they derive from. */
struct THLeftovers {
  int references;
  THBlock *block;
};

typedef struct Leftover {
  THPending pending;
  THLeftovers *shared;
  THValue *value;
  THTensor whole; /* holds no reference */
} Leftover;

bool TH_realize(const THTensor *x, THValue *value, int64_t mostElements) {
  THScope *s = TH_newScope();
  const THTensor *elements = s ? TH_evaluateConstant(s, value, mostElements) : NULL;
  TH_freeScope(s);
  if (!elements) return false;
  x->storage->pending = NULL;
  x->storage->source = TH_SOURCE_NONE;
  if (!TH_resizeStorage(x->storage, TH_extent(x))) return false;
  if (TH_count(x) > 0) TH_kernels(x)->copy(x, elements);
  return !TH_failed();
}

void TH_releaseLeftovers(THLeftovers *shared) {
  if (!shared || __atomic_sub_fetch(&shared->references, 1, __ATOMIC_ACQ_REL) > 0) return;
  TH_freeBlock(shared->block);
  free(shared);
}

static void release(THPending *pending) {
  Leftover *leftover = (Leftover *)pending;
  leftover->whole.storage->owned = NULL;
  TH_releaseLeftovers(leftover->shared);
  free(leftover);
}

static bool force(THPending *pending) {
  Leftover *leftover = (Leftover *)pending;
  if (!TH_realize(&leftover->whole, leftover->value, INT64_MAX)) return false;
  release(pending);
  return true;
}

static THTensor *copyOf(THBlock *to, THValue *value) {
  THInstruction *old = value->source;
  if (value->isCopied) return value->image;
  for (int i = 0; i < old->call.inputCount; i++)
    if (old->call.in[i] && !copyOf(to, TH_value(old->call.in[i]))) return NULL;
  THCall call = TH_onImages(old);
  if (call.in) TH_reapply(to->scope, &call);
  free(call.in);
  for (int i = 0; i < TH_resultCount(&call) && !TH_failed(); i++) {
    old->results[i].image = call.out[i];
    old->results[i].isCopied = true;
  }
  if (!TH_failed() && old->call.inputCount == 0)
    TH_setSample(TH_value(value->image), value->sample);
  return TH_failed() ? NULL : value->image;
}

bool TH_leaveConstant(THLeftovers **shared, const THTensor *x, THValue *value) {
  if (!*shared && (*shared = TH_calloc(1, sizeof **shared)))
    **shared = (THLeftovers){1, TH_newBlock()};
  THTensor *copy = !*shared || TH_failed() ? NULL : copyOf((*shared)->block, value);
  Leftover *leftover = copy ? TH_calloc(1, sizeof *leftover) : NULL;
  if (!leftover) return false;
  *leftover = (Leftover){{NULL, force, release}, *shared, TH_value(copy), *x};
  (*shared)->references++;
  if (x->storage->owned) x->storage->owned->release(x->storage->owned);
  x->storage->pending = x->storage->owned = &leftover->pending;
  x->storage->source = TH_SOURCE_NONE;
  return true;
}
