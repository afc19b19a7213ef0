/* The link between the kernel's two processes. The evaluator asks, and waits for the relay's
 * answer. Each is a length and that many bytes, which no signal can cut short. */
#include <errno.h>
#include <lualib.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "module.h"

int linkDescriptor = -1;

static bool transfer(bool isSending, void *start, size_t length) {
  for (char *bytes = start; length > 0;) {
    ssize_t count = isSending ? send(linkDescriptor, bytes, length, MSG_NOSIGNAL)
                              : recv(linkDescriptor, bytes, length, 0);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    bytes += count, length -= count;
  }
  return true;
}

/* What the program has printed comes first, even if it has asked for a buffer. */
static bool sendText(const char *text, size_t length) {
  fflush(stdout);
  fflush(stderr);
  return transfer(true, &length, sizeof length) && transfer(true, (char *)text, length);
}

/* The caller frees the result, which is NULL once the other process has hung up. */
static char *receiveText(size_t *length) {
  if (!transfer(false, length, sizeof *length)) return NULL;
  char *text = malloc(*length + 1);
  if (text && transfer(false, text, *length)) return text;
  free(text);
  return NULL;
}

/* tell(text) */
static int tell(lua_State *L) {
  size_t length;
  const char *text = luaL_checklstring(L, 1, &length);
  sendText(text, length);
  return 0;
}

/* hear(): the other's next text, or nothing if it has hung up. */
static int hear(lua_State *L) {
  size_t length;
  char *text = receiveText(&length);
  if (!text) return 0;
  lua_pushlstring(L, text, length);
  free(text);
  return 1;
}

/* ask(text): both, with no finaliser of the program's between them. */
static int ask(lua_State *L) {
  tell(L);
  return hear(L);
}

/* hangUp(): tells nothing more, but still hears. */
static int hangUp(lua_State *L) {
  (void)L;
  shutdown(linkDescriptor, SHUT_WR);
  return 0;
}

/* The evaluator's io.stdin, and the line that it is reading. */
static struct {
  FILE *stream;
  char *line;
  size_t length, taken;
} input;

/* An empty answer ends the input. After an interruption the relay gives that, unless it has just
 * given another. */
static void askForLine(void) {
  free(input.line);
  sendText("input", strlen("input"));
  if (poll(&(struct pollfd){linkDescriptor, POLLIN}, 1, -1) < 0)
    sendText("cancel", strlen("cancel"));
  input.line = receiveText(&input.length);
  input.length = input.line ? input.length : 0;
  input.taken = 0;
}

static ssize_t readInput(void *cookie, char *bytes, size_t room) {
  (void)cookie;
  if (input.taken == input.length) askForLine();
  size_t left = input.length - input.taken, count = left < room ? left : room;
  if (count > 0) memcpy(bytes, input.line + input.taken, count);
  input.taken += count;
  return (ssize_t)count;
}

/* renewInput(file): has a file get its lines from the relay, and forget what is left of the last.
 */
static int renewInput(lua_State *L) {
  FILE **stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
  if (!input.stream) input.stream = fopencookie(NULL, "r", (cookie_io_functions_t){readInput});
  if (!input.stream) return luaL_error(L, "not enough memory");
  __fpurge(input.stream);
  input.taken = input.length;
  *stream = input.stream;
  return 0;
}

const luaL_Reg linkFunctions[] = {
    {"tell", tell}, {"hear", hear}, {"ask", ask}, {"hangUp", hangUp}, {"renewInput", renewInput},
    {NULL, NULL}};
