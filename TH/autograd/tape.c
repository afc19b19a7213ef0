#include "autograd/tape.h"

#include <stdlib.h>

#include "core/allocator.h"
#include "core/scope.h"
#include "core/tensor.h"

static int headerCount(const THNode *node) {
  return node->call.op ? node->resultCount + node->call.inputCount : 0;
}

static int64_t sequence;

int64_t TH_tapePosition(void) { return __atomic_load_n(&sequence, __ATOMIC_RELAXED); }

/* Freeing a node releases the ones before it. They queue up here, as a chain of any length must not
 * become a recursion of that depth. */
static void freeNode(THNode *node) {
  static _Thread_local THNode *dead;
  static _Thread_local bool sweeping;
  node->nextDead = dead;
  dead = node;
  if (sweeping) return;
  for (sweeping = true; dead;) {
    node = dead;
    dead = node->nextDead;
    for (int i = 0; i < headerCount(node); i++) TH_clear(&node->headers[i]);
    if (node->callback || node->hooks) TH_releaseCallbacks(node);
    free(node->placement);
    free(node);
  }
  sweeping = false;
}

static THNode *newNode(int resultCount, size_t extraBytes) {
  THNode *node = TH_calloc(1, sizeof *node + extraBytes);
  if (!node) return NULL;
  node->sequence = __atomic_add_fetch(&sequence, 1, __ATOMIC_RELAXED);
  node->release = freeNode;
  node->resultCount = resultCount;
  return node;
}

static void setTrace(THTensor *x, THNode *node, int output) {
  TH_retainNode(node);
  TH_untrace(x);
  x->trace.node = node;
  x->trace.output = output;
  x->trace.epoch = x->storage ? x->storage->epoch : 0;
}

/* Copies x's header into slot i of the node, with its storage if `values`. */
static THTensor *save(THNode *node, int i, const THTensor *x, bool values) {
  THTensor *header = &node->headers[i];
  header->dtype = x->dtype;
  header->device = x->device;
  header->trace.role = TH_ROLE_FIXED;
  TH_copyGeometry(header, x);
  if (values && x->storage) {
    TH_attach(header, x->storage);
    node->versions[i] = TH_versionOf(x->storage);
  }
  return header;
}

static THNode *copyCall(const THCall *c, int results, THTensor *const *out, unsigned reads) {
  int headers = results + c->inputCount;
  size_t attrBytes = c->op->attrs ? c->op->attrs->size : 0;
  THNode *node = newNode(results, headers * (sizeof(THTensor) + sizeof(uint32_t)) +
                                      c->inputCount * sizeof(THTensor *) +
                                      TH_ceilDiv((int64_t)attrBytes, 8) * 8);
  if (!node) return NULL;
  THTensor **in = (THTensor **)(node->headers + headers);
  int64_t *attrs = (int64_t *)(in + c->inputCount);
  if (attrBytes) memcpy(attrs, c->attrs, attrBytes);
  node->versions = (uint32_t *)(attrs + TH_ceilDiv((int64_t)attrBytes, 8));
  node->call = (THCall){c->op, attrs, c->inputCount, in, {NULL}};
  for (int i = 0; i < results; i++) {
    bool inCall = i < TH_MAX_OUTPUTS;
    THTensor *saved = save(node, i, out[i], inCall && (reads & TH_OUT(i)));
    if (inCall) node->call.out[i] = saved;
  }
  for (int i = 0; i < c->inputCount; i++) {
    const THTensor *x = c->in[i];
    if (!x) continue;
    in[i] = save(node, results + i, x, i < TH_MAX_READERS && (reads & TH_IN(i)));
    if (TH_requiresGrad(x)) setTrace(in[i], x->trace.node, x->trace.output);
  }
  return node;
}

THNode *TH_recordResults(THScope *s, const THCall *c, int resultCount, THTensor *const *results) {
  unsigned reads = 0;
  for (int i = 0; i < c->inputCount; i++) {
    if (!c->in[i] || !TH_requiresGrad(c->in[i])) continue;
    if (!TH_refresh(s, c->in[i])) return NULL;
    if (i < TH_MAX_READERS) reads |= c->op->reads[i];
  }
  THNode *node = copyCall(c, resultCount, results, reads);
  if (!node) return NULL;
  TH_retainNode(node);
  for (int i = 0; i < (c->op->extrasTracked ? resultCount : 1); i++) {
    THTensor *result = results[i];
    if (!TH_isFloating(result->dtype)) continue;
    setTrace(result, node, i);
    if (!result->storage || (c->op->flags & TH_OP_VIEW)) continue;
    TH_retainNode(node);
    result->storage->history = node;
    result->storage->historyOutput = i;
  }
  return node;
}

bool TH_record(THScope *s, const THCall *c) {
  THNode *node = TH_recordResults(s, c, c->op->extraOutputs + 1, c->out);
  if (!node) return false;
  TH_releaseNode(node);
  return true;
}

