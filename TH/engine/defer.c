/* A deferred result has an empty storage that points to its call. Reading it fails the bounds check
 * in TH_readable, which then runs the call: tensors that are ready pay nothing for the mechanism.
 * Until then the storage can borrow the memory of another tensor, to be filled or as already full.
 */
#include "engine/defer.h"

#include "autograd/tape.h"
#include "core/allocator.h"
#include "core/scope.h"
#include "core/tensor.h"
#include "engine/op.h"

/* Running a call runs those that it depends on, recursively. Longer chains are cut by running. */
enum { MAX_CHAIN = 64 };

typedef struct THDeferred {
  THPending pending;
  int64_t bytes;
  THCall call;
  int chain; /* how many calls, at most, have to run before this one */
  bool done;
  bool inRegion;
  THTensor *home[TH_MAX_OUTPUTS]; /* where a routed result is to be written, or NULL */
  THTensor headers[];             /* the results, their homes, then the inputs */
} THDeferred;

static bool force(THPending *call);
static void release(THPending *call);

/* The call that x is waiting for, or NULL. */
static THDeferred *awaited(const THTensor *x) {
  THPending *call = x->storage ? x->storage->pending : NULL;
  return call && call->force == force ? (THDeferred *)call : NULL;
}

const THCall *TH_awaitedCall(const THTensor *x) { return awaited(x) ? &awaited(x)->call : NULL; }

static THDeferred *newest(const THScope *s) { return (THDeferred *)s->deferred; }
static THDeferred *before(const THDeferred *d) { return (THDeferred *)d->pending.previous; }

static int resultCount(const THDeferred *d) { return d->call.op->extraOutputs + 1; }

static bool deferResult(THDeferred *d, THTensor *result, int i) {
  if (!TH_attachNew(result, 0)) return false;
  result->storage->pending = &d->pending;
  result->storage->temporary = d->inRegion;
  TH_aliasDetached(d->call.out[i], result);
  return true;
}

bool TH_defer(THScope *s, const THCall *c) {
  int results = c->op->extraOutputs + 1, headers = 2 * results + c->inputCount;
  size_t attrBytes = c->op->attrs ? c->op->attrs->size : 0;
  int64_t bytes;
  THDeferred *d = TH_allocateWithHeaders(sizeof *d, headers,
                                         c->inputCount * sizeof(THTensor *) + attrBytes, &bytes);
  if (!d) return false;
  d->bytes = bytes;
  THTensor **in = (THTensor **)(d->headers + headers);
  d->call = (THCall){c->op, in + c->inputCount, c->inputCount, in, {NULL}};
  if (attrBytes) memcpy(in + c->inputCount, c->attrs, attrBytes);
  d->inRegion = s->regions > 0;
  d->pending = (THPending){s->deferred, force, release};
  s->deferred = &d->pending;
  s->deferredCount++;
  for (int i = 0; i < c->inputCount; i++) {
    in[i] = c->in[i] ? &d->headers[2 * results + i] : NULL;
    if (!in[i]) continue;
    TH_aliasDetached(in[i], c->in[i]);
    const THDeferred *source = awaited(in[i]);
    if (source && source->chain >= d->chain) d->chain = source->chain + 1;
  }
  for (int i = 0; i < results; i++) d->call.out[i] = &d->headers[i];
  for (int i = 0; i < results; i++)
    if (!deferResult(d, c->out[i], i)) return false;
  return d->chain < MAX_CHAIN || TH_force(c->out[0]->storage);
}

/* Finds memory for result i. `spare` serves if it was supplied, and must not be overwritten. */
static bool house(THDeferred *d, int i, THCall *call, THTensor *spare) {
  THTensor *result = call->out[i], *home = d->home[i];
  if (awaited(result) != d) {
    *spare = *result;
    call->out[i] = spare;
    return TH_attachNew(spare, TH_count(result));
  }
  if (!home) return TH_resizeStorage(result->storage, TH_count(result));
  if (!TH_readable(home) || !TH_ownElements(home->storage)) return false;
  TH_vacate(result->storage);
  TH_borrow(result->storage, home->storage, home->offset, TH_count(result));
  return true;
}

static bool run(THDeferred *d) {
  THCall call = d->call;
  THTensor spares[TH_MAX_OUTPUTS];
  bool ok = true;
  for (int i = 0; ok && i < call.inputCount; i++) ok = !call.in[i] || TH_readable(call.in[i]);
  if (!ok) return false;
  for (int i = 0; ok && i < resultCount(d); i++) ok = house(d, i, &call, &spares[i]);
  d->done = ok && TH_execute(&call);
  for (int i = 0; i < resultCount(d); i++) {
    if (call.out[i] == &spares[i])
      TH_clear(&spares[i]);
    else if (d->done)
      call.out[i]->storage->pending = NULL;
    else if (awaited(call.out[i]) == d)
      TH_vacate(call.out[i]->storage);
  }
  return d->done || TH_failedIn(call.op->name);
}

static bool force(THPending *call) { return run((THDeferred *)call); }

static bool isWaiting(const THDeferred *d) {
  for (int i = 0; !d->done && i < resultCount(d); i++)
    if (awaited(d->call.out[i]) == d) return true;
  return false;
}

