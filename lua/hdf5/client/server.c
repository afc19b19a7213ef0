#include "client/server.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_IDLE = 4, NOT_LOADED = 127 /* the status when a shared library is missing */ };

static pthread_mutex_t idleLock = PTHREAD_MUTEX_INITIALIZER;
static Server idle[MOST_IDLE];
static int idleCount;

bool failCall(Call *call, const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(call->problem, sizeof call->problem, format, values);
  va_end(values);
  return false;
}

bool prepareCall(Call *call, Operation operation, const char *name) {
  size_t bytes = strlen(name) + 1;
  *call = (Call){.request.operation = operation};
  if (bytes > LONGEST_NAME) return failCall(call, "a path has at most %d bytes", LONGEST_NAME - 1);
  memcpy(call->request.name, name, bytes);
  call->request.nameBytes = (int32_t)bytes;
  return true;
}

/* The server has a process group of its own, so that Ctrl-C leaves it to close its file. */
static int spawn(pid_t *process, const char *program, int socket) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  char *arguments[] = {(char *)program, NULL};
  int problem = posix_spawn(process, program, &actions, &attributes, arguments, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return problem;
}

/* Waits for a server that has ended or is about to, and returns its exit status. */
static int reap(Server *server) {
  int status = 0;
  close(server->socket);
  while (waitpid(server->process, &status, 0) < 0 && errno == EINTR) continue;
  *server = (Server){0};
  return WIFSIGNALED(status) ? SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

static bool takeIdle(Server *server) {
  pthread_mutex_lock(&idleLock);
  while (!server->process && idleCount > 0) {
    char byte;
    *server = idle[--idleCount];
    bool hasEnded = recv(server->socket, &byte, 1, MSG_DONTWAIT) == 0;
    if (hasEnded) reap(server);
  }
  pthread_mutex_unlock(&idleLock);
  return server->process != 0;
}

bool startServer(Server *server, const char *program, Call *call) {
  int sockets[2];
  pid_t process;
  if (takeIdle(server)) return true;
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
    return failCall(call, "cannot start %s: %m", program);
  int problem = spawn(&process, program, sockets[1]);
  close(sockets[1]);
  if (problem) {
    close(sockets[0]);
    return failCall(call, "cannot start %s: %s", program, strerror(problem));
  }
  *server = (Server){process, sockets[0]};
  return true;
}

void dismissServer(Server *server) {
  if (!server->process) return;
  pthread_mutex_lock(&idleLock);
  bool isKept = idleCount < MOST_IDLE;
  if (isKept) idle[idleCount++] = *server;
  pthread_mutex_unlock(&idleLock);
  if (!isKept) shutdown(server->socket, SHUT_RDWR), reap(server);
  *server = (Server){0};
}

void forgetIdleServers(void) {
  while (idleCount > 0) close(idle[--idleCount].socket);
  pthread_mutex_init(&idleLock, NULL);
}

static bool sendAll(int socket, const char *data, int64_t length) {
  for (ssize_t sent; length > 0; data += sent, length -= sent) {
    sent = send(socket, data, length, MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent < 0) sent = 0;
  }
  return true;
}

static bool receiveAll(int socket, char *data, int64_t length) {
  for (ssize_t got; length > 0; data += got, length -= got) {
    got = recv(socket, data, length, MSG_WAITALL);
    if (got == 0 || (got < 0 && errno != EINTR)) return false;
    if (got < 0) got = 0;
  }
  return true;
}

static bool receiveData(int socket, Call *call, int64_t length, bool mayGrow) {
  if (length > call->capacity - call->length) {
    char *larger = mayGrow && length < INT64_MAX / 4 - call->length
                       ? realloc(call->answer, 2 * (call->length + length))
                       : NULL;
    if (!larger) return false;
    call->answer = larger;
    call->capacity = 2 * (call->length + length);
  }
  call->length += length;
  return receiveAll(socket, call->answer + call->length - length, length);
}

/* Receives up to and with the last frame. Returns whether the answer was well formed. */
static bool receiveAnswer(int socket, Call *call, Frame *frame) {
  bool mayGrow = call->answer == NULL;
  while (receiveAll(socket, (char *)frame, sizeof *frame) && frame->length >= 0) {
    if (frame->kind == DONE) return mayGrow || call->length == call->capacity;
    if (frame->kind != DATA) {
      if (frame->length >= LONGEST_MESSAGE) return false;
      call->problem[frame->length] = 0;
      return receiveAll(socket, call->problem, frame->length);
    }
    if (!receiveData(socket, call, frame->length, mayGrow)) return false;
  }
  return false;
}

static bool explainEnd(Server *server, Call *call) {
  shutdown(server->socket, SHUT_RDWR);
  int status = reap(server), signal = status - SIGNALLED;
  if (status == NOT_LOADED)
    return failCall(call, "libhdf5 cannot be loaded. On Debian or Ubuntu, it is in libhdf5-dev");
  if (signal == SIGPROF) return failCall(call, "the file is damaged: libhdf5 hung on it");
  if (signal == SIGKILL) return failCall(call, "hdf5-server was killed, perhaps for its memory");
  if (signal > 0) return failCall(call, "the file is damaged: libhdf5 crashed on it");
  return failCall(call, "the file is damaged, or memory has run out: hdf5-server broke off");
}

bool callServer(Server *server, Call *call) {
  const Request *request = &call->request;
  int64_t length = (int64_t)offsetof(Request, name) + request->nameBytes;
  Frame last;
  if (!sendAll(server->socket, (const char *)request, length) ||
      !sendAll(server->socket, call->payload, request->payload) ||
      !receiveAnswer(server->socket, call, &last))
    return explainEnd(server, call);
  return last.kind == DONE;
}
