/* Starting an hdf5-server, and calling it. The caller keeps threads apart on each server. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "protocol.h"

/* Filled with zeros, it is not running. */
typedef struct Server {
  pid_t process;
  int socket;
} Server;

/* A request, with room for its outcome. */
typedef struct Call {
  Request request;
  const void *payload;
  char *answer; /* if NULL, it is allocated and grows, and the caller frees it */
  int64_t capacity, length;
  char problem[LONGEST_MESSAGE];
} Call;

/* Sets the call's problem, and returns false. */
bool failCall(Call *call, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Begins a call that has no box and no payload. */
bool prepareCall(Call *call, Operation operation, const char *name);

/* Takes an idle server, or else runs `program`. */
bool startServer(Server *server, const char *program, Call *call);

/* A server that dies or talks nonsense is no longer running afterwards. */
bool callServer(Server *server, Call *call);

/* For one that has no file open. A few are kept idle, since loading libhdf5 takes a while. */
void dismissServer(Server *server);

/* For the child of a fork, which must not speak on its parent's sockets. */
void forgetIdleServers(void);
