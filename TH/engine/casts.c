#include "engine/casts.h"

#include <stdlib.h>

#include "autograd/tape.h"
#include "core/allocator.h"
#include "core/profile.h"
#include "core/scope.h"
#include "core/storage.h"
#include "core/tensor.h"

typedef struct THCast {
  THTensor original, copy;
  uint32_t version; /* of the original's storage, when the copy was made */
  int stream;       /* on which it was made */
} THCast;

static void freeCast(void *item) {
  THCast *cast = item;
  if (cast) TH_clear(&cast->original), TH_clear(&cast->copy);
  free(cast);
}

void TH_clearCasts(THCasts *casts, bool keepWeights) {
  freeCast(casts->latest);
  casts->latest = NULL;
  if (keepWeights) return;
  TH_clearTable(&casts->weights, freeCast);
  casts->bytes = casts->bytesAfterSweep = 0;
}

static bool isCurrent(const THCast *cast) {
  return cast->copy.storage && cast->version == TH_versionOf(cast->original.storage);
}

static bool isOf(const void *cast, const void *x) {
  return TH_isSetTo(&((const THCast *)cast)->original, x);
}

static int64_t bytesOf(const THTensor *x, THDtype dtype) {
  return TH_count(x) << TH_dtypeShift(dtype);
}

/* Drops the copies of tensors that have changed or that nobody else has, so that an autocast around
 * a whole training loop does not grow. */
static void sweep(THCasts *casts, THDtype dtype) {
  THTable all = casts->weights;
  casts->weights = (THTable){0};
  casts->bytes = 0;
  for (int64_t i = 0; i < all.room; i++) {
    THCast *cast = all.slots[i].item;
    if (cast && isCurrent(cast) && !TH_hasOneHolder(cast->original.storage) &&
        TH_enter(&casts->weights, all.slots[i].hash, cast))
      casts->bytes += bytesOf(&cast->original, dtype);
    else
      freeCast(cast);
  }
  TH_clearTable(&all, NULL);
  casts->bytesAfterSweep = casts->bytes;
  casts->sweptAt = TH_collections();
}

static THCast *newCast(const THTensor *x) {
  THCast *cast = TH_calloc(1, sizeof *cast);
  if (cast) TH_aliasDetached(&cast->original, x);
  return cast;
}

static THCast *castOfWeight(THCasts *casts, const THTensor *x, THDtype dtype) {
  uint64_t hash = TH_hash(0, (int64_t[]){(intptr_t)x->storage, x->offset}, 2 * sizeof(int64_t));
  THCast *cast = TH_lookUp(&casts->weights, hash, isOf, x);
  if (cast) return cast;
  if (casts->bytes > 2 * casts->bytesAfterSweep || casts->sweptAt != TH_collections())
    sweep(casts, dtype);
  if (!(cast = newCast(x)) || !TH_enter(&casts->weights, hash, cast)) return freeCast(cast), NULL;
  casts->bytes += bytesOf(x, dtype);
  return cast;
}

static THCast *latestCast(THCasts *casts, const THTensor *x) {
  if (casts->latest && isOf(casts->latest, x)) return casts->latest;
  freeCast(casts->latest);
  return casts->latest = newCast(x);
}

/* The copy gets new memory, since the tape may have saved the one before. */
static bool refresh(THCast *cast, THDtype dtype) {
  THTensor *x = &cast->original, *copy = &cast->copy;
  int stream = TH_currentStream(x->device);
  if (isCurrent(cast) && cast->stream == stream) return true;
  TH_clear(copy);
  copy->device = x->device;
  if (!TH_declareLike(copy, dtype, &x->shape, x) || !TH_attachNew(copy, TH_count(x))) return false;
  TH_TIMED("copy", copy, TH_kernels(copy)->copy(copy, x));
  cast->version = TH_versionOf(x->storage);
  cast->stream = stream;
  return true;
}

/* The tape converts each gradient to the type of its tensor. */
static void castDerive(THScope *s, const THCall *c, THGradients *grad) {
  (void)s, (void)c;
  grad->in[0] = grad->out[0];
}

/* It describes values that exist already, and so never runs. */
static const THOp castOp = {"copy", .derive = castDerive};

/* A tensor of the copy's elements that derives from x. A history is a storage's, so it has one of
 * its own. */
static THTensor *use(THScope *s, const THTensor *copy, THTensor *x) {
  THTensor *result = TH_newHeader(s, copy->dtype, copy->device);
  THStorage *view = result ? TH_newStorageView(copy->storage, 0, copy->storage->size) : NULL;
  if (!view) return NULL;
  TH_attach(result, view);
  TH_releaseStorage(view);
  TH_copyGeometry(result, copy);
  THCall call = TH_CALL(&castOp, NULL, x);
  call.out[0] = result;
  return !TH_isTracked(s, x) || TH_record(s, &call) ? result : NULL;
}

/* Whether x has elements now, which cannot change unless its storage's version does. */
static bool isSettled(const THScope *s, const THTensor *x) {
  const THStorage *storage = x->storage;
  return !s->recorder && TH_count(x) > 0 && storage && !storage->pending && !storage->temporary &&
         !TH_isExposed(storage) && storage->source <= TH_SOURCE_POOL;
}

THTensor *TH_castOnce(THScope *s, THCasts *casts, THTensor *x, THDtype dtype, bool isWeight) {
  isWeight |= x->trace.role == TH_ROLE_LEAF || x->trace.role == TH_ROLE_FIXED;
  /* Deferred, the cast of another tensor may never have to be made. */
  if (!isSettled(s, x) || (s->regions > 0 && !isWeight)) return TH_cast(s, x, dtype);
  if (!TH_readable(x)) return NULL;
  THCast *cast = isWeight ? castOfWeight(casts, x, dtype) : latestCast(casts, x);
  return cast && refresh(cast, dtype) ? use(s, &cast->copy, x) : NULL;
}
