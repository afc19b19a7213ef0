#include "engine/op.h"

#include <stdlib.h>

#include "autograd/tape.h"
#include "core/profile.h"
#include "core/scope.h"
#include "core/tensor.h"
#include "engine/defer.h"
#include "engine/lower.h"
#include "engine/widen.h"

THDevice TH_commonDevice(const THCall *c) {
  const THTensor *first = NULL;
  for (int i = 0; i < c->inputCount; i++) {
    const THTensor *x = c->in[i];
    if (!x && (i >= TH_MAX_READERS || !(c->op->optional & TH_IN(i)))) {
      TH_setError(TH_INVALID, "tensor %d is missing", i + TH_INDEX_BASE);
      return -1;
    }
    if (!first) first = x;
    if (x && !TH_checkSameDevice(first, x)) return -1;
  }
  return first ? first->device : TH_CPU;
}

/* The tensor whose type chooses the kernel. */
static const THTensor *subjectOf(const THCall *c) {
  return c->inputCount == 0 || !c->in[0] || (c->op->flags & TH_OP_RANDOM) ? c->out[0] : c->in[0];
}

static bool hasEntry(const THOp *op, THDevice device, THDtype dtype) {
  return *(void (*const *)(void))((const char *)TH_backend(device)->kernels[dtype] + op->kernel);
}

bool TH_hasKernel(const THOp *op, const THTensor *x) {
  return hasEntry(op, x->device, x->dtype) || hasEntry(op, x->device, TH_computedType(x->dtype));
}

bool TH_checkCall(const THCall *c) {
  if (!c->op->shape(c)) return false;
  return !c->op->kernel || c->op->lower || TH_hasKernel(c->op, subjectOf(c)) ||
         TH_fail("not defined for %s", TH_describeType(subjectOf(c)));
}

bool TH_declareResults(THScope *s, THCall *c) {
  THDevice device = TH_commonDevice(c);
  if (device < 0) return false;
  for (int i = 0; i <= c->op->extraOutputs; i++)
    if (!(c->out[i] = TH_newHeader(s, TH_BYTE, device))) return false;
  if (c->op->flags & TH_OP_VIEW) {
    const THTensor *base = c->in[0];
    THTensor *view = c->out[0];
    bool follows = s->recording || !TH_requiresGrad(base);
    int role = follows ? base->trace.role : TH_ROLE_DETACHED;
    view->trace.role = role == TH_ROLE_LEAF ? TH_ROLE_FIXED : role;
    view->dtype = base->dtype;
    TH_copyGeometry(view, base);
    TH_attach(view, base->storage);
  }
  return TH_checkCall(c);
}

static bool run(const THCall *c) {
  const THTensor *x = subjectOf(c);
  bool widens = TH_isNarrow(x->dtype) &&
                ((c->op->flags & TH_OP_WIDENED) || !hasEntry(c->op, x->device, x->dtype));
  return widens ? TH_runWidened(c) : c->op->run(c);
}

static bool runTimed(const THCall *c) {
  double start = TH_clock();
  bool ok = run(c);
  TH_noteRun(c->op->name, start, c->op->flops ? c->op->flops(c) : 0, c->out,
             c->op->extraOutputs + 1);
  return ok;
}

bool TH_execute(const THCall *c) {
  for (int i = 0; i < c->inputCount; i++)
    if (c->in[i] && !TH_readable(c->in[i])) return false;
  for (int i = 0; i <= c->op->extraOutputs; i++)
    if (TH_count(c->out[i]) > 0) return TH_profiling() ? runTimed(c) : run(c);
  return true;
}

static bool compute(THScope *s, THCall *c, bool tracked) {
  if (c->op->flags & TH_OP_VIEW) return true;
  /* The tape outlives a call, so outside a region what it may save is computed at once. */
  if (s->regions > 0 || (s->deferringCall && !tracked)) return TH_defer(s, c);
  for (int i = 0; i <= c->op->extraOutputs; i++)
    if (!TH_attachNew(c->out[i], TH_count(c->out[i]))) return false;
  return TH_execute(c);
}

bool TH_isTrackedCall(const THScope *s, const THCall *c) {
  if (c->op->flags & TH_OP_CONSTANT) return false;
  for (int i = 0; i < c->inputCount; i++)
    if (c->in[i] && TH_isTracked(s, c->in[i])) return true;
  return false;
}

unsigned TH_trackedInputs(const THScope *s, const THCall *c) {
  unsigned set = 0;
  for (int i = 0; i < c->inputCount && !(c->op->flags & TH_OP_CONSTANT); i++)
    if (c->in[i] && TH_isTracked(s, c->in[i])) set |= TH_IN(i);
  return set;
}

bool TH_applyNow(THScope *s, THCall *c) {
  bool tracked = TH_isTrackedCall(s, c);
  if (!TH_declareResults(s, c)) return false;
  if (c->op->lower && TH_mustLower(c, tracked ? TH_trackedInputs(s, c) : 0)) return TH_lower(s, c);
  return compute(s, c, tracked) && (!tracked || TH_record(s, c));
}

void TH_alongItsDim(const THCall *c, THCuts *cuts) { cuts->along = 1u << *(const int *)c->attrs; }

/* A view is only a header, whatever its storage. The values of an IR block are never global. */
static bool isGlobalCall(const THScope *s, const THCall *c) {
  if (c->op->flags & TH_OP_VIEW) return false;
  for (int i = 0; i < c->inputCount; i++)
    if (TH_globalOf(c->in[i])) return true;
  return c->op->flags & TH_OP_PLACES && (!s->recorder || s->recorder->write);
}

static bool apply(THScope *s, THCall *c) {
  if (TH_dispatch && isGlobalCall(s, c)) return TH_dispatch->apply(s, c);
  return s->recorder ? s->recorder->apply(s, c) : TH_applyNow(s, c);
}

/* The list of inputs is the caller's, so the converted ones go in another. */
__attribute__((noinline)) static bool applyConverted(THScope *s, THCall *c) {
  THTensor **given = c->in, *few[TH_MAX_READERS];
  THTensor **in = c->inputCount <= TH_MAX_READERS ? few : TH_calloc(c->inputCount, sizeof *few);
  for (int i = 0; in && i < c->inputCount; i++) in[i] = given[i];
  c->in = in;
  bool ok = in && TH_autocast(s, c->op->autocast, c->op->weights, c->inputCount, in) && apply(s, c);
  c->in = given;
  if (in != few) free(in);
  return ok;
}

THTensor *TH_applyCall(THScope *s, THCall *c) {
  if (TH_failed()) return NULL;
  if (s->autocast ? applyConverted(s, c) : apply(s, c)) return c->out[0];
  for (int i = 0; i < TH_MAX_OUTPUTS; i++) c->out[i] = NULL;
  return TH_failedIn(c->op->name);
}
