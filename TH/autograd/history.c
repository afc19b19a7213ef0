/* In-place writes on the tape.
 *
 * A write changes every view of a storage, so it is the storage that remembers it. Its history is
 * the result of some node, and that result's geometry says which elements the node accounts for;
 * the others are constants. A tracked write makes a new history and starts a new epoch. A view from
 * an earlier epoch, or one that was never tracked, derives itself from the history when next used.
 *
 * The nodes made here describe values that already exist, so their ops never run. */
#include "autograd/tape.h"
#include "core/scope.h"
#include "core/tensor.h"
#include "ops/strided.h"

/* The gradient of what lies at `source` in a storage, given that of what lies at `target`. */
static THTensor *restride(THScope *s, THTensor *g, const THTensor *target, const THTensor *source) {
  int64_t size = TH_max(target->offset + TH_extent(target), source->offset + TH_extent(source));
  return TH_strided(s, TH_spread(s, g, target, TH_SHAPE(size)), source);
}

/* reread(history): other elements of the same storage. */
static void rereadDerive(THScope *s, const THCall *c, THGradients *grad) {
  bool same = c->out[0]->offset == c->in[0]->offset && TH_sameLayout(c->out[0], c->in[0]);
  grad->in[0] = same ? grad->out[0] : restride(s, grad->out[0], c->out[0], c->in[0]);
}

static const THOp rereadOp = {"view", .derive = rereadDerive};

/* overwrite(value, history): the whole storage, after value was put where its geometry says. */
static void overwriteDerive(THScope *s, const THCall *c, THGradients *grad) {
  THTensor *g = grad->out[0], *written = c->in[0], *earlier = c->in[1];
  if (grad->wanted[0]) grad->in[0] = TH_strided(s, g, written);
  THTensor *ones = TH_full(s, TH_BYTE, g->device, &written->shape, 1);
  THTensor *kept = TH_maskedFill(s, g, TH_spread(s, ones, written, &g->shape), 0);
  grad->in[1] = TH_strided(s, kept, earlier);
}

static const THOp overwriteOp = {"write in place", .derive = overwriteDerive};

static THTensor *historyOf(THScope *s, const THStorage *storage) {
  THNode *node = storage->history;
  return TH_standIn(s, &node->headers[storage->historyOutput], node, storage->historyOutput);
}

/* Records a call whose result lies at the geometry of `place`, and returns a stand-in for that. */
static THTensor *describe(THScope *s, THCall call, const THTensor *place) {
  call.out[0] = TH_standIn(s, place, NULL, 0);
  return !TH_failed() && TH_record(s, &call) ? call.out[0] : NULL;
}

bool TH_refresh(THScope *s, THTensor *x) {
  const THStorage *storage = x->storage;
  if (x->trace.role != TH_ROLE_PLAIN || !storage || !storage->history) return true;
  if (x->trace.node && x->trace.epoch == storage->epoch) return true;
  THTensor *current = describe(s, TH_CALL(&rereadOp, NULL, historyOf(s, storage)), x);
  if (!current) return false;
  TH_untrace(x);
  x->trace = (THTrace){.node = current->trace.node, .epoch = storage->epoch};
  TH_retainNode(x->trace.node);
  return true;
}

/* In x:log(), the new node has saved the very elements that are about to be overwritten. The nodes
 * of the present call are those of the scope's tensors, and they get copies. */
static bool rescueSaved(THScope *s, const THStorage *storage) {
  bool recording = TH_setRecording(s, false);
  for (int64_t h = 0, count = s->used; h < count; h++) {
    THNode *node = s->headers[h]->trace.node;
    for (int i = 0; node && node->call.op && i < node->call.inputCount; i++) {
      THTensor *saved = node->call.in[i];
      if (!saved || saved->storage != storage) continue;
      uint32_t *version = &node->versions[saved - node->headers];
      THTensor *copy = *version == TH_versionOf(storage) ? TH_clone(s, saved) : NULL;
      /* The tape outlives this call, and outside a region what is still deferred does not. */
      if (!copy || (s->regions == 0 && !TH_globalOf(copy) && !TH_readable(copy))) continue;
      TH_attach(saved, copy->storage);
      TH_copyGeometry(saved, copy);
      *version = TH_versionOf(copy->storage);
    }
  }
  TH_setRecording(s, recording);
  return !TH_failed();
}

/* The history of x's storage once x holds `value`, or NULL if it has none any more. */
static THTensor *nextHistory(THScope *s, const THTensor *x, const THTensor *value) {
  const THStorage *storage = x->storage;
  THNode *origin = TH_requiresGrad(value) ? value->trace.node : NULL;
  THTensor *written = TH_standIn(s, x, origin, value->trace.output);
  THTensor *earlier = storage->history ? historyOf(s, storage) : NULL;
  if (!earlier || (earlier->offset == x->offset && TH_sameLayout(earlier, x)))
    return origin ? describe(s, TH_CALL(&rereadOp, NULL, written), x) : NULL;
  THTensor whole = {.device = x->device};
  TH_declare(&whole, x->dtype, TH_SHAPE(TH_wholeSize(storage)));
  return describe(s, TH_CALL(&overwriteOp, NULL, written, earlier), &whole);
}

bool TH_recordWrite(THScope *s, THTensor *x, THTensor *value) {
  if (x->trace.role != TH_ROLE_PLAIN && TH_requiresGrad(x))
    return TH_fail(
        "cannot change a leaf that requires a gradient, or a view of one, in place; "
        "use torch.noGrad or a clone");
  if (!x->storage || !TH_isFloating(x->dtype)) return true;
  if (!TH_refresh(s, value) || !rescueSaved(s, x->storage)) return false;
  THTensor *history = nextHistory(s, x, value);
  if (TH_failed()) return false;
  TH_setRole(x, TH_ROLE_PLAIN);
  TH_forgetHistory(x->storage);
  x->storage->epoch++;
  if (!history) return true;
  x->storage->history = history->trace.node;
  x->storage->historyOutput = 0;
  TH_retainNode(x->storage->history);
  return true;
}
