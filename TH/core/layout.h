/* Geometry and its checks. Whether sizes fit, whether a view lies inside its storage and whether
 * two tensors share memory is decided here, for every op. */
#pragma once

#include <inttypes.h>

#include "core/dtype.h"
#include "core/error.h"

static inline int64_t TH_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t TH_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t TH_ceilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

/* The product of the sizes of dimensions [from, to). */
static inline int64_t TH_product(const THShape *shape, int from, int to) {
  int64_t product = 1;
  for (int d = from; d < to; d++) product *= shape->size[d];
  return product;
}

/* How many elements of its storage x spans, from its first to its last. */
static inline int64_t TH_extent(const THTensor *x) {
  int64_t extent = 1;
  for (int d = 0; d < x->dim; d++) {
    if (x->size[d] == 0) return 0;
    extent += (x->size[d] - 1) * x->stride[d];
  }
  return extent;
}

/* TH_data for a tensor that is known to have a storage. */
static inline char *TH_bytes(const THTensor *x) {
  return (char *)x->storage->data + (x->offset << TH_dtypeShift(x->dtype));
}

/* Refuses a negative size, too many dimensions, and more elements than 64 bits can address. */
bool TH_checkShape(const THShape *shape);

/* Refuses, besides, a negative offset or stride and a last element that 64 bits cannot address. */
bool TH_checkGeometry(const THTensor *x);

/* Checks that x has the dimension *dim, and makes a negative one count from the start. */
bool TH_checkDim(const THTensor *x, int *dim);

/* Checks that y, if there is one, has the type and the device of x. */
bool TH_checkSameType(const THTensor *x, const THTensor *y);
bool TH_checkSameDevice(const THTensor *x, const THTensor *y);

/* Gives a header without a storage its type, its shape and contiguous strides. */
bool TH_declare(THTensor *x, THDtype dtype, const THShape *shape);

/* The same, but the dimensions lie in memory in the order of `model`'s, which has as many. */
bool TH_declareLike(THTensor *x, THDtype dtype, const THShape *shape, const THTensor *model);

/* Likewise, also if the model has gaps, which TH_declareLike takes for having no order. */
bool TH_declareInOrder(THTensor *x, THDtype dtype, const THShape *shape, const THTensor *model);

/* The same, but dimension 1 lies innermost. The shape has two dimensions or more. */
bool TH_declareChannelsLast(THTensor *x, THDtype dtype, const THShape *shape);

/* Whether x is not contiguous, but would be with dimension 1 moved to the end. It has three
 * dimensions or more. */
TH_API bool TH_isChannelsLast(const THTensor *x);

void TH_setContiguousStrides(THTensor *x);

/* Copies the offset, the shape and the strides. */
void TH_copyGeometry(THTensor *x, const THTensor *source);

/* Whether a and b have one shape and step through memory alike. */
TH_API bool TH_sameLayout(const THTensor *a, const THTensor *b);

/* Whether x covers its extent with no gaps or repeats: it is contiguous under some permutation. */
TH_API bool TH_isDense(const THTensor *x);

/* Whether `shape` can be expanded to `target`. */
bool TH_expandsTo(const THShape *shape, const THShape *target);

/* Grows `shape` so that `other` expands to it too. Returns false, with no error, if none does. */
bool TH_broadcast(THShape *shape, const THShape *other);

typedef enum THOverlap {
  TH_APART,
  TH_COINCIDENT, /* element for element the same memory */
  TH_ENTANGLED   /* anything else, or too hard to tell */
} THOverlap;

TH_API THOverlap TH_overlap(const THTensor *a, const THTensor *b);
