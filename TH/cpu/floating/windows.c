#include "cpu/floating/windows.h"

#include "core/backend.h"

static void clearSlab(THTensor slab, int d, int64_t first, int64_t count) {
  slab.offset += first * slab.stride[d];
  slab.size[d] = count;
  if (TH_count(&slab) > 0) TH_kernels(&slab)->fill(&slab, 0);
}

const THTensor *TYPED(paddedLike)(THScratch *scratch, const THTensor *x, const int64_t *before,
                                  const THTensor *model, int64_t margin) {
  int64_t count = TH_count(model);
  THTensor flat = {0};
  THTensor *whole =
      TH_declare(&flat, x->dtype, TH_SHAPE(count + margin)) ? THScratch_like(scratch, &flat) : NULL;
  if (!whole) return NULL;
  clearSlab(*whole, 0, count, margin);
  TH_copyGeometry(whole, model);
  /* The border of a plane is short runs, so it is quicker to clear everything. */
  bool byBorders = whole->stride[1] == 1 && whole->size[1] >= 16;
  if (!byBorders) TH_kernels(x)->fill(whole, 0);
  THTensor inside = *whole;
  for (int d = 2; d < x->dim; d++) {
    int64_t end = before[d - 2] + x->size[d];
    if (byBorders) clearSlab(inside, d, 0, before[d - 2]);
    if (byBorders) clearSlab(inside, d, end, inside.size[d] - end);
    inside.offset += before[d - 2] * inside.stride[d];
    inside.size[d] = x->size[d];
  }
  TH_kernels(x)->copy(&inside, x);
  return whole;
}
