/* While a scope has a recorder, ops become instructions of a graph instead of running. */
#pragma once

#include "TH/tensor.h"

struct THCall;

/* The arguments of TH_gradients. Each seed has the type and the shape of its output. */
typedef struct THGradientRequest {
  int count, inputCount;
  THTensor **outputs, **seeds, **inputs, **gradients;
  bool createGraph;
} THGradientRequest;

typedef struct THRecorder {
  /* Takes the place of a backward pass. */
  bool (*gradients)(THScope *s, const THGradientRequest *request);

  /* Whether what is done with x is recorded. Such a tensor counts as tracked. */
  bool (*follows)(const struct THRecorder *recorder, const THTensor *x);

  /* Takes the place of TH_applyCall. */
  bool (*apply)(THScope *s, struct THCall *c);

  /* x = value, for tensors of one shape and type, of which one is followed. */
  bool (*write)(THScope *s, THTensor *x, THTensor *value);

  /* Is offered the making of a storage for x, which has none, and returns whether it has made one
   * of that shape. It may be NULL. */
  bool (*make)(THTensor *x, const THShape *shape);

  /* Takes the place of TH_detach, unless it is NULL. */
  THTensor *(*detach)(THScope *s, THTensor *x);
  /* Whether there are instructions whose place in the source the host has yet to give. */
  bool unlocated;

  /* Whether the graph is to serve other sizes too. */
  bool sizesVary;
} THRecorder;

/* A capture moves this clock on, and a storage notes its time of birth. So a capture can tell the
 * tensors that were there before it, whose values are for each run to read, from those that its
 * function has made. */
extern uint32_t TH_captureClock;
extern int TH_openCaptures;

/* When the calling thread's capture began, or 0 if it has none or has set it aside. */
extern _Thread_local uint32_t TH_captureStart;

static inline bool TH_predatesCapture(const THStorage *storage) {
  return __atomic_load_n(&TH_openCaptures, __ATOMIC_RELAXED) > 0 &&
         storage->birth < TH_captureStart;
}
