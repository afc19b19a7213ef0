#include "handle.h"

#include <lauxlib.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* Guards where each handle's header is. */
static pthread_mutex_t moving = PTHREAD_MUTEX_INITIALIZER;

static _Thread_local char thisThread;

static void point(TH7Handle *handle, THTensor *header) {
  handle->header = header;
  handle->size = header->size;
  handle->stride = header->stride;
  handle->thread = header == &handle->own ? NULL : &thisThread;
}

TH7Handle *TH7_new(THDtype dtype) {
  TH7Handle *handle = calloc(1, sizeof *handle);
  if (!handle) return NULL;
  handle->refcount = 1;
  handle->self = handle;
  TH_init(&handle->own, dtype, TH_CPU);
  point(handle, &handle->own);
  return handle;
}

void *TH7_retain(TH7Handle *handle) {
  if (handle) __atomic_fetch_add(&handle->refcount, 1, __ATOMIC_RELAXED);
  return handle;
}

void TH7_release(TH7Handle *handle) {
  if (!handle || __atomic_sub_fetch(&handle->refcount, 1, __ATOMIC_ACQ_REL) > 0) return;
  TH_clear(&handle->own);
  free(handle);
}

void TH7_detach(TH7Userdata *userdata) {
  TH7Handle *handle = userdata->handle;
  pthread_mutex_lock(&moving);
  TH_aliasDetached(&handle->own, &userdata->header);
  point(handle, &handle->own);
  pthread_mutex_unlock(&moving);
  userdata->handle = NULL;
  TH7_release(handle);
}

/* Pushes the weak table of this state's userdata, by the addresses of their handles. */
static void pushKnown(lua_State *L) {
  if (!luaL_newmetatable(L, "torch7.tensors")) return;
  lua_pushliteral(L, "v");
  lua_setfield(L, -2, "__mode");
  lua_pushvalue(L, -1);
  lua_setmetatable(L, -2);
}

/* Enters in it the userdata on top of the stack. */
static void remember(lua_State *L, TH7Handle *handle) {
  pushKnown(L);
  lua_pushlightuserdata(L, handle);
  lua_pushvalue(L, -3);
  lua_rawset(L, -3);
  lua_pop(L, 1);
}

/* Pushes the handle's userdata, if this state has it. */
static bool recall(lua_State *L, TH7Handle *handle) {
  pushKnown(L);
  lua_pushlightuserdata(L, handle);
  lua_rawget(L, -2);
  lua_remove(L, -2);
  TH7Userdata *userdata = lua_touserdata(L, -1);
  if (userdata && userdata->handle == handle) return true;
  lua_pop(L, 1);
  return false;
}

TH7Handle *TH7_handleOf(lua_State *L, int index) {
  TH7Userdata *userdata = lua_touserdata(L, index);
  if (userdata->handle) return userdata->handle;
  TH7Handle *handle = TH7_new(userdata->header.dtype);
  if (!handle) return luaL_error(L, "not enough memory"), NULL;
  point(handle, &userdata->header);
  userdata->handle = handle;
  lua_pushvalue(L, index);
  remember(L, handle);
  lua_pop(L, 1);
  return handle;
}

/* Gives a blank userdata the handle's tensor. Returns whether it has the handle too. */
static bool fill(TH7Userdata *userdata, TH7Handle *handle) {
  pthread_mutex_lock(&moving);
  THTensor *earlier = handle->header;
  bool isFree = earlier == &handle->own;
  /* A userdata of this thread's that is not known any more is waiting for its finaliser. */
  bool isOrphan = handle->thread == &thisThread;
  if (isFree) {
    userdata->header = handle->own;
    TH_init(&handle->own, earlier->dtype, TH_CPU);
  } else {
    TH_aliasDetached(&userdata->header, earlier);
  }
  if (isOrphan) ((TH7Userdata *)earlier)->handle = NULL;
  if (isFree || isOrphan) {
    point(handle, &userdata->header);
    userdata->handle = isFree ? TH7_retain(handle) : handle;
  }
  pthread_mutex_unlock(&moving);
  return userdata->handle;
}

/* Pushes the class of the handle's tensor, or raises an error if this state has none. */
static void pushClass(lua_State *L, TH7Handle *handle) {
  char name[32];
  pthread_mutex_lock(&moving);
  snprintf(name, sizeof name, "torch.%sTensor",
           TH_typeName(handle->header->dtype, handle->header->device));
  pthread_mutex_unlock(&moving);
  luaL_getmetatable(L, name);
  if (!lua_isnil(L, -1)) return;
  TH7_release(handle);
  luaL_error(L, "this thread has no %s; require 'cutorch' in it first", name);
  __builtin_unreachable();
}

void TH7_push(lua_State *L, TH7Handle *handle) {
  luaL_checkstack(L, 4, NULL);
  if (recall(L, handle)) {
    /* Some rocks push an argument back without retaining it. The last reference is Lua's. */
    if (__atomic_load_n(&handle->refcount, __ATOMIC_ACQUIRE) == 1) return;
  } else {
    TH7Userdata *userdata = lua_newuserdata(L, sizeof *userdata);
    TH_init(&userdata->header, TH_BYTE, TH_CPU);
    userdata->handle = NULL;
    pushClass(L, handle);
    lua_setmetatable(L, -2);
    if (fill(userdata, handle)) remember(L, handle);
  }
  TH7_release(handle);
}

/* C may write through a pointer, so a loader's worker first gets its own copy of a storage. */
bool TH7_showStorage(THStorage *storage) {
  if (TH_isLent(storage) && !TH_beginStorageWrite(storage)) return false;
  __atomic_store_n(&storage->exposed, true, __ATOMIC_RELAXED);
  return true;
}

bool TH7_show(TH7Handle *handle) {
  THTensor *x = handle->header;
  if (!TH_readable(x) || (x->storage && !TH7_showStorage(x->storage))) return false;
  if (x->dim == 0) x->size[0] = x->stride[0] = 1;
  handle->nDimension = TH7_dimensions(x);
  handle->storage = x->storage;
  handle->storageOffset = handle->shownOffset = x->offset;
  return true;
}

int TH7_dimensions(const THTensor *x) {
  return x->dim == 0 ? 1 : x->dim == 1 && x->size[0] == 0 ? 0 : x->dim;
}

THTensor *TH7_header(TH7Handle *handle) { return handle->header; }

void TH7_replaceStorage(TH7Handle *handle, THStorage *storage) {
  THTensor replacement = *handle->header;
  TH_retainStorage(replacement.storage);
  handle->storage = replacement.storage = storage;
  TH_aliasDetached(handle->header, &replacement);
  TH_releaseStorage(storage);
}
