#include "engine/write.h"

#include <math.h>

#include "TH/sparse.h"
#include "autograd/tape.h"
#include "core/profile.h"
#include "core/scope.h"
#include "core/tensor.h"
#include "engine/defer.h"

THTensor *TH_separate(THScope *s, THTensor *operand, const THTensor *result) {
  if (TH_failed() || !TH_readable(operand)) return NULL;
  if (TH_overlap(operand, result) != TH_ENTANGLED) return operand;
  THTensor *copy = TH_clone(s, operand);
  return copy && TH_readable(copy) ? copy : NULL;
}

/* TH_beginWrite for a write that gives all repeats of an element the same value. */
static bool beginUniformWrite(THScope *s, THTensor *x) {
  if (s->recorder && TH_staysTracked(s, x))
    return TH_fail("a graph cannot follow this write to %s", TH_describe(x));
  if (TH_failed() || !TH_readable(x) || (s->deferred && !TH_forceReaders(s, x))) return false;
  return !x->storage || TH_beginStorageWrite(x->storage);
}

static bool checkNoRepeats(const THTensor *x) {
  return !TH_mayRepeat(x) || TH_fail(
                                 "cannot write to %s whose elements share memory, as those of an"
                                 " expanded tensor do; clone it first",
                                 TH_describe(x));
}

bool TH_beginWrite(THScope *s, THTensor *x) { return checkNoRepeats(x) && beginUniformWrite(s, x); }

bool TH_writable(THScope *s, THTensor *x) {
  if (TH_isTracked(s, x) && !s->recorder)
    return TH_fail("autograd cannot follow this write to %s; use torch.noGrad", TH_describe(x));
  return beginUniformWrite(s, x);
}

void TH_addRepeating(THTensor target, THTensor x) {
  if (!TH_mayRepeat(&target)) {
    TH_kernels(&x)->pointwise(TH_ROW_add, &target, (THTensor *[]){&target, &x, NULL}, 0, 0);
    return;
  }
  int shortest = 0;
  for (int d = 1; d < x.dim; d++)
    if (x.size[shortest] == 1 || (x.size[d] > 1 && x.size[d] < x.size[shortest])) shortest = d;
  int64_t slices = x.size[shortest];
  target.size[shortest] = x.size[shortest] = 1;
  for (int64_t i = 0; i < slices; i++) {
    TH_addRepeating(target, x);
    target.offset += target.stride[shortest];
    x.offset += x.stride[shortest];
  }
}

THTensor *TH_pairWith(THScope *s, THTensor *x, const THTensor *target) {
  if (TH_failed()) return NULL;
  if (TH_count(x) == TH_count(target)) return TH_reshape(s, x, &target->shape);
  if (TH_expandsTo(&x->shape, &target->shape)) return x;
  return TH_fail("sizes %s and %s neither have equally many elements nor expand one to the other",
                 TH_describeShape(&target->shape), TH_describeShape(&x->shape));
}

static bool storeGlobal(THScope *s, THTensor *x, THTensor *value) {
  if (!TH_globalOf(x)) {
    bool recording = TH_setRecording(s, false);
    bool ok =
        (value = TH_dispatch->placedLike(s, value, NULL)) && TH_copy(s, TH_detach(s, x), value);
    return TH_setRecording(s, recording), ok;
  }
  return TH_beginStorageWrite(x->storage) && TH_dispatch->write(s, x, value);
}

/* x = value, where value expands to x's shape. */
static bool store(THScope *s, THTensor *x, THTensor *value) {
  if (TH_failed() || !checkNoRepeats(x)) return false;
  bool tracked = TH_isTracked(s, x) || TH_isTracked(s, value);
  bool isGlobal = TH_globalOf(x) || TH_globalOf(value);
  if (!(tracked && s->recorder) && !TH_globalOf(x) && !TH_readable(x)) return false;
  if (tracked) {
    value = TH_cast(s, value, x->dtype);
    if (value && !TH_sameShape(&value->shape, &x->shape)) value = TH_expand(s, value, &x->shape);
    if (isGlobal && s->recorder) value = TH_dispatch->placedLike(s, value, x);
    if (value && s->recorder) return s->recorder->write(s, x, value);
    if (!value || !TH_recordWrite(s, x, value)) return false;
  }
  if (isGlobal) return storeGlobal(s, x, value);
  bool recording = TH_setRecording(s, false);
  value = TH_separate(s, value, x);
  TH_setRecording(s, recording);
  if (!value || !beginUniformWrite(s, x)) return false;
  if (TH_count(x) > 0 && TH_overlap(x, value) != TH_COINCIDENT)
    TH_TIMED("copy", x, TH_kernels(x)->copy(x, value));
  return true;
}

