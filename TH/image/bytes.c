#include "image/bytes.h"

#include "TH/copy.h"
#include "TH/cpu.h"

extern const THPixelKernels THBytes_baseline, THBytes_avx2;

const THPixelKernels *THBytes_kernels(void) {
#ifdef THCPU_HAS_avx2
  if (strcmp(TH_instructionSet(), "baseline") != 0) return &THBytes_avx2;
#endif
  return &THBytes_baseline;
}

bool THBytes_open(THScope *s, THPlanes *planes, THTensor *x) {
  if (!THPlanes_open(planes, x)) return false;
  if (x->dtype != TH_BYTE) return TH_fail("expected a picture of bytes, got %s", TH_describe(x));
  return TH_isContiguous(x) || THPlanes_open(planes, TH_contiguous(s, x));
}

THTensor *THBytes_openPair(THScope *s, THPlanes *from, THPlanes *to, THTensor *x) {
  if (!THBytes_open(s, from, x)) return NULL;
  *to = *from;
  return THPlanes_create(s, to, x->dim);
}
