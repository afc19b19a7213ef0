/* THError, which unlike anything in TH calls into Lua. */
#include <lauxlib.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "handle.h"

/* The state that loaded `torch`, and the one, perhaps a coroutine, that called luaT last. */
static _Thread_local lua_State *first, *latest;

static void anchor(lua_State *L, lua_State **slot) {
  lua_pushlightuserdata(L, slot);
  lua_pushthread(L);
  lua_rawset(L, LUA_REGISTRYINDEX);
  *slot = L;
}

void TH7_enter(lua_State *L) {
  if (!first) anchor(L, &first);
  if (latest != L) anchor(L, &latest);
}

static lua_State *running(void) {
  lua_Debug frame;
  return latest && lua_status(latest) == 0 && lua_getstack(latest, 0, &frame) ? latest : first;
}

enum { MESSAGE_BYTES = 2048 };

static _Noreturn void report(int argument, const char *message) {
  lua_State *L = running();
  if (L && argument > 0) luaL_error(L, "bad argument #%d (%s)", argument, message);
  if (L) luaL_error(L, "%s", message);
  /* A thread that a rock has started has nobody to tell, and the caller expects no return. */
  fprintf(stderr, "error in a thread of a C module: %s\n", message);
  abort();
}

TH_API _Noreturn void THError(const char *format, ...) {
  char message[MESSAGE_BYTES];
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
  report(0, message);
}

TH_API void THArgCheck(int holds, int argument, const char *format, ...) {
  if (holds) return;
  char message[MESSAGE_BYTES];
  va_list values;
  va_start(values, format);
  vsnprintf(message, sizeof message, format, values);
  va_end(values);
  report(argument, message);
}
