/* The kernel's two processes, and the pipes that bring the evaluator's output to the relay.
 *
 * Two ordinary pipes would lose the order between the output and the errors. Each of these holds
 * one write, so the next has to wait, and epoll lists them in the order in which they were filled.
 * That needs nothing of the writer, which may be C or another program. Only one that opens
 * /dev/stdout anew loses the packet mode, and the next write may then join its own. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "module.h"

enum { STREAMS = 2, LARGEST_PAGE = 64 << 10, LAST_SECONDS = 30 };

static const struct {
  const char *name;
  int descriptor;
} streams[STREAMS] = {{"stdout", STDOUT_FILENO}, {"stderr", STDERR_FILENO}};

static pid_t evaluator, relay;
static int pipes[STREAMS][2], originals[STREAMS], arrivals;

static int check(lua_State *L, int result) {
  if (result < 0) luaL_error(L, "the kernel cannot start: %s", strerror(errno));
  return result;
}

static int watchPipe(int operation, int stream) {
  struct epoll_event event = {EPOLLIN | EPOLLET, {.u32 = stream}};
  return epoll_ctl(arrivals, operation, pipes[stream][0], &event);
}

static void becomeRelay(lua_State *L) {
  signal(SIGPIPE, SIG_IGN); /* Its log may have gone with Jupyter. */
  arrivals = check(L, epoll_create1(EPOLL_CLOEXEC));
  for (int i = 0; i < STREAMS; i++) {
    close(pipes[i][1]);
    check(L, fcntl(pipes[i][0], F_SETFL, O_NONBLOCK));
    check(L, watchPipe(EPOLL_CTL_ADD, i));
  }
}

static void becomeEvaluator(lua_State *L) {
  for (int i = 0; i < STREAMS; i++) {
    originals[i] = fcntl(streams[i].descriptor, F_DUPFD_CLOEXEC, 0);
    check(L, dup2(pipes[i][1], streams[i].descriptor));
    close(pipes[i][0]);
    close(pipes[i][1]);
  }
  setvbuf(stdout, NULL, _IONBF, 0);
  if (!freopen("/dev/null", "r", stdin)) check(L, -1);
}

/* split(): returns twice. The caller becomes the evaluator and gets nothing. Its child, the relay,
 * gets the descriptors that wake it for `hear` and for `output`. */
static int split(lua_State *L) {
  int ends[2];
  check(L, socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
  for (int i = 0; i < STREAMS; i++) {
    check(L, pipe2(pipes[i], O_DIRECT | O_CLOEXEC));
    check(L, fcntl(pipes[i][0], F_SETPIPE_SZ, 1));
  }
  signal(SIGINT, SIG_IGN); /* Jupyter interrupts the whole group, and only a cell should notice. */
  fflush(NULL);
  evaluator = getpid();
  relay = check(L, fork());
  bool isRelay = relay == 0;
  linkDescriptor = ends[isRelay];
  close(ends[!isRelay]);
  if (!isRelay) {
    becomeEvaluator(L);
    return 0;
  }
  becomeRelay(L);
  lua_pushinteger(L, linkDescriptor);
  lua_pushinteger(L, arrivals);
  return 2;
}

/* join(): gives the evaluator its own output back, and returns whether the relay has ended well. */
static int join(lua_State *L) {
  fflush(NULL);
  for (int i = 0; i < STREAMS; i++) dup2(originals[i], streams[i].descriptor);
  clearerr(stdout); /* A write that was interrupted is no failure. */
  shutdown(linkDescriptor, SHUT_RDWR);
  int status = 0;
  while (waitpid(relay, &status, 0) < 0 && errno == EINTR) continue;
  /* No one is left to end a program whose threads or finalisers do not. */
  signal(SIGALRM, SIG_DFL);
  alarm(LAST_SECONDS);
  lua_pushboolean(L, status == 0);
  return 1;
}

/* output(milliseconds): the stream and the bytes of the next write, if one comes in that time. */
static int output(lua_State *L) {
  static char bytes[LARGEST_PAGE];
  struct epoll_event event;
  while (epoll_wait(arrivals, &event, 1, (int)luaL_checkinteger(L, 1)) == 1) {
    int stream = (int)event.data.u32;
    ssize_t count = read(pipes[stream][0], bytes, sizeof bytes);
    if (count <= 0) continue;
    watchPipe(EPOLL_CTL_MOD, stream); /* There is more if a program has widened the pipe. */
    lua_pushstring(L, streams[stream].name);
    lua_pushlstring(L, bytes, count);
    return 2;
  }
  return 0;
}

/* stop('interrupt' or 'kill'): signals the evaluator, with its children if it leads their group. */
static int stop(lua_State *L) {
  static const char *const ways[] = {"interrupt", "kill", NULL};
  int number = luaL_checkoption(L, 1, NULL, ways) ? SIGKILL : SIGINT;
  if (getppid() == evaluator) kill(getpgrp() == evaluator ? -evaluator : evaluator, number);
  return 0;
}

const luaL_Reg processFunctions[] = {
    {"split", split}, {"join", join}, {"output", output}, {"stop", stop}, {NULL, NULL}};
