/* The tensors and storages of each element type. */
#ifndef TH7_TYPES_H
#define TH7_TYPES_H

typedef struct THGenerator THGenerator;

typedef struct THHalf {
  unsigned short x;
} THHalf;

typedef struct THAllocator {
  void *(*malloc)(void *context, ptrdiff_t bytes);
  void *(*realloc)(void *context, void *data, ptrdiff_t bytes);
  void (*free)(void *context, void *data);
} THAllocator;

enum { TH_STORAGE_REFCOUNTED = 1, TH_STORAGE_RESIZABLE = 2, TH_STORAGE_FREEMEM = 4 };

/* Both structs go on beyond these fields, so only the library can make one. */
#define TH_DECLARE_TYPES(Real, real) \
  typedef struct TH##Real##Storage { \
    real *data;                      \
    ptrdiff_t size;                  \
  } TH##Real##Storage;               \
  typedef struct TH##Real##Tensor {  \
    long *size;                      \
    long *stride;                    \
    int nDimension;                  \
    TH##Real##Storage *storage;      \
    ptrdiff_t storageOffset;         \
    int refcount;                    \
  } TH##Real##Tensor;

TH_DECLARE_TYPES(Byte, unsigned char)
TH_DECLARE_TYPES(Char, char)
TH_DECLARE_TYPES(Short, short)
TH_DECLARE_TYPES(Int, int)
TH_DECLARE_TYPES(Long, long)
TH_DECLARE_TYPES(Float, float)
TH_DECLARE_TYPES(Double, double)
TH_DECLARE_TYPES(Half, THHalf)

#endif
