/* All that tensors and storages know of the tape, which is built on them. */
#pragma once

#include "TH/autograd.h"

/* Each node of the tape begins with these. */
#define TH_ORIGIN_FIELDS                                           \
  int64_t references;                                              \
  THTensor *grad;                       /* a leaf's accumulator */ \
  void (*release)(struct THNode * node) /* once nothing refers to it */

typedef struct __attribute__((may_alias)) THOrigin {
  TH_ORIGIN_FIELDS;
} THOrigin;

static inline void TH_retainNode(struct THNode *node) {
  __atomic_fetch_add(&((THOrigin *)node)->references, 1, __ATOMIC_RELAXED);
}

static inline void TH_releaseNode(struct THNode *node) {
  THOrigin *origin = (THOrigin *)node;
  if (__atomic_sub_fetch(&origin->references, 1, __ATOMIC_ACQ_REL) == 0) origin->release(node);
}

/* Drops x's edge. Its role stays. */
void TH_untrace(THTensor *x);

void TH_forgetHistory(THStorage *storage);
