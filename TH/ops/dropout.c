#include "TH/dropout.h"

#include "TH/random.h"
#include "ops/op.h"

THTensor *TH_dropout(THScope *s, THTensor *x, double p) {
  if (TH_failed()) return NULL;
  if (!(p >= 0 && p <= 1)) return TH_fail("dropout: p must be between 0 and 1, not %g", p);
  if (p == 0) return x;
  if (!TH_isFloating(x->dtype)) return TH_fail("dropout: not defined for %s", TH_describe(x));
  if (p == 1) return TH_mulScalar(s, x, 0);
  THTensor *kept = TH_random(s, NULL, TH_BERNOULLI, x->dtype, x->device, &x->shape, 1 - p, 0, NULL);
  return TH_scaledMul(s, x, kept, 1 / (1 - p));
}
