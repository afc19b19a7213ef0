#include "core/tensor.h"

#include <math.h>

#include "core/allocator.h"
#include "core/backend.h"
#include "core/scope.h"
#include "core/trace.h"

static void blank(THTensor *x) {
  x->storage = NULL;
  x->offset = 0;
  x->trace = (THTrace){0};
  x->dim = 1;
  x->size[0] = 0;
  x->stride[0] = 1;
}

void TH_init(THTensor *x, THDtype dtype, THDevice device) {
  x->dtype = dtype;
  x->device = device;
  blank(x);
}

void TH_clear(THTensor *x) {
  TH_unreference(x->storage, TH_referenceKind(x));
  if (x->trace.node) TH_untrace(x);
  blank(x);
}

void *TH_allocateWithHeaders(size_t bytes, int count, size_t extraBytes, int64_t *size) {
  *size = (int64_t)(bytes + count * sizeof(THTensor) + extraBytes);
  char *memory = TH_allocate(TH_CPU, *size);
  if (!memory) return NULL;
  memset(memory, 0, bytes);
  for (int i = 0; i < count; i++) blank((THTensor *)(memory + bytes) + i);
  return memory;
}

void TH_attach(THTensor *x, THStorage *storage) {
  TH_reference(storage, TH_referenceKind(x));
  TH_unreference(x->storage, TH_referenceKind(x));
  x->storage = storage;
}

void TH_setRole(THTensor *x, int role) {
  uint64_t earlier = TH_referenceKind(x);
  x->trace.role = role;
  if (earlier == TH_referenceKind(x)) return;
  TH_reference(x->storage, TH_referenceKind(x));
  TH_unreference(x->storage, earlier);
}

bool TH_attachNew(THTensor *x, int64_t size) {
  x->storage = TH_newStorage(x->dtype, x->device, size);
  if (x->storage) x->storage->references = TH_referenceKind(x);
  return x->storage;
}

static void aliasAs(THTensor *x, const THTensor *source, THTrace trace) {
  THTensor earlier; /* only what TH_clear reads: zeroing a whole header would double the cost */
  earlier.storage = x->storage;
  earlier.trace = x->trace;
  x->storage = source->storage;
  x->dtype = source->dtype;
  x->device = source->device;
  x->trace = trace;
  TH_copyGeometry(x, source);
  TH_reference(x->storage, TH_referenceKind(x));
  if (trace.node) TH_retainNode(trace.node);
  if (earlier.storage || earlier.trace.node) TH_clear(&earlier);
}

void TH_alias(THTensor *x, const THTensor *source) {
  if (x == source) return;
  THTrace trace = source->trace;
  if (trace.role == TH_ROLE_LEAF) trace.role = TH_ROLE_FIXED;
  aliasAs(x, source, trace);
}

void TH_aliasDetached(THTensor *x, const THTensor *source) {
  aliasAs(x, source, (THTrace){.role = TH_ROLE_DETACHED});
}

bool TH_isSetTo(const THTensor *a, const THTensor *b) {
  return a->storage && a->storage == b->storage && a->offset == b->offset &&
         TH_sameShape(&a->shape, &b->shape) &&
         memcmp(a->stride, b->stride, a->dim * sizeof *a->stride) == 0;
}

static bool mayRebind(const THScope *s, const THTensor *x) {
  if (s->recorder && x->storage && TH_predatesCapture(x->storage))
    return TH_fail("a graph cannot resize or set %s that was made outside it", TH_describe(x));
  if (!TH_staysTracked(s, x) || TH_isLeaf(x)) return true;
  if (s->recorder)
    return TH_fail("a graph cannot resize or set %s once it holds a value", TH_describe(x));
  return TH_fail("cannot resize or set %s that results from tracked ops; detach it first",
                 TH_describe(x));
}

/* A graph that reads what x has viewed so far must be captured again. */
static void noteDeparture(const THTensor *x, const THTensor *target) {
  if (x->storage && !TH_isSetTo(x, target)) x->storage->generation++;
}

/* Points x at the storage and the geometry of `target`. Only a leaf keeps its place on the tape. */
static void rebind(THTensor *x, const THTensor *target) {
  noteDeparture(x, target);
  if (x->trace.node && !TH_isLeaf(x)) {
    TH_untrace(x);
    TH_setRole(x, TH_ROLE_DETACHED);
  }
  TH_attach(x, target->storage);
  TH_copyGeometry(x, target);
  if (target->storage) x->device = target->storage->device;
}

/* A tensor may move from one accelerator to another, but never between the CPU and one. */
static bool mayView(const THTensor *x, THDtype dtype, THDevice device) {
  return x->dtype == dtype && (x->device == TH_CPU) == (device == TH_CPU);
}

bool TH_become(THScope *s, THTensor *x, THTensor *source) {
  if (TH_failed() || !mayRebind(s, x)) return false;
  rebind(x, source);
  x->dtype = source->dtype;
  x->device = source->device;
  return true;
}

bool TH_set(THScope *s, THTensor *x, THTensor *source) {
  if (TH_failed()) return false;
  if (!mayView(x, source->dtype, source->device)) return TH_checkSameType(x, source);
  if (x == source) return true;
  if (!mayRebind(s, x)) return false;
  if (TH_isLeaf(x)) return rebind(x, source), true;
  noteDeparture(x, source);
  if (TH_requiresGrad(source) && !s->recording)
    TH_aliasDetached(x, source);
  else
    TH_alias(x, source);
  return true;
}

