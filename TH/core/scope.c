#include "core/scope.h"

#include <stdlib.h>
#include <string.h>

#include "core/allocator.h"
#include "core/tensor.h"

THScope *TH_newScope(void) {
  THScope *s = TH_calloc(1, sizeof *s);
  if (s) *s = (THScope){.recording = true, .fractions = TH_DOUBLE};
  return s;
}

void TH_setFractionType(THScope *s, THDtype dtype) { s->fractions = dtype; }

void TH_dropDeferred(THScope *s, int64_t kept) {
  for (; s->deferredCount > kept; s->deferredCount--) {
    THPending *call = s->deferred;
    s->deferred = call->previous;
    call->release(call);
  }
}

static void freeContents(THScope *s) {
  TH_dropDeferred(s, 0);
  TH_release(s, 0);
  for (int64_t i = 0; i < s->allocated; i++) free(s->headers[i]);
  free(s->headers);
}

void TH_freeScope(THScope *s) {
  if (s) freeContents(s);
  free(s);
}

static bool addHeader(THScope *s) {
  if ((s->allocated & (s->allocated - 1)) == 0) { /* the list is full at each power of two */
    THTensor **headers = TH_calloc(2 * s->allocated, sizeof(THTensor *));
    if (!headers) return false;
    for (int64_t i = 0; i < s->allocated; i++) headers[i] = s->headers[i];
    free(s->headers);
    s->headers = headers;
  }
  THTensor *header = TH_calloc(1, sizeof *header);
  if (header) s->headers[s->allocated++] = header;
  return header;
}

THTensor *TH_newHeader(THScope *s, THDtype dtype, THDevice device) {
  if (s->used == s->allocated && !addHeader(s)) return NULL;
  THTensor *x = s->headers[s->used++];
  TH_init(x, dtype, device);
  return x;
}

int64_t TH_mark(THScope *s) { return s->used; }

void TH_release(THScope *s, int64_t mark) {
  while (s->used > mark) TH_clear(s->headers[--s->used]);
}

bool TH_keep(THScope *s, THTensor *header, THTensor *x) {
  if (TH_failed()) return false;
  /* Outside a region nothing stays deferred beyond the call. */
  bool deferred = x->storage && x->storage->pending && !TH_isLazyConstant(x->storage);
  if (s->regions == 0 && deferred && !TH_force(x->storage)) return false;
  TH_alias(header, x);
  return true;
}

THStatus TH_endCall(THScope *s) {
  if (s->deferred && s->regions == 0) TH_dropDeferred(s, 0);
  s->deferringCall = false;
  TH_release(s, 0);
  THStatus status = TH_status();
  /* A host that tried again would repeat collectives that the other ranks have left behind. */
  bool isFinal = status == TH_OUT_OF_MEMORY && s->hasCommunicated;
  s->hasCommunicated = false;
  if (status != TH_OK) return isFinal ? TH_INVALID : status;
  if (s->recorder && s->recorder->unlocated) return TH_LOCATE;
  return TH_garbageDue();
}

struct THSuspension {
  THScope scope;
  THStatus status;
  char *message;
};

THSuspension *TH_suspend(THScope *s) {
  THSuspension *suspension = TH_calloc(1, sizeof *suspension);
  if (!suspension) return NULL;
  suspension->scope = *s;
  suspension->status = TH_status();
  suspension->message = strdup(TH_takeError());
  *s = (THScope){.recording = s->recording, .fractions = s->fractions};
  return suspension;
}

void TH_resume(THScope *s, THSuspension *suspension) {
  freeContents(s);
  *s = suspension->scope;
  TH_takeError();
  if (suspension->status != TH_OK)
    TH_setError(suspension->status, "%s",
                suspension->message ? suspension->message : "not enough memory");
  free(suspension->message);
  free(suspension);
}
