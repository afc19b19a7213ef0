#include "cpu/floating/windows.h"

#include "core/backend.h"

static void clearSlab(THTensor slab, int d, int64_t first, int64_t count) {
  slab.offset += first * slab.stride[d];
  slab.size[d] = count;
  if (TH_count(&slab) > 0) TH_kernels(&slab)->fill(&slab, 0);
}

THTensor TYPED(clearAround)(THTensor x, const int64_t *first, const int64_t *count) {
  for (int d = 2; d < x.dim; d++) {
    int64_t end = first[d - 2] + count[d - 2];
    clearSlab(x, d, 0, first[d - 2]);
    clearSlab(x, d, end, x.size[d] - end);
    x.offset += first[d - 2] * x.stride[d];
    x.size[d] = count[d - 2];
  }
  return x;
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
  THTensor inside = *whole;
  if (byBorders) {
    inside = TYPED(clearAround)(inside, before, x->size + 2);
  } else {
    TH_kernels(x)->fill(whole, 0);
    inside.shape = x->shape;
    for (int d = 2; d < x->dim; d++) inside.offset += before[d - 2] * inside.stride[d];
  }
  TH_kernels(x)->copy(&inside, x);
  return whole;
}

const THTensor *TYPED(paddedChannelsLast)(THScratch *scratch, const THTensor *x,
                                          const int64_t *padding, int64_t margin) {
  THTensor model = {0};
  THShape shape = x->shape;
  for (int d = 2; d < x->dim; d++) shape.size[d] += 2 * padding[d - 2];
  bool innermost = x->stride[1] == 1 || x->size[1] == 1;
  if (innermost && margin == 0 && TH_sameShape(&shape, &x->shape)) return x;
  if (!TH_declareChannelsLast(&model, x->dtype, &shape)) return NULL;
  return TYPED(paddedLike)(scratch, x, padding, &model, margin);
}
