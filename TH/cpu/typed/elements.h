/* Memory that holds reals or, in the builds for float, halves or bfloat16s. Those are widened as
 * they are loaded and rounded as they are stored, so a kernel that goes through here serves all
 * three types. */
#pragma once

#include "core/narrow.h"
#include "cpu/typed/vector.h"

typedef struct Elements {
  char *data;
  THDtype dtype;
} Elements;

SPECIALISED bool isNarrow(Elements x) { return REAL_SERVES_NARROW && TH_isNarrow(x.dtype); }
SPECIALISED int64_t elementSize(Elements x) { return isNarrow(x) ? 2 : (int64_t)sizeof(real); }

/* The elements from x[at] on. */
SPECIALISED Elements skip(Elements x, int64_t at) {
  return (Elements){x.data + at * elementSize(x), x.dtype};
}

SPECIALISED Elements ofReals(const real *data) { return (Elements){(char *)data, REAL_DTYPE}; }

/* For elements that are known not to be narrow. */
SPECIALISED real *realsIn(Elements x) { return (real *)x.data; }

/* If x is NULL, so is the data. */
static inline Elements elementsOf(const THTensor *x) {
  return x ? skip((Elements){x->storage->data, x->dtype}, x->offset) : ofReals(NULL);
}

/* Runs a copy of `statement` that is compiled for one type, which is that of `x`, a variable. */
#define WITH_KNOWN_TYPE(x, statement)  \
  do {                                 \
    if (!isNarrow(x)) {                \
      (x).dtype = REAL_DTYPE;          \
      statement;                       \
    } else if ((x).dtype == TH_HALF) { \
      (x).dtype = TH_HALF;             \
      statement;                       \
    } else {                           \
      (x).dtype = TH_BFLOAT16;         \
      statement;                       \
    }                                  \
  } while (0)

/* Makes x's type known too, given a model of the same type. */
SPECIALISED Elements typedAs(Elements model, Elements x) { return (Elements){x.data, model.dtype}; }

/* ---- One element. Loops over these vectorise if the type is known. ---- */

SPECIALISED real valueAt(Elements x, int64_t at) {
  return isNarrow(x) ? (real)TH_widenBits(x.dtype, ((const uint16_t *)x.data)[at]) : realsIn(x)[at];
}

SPECIALISED void setValue(Elements x, int64_t at, real value) {
  if (isNarrow(x))
    ((uint16_t *)x.data)[at] = TH_narrowBits(x.dtype, (float)value);
  else
    realsIn(x)[at] = value;
}

/* ---- A vector ---- */

#ifdef THCPU_TYPE_float
#include "cpu/narrow/vectors.h"
#endif

SPECIALISED Vector loadFrom(Elements x, int64_t at) {
#ifdef THCPU_TYPE_float
  if (isNarrow(x)) return widenVector(x.dtype, *(const NarrowVector *)skip(x, at).data);
#endif
  return load(realsIn(x) + at);
}

SPECIALISED void storeTo(Elements x, int64_t at, Vector v) {
#ifdef THCPU_TYPE_float
  if (isNarrow(x))
    *(NarrowVector *)skip(x, at).data = narrowVector(x.dtype, v);
  else
#endif
    store(realsIn(x) + at, v);
}

/* ---- A run, in the floating builds ---- */

/* to[i] = from[i * stride] */
void TYPED(loadRun)(real *to, Elements from, int64_t stride, int64_t count);

/* to[i * stride] = from[i] */
void TYPED(storeRun)(Elements to, int64_t stride, const real *from, int64_t count);

/* Where to work on the contiguous run at x[at]: in place, or in `buffer` if it is narrow. */
SPECIALISED real *placeOfRun(Elements x, int64_t at, real *buffer) {
  return isNarrow(x) ? buffer : realsIn(x) + at;
}

/* The same with the run's values in it... */
SPECIALISED const real *readRun(Elements x, int64_t at, int64_t count, real *buffer) {
  if (isNarrow(x)) TYPED(loadRun)(buffer, skip(x, at), 1, count);
  return placeOfRun(x, at, buffer);
}

/* ...and the step that follows writing to such a place. */
SPECIALISED void commitRun(Elements x, int64_t at, int64_t count, const real *place) {
  if (isNarrow(x)) TYPED(storeRun)(skip(x, at), 1, place, count);
}
