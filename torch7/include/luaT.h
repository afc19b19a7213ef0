/* Torch7's way for a module in C to take objects from Lua, and to give it others. */
#ifndef LUAT7_H
#define LUAT7_H

#ifdef __cplusplus
extern "C" {
#endif

#include <lauxlib.h>
#include <lua.h>
#include <stddef.h>

/* Names that Lua 5.1 or Torch7's LuaJIT had, or that Torch7 took from Lua 5.2. */
#ifndef luaL_reg
#define luaL_reg luaL_Reg
#endif
#ifndef luaL_getn
#define luaL_getn(L, i) ((int)lua_objlen(L, i))
#endif
#define lua_pushglobaltable(L) lua_pushvalue(L, LUA_GLOBALSINDEX)
#define lua_setuservalue lua_setfenv
#define lua_getuservalue lua_getfenv

#ifdef __cplusplus
#define LUA_EXTERNC extern "C"
#else
#define LUA_EXTERNC extern
#endif
#define DLL_EXPORT
#define DLL_IMPORT
#define LUAT_API LUA_EXTERNC __attribute__((visibility("default")))

/* ---- Classes ---- */

/* As torch.newmetatable. Both leave the class on the stack, and return its name. */
LUAT_API const char *luaT_newmetatable(lua_State *L, const char *name, const char *parent,
                                       lua_CFunction constructor, lua_CFunction destructor,
                                       lua_CFunction factory);
LUAT_API const char *luaT_newlocalmetatable(lua_State *L, const char *name, const char *parent,
                                            lua_CFunction constructor, lua_CFunction destructor,
                                            lua_CFunction factory, int home);

/* Returns 0, and pushes nothing, if there is no such class. */
LUAT_API int luaT_pushmetatable(lua_State *L, const char *name);

/* The one copy of a class's name, so names can be compared by address. NULL if there is none. */
LUAT_API const char *luaT_typenameid(lua_State *L, const char *name);
LUAT_API const char *luaT_checktypename2id(lua_State *L, const char *name);
LUAT_API const char *luaT_typename(lua_State *L, int index);

/* Adds functions to the table on top of the stack, or to the one in its field `name`. */
LUAT_API void luaT_setfuncs(lua_State *L, const luaL_Reg *functions, int upvalues);
LUAT_API void luaT_registeratname(lua_State *L, const luaL_Reg *functions, const char *name);

/* Torch7's LuaJIT long lacked this, so some rocks define their own as static, and others count on
 * LuaJIT's. C lets only an inline function of this kind be defined again so, and C++ prefers a
 * function to a template. */
#ifndef __cplusplus
extern __inline__ __attribute__((gnu_inline)) void luaL_setfuncs(lua_State *L, const luaL_Reg *list,
                                                                 int upvalues) {
  luaT_setfuncs(L, list, upvalues);
}
#else
#define luaL_setfuncs luaT_ownSetfuncs
extern "C++" {
template <class State>
void luaL_setfuncs(State *L, const luaL_Reg *list, int upvalues) {
  luaT_setfuncs(L, list, upvalues);
}
}
#endif

/* ---- Objects ---- */

/* Lua takes over the caller's reference to a tensor or a storage. NULL becomes nil. */
LUAT_API void luaT_pushudata(lua_State *L, void *object, const char *name);

/* The object, if it is of this class or of one derived from it. */
LUAT_API void *luaT_toudata(lua_State *L, int index, const char *name);
LUAT_API int luaT_isudata(lua_State *L, int index, const char *name);
LUAT_API void *luaT_checkudata(lua_State *L, int index, const char *name);

/* ---- Arguments. Those that read a field leave it on the stack. ---- */

LUAT_API void *luaT_getfieldcheckudata(lua_State *L, int index, const char *key, const char *name);
LUAT_API double luaT_getfieldchecknumber(lua_State *L, int index, const char *key);
LUAT_API int luaT_getfieldcheckint(lua_State *L, int index, const char *key);
LUAT_API const char *luaT_getfieldcheckstring(lua_State *L, int index, const char *key);
LUAT_API int luaT_getfieldcheckboolean(lua_State *L, int index, const char *key);
LUAT_API void luaT_getfieldchecktable(lua_State *L, int index, const char *key);
LUAT_API int luaT_checkboolean(lua_State *L, int index);
LUAT_API int luaT_optboolean(lua_State *L, int index, int otherwise);
LUAT_API int luaT_typerror(lua_State *L, int index, const char *expected);

#define luaT_pushlong lua_pushinteger
#define luaT_pushinteger lua_pushinteger
#define luaT_tolong lua_tointeger
#define luaT_checklong luaL_checkinteger
#define luaT_checkinteger luaL_checkinteger
#define luaT_id luaT_typename
#define luaT_typename2id luaT_typenameid
#define luaT_id2typename(L, id) (id)
#define luaT_pushmetaclass luaT_pushmetatable
#define luaT_registeratid luaT_registeratname

/* ---- Memory ---- */

LUAT_API void *luaT_alloc(lua_State *L, ptrdiff_t bytes);
LUAT_API void *luaT_realloc(lua_State *L, void *data, ptrdiff_t bytes);
LUAT_API void luaT_free(lua_State *L, void *data);

#ifdef __cplusplus
}
#endif

#endif
