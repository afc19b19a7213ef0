/* Element types, devices and errors: the vocabulary of every other header. */
#pragma once

#ifndef TH_FFI /* set when the headers are preprocessed into declarations for LuaJIT */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#ifdef __cplusplus
#define TH_API extern "C" __attribute__((visibility("default")))
#else
#define TH_API __attribute__((visibility("default")))
#endif
#else
#define TH_API
#endif

/* For bindings, which read them from the declarations: a pointer that may be NULL, and a function
 * that takes and gives tensors but is no op. */
#ifdef TH_FFI
#define TH_OPTIONAL __attribute__((optional))
#define TH_INTERNAL __attribute__((internal))
#else
#define TH_OPTIONAL
#define TH_INTERNAL
#endif

enum {
  TH_MAX_DIMS = 16,
  /* Dimensions and positions passed to functions count from 0. The values that index tensors
   * hold, and the dimensions and positions named in error messages, count from this. */
  TH_INDEX_BASE = 1
};

typedef int32_t THDtype;
enum {
#define TH_DTYPE(ID, ...) TH_##ID,
#include "TH/dtypes.def"
  TH_DTYPE_COUNT
};

/* A type's line of dtypes.def, which says what the fields mean. */
typedef struct THDtypeTraits {
  const char *name, *element, *code;
  int32_t kind;
  THDtype computed;
  int size, digits;
  double least, largest;
} THDtypeTraits;

enum { TH_UNSIGNED, TH_SIGNED, TH_FLOATING };

TH_API const THDtypeTraits *TH_traitsOf(THDtype dtype);

/* "Float", "Long" and so on. */
TH_API const char *TH_dtypeName(THDtype dtype);
TH_API int TH_dtypeSize(THDtype dtype);

/* Whether the type is floating, or the value is one of its integers. */
TH_API bool TH_holds(THDtype dtype, double value);
/* The value that an element of the type has once it is set to `value`. */
TH_API double TH_rounded(THDtype dtype, double value);

/* 0 is the CPU. Accelerators are numbered from 1. */
typedef int32_t THDevice;
enum { TH_CPU, TH_MAX_DEVICES = 65 };

/* The type as the names of classes have it: "Float" on the CPU, else "Cuda", "CudaLong"... */
TH_API const char *TH_typeName(THDtype dtype, THDevice device);

/* A function that fails returns NULL or false, and leaves an error with its thread. While an error
 * is waiting every op fails at once, so a chain of ops needs only one check, at its end. */
typedef int32_t THStatus;
enum { TH_OK, TH_INVALID, TH_OUT_OF_MEMORY };

TH_API THStatus TH_status(void);

/* Clears the thread's error and returns its message, which lasts until the next failure. */
TH_API const char *TH_takeError(void);
