/* Raising errors, and describing tensors in their messages. */
#pragma once

#include "TH/tensor.h"

/* Leaves an error with the thread, unless one is waiting: the first failure is the cause. */
TH_API void TH_setError(THStatus status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* `return TH_fail(...)` serves functions that return a pointer and those that return a bool. */
#define TH_fail(...) (TH_setError(TH_INVALID, __VA_ARGS__), NULL)

static inline bool TH_failed(void) { return TH_status() != TH_OK; }

/* Puts "name: " before the waiting message. */
TH_API void TH_blame(const char *name);

/* calloc, raising an error on failure. For bookkeeping: elements come from the allocator. */
void *TH_calloc(size_t count, size_t size);

/* Likewise strdup. */
char *TH_copyText(const char *text);

/* Sees that the list at *items, which holds `count` of the *room that it has, can take one more. */
bool TH_makeRoom(void *items, size_t size, int count, int *room);

/* "2x3" and "a 2x3 FloatTensor". The eight latest texts of a thread stay valid. */
const char *TH_describeShape(const THShape *shape);
TH_API const char *TH_describe(const THTensor *x);

/* Likewise "a torch.FloatTensor", or "a torch.CudaTensor on device 2". */
const char *TH_describeType(const THTensor *x);
