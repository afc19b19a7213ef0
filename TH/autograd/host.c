/* The tape's side of hooks, and of calls that the host language differentiates. */
#include <stdlib.h>

#include "autograd/schedule.h"
#include "core/scope.h"
#include "core/tensor.h"

static THCallback *newCallback(void) {
  static int64_t id;
  THCallback *callback = TH_failed() ? NULL : TH_calloc(1, sizeof *callback);
  if (!callback) return NULL;
  callback->references = 2;
  callback->id = __atomic_add_fetch(&id, 1, __ATOMIC_RELAXED);
  return callback;
}

int64_t TH_callbackId(const THCallback *callback) { return callback->id; }

bool TH_callbackInUse(const THCallback *callback) {
  return __atomic_load_n(&callback->references, __ATOMIC_ACQUIRE) == 2;
}

void TH_releaseCallback(THCallback *callback) {
  if (__atomic_sub_fetch(&callback->references, 1, __ATOMIC_ACQ_REL) == 0) free(callback);
}

/* Takes a hook out of its list. */
static void dropHook(THCallback **link) {
  THCallback *hook = *link;
  *link = hook->next;
  TH_releaseCallback(hook);
}

void TH_releaseCallbacks(THNode *node) {
  if (node->callback) TH_releaseCallback(node->callback);
  while (node->hooks) dropHook(&node->hooks);
}

/* ---- Hooks ---- */

THCallback *TH_addHook(THScope *s, THTensor *x) {
  if (s->recorder) return TH_fail("registerHook: call it outside the function of a graph");
  if (!TH_requiresGrad(x))
    return TH_fail("registerHook: %s does not require a gradient", TH_describe(x));
  THCallback *hook = TH_refresh(s, x) ? newCallback() : NULL;
  if (!hook) return NULL;
  hook->output = x->trace.output;
  THCallback **link = &x->trace.node->hooks;
  while (*link) {
    if (TH_callbackInUse(*link))
      link = &(*link)->next;
    else
      dropHook(link);
  }
  *link = hook;
  return hook;
}

THCallback *TH_addLateHook(THScope *s, THTensor *x) {
  if (!TH_isLeaf(x))
    return TH_fail("registerPostAccumulateGradHook: requireGrad was not called on %s",
                   TH_describe(x));
  THCallback *hook = TH_addHook(s, x);
  if (hook) hook->late = true;
  return hook;
}

const THCallback *TH_nextHook(const THNode *node, bool late, int64_t after) {
  const THCallback *hook = node->hooks;
  while (hook && (hook->id <= after || hook->late != late || !TH_callbackInUse(hook)))
    hook = hook->next;
  return hook;
}

bool TH_ownsHook(const THTensor *x, const THCallback *hook) {
  const THNode *node = x->trace.node;
  if (!node || TH_nextHook(node, hook->late, hook->id - 1) != hook) return false;
  bool ownsHistory = x->trace.role == TH_ROLE_PLAIN && x->storage && x->storage->history == node &&
                     TH_hasOneFollower(x->storage);
  return __atomic_load_n(&node->references, __ATOMIC_ACQUIRE) == 1 + ownsHistory;
}

/* ---- Calls ---- */

static const THOp callbackOp = {"callback", .extrasTracked = true};

THCallback *TH_recordCallback(THScope *s, int inputCount, THTensor **inputs, int resultCount,
                              THTensor **results) {
  if (resultCount > UINT16_MAX)
    return TH_fail("a function can have up to %d results, not %d", UINT16_MAX, resultCount);
  /* The host may write to its own results again, and they must not become tracked. */
  for (int i = 0; i < resultCount; i++) results[i] = TH_clone(s, TH_detach(s, results[i]));
  THCallback *callback = newCallback();
  THCall call = {.op = &callbackOp, .inputCount = inputCount, .in = inputs};
  THNode *node = callback ? TH_recordResults(s, &call, resultCount, results) : NULL;
  if (!node) {
    free(callback);
    return NULL;
  }
  node->callback = callback;
  TH_releaseNode(node);
  return callback;
}

THTensor *TH_saveForBackward(THScope *s, THTensor *x) {
  if (TH_failed() || !TH_refresh(s, x)) return NULL;
  return TH_pin(s, x, TH_requiresGrad(x) ? x->trace.node : NULL, x->trace.output);
}

/* ---- The sources of a stretch of the tape ---- */

typedef struct Search {
  THScope *s;
  THSchedule schedule;
  int found, room;
  THTensor **sources;
} Search;

static bool isSource(const Search *search, const THNode *node) {
  return node && (!node->call.op || node->sequence <= search->schedule.start);
}

static void consider(Search *search, const THTensor *x) {
  if (!x || !isSource(search, x->trace.node)) return;
  THTensor *seen = TH_sumOf(TH_stepOf(&search->schedule, x->trace.node), x->trace.output);
  if (!seen || seen->trace.node) return;
  THTensor *source = TH_standIn(search->s, x, x->trace.node, x->trace.output);
  if (!source) return;
  TH_alias(seen, source);
  if (search->found < search->room) search->sources[search->found] = source;
  search->found++;
}

int TH_findSources(THScope *s, int count, THTensor **outputs, int64_t start, int room,
                   THTensor **sources) {
  Search search = {.s = s, .schedule.start = start, .room = room, .sources = sources};
  for (int i = 0; i < count; i++) {
    if (!TH_requiresGrad(outputs[i]))
      TH_setError(TH_INVALID, "%s does not require a gradient", TH_describe(outputs[i]));
    TH_refresh(s, outputs[i]);
  }
  if (!TH_failed() && TH_discover(&search.schedule, count, outputs)) {
    for (int i = 0; i < count; i++) consider(&search, outputs[i]);
    for (int64_t n = 0; n < search.schedule.count; n++) {
      const THNode *node = search.schedule.steps[n].node;
      if (isSource(&search, node)) continue;
      for (int i = 0; i < node->call.inputCount; i++) consider(&search, node->call.in[i]);
    }
  }
  TH_clearSchedule(&search.schedule);
  return TH_failed() ? 0 : search.found;
}
