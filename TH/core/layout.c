#include "core/layout.h"

#include "core/global.h"

/* Leaves room for a count of elements to become a count of bytes. */
static const int64_t MAX_ELEMENTS = INT64_MAX / 16;

int64_t TH_count(const THTensor *x) { return TH_product(&x->shape, 0, x->dim); }

bool TH_sameShape(const THShape *a, const THShape *b) {
  if (a->dim != b->dim) return false;
  for (int d = 0; d < a->dim; d++)
    if (a->size[d] != b->size[d]) return false;
  return true;
}

void TH_trimSizes(THShape *shape) {
  int dim = 0;
  while (dim < shape->dim && shape->size[dim] != 0) dim++;
  if (dim == 0) shape->size[dim++] = 0;
  shape->dim = dim;
}

bool TH_isContiguous(const THTensor *x) {
  int64_t expected = 1;
  bool contiguous = true;
  for (int d = x->dim - 1; d >= 0; d--) {
    contiguous &= x->size[d] == 1 || x->stride[d] == expected;
    expected *= x->size[d];
  }
  return contiguous || expected == 0;
}

bool TH_checkShape(const THShape *shape) {
  if (shape->dim < 0 || shape->dim > TH_MAX_DIMS)
    return TH_fail("a tensor can have up to %d dimensions, not %d", TH_MAX_DIMS, shape->dim);
  int64_t count = 1;
  for (int d = 0; d < shape->dim; d++) {
    if (shape->size[d] < 0) return TH_fail("the size %s is negative", TH_describeShape(shape));
    if (__builtin_mul_overflow(count, TH_max(shape->size[d], 1), &count) || count > MAX_ELEMENTS)
      return TH_fail("the size %s is too large", TH_describeShape(shape));
  }
  return true;
}

bool TH_checkGeometry(const THTensor *x) {
  if (!TH_checkShape(&x->shape)) return false;
  int64_t last = x->offset, reach;
  if (last < 0 || last > MAX_ELEMENTS)
    return TH_fail("the storage offset %" PRId64 " is out of range", last + TH_INDEX_BASE);
  for (int d = 0; d < x->dim; d++) {
    if (x->stride[d] < 0 || x->stride[d] > MAX_ELEMENTS ||
        __builtin_mul_overflow(TH_max(x->size[d] - 1, 0), x->stride[d], &reach) ||
        reach > MAX_ELEMENTS - last)
      return TH_fail("the stride %" PRId64 " is out of range", x->stride[d]);
    last += reach;
  }
  return true;
}

bool TH_checkDim(const THTensor *x, int *dim) {
  if (*dim < -x->dim || *dim >= x->dim)
    return TH_fail("%s has no dimension %d", TH_describe(x), *dim + (*dim < 0 ? 0 : TH_INDEX_BASE));
  if (*dim < 0) *dim += x->dim;
  return true;
}

static bool refuseMix(const THTensor *x, const THTensor *y) {
  return TH_fail("cannot mix %s with %s", TH_describeType(x), TH_describeType(y));
}

bool TH_checkSameType(const THTensor *x, const THTensor *y) {
  return !y || (x->dtype == y->dtype && x->device == y->device) || refuseMix(x, y);
}

bool TH_checkSameDevice(const THTensor *x, const THTensor *y) {
  return x->device == y->device || refuseMix(x, y);
}

void TH_setContiguousStrides(THTensor *x) {
  int64_t stride = 1;
  for (int d = x->dim - 1; d >= 0; d--) {
    x->stride[d] = stride;
    stride *= TH_max(x->size[d], 1);
  }
}

bool TH_declare(THTensor *x, THDtype dtype, const THShape *shape) {
  if (!TH_checkShape(shape)) return false;
  x->dtype = dtype;
  x->shape = *shape;
  TH_setContiguousStrides(x);
  return true;
}

/* Lists x's dimensions by rising stride. Ties go to the later dimension, as in a contiguous x. */
static void orderByStride(const THTensor *x, int *order) {
  for (int n = 0; n < x->dim; n++) {
    int d = x->dim - 1 - n, at = n;
    for (; at > 0 && x->stride[order[at - 1]] > x->stride[d]; at--) order[at] = order[at - 1];
    order[at] = d;
  }
}

