#include "cpu/floating/moments.h"

#define FOR_ELEMENTS(at, slice)                        \
  for (int64_t run_ = 0; run_ < (slice).count; run_++) \
    for (int64_t at = run_ * (slice).step, end_ = at + (slice).length; at < end_; at++)

/* A long double holds the square of any double. */
Moments TYPED(measureSlowly)(Slice slice, bool centred, double epsilon) {
  long double count = (long double)slice.count * slice.length, first = valueAt(slice.x, 0);
  long double sum = 0, squares = 0;
  FOR_ELEMENTS(at, slice) {
    if (!isfinite(valueAt(slice.x, at))) return (Moments){NAN, NAN, NAN};
    sum += valueAt(slice.x, at) - first;
  }
  long double mean = centred ? first + sum / count : 0;
  FOR_ELEMENTS(at, slice) squares += (valueAt(slice.x, at) - mean) * (valueAt(slice.x, at) - mean);
  return (Moments){(double)mean, (double)(squares / count),
                   (double)(1 / sqrtl(squares / count + epsilon))};
}
