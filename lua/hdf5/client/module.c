/* hdf5.native: the open files, for Lua. A function that fails returns nil and the reason. No lock
 * is held while Lua runs, so a finaliser may call any of them. */
#include <lauxlib.h>
#include <stdlib.h>

#include "TH/tensor.h"
#include "client/files.h"

static int refuse(lua_State *L, const Call *call) {
  lua_pushnil(L);
  lua_pushstring(L, call->problem);
  return 2;
}

static int64_t checkHandle(lua_State *L) { return (int64_t)luaL_checknumber(L, 1); }

/* Reads an optional list of numbers, and returns their count. */
static int readList(lua_State *L, int index, int64_t numbers[TH_MAX_DIMS]) {
  int count = lua_istable(L, index) ? (int)lua_objlen(L, index) : 0;
  luaL_argcheck(L, count <= TH_MAX_DIMS, index, "too many dimensions");
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, index, i + 1);
    numbers[i] = (int64_t)lua_tonumber(L, -1);
    lua_pop(L, 1);
  }
  return count;
}

/* setUp(program) */
static int setUp(lua_State *L) {
  setUpFiles(luaL_checkstring(L, 1));
  return 0;
}

/* open(path, mode): a handle. */
static int openHandle(lua_State *L) {
  static const char *const modes[] = {
      [EXISTING] = "r", [EXISTING_OR_NEW] = "a", [REPLACEMENT] = "w", [NEW] = "w-", NULL};
  Call call;
  int64_t handle = openFile(luaL_checkstring(L, 1), luaL_checkoption(L, 2, NULL, modes), &call);
  if (!handle) return refuse(L, &call);
  lua_pushnumber(L, (lua_Number)handle);
  return 1;
}

/* close(handle): true. */
static int closeHandle(lua_State *L) {
  Call call;
  if (!closeFile(checkHandle(L), &call)) return refuse(L, &call);
  lua_pushboolean(L, true);
  return 1;
}

/* abandon(handle) */
static int abandon(lua_State *L) {
  abandonFile(checkHandle(L));
  return 0;
}

/* count(): how many handles are in use. */
static int count(lua_State *L) {
  lua_pushinteger(L, countHandles());
  return 1;
}

static void attach(Call *call, const THTensor *x) {
  int64_t bytes = TH_dtypeSize(x->dtype);
  for (int d = 0; d < x->dim; d++) bytes *= x->size[d];
  call->request.dtype = x->dtype;
  if (call->request.operation == READ) {
    call->answer = TH_data(x);
    call->capacity = bytes;
  } else {
    call->payload = TH_data(x);
    call->request.payload = bytes;
  }
}

/* call(handle, operation, path, [start, size, tensor, chunk, deflate]): the answer as a string. The
 * tensor is contiguous and on the CPU. It is what is written, or else it receives the answer. */
static int callHandle(lua_State *L) {
  static const char *const operations[] = {"describe",  "list",  "check",  "read",
                                           "makeGroup", "write", "append", NULL};
  Call call;
  Operation operation = DESCRIBE + luaL_checkoption(L, 2, NULL, operations);
  if (!prepareCall(&call, operation, luaL_checkstring(L, 3))) return refuse(L, &call);
  readList(L, 4, call.request.box.start);
  call.request.box.rank = readList(L, 5, call.request.box.size);
  const THTensor *x = lua_touserdata(L, 6);
  if (x) attach(&call, x);
  readList(L, 7, call.request.chunk);
  call.request.deflate = (int32_t)lua_tointeger(L, 8);

  bool isText = call.answer == NULL, isDone = callFile(checkHandle(L), &call);
  if (isDone) lua_pushlstring(L, call.answer ? call.answer : "", isText ? call.length : 0);
  if (isText) free(call.answer);
  return isDone ? 1 : refuse(L, &call);
}

TH_API int luaopen_hdf5_native(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"setUp", setUp},     {"open", openHandle}, {"close", closeHandle},
      {"abandon", abandon}, {"count", count},     {"call", callHandle},
      {NULL, NULL}};
  lua_newtable(L);
  luaL_setfuncs(L, functions, 0);
  return 1;
}
