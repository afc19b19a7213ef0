/* The arithmetic of a window that slides along one dimension, shared by convolution and pooling. */
#pragma once

#include "core/layout.h"

typedef struct THWindow {
  int64_t size, stride, padding, dilation;
} THWindow;

/* How many elements lie from the window's first to its last. */
static inline int64_t TH_windowSpan(THWindow w) { return (w.size - 1) * w.dilation + 1; }

/* Refuses senseless values, and ones so large that arithmetic on them could overflow. */
static inline bool TH_checkWindow(THWindow w) {
  const char *names[] = {"kernel size", "stride", "padding", "dilation"};
  int64_t values[] = {w.size, w.stride, w.padding, w.dilation}, least[] = {1, 1, 0, 1};
  for (int i = 0; i < 4; i++)
    if (values[i] < least[i] || values[i] > INT32_MAX)
      return TH_fail("the %s cannot be %" PRId64, names[i], values[i]);
  return true;
}

/* The number of places that the window takes along dimension `dim` of x, or 0 after an error. */
static inline int64_t TH_windowCount(THWindow w, const THTensor *x, int dim, bool ceil) {
  if (!TH_checkWindow(w)) return 0;
  int64_t room = x->size[dim] + 2 * w.padding - TH_windowSpan(w) + (ceil ? w.stride - 1 : 0);
  if (room < 0 || x->size[dim] == 0) {
    TH_setError(TH_INVALID,
                "dimension %d of %s is too small for a kernel that spans %" PRId64
                " with padding %" PRId64,
                dim + TH_INDEX_BASE, TH_describe(x), TH_windowSpan(w), w.padding);
    return 0;
  }
  int64_t count = room / w.stride + 1;
  /* The extra window has to start inside the input. */
  return count - (ceil && (count - 1) * w.stride >= x->size[dim] + w.padding);
}