/* Makes x view `storage`, or a new one if that is NULL, with the checked geometry of `target`. */
static bool rebindGrowing(THTensor *x, THStorage *storage, THTensor *target) {
  int64_t extent = TH_extent(target), needed = extent > 0 ? target->offset + extent : 0;
  if (storage && storage->pending && !TH_force(storage)) return false;
  if (storage && TH_wholeSize(storage) < needed && !TH_resizeStorage(storage, needed)) return false;
  bool fresh = !storage && needed > 0;
  target->storage = fresh ? TH_newStorage(x->dtype, x->device, needed) : storage;
  if (fresh && !target->storage) return false;
  rebind(x, target);
  if (fresh) TH_releaseStorage(target->storage);
  return true;
}

bool TH_setStorage(THScope *s, THTensor *x, THStorage *storage, int64_t offset,
                   const THShape *shape, const int64_t *stride) {
  if (storage && !mayView(x, storage->dtype, storage->device))
    return TH_fail("%s cannot view a torch.%sStorage", TH_describeType(x),
                   TH_typeName(storage->dtype, storage->device));
  THTensor target = {.offset = offset};
  if (!mayRebind(s, x) || !TH_declare(&target, x->dtype, shape)) return false;
  bool isPlainAndNew = !x->storage && !storage && !stride && offset == 0 && !TH_isLeaf(x);
  if (isPlainAndNew && s->recorder && s->recorder->make && s->recorder->make(x, shape))
    return !TH_failed();
  for (int d = shape->dim - 1; stride && d >= 0; d--) {
    if (stride[d] >= 0)
      target.stride[d] = stride[d];
    else if (d < shape->dim - 1 &&
             __builtin_mul_overflow(target.stride[d + 1], shape->size[d + 1], &target.stride[d]))
      return TH_fail("the stride %" PRId64 " is out of range", target.stride[d + 1]);
  }
  return TH_checkGeometry(&target) && rebindGrowing(x, storage, &target);
}

bool TH_resize(THScope *s, THTensor *x, const THShape *shape) {
  return TH_sameShape(&x->shape, shape) || TH_setStorage(s, x, x->storage, x->offset, shape, NULL);
}

static bool failInCapture(const THTensor *x) {
  if (TH_captureStart > 0)
    return TH_fail("cannot read the values of %s while a graph is being captured", TH_describe(x));
  return TH_fail("%s stood for a value while a graph was being captured, and has none itself",
                 TH_describe(x));
}

bool TH_readable(const THTensor *x) {
  THStorage *storage = x->storage;
  int64_t extent = TH_extent(x);
  if (extent == 0) return true;
  if (storage && x->offset + extent <= storage->size)
    return !TH_predatesCapture(storage) || failInCapture(x);
  if (!storage) return TH_fail("the values of %s were not kept", TH_describe(x));
  if (storage->pending) return TH_force(storage) && TH_readable(x);
  if (storage->source == TH_SOURCE_SYMBOLIC) return failInCapture(x);
  if (storage->global)
    return TH_fail("%s is global, so no rank has all its elements; call fullTensor or toLocal",
                   TH_describe(x));
  if (storage->temporary)
    return TH_fail("%s was a temporary of a module's compute method, and is gone", TH_describe(x));
  return TH_fail("%s needs %" PRId64 " elements of its storage, which has shrunk to %" PRId64,
                 TH_describe(x), x->offset + extent, storage->size);
}

void *TH_data(const THTensor *x) {
  if (TH_isLazyConstant(x->storage)) TH_force(x->storage);
  return x->storage && x->storage->data ? TH_bytes(x) : NULL;
}

double TH_item(const THTensor *x) {
  if (TH_failed()) return NAN;
  if (TH_count(x) != 1) TH_setError(TH_INVALID, "%s is not a single value", TH_describe(x));
  if (TH_failed()) return NAN;
  if (TH_globalOf(x) && TH_captureStart == 0) return TH_dispatch->item(x);
  if (!TH_readable(x)) return NAN;
  double element = 0;
  TH_backend(x->device)->transfer(&element, TH_bytes(x), TH_dtypeSize(x->dtype));
  return TH_failed() ? NAN : TH_load(x->dtype, &element);
}

/* Where element i lies in x's storage, or -1 if the shortcuts do not apply. */
static int64_t plainOffset(const THScope *s, const THTensor *x, int64_t i) {
  if (x->dim != 1 || i < 0 || i >= x->size[0] || x->device != TH_CPU || TH_isTracked(s, x))
    return -1;
  int64_t at = x->offset + i * x->stride[0];
  return at < x->storage->size ? at : -1;
}

double TH_tryGet(THScope *s, const THTensor *x, int64_t i) {
  int64_t at = plainOffset(s, x, i);
  return at < 0 ? NAN : TH_storageGet(x->storage, at);
}

bool TH_trySet(THScope *s, THTensor *x, int64_t i, double value) {
  int64_t at = s->deferred ? -1 : plainOffset(s, x, i);
  if (at >= 0) TH_storageSet(x->storage, at, value);
  return at >= 0;
}
