/* Containers outside Lua's heap, which any number of threads may use at once. */
#pragma once

#ifndef TH_FFI /* LuaJIT has these declarations already */
#include "TH/storage.h"

/* A hash, a vector or a counter. */
typedef struct TDSObject TDSObject;
#else
#define TH_API
typedef void TDSObject;
#endif

typedef int32_t TDSKind;
enum { TDS_NIL, TDS_BOOLEAN, TDS_NUMBER, TDS_STRING, TDS_TENSOR, TDS_HASH, TDS_VEC, TDS_COUNTER };

/* A value as it is stored. One that a function gives holds a reference, until TDS_drop. */
typedef struct TDSValue {
  TDSKind kind;
  union {
    double number; /* 0 or 1 for a boolean */
    struct TDSString *string;
    void *tensor; /* a handle of torch7/handle.h */
    TDSObject *object;
  };
} TDSValue;

struct TDSString {
  int64_t references, length;
  char bytes[];
};

/* A value goes in as three arguments, which keep Lua's own alive during the call: its kind, its
 * number or length, and its bytes, userdata or object. */
#define TDS_GIVEN(name) TDSKind name##Kind, double name##Number, const void *name##Address

/* The functions that return a pointer or a bool fail only for want of memory, and change nothing.
 */

TH_API TDSObject *TDS_new(void);
TH_API TDSObject *TDS_retain(TDSObject *object);
TH_API void TDS_release(TDSObject *object);
TH_API void TDS_drop(TDSValue *value);

/* A storage whose `data` is the object, and which keeps that alive: its ticket to another thread.
 */
TH_API THStorage *TDS_share(TDSObject *object);

/* How many entries there are, or the value of a counter. */
TH_API double TDS_count(TDSObject *object);

/* ---- Vectors. Positions count from 0, and a vector grows with nils to take one. ---- */

TH_API void TDS_get(TDSObject *vec, int64_t i, TDSValue *value);
TH_API bool TDS_set(TDSObject *vec, int64_t i, TDS_GIVEN(value));
TH_API bool TDS_resize(TDSObject *vec, int64_t count);

/* For these two, -1 is the end. */
TH_API bool TDS_insert(TDSObject *vec, int64_t i, TDS_GIVEN(value));
TH_API void TDS_remove(TDSObject *vec, int64_t i);

/* ---- Hashes, which keep the order in which their keys came ---- */

TH_API void TDS_find(TDSObject *hash, TDS_GIVEN(key), TDSValue *value);

/* Nil removes the key. */
TH_API bool TDS_put(TDSObject *hash, TDS_GIVEN(key), TDS_GIVEN(value));

/* Gives the first key and value from place `from` on, and returns the place after; 0 at the end. */
TH_API double TDS_next(TDSObject *hash, int64_t from, TDSValue *key, TDSValue *value);

/* ---- Counters ---- */

/* Returns the value from before. */
TH_API double TDS_increment(TDSObject *counter);
TH_API void TDS_setCounter(TDSObject *counter, int64_t value);
