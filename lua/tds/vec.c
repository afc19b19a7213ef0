#include <string.h>

#include "object.h"

static bool setCount(TDSObject *vec, int64_t count) {
  if (count > vec->capacity) {
    int64_t capacity = count > 2 * vec->capacity ? count : 2 * vec->capacity;
    TDSValue *values = TDS_allocate(vec->values, capacity * sizeof *values);
    if (!values) return false;
    vec->values = values;
    vec->capacity = capacity;
  }
  while (vec->used > count) TDS_drop(&vec->values[--vec->used]);
  while (vec->used < count) vec->values[vec->used++].kind = TDS_NIL;
  vec->count = count;
  return true;
}

bool TDS_resize(TDSObject *vec, int64_t count) {
  pthread_mutex_lock(&vec->lock);
  bool done = setCount(vec, count);
  pthread_mutex_unlock(&vec->lock);
  return done;
}

void TDS_get(TDSObject *vec, int64_t i, TDSValue *value) {
  pthread_mutex_lock(&vec->lock);
  *value = i < vec->count ? TDS_copy(vec->values[i]) : (TDSValue){TDS_NIL};
  pthread_mutex_unlock(&vec->lock);
}

static bool store(TDSObject *vec, int64_t i, bool shifts, TDS_GIVEN(given)) {
  TDSValue value;
  if (!TDS_take(&value, givenKind, givenNumber, givenAddress)) return false;
  pthread_mutex_lock(&vec->lock);
  int64_t count = vec->count;
  if (i < 0) i = count;
  bool fits = setCount(vec, i >= count ? i + 1 : count + shifts);
  if (fits) {
    TDSValue *place = vec->values + i, earlier = shifts ? (TDSValue){TDS_NIL} : *place;
    if (shifts && i < count) memmove(place + 1, place, (count - i) * sizeof *place);
    *place = value;
    value = earlier;
  }
  pthread_mutex_unlock(&vec->lock);
  TDS_drop(&value);
  return fits;
}

bool TDS_set(TDSObject *vec, int64_t i, TDS_GIVEN(value)) {
  return store(vec, i, false, valueKind, valueNumber, valueAddress);
}

bool TDS_insert(TDSObject *vec, int64_t i, TDS_GIVEN(value)) {
  return store(vec, i, true, valueKind, valueNumber, valueAddress);
}

void TDS_remove(TDSObject *vec, int64_t i) {
  pthread_mutex_lock(&vec->lock);
  if (i < 0) i = vec->count - 1;
  if (i >= 0 && i < vec->count) {
    TDS_drop(&vec->values[i]);
    vec->used = --vec->count;
    memmove(vec->values + i, vec->values + i + 1, (vec->count - i) * sizeof *vec->values);
  }
  pthread_mutex_unlock(&vec->lock);
}
