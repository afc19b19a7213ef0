#include "module.h"

#include <sodium.h>

__attribute__((visibility("default"))) int luaopen_th_kernel_native(lua_State *L) {
  if (sodium_init() < 0) return luaL_error(L, "libsodium cannot start");
  lua_newtable(L);
  luaL_setfuncs(L, digestFunctions, 0);
  luaL_setfuncs(L, linkFunctions, 0);
  luaL_setfuncs(L, processFunctions, 0);
  luaL_setfuncs(L, socketFunctions, 0);
  return 1;
}
