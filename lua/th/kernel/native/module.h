/* The module `th.kernel.native`: the kernel's calls of the system, ZeroMQ and libsodium. */
#pragma once

#include <lauxlib.h>
#include <lua.h>

extern const luaL_Reg digestFunctions[], linkFunctions[], processFunctions[], socketFunctions[];

/* This process's end of the link between the evaluator and the relay. */
extern int linkDescriptor;
