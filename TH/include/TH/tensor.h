/* Tensors: small headers that describe a strided view of a storage.
 *
 * A header is a value that lives wherever its owner puts it: in a scope, in a Lua userdata or on
 * the stack. It holds counted references, so it starts with TH_init and ends with TH_clear. */
#pragma once

#include "TH/storage.h"

typedef struct THShape {
  int dim;
  int64_t size[TH_MAX_DIMS];
} THShape;

/* A dimension, a position along one, and a list of dimensions. They count from 0, and so have names
 * by which a binding knows to convert them. */
typedef int THDim;
typedef int64_t THPosition;
typedef THShape THDimList;

/* TH_SHAPE(2, 3) points to that shape until the end of the enclosing block: in C++, statement. */
#ifdef __cplusplus
template <typename... Sizes>
THShape TH_shapeFrom(Sizes... sizes) {
  return {sizeof...(sizes), {static_cast<int64_t>(sizes)...}};
}
#define TH_SHAPE(...) (&static_cast<const THShape &>(TH_shapeFrom(__VA_ARGS__)))
#define TH_SCALAR_SHAPE TH_SHAPE()
#else
#define TH_SHAPE(...) \
  (&(THShape){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})
#define TH_SCALAR_SHAPE (&(THShape){.dim = 0})
#endif

/* A tensor's place on the autograd tape. The library's own; see autograd/tape.h. */
typedef struct THTrace {
  struct THNode *node;
  uint32_t epoch;
  uint16_t output;
  uint8_t role;
} THTrace;

/* A tensor of no dimensions is a scalar. A blank one has the shape {0} and no storage. */
typedef struct THTensor {
  THStorage *storage;
  int64_t offset; /* in elements, like the strides, and never negative */
  THDtype dtype;
  THDevice device;
  THTrace trace;
  union {
    THShape shape;
    struct {
      int dim;
      int64_t size[TH_MAX_DIMS];
    };
  };
  int64_t stride[TH_MAX_DIMS];
} THTensor;

typedef struct THScope THScope;

/* Makes raw memory a blank tensor. */
TH_API void TH_init(THTensor *x, THDtype dtype, THDevice device);

/* Drops x's references and leaves it blank. */
TH_API void TH_clear(THTensor *x);

/* Makes x view what `source` views, as any type and off the tape. It cannot fail, and needs no
 * scope, so a finaliser may call it. */
TH_API void TH_aliasDetached(THTensor *x, const THTensor *source);

TH_API int64_t TH_count(const THTensor *x);
TH_API bool TH_isContiguous(const THTensor *x);
TH_API bool TH_sameShape(const THShape *a, const THShape *b);

/* Whether two of x's elements may be one in memory, as in an expanded or an unfolded tensor. */
TH_API bool TH_mayRepeat(const THTensor *x);

/* Reads sizes as Torch7 does: they end at the first 0, and with none left the shape is {0}. */
TH_API void TH_trimSizes(THShape *shape);

/* Whether a and b are the same view of the same storage. */
TH_API bool TH_isSetTo(const THTensor *a, const THTensor *b);

/* The next three change what x views. A leaf of the tape stays a leaf, and any other tracked tensor
 * is refused. On failure x is unchanged. */

/* Makes x view what `source` views. */
TH_API bool TH_set(THScope *s, THTensor *x, THTensor *source);

/* Makes x view `storage`, which grows if it has to. A negative stride, or a NULL `stride`, stands
 * for the contiguous one. */
TH_API bool TH_setStorage(THScope *s, THTensor *x, THStorage *storage, int64_t offset,
                          const THShape *shape, const int64_t *stride);

/* Does nothing if x has this shape. Otherwise x becomes contiguous at the same offset. */
TH_API bool TH_resize(THScope *s, THTensor *x, const THShape *shape);

/* TH_set for a source of any type and device, which x takes on. A leaf's accumulator must follow.
 */
TH_API bool TH_become(THScope *s, THTensor *x, THTensor *source);

/* Checks that x lies inside its storage and has been computed, so that TH_data may be read. */
TH_API bool TH_readable(const THTensor *x);

/* The same, before the caller writes to x's elements itself. A tracked x is refused. */
TH_API bool TH_writable(THScope *s, THTensor *x);

/* The address of x's first element, or NULL if it has no storage. */
TH_API void *TH_data(const THTensor *x);

/* The same as a number, by which overlaps are told: two storages may view the same memory. A global
 * tensor has a negative one, which no memory has. */
TH_API int64_t TH_addressOf(const THTensor *x);

/* The value of a tensor of one element, on any device. NaN on failure. */
TH_API double TH_item(const THTensor *x);

/* Shortcuts to element i of an untracked vector on the CPU. In any other case they give NaN and
 * false and raise no error: the caller then goes through TH_select, which says what is wrong. */
TH_API double TH_tryGet(THScope *s, const THTensor *x, int64_t i);
TH_API bool TH_trySet(THScope *s, THTensor *x, int64_t i, double value);