bool TH_declareLike(THTensor *x, THDtype dtype, const THShape *shape, const THTensor *model) {
  if (TH_isContiguous(model) || TH_extent(model) != TH_count(model))
    return TH_declare(x, dtype, shape);
  return TH_declareInOrder(x, dtype, shape, model);
}

bool TH_declareInOrder(THTensor *x, THDtype dtype, const THShape *shape, const THTensor *model) {
  if (!TH_declare(x, dtype, shape)) return false;
  if (TH_isContiguous(model) || TH_mayRepeat(model)) return true;
  int order[TH_MAX_DIMS] = {0};
  orderByStride(model, order);
  int64_t stride = 1;
  for (int n = 0; n < x->dim; n++) {
    x->stride[order[n]] = stride;
    stride *= TH_max(x->size[order[n]], 1);
  }
  return true;
}

bool TH_declareChannelsLast(THTensor *x, THDtype dtype, const THShape *shape) {
  if (!TH_declare(x, dtype, shape)) return false;
  x->stride[1] = 1;
  for (int d = 2; d < x->dim; d++) x->stride[d] *= TH_max(x->size[1], 1);
  return true;
}

bool TH_isChannelsLast(const THTensor *x) {
  if (x->dim < 3 || x->stride[1] != 1 || TH_isContiguous(x)) return false;
  THTensor model = {0};
  return TH_declareChannelsLast(&model, x->dtype, &x->shape) && TH_sameLayout(x, &model);
}

void TH_copyGeometry(THTensor *x, const THTensor *source) {
  x->offset = source->offset;
  x->dim = source->dim;
  for (int d = 0; d < source->dim; d++) {
    x->size[d] = source->size[d];
    x->stride[d] = source->stride[d];
  }
}

bool TH_sameLayout(const THTensor *a, const THTensor *b) {
  if (a->dim != b->dim) return false;
  for (int d = 0; d < a->dim; d++)
    if (a->size[d] != b->size[d] || (a->size[d] > 1 && a->stride[d] != b->stride[d])) return false;
  return true;
}

bool TH_mayRepeat(const THTensor *x) {
  if (TH_isContiguous(x)) return false;
  int order[TH_MAX_DIMS];
  orderByStride(x, order);
  int64_t extent = 1;
  for (int n = 0; n < x->dim; n++) {
    int d = order[n];
    if (x->size[d] > 1 && x->stride[d] < extent) return true;
    extent += (x->size[d] - 1) * x->stride[d];
  }
  return false;
}

bool TH_isDense(const THTensor *x) { return TH_extent(x) == TH_count(x) && !TH_mayRepeat(x); }

bool TH_expandsTo(const THShape *shape, const THShape *target) {
  int added = target->dim - shape->dim;
  if (added < 0) return false;
  for (int d = 0; d < shape->dim; d++)
    if (shape->size[d] != 1 && shape->size[d] != target->size[d + added]) return false;
  return true;
}

bool TH_broadcast(THShape *shape, const THShape *other) {
  THShape both = shape->dim >= other->dim ? *shape : *other;
  const THShape *shorter = shape->dim >= other->dim ? other : shape;
  for (int d = 0, added = both.dim - shorter->dim; d < shorter->dim; d++)
    if (both.size[d + added] == 1) both.size[d + added] = shorter->size[d];
  if (!TH_expandsTo(shorter, &both)) return false;
  *shape = both;
  return true;
}

int64_t TH_addressOf(const THTensor *x) {
  if (!x->storage) return 0;
  int64_t start = x->storage->global ? x->storage->global->address : (intptr_t)x->storage->data;
  return start ? start + (x->offset << TH_dtypeShift(x->dtype)) : 0;
}

THOverlap TH_overlap(const THTensor *a, const THTensor *b) {
  if (!TH_addressOf(a) || !TH_addressOf(b)) return TH_APART;
  int64_t startA = TH_addressOf(a), endA = startA + (TH_extent(a) << TH_dtypeShift(a->dtype));
  int64_t startB = TH_addressOf(b), endB = startB + (TH_extent(b) << TH_dtypeShift(b->dtype));
  if (endA <= startB || endB <= startA || startA == endA || startB == endB) return TH_APART;
  bool same = startA == startB && a->dtype == b->dtype && TH_sameLayout(a, b);
  return same ? TH_COINCIDENT : TH_ENTANGLED;
}
