/* Setting a hook is all that a signal handler may do to a Lua state. What the hook does about
 * Ctrl-C is up to th/repl/interrupt.lua. */
#include "signals.h"

#include <lauxlib.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char REACTION[] = "th.signals.reaction";

/* How long Ctrl-C may go unanswered before another one quits. Until then, repeats are ignored, so
 * that an impatient finger loses nothing. */
enum { PATIENCE_SECONDS = 2 };

enum { IDLE, WATCHING, PENDING, OVERDUE };
static volatile sig_atomic_t phase = IDLE;
static volatile sig_atomic_t mayQuit = 1;
static lua_State *watched;

static void react(lua_State *L, lua_Debug *event) {
  (void)event;
  lua_getfield(L, LUA_REGISTRYINDEX, REACTION);
  lua_call(L, 0, 0);
}

static void onInterrupt(int number) {
  if (phase == WATCHING) {
    phase = PENDING;
    alarm(PATIENCE_SECONDS);
    lua_sethook(watched, react, LUA_MASKCOUNT, 1);
  } else if (phase == OVERDUE && mayQuit) {
    signal(number, SIG_DFL);
    raise(number);
  }
}

static void onAlarm(int number) {
  const char *notice = mayQuit ? "\nth: waiting for a call to return; Ctrl-C again quits th\n"
                               : "\nth: waiting for a call to return; a restart would end it\n";
  (void)number;
  if (phase != PENDING) return;
  phase = OVERDUE;
  ssize_t written = write(STDERR_FILENO, notice, strlen(notice));
  (void)written;
}

/* watch(reaction): after Ctrl-C, `reaction` is called before the next interpreted instruction. */
static int watch(lua_State *L) {
  lua_setfield(L, LUA_REGISTRYINDEX, REACTION);
  watched = L;
  /* Ctrl-C does not restart system calls, so that it ends a wait for input. */
  sigaction(SIGINT, &(struct sigaction){.sa_handler = onInterrupt}, NULL);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = onAlarm, .sa_flags = SA_RESTART}, NULL);
  phase = WATCHING;
  return 0;
}

/* ignore(): Ctrl-C does nothing until the next `watch`. Returns whether there has been one. */
static int ignore(lua_State *L) {
  int last = phase;
  phase = IDLE;
  alarm(0);
  if (last != WATCHING || lua_gethook(L) == react) lua_sethook(L, NULL, 0, 0);
  /* A write that Ctrl-C has cut short is no failure of the terminal. */
  if (last >= PENDING && isatty(STDOUT_FILENO)) clearerr(stdout);
  lua_pushboolean(L, last != WATCHING);
  return 1;
}

/* press(): as if the user had pressed Ctrl-C. */
static int press(lua_State *L) {
  (void)L;
  raise(SIGINT);
  return 0;
}

/* neverQuit(): an overdue Ctrl-C goes on waiting, however often it is repeated. */
static int neverQuit(lua_State *L) {
  (void)L;
  mayQuit = 0;
  return 0;
}

int luaopen_th_signals(lua_State *L) {
  static const luaL_Reg functions[] = {{"watch", watch},
                                       {"ignore", ignore},
                                       {"press", press},
                                       {"neverQuit", neverQuit},
                                       {NULL, NULL}};
  lua_newtable(L);
  luaL_setfuncs(L, functions, 0);
  return 1;
}
