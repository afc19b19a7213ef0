/* ZeroMQ's sockets. A message is a list of strings. */
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "module.h"

enum { MOST_POLLED = 8, LINGER_MILLISECONDS = 500, LARGEST_FRAME = 64 << 20 };

static void *context;

/* The bytes that have been sent and that some client has yet to take. */
static atomic_size_t backlog;

static bool setNumber(void *socket, int option, int value) {
  return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

/* By default ZeroMQ drops what a slow client has no room for, replies and all. The heartbeat keeps
 * that limit, since it answers anyone. */
static bool configure(void *socket, int type, const char *address, const char *secret) {
  int64_t largest = LARGEST_FRAME;
  return setNumber(socket, ZMQ_LINGER, LINGER_MILLISECONDS) &&
         zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &largest, sizeof largest) == 0 &&
         setNumber(socket, ZMQ_IPV6, strncmp(address, "tcp://[", strlen("tcp://[")) == 0) &&
         (type == ZMQ_REP || setNumber(socket, ZMQ_SNDHWM, 0)) &&
         (type != ZMQ_ROUTER || setNumber(socket, ZMQ_ROUTER_HANDOVER, 1)) &&
         (type != ZMQ_XPUB || setNumber(socket, ZMQ_XPUB_VERBOSE, 1)) &&
         (!secret || (setNumber(socket, ZMQ_CURVE_SERVER, 1) &&
                      zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, secret, strlen(secret)) == 0));
}

/* listen(type, address, curveSecret?): a socket, or nil and the cause. */
static int listenAt(lua_State *L) {
  static const char *const names[] = {"router", "publisher", "replier", NULL};
  static const int types[] = {ZMQ_ROUTER, ZMQ_XPUB, ZMQ_REP};
  int type = types[luaL_checkoption(L, 1, NULL, names)];
  const char *address = luaL_checkstring(L, 2), *secret = luaL_optstring(L, 3, NULL);
  if (!context) context = zmq_ctx_new();
  void *socket = zmq_socket(context, type);
  if (socket && configure(socket, type, address, secret) && zmq_bind(socket, address) == 0) {
    lua_pushlightuserdata(L, socket);
    return 1;
  }
  lua_pushnil(L);
  lua_pushstring(L, zmq_strerror(zmq_errno()));
  zmq_close(socket);
  return 2;
}

/* closeAll(sockets): waits a little for what they have yet to send, and frees their addresses. */
static int closeAll(lua_State *L) {
  for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1)) zmq_close(lua_touserdata(L, -1));
  zmq_ctx_term(context);
  context = NULL;
  return 0;
}

typedef struct {
  size_t length;
  char bytes[];
} Frame;

static void release(void *bytes, void *owner) {
  (void)bytes;
  Frame *frame = owner;
  backlog -= frame->length;
  free(frame);
}

/* write(socket, message) */
static int writeMessage(lua_State *L) {
  int count = (int)lua_objlen(L, 2);
  for (int i = 1; i <= count; i++) {
    size_t length;
    lua_rawgeti(L, 2, i);
    const char *bytes = luaL_checklstring(L, -1, &length);
    Frame *frame = malloc(sizeof *frame + length);
    if (!frame) return luaL_error(L, "not enough memory");
    memcpy(frame->bytes, bytes, length);
    backlog += frame->length = length;
    zmq_msg_t part;
    zmq_msg_init_data(&part, frame->bytes, length, release, frame);
    zmq_msg_send(&part, lua_touserdata(L, 1), i < count ? ZMQ_SNDMORE : 0);
    zmq_msg_close(&part);
    lua_pop(L, 1);
  }
  return 0;
}

/* read(socket): a message, or nothing if none is waiting. */
static int readMessage(lua_State *L) {
  int count = 0;
  zmq_msg_t part;
  zmq_msg_init(&part);
  lua_newtable(L);
  while (zmq_msg_recv(&part, lua_touserdata(L, 1), ZMQ_DONTWAIT) >= 0) {
    lua_pushlstring(L, zmq_msg_data(&part), zmq_msg_size(&part));
    lua_rawseti(L, -2, ++count);
    if (!zmq_msg_more(&part)) break;
  }
  zmq_msg_close(&part);
  return count > 0;
}

/* poll(seconds, sources): the set of those sockets and descriptors that can be read. */
static int pollSources(lua_State *L) {
  zmq_pollitem_t items[MOST_POLLED];
  int count = (int)lua_objlen(L, 2);
  luaL_argcheck(L, count <= MOST_POLLED, 2, "too many sources");
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, 2, i + 1);
    items[i] = (zmq_pollitem_t){lua_touserdata(L, -1), (int)lua_tointeger(L, -1), ZMQ_POLLIN};
    lua_pop(L, 1);
  }
  if (zmq_poll(items, count, (long)(1000 * luaL_checknumber(L, 1)) + 1) < 0 && zmq_errno() != EINTR)
    return luaL_error(L, "cannot wait for messages: %s", zmq_strerror(zmq_errno()));
  lua_newtable(L);
  for (int i = 0; i < count; i++) {
    if (!items[i].revents) continue;
    lua_rawgeti(L, 2, i + 1);
    lua_pushboolean(L, true);
    lua_rawset(L, -3);
  }
  return 1;
}

/* backlog() */
static int pushBacklog(lua_State *L) {
  lua_pushnumber(L, (lua_Number)backlog);
  return 1;
}

const luaL_Reg socketFunctions[] = {
    {"listen", listenAt},  {"closeAll", closeAll}, {"write", writeMessage},
    {"read", readMessage}, {"poll", pollSources},  {"backlog", pushBacklog},
    {NULL, NULL}};
