/* The little of the binding that the FFI cannot do: making userdata and finalising them, and
 * giving a worker thread a Lua state.
 *
 * A tensor's userdata holds its THTensor, and a storage's a pointer to its THStorage. LuaJIT passes
 * a userdata to an FFI function as the address of what it holds, so all else is done from Lua. */
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "TH/memory.h"
#include "TH/scope.h"
#include "handle.h"
#include "include/luaT.h"
#include "young.h"

static const char declarations[] =
#include "declarations.inc"
    ;

/* newUserdata(metatable, bytes): a userdata filled with zeros. */
static int newUserdata(lua_State *L) {
  size_t bytes = luaL_checkinteger(L, 2);
  memset(lua_newuserdata(L, bytes), 0, bytes);
  lua_pushvalue(L, 1);
  lua_setmetatable(L, -2);
  return 1;
}

/* bytesIn(userdata): its size. */
static int bytesIn(lua_State *L) {
  luaL_checktype(L, 1, LUA_TUSERDATA);
  lua_pushinteger(L, (lua_Integer)lua_objlen(L, 1));
  return 1;
}

static bool hasPrefixIn(lua_State *L, int list, const char *text) {
  bool found = false;
  for (int i = 1; !found && i <= (int)lua_objlen(L, list); i++) {
    size_t length;
    lua_rawgeti(L, list, i);
    const char *prefix = lua_tolstring(L, -1, &length);
    found = prefix && strncmp(text, prefix, length) == 0;
    lua_pop(L, 1);
  }
  return found;
}

/* levelOutside(prefixes): the level, for its caller, of the innermost function whose source begins
 * with none of these. A capture asks for each op, and debug.getinfo would make a table for each
 * level. */
static int levelOutside(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_Debug frame;
  int level = 1;
  while (lua_getstack(L, level, &frame) && lua_getinfo(L, "S", &frame) &&
         hasPrefixIn(L, 1, frame.source))
    level++;
  lua_pushinteger(L, level);
  return 1;
}

/* fillWithTensors(list, count, metatable, dtype, device): a call from Lua to C ends a compiled
 * trace, so blank tensors are made many at a time. */
static int fillWithTensors(lua_State *L) {
  THDtype dtype = (THDtype)luaL_checkinteger(L, 4);
  THDevice device = (THDevice)luaL_checkinteger(L, 5);
  int count = (int)luaL_checkinteger(L, 2);
  for (int i = 1; i <= count; i++) {
    TH7Userdata *x = lua_newuserdata(L, sizeof *x);
    TH_init(&x->header, dtype, device);
    x->handle = NULL;
    lua_pushvalue(L, 3);
    lua_setmetatable(L, -2);
    lua_rawseti(L, 1, i);
  }
  TH_noteYoung(count * (int64_t)sizeof(TH7Userdata));
  return 0;
}

/* A program can reach a finaliser through the metatable and call it on anything, so each checks
 * that its argument is a userdata of the class that it was made for. */
static void *payloadToFinalise(lua_State *L) {
  bool own = lua_type(L, 1) == LUA_TUSERDATA && lua_getmetatable(L, 1) &&
             lua_rawequal(L, -1, lua_upvalueindex(1));
  return own ? lua_touserdata(L, 1) : NULL;
}

static void releaseTensor(void *payload) {
  TH7Userdata *x = payload;
  if (x->handle) TH7_detach(x);
  TH_clear(&x->header);
}

static void releaseStorage(void *payload) {
  THStorage **storage = payload;
  TH_releaseStorage(*storage);
  *storage = NULL;
}

static int finaliseTensor(lua_State *L) {
  void *payload = payloadToFinalise(L);
  if (payload) releaseTensor(payload);
  return 0;
}

static int finaliseStorage(lua_State *L) {
  void *payload = payloadToFinalise(L);
  if (payload) releaseStorage(payload);
  return 0;
}

/* Only th's LuaJIT has it. */
#pragma weak luaJIT_reclaim

static bool isExposed(const THStorage *storage) {
  return storage && __atomic_load_n(&storage->exposed, __ATOMIC_RELAXED);
}

/* A program may go on using a pointer into a tensor that it has dropped, as it could in Torch7
 * until the next collection. */
static luaJIT_Release *claim(lua_CFunction finaliser, void *payload) {
  const TH7Userdata *x = payload;
  if (finaliser == finaliseTensor && !x->handle && !isExposed(x->header.storage))
    return releaseTensor;
  if (finaliser == finaliseStorage && !isExposed(*(THStorage **)payload)) return releaseStorage;
  return NULL;
}

/* The bytes of new tensors that pay for one reference of a search, and for the least search. */
enum { BYTES_PER_REFERENCE = 256, LEAST_YOUNG_BUDGET = 128 << 10 };

