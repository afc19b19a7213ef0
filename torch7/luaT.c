#include "include/luaT.h"

#include <stdlib.h>
#include <string.h>

#include "handle.h"

/* Of include/TH/TH.h, which would take the names THTensor and THStorage for macros. */
void *THRealloc(void *data, ptrdiff_t bytes);

/* ---- Classes ---- */

static void pushFunction(lua_State *L, const char *module, const char *name) {
  lua_getglobal(L, "require");
  lua_pushstring(L, module);
  lua_call(L, 1, 1);
  lua_getfield(L, -1, name);
  lua_remove(L, -2);
}

static void pushOptional(lua_State *L, lua_CFunction function) {
  function ? lua_pushcfunction(L, function) : lua_pushnil(L);
}

static int absolute(lua_State *L, int index) {
  return index < 0 && index > LUA_REGISTRYINDEX ? lua_gettop(L) + 1 + index : index;
}

const char *luaT_newlocalmetatable(lua_State *L, const char *name, const char *parent,
                                   lua_CFunction constructor, lua_CFunction destructor,
                                   lua_CFunction factory, int home) {
  home = absolute(L, home);
  pushFunction(L, "torch", "newmetatable");
  lua_pushstring(L, name);
  lua_pushstring(L, parent);
  pushOptional(L, constructor);
  pushOptional(L, destructor);
  pushOptional(L, factory);
  home ? lua_pushvalue(L, home) : lua_pushnil(L);
  lua_call(L, 6, 1);
  return luaT_typenameid(L, name);
}

const char *luaT_newmetatable(lua_State *L, const char *name, const char *parent,
                              lua_CFunction constructor, lua_CFunction destructor,
                              lua_CFunction factory) {
  return luaT_newlocalmetatable(L, name, parent, constructor, destructor, factory, 0);
}

int luaT_pushmetatable(lua_State *L, const char *name) {
  luaL_getmetatable(L, name);
  if (!lua_isnil(L, -1)) return 1;
  lua_pop(L, 1);
  return 0;
}

/* Pops a class, and gives its name. */
static const char *popName(lua_State *L) {
  lua_rawget(L, LUA_REGISTRYINDEX);
  const char *name = lua_tostring(L, -1);
  lua_pop(L, 1);
  return name;
}

const char *luaT_typenameid(lua_State *L, const char *name) {
  return luaT_pushmetatable(L, name) ? popName(L) : NULL;
}

const char *luaT_checktypename2id(lua_State *L, const char *name) {
  const char *id = luaT_typenameid(L, name);
  if (!id) luaL_error(L, "%s is not a class", name);
  return id;
}

const char *luaT_typename(lua_State *L, int index) {
  return lua_getmetatable(L, index) ? popName(L) : NULL;
}

void luaT_setfuncs(lua_State *L, const luaL_Reg *functions, int upvalues) {
  luaL_openlib(L, NULL, functions, upvalues);
}

void luaT_registeratname(lua_State *L, const luaL_Reg *functions, const char *name) {
  luaL_findtable(L, -1, name, 0);
  luaT_setfuncs(L, functions, 0);
  lua_pop(L, 1);
}

/* ---- Objects ---- */

typedef enum { TENSOR, STORAGE, GENERATOR, OTHER } Kind;

/* Asks the binding what the userdata of the class on top of the stack hold. */
static Kind kindOfClass(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, "torch7.kinds");
  lua_pushvalue(L, -2);
  lua_rawget(L, -2);
  const char *kind = lua_tostring(L, -1);
  lua_pop(L, 2);
  if (!kind) return OTHER;
  return !strcmp(kind, "tensor") ? TENSOR : !strcmp(kind, "storage") ? STORAGE : GENERATOR;
}

void luaT_pushudata(lua_State *L, void *object, const char *name) {
  TH7_enter(L);
  if (!object) return lua_pushnil(L);
  if (!luaT_pushmetatable(L, name)) luaL_error(L, "%s is not a class", name);
  Kind kind = kindOfClass(L);
  if (kind == TENSOR) {
    if (((TH7Handle *)object)->self != object)
      luaL_error(L, "this is no %s: C must take a tensor's address with luaT_toudata", name);
    lua_pop(L, 1);
    return TH7_push(L, object);
  }
  if (kind == GENERATOR) luaL_error(L, "a generator cannot go from C to Lua");
  pushFunction(L, "torch.internal.classes", "instantiate");
  *(void **)lua_newuserdata(L, sizeof object) = object;
  lua_pushvalue(L, -3);
  lua_call(L, 2, 1);
  lua_remove(L, -2);
}

