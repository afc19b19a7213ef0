/* The entries lie in order, and an index with open addressing leads to them. An entry that is
 * removed keeps its place until the next rebuild, so a loop may remove keys as it goes. */
#include <stdlib.h>
#include <string.h>

#include "object.h"

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): it cannot see that a rebuild leaves room */

/* A key as the bytes that identify it. */
typedef struct Key {
  TDSKind kind;
  const void *bytes;
  size_t length;
} Key;

static Key keyOf(const TDSValue *value) {
  if (value->kind == TDS_STRING)
    return (Key){TDS_STRING, value->string->bytes, value->string->length};
  return (Key){value->kind, &value->number, sizeof value->number};
}

/* FNV-1a, with a last step that lets the high bits of the bytes reach the low ones of the hash. */
static uint64_t hashOf(Key key) {
  uint64_t hash = 0xcbf29ce484222325;
  for (size_t i = 0; i < key.length; i++)
    hash = (hash ^ ((const uint8_t *)key.bytes)[i]) * 0x100000001b3;
  return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15 >> 32;
}

static TDSValue *entryAt(const TDSObject *hash, uint32_t number) {
  return hash->values + 2 * (int64_t)(number - 1);
}

/* The slot of the index that has the key, or else the free one where it belongs. */
static uint32_t *slotFor(const TDSObject *hash, Key key) {
  for (uint64_t i = hashOf(key);; i++) {
    uint32_t *slot = &hash->index[i & (hash->capacity - 1)];
    if (!*slot) return slot;
    Key other = keyOf(entryAt(hash, *slot));
    if (other.kind == key.kind && other.length == key.length &&
        memcmp(other.bytes, key.bytes, key.length) == 0)
      return slot;
  }
}

static void append(TDSObject *hash, TDSValue key, TDSValue value) {
  *slotFor(hash, keyOf(&key)) = (uint32_t)(hash->used / 2 + 1);
  hash->values[hash->used++] = key;
  hash->values[hash->used++] = value;
}

/* An entry takes two values, so the index is at most half full. */
static bool rebuild(TDSObject *hash) {
  int64_t capacity = 8, used = hash->used;
  while (capacity < 3 * (hash->count + 1)) capacity *= 2;
  if (capacity > UINT32_MAX) return false;
  TDSValue *earlier = hash->values, *values = TDS_allocate(NULL, capacity * sizeof *values);
  uint32_t *index = calloc(capacity, sizeof *index);
  if (!values || !index) return free(values), free(index), false;
  free(hash->index);
  hash->values = values;
  hash->index = index;
  hash->capacity = capacity;
  hash->used = 0;
  for (int64_t i = 0; i < used; i += 2)
    if (earlier[i].kind != TDS_NIL) append(hash, earlier[i], earlier[i + 1]);
  free(earlier);
  return true;
}

static TDSValue *entryFor(const TDSObject *hash, TDS_GIVEN(key)) {
  TDSValue plain = TDS_peek(keyKind, keyNumber, keyAddress);
  Key key = keyKind == TDS_STRING ? (Key){keyKind, keyAddress, (size_t)keyNumber} : keyOf(&plain);
  uint32_t number = hash->used > 0 ? *slotFor(hash, key) : 0;
  return number ? entryAt(hash, number) : NULL;
}

void TDS_find(TDSObject *hash, TDS_GIVEN(key), TDSValue *value) {
  pthread_mutex_lock(&hash->lock);
  TDSValue *entry = entryFor(hash, keyKind, keyNumber, keyAddress);
  *value = entry ? TDS_copy(entry[1]) : (TDSValue){TDS_NIL};
  pthread_mutex_unlock(&hash->lock);
}

bool TDS_put(TDSObject *hash, TDS_GIVEN(key), TDS_GIVEN(value)) {
  TDSValue key, value;
  if (!TDS_take(&value, valueKind, valueNumber, valueAddress)) return false;
  bool done = true;
  pthread_mutex_lock(&hash->lock);
  TDSValue *entry = entryFor(hash, keyKind, keyNumber, keyAddress);
  if (entry) {
    TDS_drop(&entry[1]);
    entry[1] = value;
    if (valueKind == TDS_NIL) TDS_drop(&entry[0]), hash->count--;
  } else if (valueKind != TDS_NIL) {
    done = (hash->used < hash->capacity || rebuild(hash)) &&
           TDS_take(&key, keyKind, keyNumber, keyAddress);
    if (done) append(hash, key, value), hash->count++;
  }
  pthread_mutex_unlock(&hash->lock);
  if (!done) TDS_drop(&value);
  return done;
}

double TDS_next(TDSObject *hash, int64_t from, TDSValue *key, TDSValue *value) {
  pthread_mutex_lock(&hash->lock);
  while (from < hash->used && hash->values[from].kind == TDS_NIL) from += 2;
  bool found = from < hash->used;
  if (found) {
    *key = TDS_copy(hash->values[from]);
    *value = TDS_copy(hash->values[from + 1]);
  }
  pthread_mutex_unlock(&hash->lock);
  return found ? (double)from + 2 : 0;
}

/* NOLINTEND(clang-analyzer-core.NullDereference) */