THTensor *TH_standIn(THScope *s, const THTensor *place, THNode *node, int output) {
  THTensor *x = TH_newHeader(s, place->dtype, place->device);
  if (!x) return NULL;
  TH_copyGeometry(x, place);
  x->trace = (THTrace){.node = node, .output = output, .role = TH_ROLE_FIXED};
  if (node) TH_retainNode(node);
  return x;
}

THTensor *TH_pin(THScope *s, const THTensor *x, THNode *node, int output) {
  THTensor *pinned = TH_standIn(s, x, node, output);
  if (pinned) TH_attach(pinned, x->storage);
  return pinned;
}

bool TH_checkSaved(THNode *node) {
  if (node->spent)
    return TH_fail(
        "its saved tensors were freed by an earlier backward pass, which needs "
        "retainGraph if another is to follow");
  for (int i = 0; i < headerCount(node); i++) {
    THTensor *x = &node->headers[i];
    if (!x->storage || TH_versionOf(x->storage) == node->versions[i]) continue;
    if (i > 0 || !(node->call.op->flags & TH_OP_HINTED))
      return TH_fail("it needs %s that has since been changed in place", TH_describe(x));
    TH_attach(x, NULL);
  }
  return true;
}

void TH_releaseSaved(THNode *node) {
  for (int i = 0; i < headerCount(node); i++) {
    const THStorage *storage = node->headers[i].storage;
    node->spent |= storage != NULL;
    /* A result that still has a history has a tensor somewhere, most likely one long forgotten. */
    if (storage && storage->history) TH_suspectStorage(storage);
    TH_attach(&node->headers[i], NULL);
  }
}

bool TH_setRecording(THScope *s, bool on) {
  bool earlier = s->recording;
  s->recording = on;
  return earlier;
}

bool TH_isRecording(const THScope *s) { return s->recording; }

/* Freezing a leaf takes from its storage's generation what thawing adds, so one undoes the other.
 */
static void setAccumulator(THTensor *x, THTensor *grad) {
  uint32_t term = (uint32_t)((uintptr_t)x * UINT64_C(0x9e3779b97f4a7c15) >> 32);
  if (x->storage) x->storage->generation += (grad ? term : 0) - (x->trace.node->grad ? term : 0);
  x->trace.node->grad = grad;
}

static bool notePlacement(THNode *leaf, const THTensor *x) {
  free(leaf->placement);
  leaf->placement = TH_globalOf(x) ? TH_calloc(1, sizeof(THPlacement)) : NULL;
  if (leaf->placement) TH_placementOf(x, leaf->placement);
  return !TH_failed();
}

bool TH_requireGrad(THTensor *x, THTensor *grad) {
  if (TH_failed()) return false;
  if (TH_captureStart > 0) return TH_fail("requireGrad: call it outside the function of a graph");
  if (!TH_isFloating(x->dtype))
    return TH_fail("requireGrad: %s cannot have a gradient, as it is not floating", TH_describe(x));
  if (!TH_checkSameType(x, grad)) return TH_failedIn("requireGrad");
  if (!TH_isLeaf(x)) {
    if (TH_requiresGrad(x))
      return TH_fail("requireGrad: %s results from tracked ops; detach it first", TH_describe(x));
    THNode *leaf = newNode(1, 0);
    if (!leaf) return false;
    setTrace(x, leaf, 0);
    TH_setRole(x, TH_ROLE_LEAF);
  }
  setAccumulator(x, grad);
  return notePlacement(x->trace.node, x);
}

bool TH_stopGrad(THTensor *x) {
  if (!TH_requiresGrad(x)) return true;
  if (!TH_isLeaf(x))
    return TH_fail("requireGrad: %s results from tracked ops; detach it instead", TH_describe(x));
  if (TH_captureStart > 0) return TH_fail("requireGrad: call it outside the function of a graph");
  setAccumulator(x, NULL);
  TH_untrace(x);
  TH_setRole(x, TH_ROLE_DETACHED);
  return true;
}

THTensor *TH_placeOfLeaf(THScope *s, const THTensor *x) {
  if (!TH_isLeaf(x) || x->trace.node->hooks) return NULL;
  THTensor *place = TH_newHeader(s, x->dtype, x->device);
  if (!place) return NULL;
  TH_setRole(place, TH_ROLE_FIXED);
  setTrace(place, x->trace.node, 0);
  return place;
}

void TH_returnToPlace(THTensor *x, const THTensor *place) {
  if (TH_captureStart > 0 || TH_requiresGrad(x) || place->trace.node->hooks) return;
  setTrace(x, place->trace.node, 0);
  TH_setRole(x, TH_ROLE_LEAF);
}

THTensor *TH_detach(THScope *s, THTensor *x) {
  if (s->recorder && s->recorder->detach) return TH_failed() ? NULL : s->recorder->detach(s, x);
  THTensor *detached = TH_failed() ? NULL : TH_newHeader(s, x->dtype, x->device);
  if (detached) TH_aliasDetached(detached, x);
  return detached;
}
