/* A module that uses Torch7's C interface in each of the ways that rocks do. */
#include "TH.h"
#include "luaT.h"

#define TENSOR TH_CONCAT_STRING_3(torch., Real, Tensor)
#define typed(name) TH_CONCAT_3(compiled_, Real, name)

#include "generic/typed.c"
/* That defined the name of the file for this. */
#include "THGenerateAllTypes.h"

static THFloatTensor *kept;

/* keep([x]): holds on to x, and returns what it held before. */
static int keep(lua_State *L) {
  THFloatTensor *earlier = kept;
  kept = luaT_toudata(L, 1, "torch.FloatTensor");
  if (kept) THFloatTensor_retain(kept);
  luaT_pushudata(L, earlier, "torch.FloatTensor");
  return 1;
}

static int released;

static void release(void *context, void *data) {
  ++*(int *)context;
  THFree(data);
}

/* bytes(text): a storage over memory of the module's, and how many of those have been released. */
static int bytes(lua_State *L) {
  static THAllocator allocator = {NULL, NULL, release};
  size_t length;
  const char *text = luaL_checklstring(L, 1, &length);
  char *data = memcpy(THAlloc(length), text, length);
  luaT_pushudata(L, THCharStorage_newWithDataAndAllocator(data, length, &allocator, &released),
                 "torch.CharStorage");
  lua_pushinteger(L, released);
  return 2;
}

static int draw(lua_State *L) {
  lua_pushnumber(L, THRandom_uniform(luaT_checkudata(L, 1, "torch.Generator"), 0, 1));
  return 1;
}

static int newBox(lua_State *L) {
  double value = luaL_checknumber(L, 1), *box = luaT_alloc(L, sizeof *box);
  *box = value;
  luaT_pushudata(L, box, "compiled.Box");
  return 1;
}

static int freeBox(lua_State *L) {
  luaT_free(L, luaT_checkudata(L, 1, "compiled.Box"));
  return 0;
}

static int openBox(lua_State *L) {
  lua_pushnumber(L, *(double *)luaT_checkudata(L, 1, "compiled.Box"));
  return 1;
}

/* For the FFI. */
void compiled_grow(THDoubleTensor *x) {
  THDoubleTensor_resize1d(x, x->nDimension == 0 ? 1 : x->size[0] + 1);
  THTensor_fastSet1d(x, x->size[0] - 1, 7);
}

int luaopen_libcompiled(lua_State *L) {
  compiled_Floatregister(L), compiled_Doubleregister(L), compiled_Byteregister(L);
  compiled_Charregister(L), compiled_Shortregister(L), compiled_Intregister(L);
  compiled_Longregister(L);
  lua_newtable(L);
  luaT_setfuncs(L, (luaL_Reg[]){{"keep", keep}, {"bytes", bytes}, {"draw", draw}, {NULL, NULL}}, 0);
  luaT_newlocalmetatable(L, "compiled.Box", NULL, newBox, freeBox, NULL, -1);
  luaT_setfuncs(L, (luaL_Reg[]){{"open", openBox}, {NULL, NULL}}, 0);
  lua_pop(L, 1);
  return 1;
}
