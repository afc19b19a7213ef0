#include "TH/cross.h"

#include "TH/construct.h"
#include "ops/mixed.h"

/* (x, y, z) becomes (y, z, x). */
static THTensor *rotate(THScope *s, THTensor *v, int dim) {
  return TH_cat(s, 2, (THTensor *[]){TH_narrow(s, v, dim, 1, 2), TH_narrow(s, v, dim, 0, 1)}, dim);
}

THTensor *TH_cross(THScope *s, THTensor *a, THTensor *b, int dim) {
  if (!TH_autocastPair(s, 0, &a, &b)) return NULL;
  if (!TH_checkDim(a, &dim) || !TH_checkSameType(a, b)) return TH_failedIn("cross");
  if (!TH_sameShape(&a->shape, &b->shape))
    return TH_fail("cross: %s and %s differ in shape", TH_describe(a), TH_describe(b));
  if (a->size[dim] != 3)
    return TH_fail("cross: dimension %d of %s does not have size 3", dim + TH_INDEX_BASE,
                   TH_describe(a));
  THTensor *x = TH_widened(s, a), *y = TH_widened(s, b);
  THTensor *forward = TH_mul(s, x, rotate(s, y, dim)), *backward = TH_mul(s, rotate(s, x, dim), y);
  return TH_narrowedLike(s, rotate(s, TH_sub(s, forward, backward), dim), a, 0);
}
