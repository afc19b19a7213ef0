/* What th's LuaJIT adds to the C API: a quick way to find the userdata that have just died. */
#pragma once

#include <lua.h>

/* Does the work of a userdata's finaliser, without Lua. */
typedef void luaJIT_Release(void *payload);

/* The function that may stand in for this finaliser on this userdata, or NULL. */
typedef luaJIT_Release *luaJIT_Claim(lua_CFunction finaliser, void *payload);

/* Releases the claimed userdata that nothing can reach, of those made since the collector last
 * marked the heap. Their finalisers then never run. Returns how many references it looked at, and
 * sets *aged if it has marked the heap itself. */
LUA_API size_t luaJIT_reclaim(lua_State *L, luaJIT_Claim *claim, int *aged);
