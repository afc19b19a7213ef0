#include "cpu/typed/elements.h"

/* In both, the last vector ends where the run does, and so may overlap the one before. */

SPECIALISED void loadRunAs(real *to, Elements from, int64_t stride, int64_t count) {
  if (stride == 0) {
    real value = valueAt(from, 0);
    for (int64_t i = 0; i < count; i++) to[i] = value;
  } else if (stride == 1 && count >= LANES) {
#pragma GCC unroll 2
    for (int64_t i = 0; i < count - LANES; i += LANES) store(to + i, loadFrom(from, i));
    store(to + count - LANES, loadFrom(from, count - LANES));
  } else {
    for (int64_t i = 0; i < count; i++) to[i] = valueAt(from, i * stride);
  }
}

SPECIALISED void storeRunAs(Elements to, int64_t stride, const real *from, int64_t count) {
  if (stride == 1 && count >= LANES) {
#pragma GCC unroll 2
    for (int64_t i = 0; i < count - LANES; i += LANES) storeTo(to, i, load(from + i));
    storeTo(to, count - LANES, load(from + count - LANES));
  } else {
    for (int64_t i = 0; i < count; i++) setValue(to, i * stride, from[i]);
  }
}

void TYPED(loadRun)(real *to, Elements from, int64_t stride, int64_t count) {
  WITH_KNOWN_TYPE(from, loadRunAs(to, from, stride, count));
}

void TYPED(storeRun)(Elements to, int64_t stride, const real *from, int64_t count) {
  WITH_KNOWN_TYPE(to, storeRunAs(to, stride, from, count));
}