/* A result that has to get another shape gets the value's placement with it. */
static bool replaceStorage(THScope *s, THTensor *result, THTensor *value) {
  THTensor *zeros = TH_zerosPlacedLike(s, value, result->dtype, false);
  return zeros && TH_become(s, result, zeros);
}

bool TH_assign(THScope *s, THTensor *result, THTensor *value) {
  if (TH_failed()) return false;
  if ((TH_globalOf(result) || TH_globalOf(value)) && !TH_sameShape(&result->shape, &value->shape) &&
      !replaceStorage(s, result, value))
    return false;
  return TH_route(s, result, value) && (s->recorder || TH_globalOf(value) || TH_readable(value)) &&
         TH_resize(s, result, &value->shape) && store(s, result, value);
}

bool TH_transfer(const THTensor *target, const THTensor *source) {
  THDevice device = target->device != TH_CPU ? target->device : source->device;
  int64_t bytes = TH_count(source) * TH_dtypeSize(source->dtype);
  TH_noteUse(target->storage);
  TH_noteUse(source->storage);
  if (bytes > 0) TH_backend(device)->transfer(TH_bytes(target), TH_bytes(source), bytes);
  return !TH_failed();
}

/* The elements travel in the smaller of the two types, and if they can, straight to their place. */
static bool copyAcross(THScope *s, THTensor *x, THTensor *source) {
  if (TH_dtypeSize(x->dtype) <= TH_dtypeSize(source->dtype)) source = TH_cast(s, source, x->dtype);
  if (!(source = TH_contiguous(s, source))) return TH_failedIn("copy");
  bool direct = x->dtype == source->dtype && TH_count(x) == TH_count(source) &&
                TH_isContiguous(x) && !TH_isTracked(s, x) && !TH_isTracked(s, source) &&
                !TH_globalOf(x) && !TH_globalOf(source);
  if (!direct) return TH_copy(s, x, TH_toDevice(s, source, x->device));
  return (TH_readable(source) && TH_beginWrite(s, x) && TH_transfer(x, source)) ||
         TH_failedIn("copy");
}

bool TH_copy(THScope *s, THTensor *x, THTensor *source) {
  if (TH_failed()) return false;
  if (x->device != source->device) return copyAcross(s, x, source);
  /* Reshaping the contiguous side is free, where reshaping the other would copy it. */
  bool reshapeTarget = TH_count(x) == TH_count(source) && TH_isContiguous(x) &&
                       !TH_isContiguous(source) && !TH_isTracked(s, source);
  if (reshapeTarget) x = TH_reshape(s, x, &source->shape);
  return store(s, x, TH_pairWith(s, source, x)) || TH_failedIn("copy");
}

bool TH_fill(THScope *s, THTensor *x, double value) {
  if (TH_failed()) return false;
  if (TH_isTracked(s, x))
    return store(s, x, TH_full(s, x->dtype, x->device, TH_SCALAR_SHAPE, value)) ||
           TH_failedIn("fill");
  if (TH_globalOf(x))
    return (TH_beginStorageWrite(x->storage) && TH_dispatch->fill(s, x, value)) ||
           TH_failedIn("fill");
  if (value == 0 && !signbit(value) && TH_isSparse(x) && TH_hasOneHolder(x->storage) &&
      !s->recorder)
    return TH_zeroGradient(s, x);
  if (!beginUniformWrite(s, x)) return TH_failedIn("fill");
  if (TH_count(x) > 0) TH_TIMED("fill", x, TH_kernels(x)->fill(x, value));
  return true;
}
