/* Tensors as Torch7's C code has them: at a fixed address, and with a count of references.
 *
 * A header lives inside a Lua userdata, which may be collected while C still wants the tensor, or
 * be made only after C has begun to use it. So C gets a handle. That points to the header in the
 * userdata while there is one, and holds the header itself while there is none. */
#pragma once

#include <lua.h>

#include "TH/random.h"
#include "TH/tensor.h"

typedef struct TH7Handle {
  /* The fields of include/TH/THTypes.h. The arrays are the header's own. */
  int64_t *size, *stride;
  int nDimension;
  THStorage *storage;
  ptrdiff_t storageOffset;
  int refcount;

  struct TH7Handle *self; /* by which to tell a handle from what a rock took for one */
  THTensor *header;
  const void *thread;    /* that of the userdata */
  ptrdiff_t shownOffset; /* by which to tell that C has changed `storageOffset` */
  THTensor own;
} TH7Handle;

/* What a tensor's userdata holds. It has one reference to its handle, if it has one. */
typedef struct TH7Userdata {
  THTensor header;
  TH7Handle *handle;
} TH7Userdata;

/* A blank tensor with one reference, or NULL if there is no memory. */
TH_API TH7Handle *TH7_new(THDtype dtype);
TH_API void *TH7_retain(TH7Handle *handle);
TH_API void TH7_release(TH7Handle *handle);

/* The handle of the tensor at this index of the stack. */
TH_API TH7Handle *TH7_handleOf(lua_State *L, int index);

/* Pushes the handle's tensor, and takes over a reference. While another thread has that tensor,
 * this one gets a view of the same elements. */
TH_API void TH7_push(lua_State *L, TH7Handle *handle);

/* For the finaliser of a userdata that has a handle. */
TH_API void TH7_detach(TH7Userdata *userdata);

/* Brings the fields up to date, before C uses them and the elements. On failure TH has an error. */
TH_API bool TH7_show(TH7Handle *handle);
TH_API bool TH7_showStorage(THStorage *storage);

/* To Torch7 an empty tensor has no dimensions, and a scalar has one. */
TH_API int TH7_dimensions(const THTensor *x);

TH_API THTensor *TH7_header(TH7Handle *handle);

/* What setting the field meant in Torch7: the tensor takes over a reference to `storage`, and the
 * caller its reference to the earlier one. */
TH_API void TH7_replaceStorage(TH7Handle *handle, THStorage *storage);

/* Notes the Lua state that is running, in which THError will raise its error. */
TH_API void TH7_enter(lua_State *L);

/* `torch._gen`, which stands for the thread's generator. */
TH_API extern _Thread_local THGenerator *TH7_standInGenerator;
