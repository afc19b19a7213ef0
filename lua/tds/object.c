#include "object.h"

#include <stdlib.h>
#include <string.h>

#include "TH/memory.h"
#include "handle.h"

/* tds.h, for the FFI. */
TH_API const char *TDS_declarations(void) {
  return
#include "declarations.inc"
      ;
}

void *TDS_allocate(void *earlier, size_t bytes) {
  TH_suspectGarbage((int64_t)bytes);
  return realloc(earlier, bytes);
}

TDSObject *TDS_new(void) {
  TDSObject *object = TDS_allocate(NULL, sizeof *object);
  if (object) *object = (TDSObject){.references = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
  return object;
}

static bool isLast(int64_t *references) {
  return __atomic_sub_fetch(references, 1, __ATOMIC_ACQ_REL) == 0;
}

TDSObject *TDS_retain(TDSObject *object) {
  __atomic_fetch_add(&object->references, 1, __ATOMIC_RELAXED);
  return object;
}

/* Goes by a list of the dead, as containers may be nested deeper than the stack would allow. */
void TDS_release(TDSObject *object) {
  for (TDSObject *dead = isLast(&object->references) ? object : NULL; (object = dead);) {
    dead = object->nextDead;
    for (TDSValue *value = object->values; object->used-- > 0; value++) {
      if (value->kind < TDS_HASH) {
        TDS_drop(value);
      } else if (isLast(&value->object->references)) {
        value->object->nextDead = dead;
        dead = value->object;
      }
    }
    free(object->values);
    free(object->index);
    free(object);
  }
}

static void releaseShared(void *context, void *object) {
  (void)context;
  TDS_release(object);
}

THStorage *TDS_share(TDSObject *object) {
  THStorage *ticket = TH_adoptElements(TH_BYTE, object, 0, releaseShared, NULL);
  if (ticket) TDS_retain(object);
  return ticket;
}

/* ---- Values ---- */

TDSValue TDS_copy(TDSValue value) {
  if (value.kind == TDS_STRING) __atomic_fetch_add(&value.string->references, 1, __ATOMIC_RELAXED);
  if (value.kind == TDS_TENSOR) TH7_retain(value.tensor);
  if (value.kind >= TDS_HASH) TDS_retain(value.object);
  return value;
}

void TDS_drop(TDSValue *value) {
  if (value->kind == TDS_STRING && isLast(&value->string->references)) free(value->string);
  if (value->kind == TDS_TENSOR) TH7_release(value->tensor);
  if (value->kind >= TDS_HASH) TDS_release(value->object);
  value->kind = TDS_NIL;
}

TDSValue TDS_peek(TDS_GIVEN(given)) {
  TDSValue value = {givenKind, {givenNumber}};
  if (givenKind == TDS_TENSOR) value.tensor = ((const TH7Userdata *)givenAddress)->handle;
  if (givenKind >= TDS_HASH) value.object = (TDSObject *)givenAddress;
  return value;
}

bool TDS_take(TDSValue *value, TDS_GIVEN(given)) {
  if (givenKind != TDS_STRING) {
    *value = TDS_copy(TDS_peek(givenKind, givenNumber, givenAddress));
    return true;
  }
  int64_t length = (int64_t)givenNumber;
  struct TDSString *string = TDS_allocate(NULL, sizeof *string + length);
  *value = (TDSValue){string ? TDS_STRING : TDS_NIL, .string = string};
  if (!string) return false;
  string->references = 1;
  string->length = length;
  memcpy(string->bytes, givenAddress, length);
  return true;
}

/* ---- Counting ---- */

double TDS_count(TDSObject *object) {
  pthread_mutex_lock(&object->lock);
  int64_t count = object->count;
  pthread_mutex_unlock(&object->lock);
  return (double)count;
}

double TDS_increment(TDSObject *counter) {
  pthread_mutex_lock(&counter->lock);
  int64_t earlier = counter->count++;
  pthread_mutex_unlock(&counter->lock);
  return (double)earlier;
}

void TDS_setCounter(TDSObject *counter, int64_t value) {
  pthread_mutex_lock(&counter->lock);
  counter->count = value;
  pthread_mutex_unlock(&counter->lock);
}
