/* The module `th.signals`: the part of Ctrl-C that has to be a signal handler. */
#pragma once

#include <lua.h>

int luaopen_th_signals(lua_State *L);
