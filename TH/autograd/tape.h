/* The tape: a graph of counted nodes, one for each recorded call and one for each leaf. */
#pragma once

#include "core/trace.h"
#include "engine/op.h"

typedef struct THNode {
  TH_ORIGIN_FIELDS;
  int64_t sequence; /* rises with time, so a node comes after all that it depends on */
  struct THNode *nextDead;

  /* The node's own copy of the call; call.op is NULL for a leaf. An input's trace is the edge to
   * its node. A header has a storage only if the derivative reads it. */
  THCall call;
  uint32_t *versions; /* of those storages when they were saved, in the order of `headers` */
  bool spent;         /* a backward pass has freed them */

  int resultCount;
  THPlacement *placement; /* of a leaf that is global */

  THCallback *callback; /* the derivative, if the host language computes it */
  THCallback *hooks;    /* a list, oldest first */

  THTensor headers[]; /* the results, then the inputs */
} THNode;

/* Adds a node for c, and makes it the origin of c's results and the history of their storages. */
bool TH_record(THScope *s, const THCall *c);

/* The same for results given apart from the call, of which there may be more than it can hold. The
 * caller gets a reference to the node. */
THNode *TH_recordResults(THScope *s, const THCall *c, int resultCount, THTensor *const *results);

/* A header with no values that stands for result `output` of `node`, at the geometry of `place`. */
THTensor *TH_standIn(THScope *s, const THTensor *place, THNode *node, int output);

/* A header for the elements of x that stands for result `output` of `node`, which may be NULL. */
THTensor *TH_pin(THScope *s, const THTensor *x, THNode *node, int output);

/* Checks that what the node saved is still there and unchanged. */
bool TH_checkSaved(THNode *node);

void TH_releaseSaved(THNode *node);

/* ---- Functions of the host language (host.c) ---- */

/* The host holds one reference and a node the other. It is in use until either lets go. */
struct THCallback {
  int64_t references;
  int64_t id;       /* rises with time */
  int output;       /* the result that a hook watches */
  bool late;        /* whether a hook comes after its leaf's gradient has been accumulated */
  THCallback *next; /* the node's next hook */
};

/* The node's oldest hook in use, of the late ones or the others, whose id is above `after`. */
const THCallback *TH_nextHook(const THNode *node, bool late, int64_t after);

void TH_releaseCallbacks(THNode *node);

/* ---- Writes to tracked memory (history.c) ---- */

/* Brings x's trace up to date with any tracked writes to its storage. */
bool TH_refresh(THScope *s, THTensor *x);

/* Tells the tape that x is about to get the values of `value`, which has x's shape and type. */
bool TH_recordWrite(THScope *s, THTensor *x, THTensor *value);