/* Pushes the named class, if it is the value's or an ancestor of that. */
static bool pushAncestor(lua_State *L, int index, const char *name) {
  int top = lua_gettop(L);
  if (lua_getmetatable(L, index) && luaT_pushmetatable(L, name)) {
    while (!lua_rawequal(L, -1, -2) && lua_getmetatable(L, -2)) lua_replace(L, -3);
    if (lua_rawequal(L, -1, -2)) return lua_pop(L, 1), true;
  }
  lua_settop(L, top);
  return false;
}

void *luaT_toudata(lua_State *L, int index, const char *name) {
  TH7_enter(L);
  if (lua_type(L, index) != LUA_TUSERDATA || !pushAncestor(L, index, name)) return NULL;
  Kind kind = kindOfClass(L);
  lua_pop(L, 1);
  void *payload = lua_touserdata(L, index);
  if (kind == GENERATOR) return payload;
  if (kind != TENSOR && lua_objlen(L, index) < sizeof(void *)) return NULL;
  void *object = kind == TENSOR ? TH7_handleOf(L, index) : *(void **)payload;
  if (object && kind != OTHER && !(kind == TENSOR ? TH7_show(object) : TH7_showStorage(object)))
    luaL_error(L, "%s", TH_takeError());
  return object;
}

int luaT_isudata(lua_State *L, int index, const char *name) {
  return luaT_toudata(L, index, name) != NULL;
}

void *luaT_checkudata(lua_State *L, int index, const char *name) {
  void *object = luaT_toudata(L, index, name);
  if (!object) luaT_typerror(L, index, name);
  return object;
}

/* ---- Arguments ---- */

static const char *describe(lua_State *L, int index) {
  const char *name = luaT_typename(L, index);
  return name ? name : luaL_typename(L, index);
}

int luaT_typerror(lua_State *L, int index, const char *expected) {
  const char *message = lua_pushfstring(L, "%s expected, got %s", expected, describe(L, index));
  return luaL_argerror(L, index, message);
}

static void checkField(lua_State *L, bool fits, int index, const char *key, const char *expected) {
  if (!fits)
    luaL_error(L, "bad argument #%d (its field %s must be a %s, not a %s)", index, key, expected,
               describe(L, -1));
}

static void pushField(lua_State *L, int index, const char *key) {
  luaL_checkstack(L, LUA_MINSTACK, key);
  lua_getfield(L, index, key);
}

void *luaT_getfieldcheckudata(lua_State *L, int index, const char *key, const char *name) {
  pushField(L, index, key);
  void *object = luaT_toudata(L, -1, name);
  checkField(L, object, index, key, name);
  return object;
}

double luaT_getfieldchecknumber(lua_State *L, int index, const char *key) {
  pushField(L, index, key);
  checkField(L, lua_isnumber(L, -1), index, key, "number");
  return lua_tonumber(L, -1);
}

int luaT_getfieldcheckint(lua_State *L, int index, const char *key) {
  return (int)luaT_getfieldchecknumber(L, index, key);
}

const char *luaT_getfieldcheckstring(lua_State *L, int index, const char *key) {
  pushField(L, index, key);
  checkField(L, lua_isstring(L, -1), index, key, "string");
  return lua_tostring(L, -1);
}

int luaT_getfieldcheckboolean(lua_State *L, int index, const char *key) {
  pushField(L, index, key);
  checkField(L, lua_isboolean(L, -1), index, key, "boolean");
  return lua_toboolean(L, -1);
}

void luaT_getfieldchecktable(lua_State *L, int index, const char *key) {
  pushField(L, index, key);
  checkField(L, lua_istable(L, -1), index, key, "table");
}

int luaT_checkboolean(lua_State *L, int index) {
  if (!lua_isboolean(L, index)) luaT_typerror(L, index, "boolean");
  return lua_toboolean(L, index);
}

int luaT_optboolean(lua_State *L, int index, int otherwise) {
  return lua_isnoneornil(L, index) ? otherwise : luaT_checkboolean(L, index);
}

/* ---- Memory ---- */

void *luaT_alloc(lua_State *L, ptrdiff_t bytes) { return luaT_realloc(L, NULL, bytes); }

void *luaT_realloc(lua_State *L, void *data, ptrdiff_t bytes) {
  TH7_enter(L);
  return THRealloc(data, bytes);
}

void luaT_free(lua_State *L, void *data) {
  (void)L;
  free(data);
}