/* reclaim(): gives back the elements of the tensors that have just died. Returns whether all
 * the others have become old, and so will wait for a collection. */
static int reclaim(lua_State *L) {
  int aged = 0;
  int64_t references = (int64_t)luaJIT_reclaim(L, claim, &aged);
  TH_reclaimed(LEAST_YOUNG_BUDGET + BYTES_PER_REFERENCE * references);
  lua_pushboolean(L, aged);
  return 1;
}

/* tensorFinaliser(metatable) and storageFinaliser(metatable): the __gc for that class. */
static int tensorFinaliser(lua_State *L) {
  lua_pushcclosure(L, finaliseTensor, 1);
  return 1;
}

static int storageFinaliser(lua_State *L) {
  lua_pushcclosure(L, finaliseStorage, 1);
  return 1;
}

/* giveHandle(tensor): see torch7/handle.h. */
static int giveHandle(lua_State *L) { return TH7_handleOf(L, 1), 0; }

/* pushObject(address, class): as luaT_pushudata. */
static int pushObject(lua_State *L) {
  luaT_pushudata(L, (void *)luaL_checkinteger(L, 1), luaL_checkstring(L, 2)); /* NOLINT */
  return 1;
}

/* standInGenerator(generator): makes it stand for the thread's own in Torch7's C functions. */
static int standInGenerator(lua_State *L) {
  TH7_standInGenerator = lua_touserdata(L, 1);
  return 0;
}

/* A worker's scope is made here, because finalisers use it until the state has closed. */
static _Thread_local THScope *workerScope;

/* A THThreadBody: runs Lua code in a new state. */
static char *runWorker(const char *code, int64_t length) {
  workerScope = TH_newScope();
  lua_State *L = workerScope ? luaL_newstate() : NULL;
  char *failure = NULL;
  if (L) {
    luaL_openlibs(L);
    if (luaL_loadbuffer(L, code, length, "=[thread]") || lua_pcall(L, 0, 0, 0))
      failure = strdup(lua_isstring(L, -1) ? lua_tostring(L, -1) : "an error that is no string");
    lua_close(L);
  } else {
    failure = strdup("not enough memory for a Lua state");
  }
  TH_freeScope(workerScope);
  return failure;
}

typedef struct Note {
  struct Note *next;
  size_t length;
  char *text;
  char key[];
} Note;

static Note *newNote(const char *key, const char *text, size_t length, Note *next) {
  size_t keyBytes = strlen(key) + 1;
  Note *note = malloc(sizeof *note + keyBytes + length);
  if (!note) return NULL;
  *note = (Note){next, length, memcpy(note->key + keyBytes, text, length)};
  memcpy(note->key, key, keyBytes);
  return note;
}

/* noted(key, [text]): the first text that any state of the process has given for the key. */
static int noted(lua_State *L) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static Note *notes;
  size_t length;
  const char *key = luaL_checkstring(L, 1), *text = luaL_optlstring(L, 2, NULL, &length);
  pthread_mutex_lock(&lock);
  Note *note = notes;
  while (note && strcmp(note->key, key) != 0) note = note->next;
  if (!note && text && (note = newNote(key, text, length, notes))) notes = note;
  pthread_mutex_unlock(&lock);
  if (note) lua_pushlstring(L, note->text, note->length);
  return note != NULL;
}

TH_API int luaopen_torch_native(lua_State *L) {
  static const luaL_Reg functions[] = {{"newUserdata", newUserdata},
                                       {"bytesIn", bytesIn},
                                       {"levelOutside", levelOutside},
                                       {"fillWithTensors", fillWithTensors},
                                       {"tensorFinaliser", tensorFinaliser},
                                       {"storageFinaliser", storageFinaliser},
                                       {"giveHandle", giveHandle},
                                       {"pushObject", pushObject},
                                       {"standInGenerator", standInGenerator},
                                       {"noted", noted},
                                       {NULL, NULL}};
  TH7_enter(L);
  lua_newtable(L);
  luaL_setfuncs(L, functions, 0);
  lua_pushstring(L, declarations);
  lua_setfield(L, -2, "declarations");
  lua_pushlightuserdata(L, (void *)runWorker);
  lua_setfield(L, -2, "runWorker");
  if (luaJIT_reclaim) {
    TH_reclaimed(LEAST_YOUNG_BUDGET);
    lua_pushcfunction(L, reclaim);
    lua_setfield(L, -2, "reclaim");
  }
  if (workerScope) {
    lua_pushlightuserdata(L, workerScope);
    lua_setfield(L, -2, "workerScope");
  }
  return 1;
}