/* Whether d reads x's memory, other than through the inputs in `excused` where they coincide. */
static bool reads(const THDeferred *d, const THTensor *x, unsigned excused) {
  for (int i = 0; i < d->call.inputCount; i++) {
    THOverlap overlap = d->call.in[i] ? TH_overlap(d->call.in[i], x) : TH_APART;
    bool harmless = overlap == TH_COINCIDENT && i < TH_MAX_READERS && (excused & TH_IN(i));
    if (overlap != TH_APART && !harmless) return true;
  }
  return false;
}

bool TH_forceReaders(THScope *s, const THTensor *x) {
  for (THDeferred *d = newest(s); d; d = before(d))
    if (isWaiting(d) && reads(d, x, 0) && !run(d)) return false;
  return true;
}

/* Whether x is all of a deferred result, in some order and shape. If so, *index says which. */
static bool isWholeResult(const THTensor *x, int *index) {
  const THDeferred *d = awaited(x);
  if (!d) return false;
  for (*index = 0; d->call.out[*index]->storage != x->storage;) ++*index;
  return TH_count(x) > 0 && TH_count(x) == TH_count(d->call.out[*index]) && TH_isDense(x);
}

/* Whether the call that computes `value` can write it to `place` without spoiling any read. */
static bool isSafeHome(const THScope *s, const THTensor *place, const THTensor *value, int index) {
  const THDeferred *writer = awaited(value);
  THTensor written = *writer->call.out[index];
  written.storage = place->storage;
  written.offset = place->offset;
  for (const THDeferred *d = newest(s); d; d = before(d)) {
    unsigned excused = d == writer && index == 0 ? d->call.op->overwrites : 0;
    if (isWaiting(d) && reads(d, &written, excused)) return false;
    for (int i = 0; i < resultCount(d); i++)
      if (d->home[i] && TH_overlap(d->home[i], &written) != TH_APART) return false;
  }
  return true;
}

static bool isReadByAny(const THScope *s, const THTensor *x) {
  for (const THDeferred *d = newest(s); d; d = before(d))
    if (isWaiting(d) && reads(d, x, 0)) return true;
  return false;
}

bool TH_route(THScope *s, THTensor *result, THTensor *value) {
  int index;
  if (TH_failed()) return false;
  /* A tensor for accelerators belongs to none of them until it has a storage. */
  if (!result->storage && result->device != TH_CPU && value->device != TH_CPU)
    result->device = value->device;
  if (!TH_checkSameDevice(result, value)) return false;
  if (result->dtype != value->dtype || !isWholeResult(value, &index)) return true;
  THDeferred *d = awaited(value);
  if (d->home[index] || TH_globalOf(result) || TH_isTracked(s, result) || TH_isTracked(s, value))
    return true;
  /* A result that is also an operand keeps its shape until the call has succeeded. */
  if (!TH_sameShape(&result->shape, &value->shape) && isReadByAny(s, result)) return true;
  if (!TH_resize(s, result, &value->shape) || !TH_readable(result)) return false;
  if (!TH_sameLayout(result, value) || !isSafeHome(s, result, value, index)) return true;
  d->home[index] = &d->headers[resultCount(d) + index];
  TH_aliasDetached(d->home[index], result);
  return true;
}

bool TH_addDeferred(THScope *s, THTensor *total, const THTensor *value) {
  int index;
  if (!isWholeResult(value, &index)) return false;
  THCall call = awaited(value)->call;
  if (!(call.op->flags & TH_OP_CAN_ADD) || total->device != value->device ||
      !TH_sameLayout(total, value) || !TH_readable(total) || isReadByAny(s, total) ||
      !TH_beginStorageWrite(total->storage))
    return TH_failed();
  THTensor target = *call.out[0];
  target.storage = total->storage;
  target.offset = total->offset;
  call.out[0] = &target;
  call.adding = true;
  if (!TH_execute(&call)) TH_blame(call.op->name);
  return true;
}

bool TH_supply(THTensor *value, THTensor *known) {
  int index;
  if (!isWholeResult(value, &index) || value->dtype != known->dtype ||
      value->device != known->device || !TH_sameLayout(value, known) ||
      known->offset + TH_count(known) > known->storage->size)
    return false;
  value->storage->pending = NULL;
  TH_borrow(value->storage, known->storage, known->offset, TH_count(known));
  return true;
}

bool TH_isTemporary(const THTensor *x) { return x->storage && x->storage->temporary; }

static void release(THPending *call) {
  THDeferred *d = (THDeferred *)call;
  for (int i = 0; i < resultCount(d); i++) {
    THStorage *storage = d->headers[i].storage;
    if (!storage) continue;
    storage->pending = NULL;
    if (d->inRegion && storage->pins == 0) TH_vacate(storage);
  }
  for (int i = 0; i < 2 * resultCount(d) + d->call.inputCount; i++) TH_clear(&d->headers[i]);
  TH_deallocate(TH_CPU, d, d->bytes);
}

void TH_deferCall(THScope *s) { s->deferringCall = true; }

int64_t TH_openRegion(THScope *s) {
  s->regions++;
  return s->deferredCount;
}

void TH_closeRegion(THScope *s, int64_t region) {
  TH_dropDeferred(s, region);
  s->regions--;
}
