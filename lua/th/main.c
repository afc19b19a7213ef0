/* th: LuaJIT with Moonflow's packages on its path. All else is in the Lua package `th`. */
#include <lauxlib.h>
#include <limits.h>
#include <lua.h>
#include <lualib.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "signals.h"

/* Gets the executable's path and the command line, and returns the exit status. Lua's search paths
 * cannot hold ; or ?, so a folder with those in its name goes by a descriptor. */
static const char startUp[] =
    "local executable = ...\n"
    "local prefix = executable:match('^(.*)/[^/]*/[^/]*$')\n"
    "if prefix:find('[;?]') then\n"
    "  local ffi = require 'ffi'\n"
    "  ffi.cdef [[int moonflow_openPrefix(const char *, int, ...) asm(\"open\");]]\n"
    "  prefix = '/proc/self/fd/' .. ffi.C.moonflow_openPrefix(prefix, 0)\n"
    "end\n"
    "local lua, c = prefix .. '/share/lua/5.1/', prefix .. '/lib/lua/5.1/'\n"
    "package.path = table.concat(\n"
    "  { lua .. '?.lua', lua .. '?/init.lua', lua .. 'th-luajit/?.lua', package.path }, ';')\n"
    "package.cpath = c .. '?.so;' .. package.cpath\n"
    "return require('th').main('" MOONFLOW_VERSION "', ...)\n";

int main(int argc, char **argv) {
  char executable[PATH_MAX] = "";
  if (readlink("/proc/self/exe", executable, sizeof executable - 1) < 0) {
    perror("th: cannot find its own executable");
    return 1;
  }
  lua_State *L = luaL_newstate();
  if (!L || !lua_checkstack(L, argc + 1)) {
    fputs("th: not enough memory\n", stderr);
    return 1;
  }
  luaL_openlibs(L);
  luaL_findtable(L, LUA_GLOBALSINDEX, "package.preload", 1);
  lua_pushcfunction(L, luaopen_th_signals);
  lua_setfield(L, -2, "th.signals");
  lua_pop(L, 1);
  luaL_loadbuffer(L, startUp, strlen(startUp), "=th");
  lua_pushstring(L, executable);
  for (int i = 1; i < argc; i++) lua_pushstring(L, argv[i]);
  int failed = lua_pcall(L, argc, 1, 0);
  if (failed) fprintf(stderr, "th: %s\n", lua_tostring(L, -1));
  int status = failed ? 1 : (int)lua_tointeger(L, -1);
  lua_close(L);
  return status;
}
