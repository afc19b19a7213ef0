/* What the kinds of container share. */
#pragma once

#include <pthread.h>

#include "tds.h"

struct TDSObject {
  int64_t references;
  pthread_mutex_t lock;
  int64_t count;
  TDSValue *values; /* a hash has each key before its value, and two nils for one that is gone */
  int64_t used, capacity;
  uint32_t *index; /* of a hash, `capacity` long: the number of an entry from 1, or 0 */
  TDSObject *nextDead;
};

/* Any value but a string, without a reference. */
TDSValue TDS_peek(TDS_GIVEN(given));

/* Makes a value with a reference of its own. */
bool TDS_take(TDSValue *value, TDS_GIVEN(given));

/* The same for a stored one. */
TDSValue TDS_copy(TDSValue value);

/* realloc, which counts toward the next garbage collection. */
void *TDS_allocate(void *earlier, size_t bytes);
