/* The tape: a graph of counted nodes, one for each recorded call and one for each leaf. */
#pragma once

#include "ops/op.h"

typedef struct THNode {
  int64_t references;
  int64_t sequence; /* rises with time, so a node comes after all that it depends on */
  struct THNode *nextDead;

  /* The node's own copy of the call; call.op is NULL for a leaf. An input's trace is the edge to
   * its node. A header has a storage only if the derivative reads it. */
  THCall call;
  uint32_t *versions; /* of those storages when they were saved, in the order of `headers` */
  bool spent;         /* a backward pass has freed them */

  THTensor *grad; /* a leaf's accumulator */

  THTensor headers[]; /* the results, then the inputs */
} THNode;

static inline int TH_resultCount(const THNode *node) {
  return node->call.op ? node->call.op->extraOutputs + 1 : 1;
}

static inline void TH_retainNode(THNode *node) {
  __atomic_fetch_add(&node->references, 1, __ATOMIC_RELAXED);
}

void TH_releaseNode(THNode *node);

/* Adds a node for c, and makes it the origin of c's results and the history of their storages. */
bool TH_record(THScope *s, const THCall *c);

/* Drops x's edge. Its role stays. */
void TH_untrace(THTensor *x);

void TH_forgetHistory(THStorage *storage);

/* Checks that what the node saved is still there and unchanged. */
bool TH_checkSaved(const THNode *node);

void TH_releaseSaved(THNode *node);

/* ---- Writes to tracked memory (history.c) ---- */

/* Brings x's trace up to date with any tracked writes to its storage. */
bool TH_refresh(THScope *s, THTensor *x);

/* Tells the tape that x is about to get the values of `value`, which has x's shape and type. */
bool TH_recordWrite(THScope *s, THTensor *x, THTensor *value);
