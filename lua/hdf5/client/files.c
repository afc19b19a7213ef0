#include "client/files.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "TH/file.h"

typedef struct File {
  pthread_mutex_t lock;  /* held for the whole of a call */
  atomic_int references; /* by handles, and by calls in progress */
  Server server;
  THFile draft;      /* of a replacement */
  struct stat facts; /* when it was opened */
  atomic_bool isWritten;
  bool isClosed;
  char path[];
} File;

typedef struct Handle {
  struct Handle *next;
  int64_t number;
  File *file;
  bool ownsDraft, isAbandoned;
} Handle;

/* `opening` is held to open or close, and comes before a file's lock. `listing` is held briefly, to
 * change the list or to read it without `opening`. */
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER, listing = PTHREAD_MUTEX_INITIALIZER;
static Handle *handles;
static int64_t lastNumber;
static char *serverProgram;

static void release(File *file) {
  if (--file->references > 0) return;
  pthread_mutex_destroy(&file->lock);
  free(file);
}

/* Whether `facts` are this file's, and nothing else has written to it since it was opened. */
static bool matches(const File *file, const struct stat *facts) {
  const struct stat *own = &file->facts;
  bool isUnchanged = own->st_size == facts->st_size && own->st_mtime == facts->st_mtime &&
                     own->st_mtim.tv_nsec == facts->st_mtim.tv_nsec;
  return own->st_dev == facts->st_dev && own->st_ino == facts->st_ino &&
         (file->isWritten || isUnchanged);
}

static bool isInPlace(const File *file) {
  struct stat facts;
  return stat(file->path, &facts) == 0 && matches(file, &facts);
}

static bool serve(File *file, Operation how, const char *path, Call *call) {
  Call own;
  if (prepareCall(&own, how, path) && startServer(&file->server, serverProgram, &own) &&
      callServer(&file->server, &own))
    return true;
  dismissServer(&file->server);
  return failCall(call, "%s", own.problem);
}

/* Ends the server's work on the file. A draft then takes its place if `commits`, or vanishes. */
static bool finish(File *file, bool commits, Call *call) {
  bool isDraft = file->draft.temporary != NULL;
  prepareCall(call, CLOSE, "");
  bool isWhole = file->server.process ? callServer(&file->server, call)
                                      : !isDraft || failCall(call, "a write has failed");
  dismissServer(&file->server);
  file->isWritten = false;
  if (!isDraft) return isWhole;
  if (isWhole && commits && !TH_commitFile(&file->draft))
    isWhole = failCall(call, "%s", TH_takeError());
  TH_abandonFile(&file->draft);
  stat(file->path, &file->facts);
  size_t length = strlen(call->problem);
  if (!isWhole)
    snprintf(call->problem + length, LONGEST_MESSAGE - length, ", so the earlier file is kept");
  return isWhole;
}

static Handle *handleOf(int64_t number) {
  Handle *handle = handles;
  while (handle && handle->number != number) handle = handle->next;
  return handle;
}

static bool closeHandle(Handle *handle, bool commits, Call *call) {
  File *file = handle->file;
  bool isLast = true;
  pthread_mutex_lock(&listing);
  Handle **link = &handles;
  while (*link != handle) link = &(*link)->next;
  *link = handle->next;
  for (const Handle *other = handles; other; other = other->next) isLast &= other->file != file;
  pthread_mutex_unlock(&listing);

  pthread_mutex_lock(&file->lock);
  bool isWhole = !(isLast || handle->ownsDraft) || finish(file, commits, call);
  file->isClosed = isLast;
  pthread_mutex_unlock(&file->lock);
  release(file);
  free(handle);
  return isWhole;
}

/* Closes what the program has not. There is no caller to raise an error to. */
static bool closeForgotten(Handle *handle, bool commits) {
  Call call;
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s", handle->file->path);
  if (handle->ownsDraft && !commits)
    fprintf(stderr, "%s: the program failed before closing it, so the earlier file is kept\n",
            path);
  if (closeHandle(handle, commits, &call)) return true;
  fprintf(stderr, "%s: %s\n", path, call.problem);
  return false;
}

static Handle *findAbandoned(void) {
  pthread_mutex_lock(&listing);
  Handle *handle = handles;
  while (handle && !handle->isAbandoned) handle = handle->next;
  pthread_mutex_unlock(&listing);
  return handle;
}

static void closeAll(int status, void *unused) {
  (void)unused;
  bool isWhole = true;
  pthread_mutex_lock(&opening);
  while (handles) isWhole &= closeForgotten(handles, status == 0);
  pthread_mutex_unlock(&opening);
  if (!isWhole && status == 0) fflush(NULL), _exit(EXIT_FAILURE);
}

static void forgetAll(void) {
  for (; handles; handles = handles->next)
    if (handles->file->server.process) close(handles->file->server.socket);
  pthread_mutex_init(&opening, NULL);
  pthread_mutex_init(&listing, NULL);
  forgetIdleServers();
}

void setUpFiles(const char *program) {
  pthread_mutex_lock(&opening);
  if (!serverProgram && (serverProgram = strdup(program))) {
    /* A handle that another run has saved must not name one of this run's files. */
    uint32_t random = 0;
    if (getentropy(&random, sizeof random) == 0) lastNumber = (int64_t)random << 12;
    on_exit(closeAll, NULL);
    pthread_atfork(NULL, NULL, forgetAll);
  }
  pthread_mutex_unlock(&opening);
}

static bool startFile(File *file, Mode mode, Call *call) {
  struct stat facts;
  bool exists = stat(file->path, &facts) == 0;
  if (!exists && (mode == EXISTING || errno != ENOENT))
    return failCall(call, "cannot open the file: %m");
  if (exists && !S_ISREG(facts.st_mode))
    return failCall(call, S_ISDIR(facts.st_mode) ? "it is a folder" : "it is not a regular file");
  bool hasContents = exists && facts.st_size > 0;
  if (mode == EXISTING || (mode == EXISTING_OR_NEW && hasContents))
    return serve(file, OPEN, file->path, call);
  file->isWritten = true;
  if (mode == NEW) return serve(file, CREATE_EXCLUSIVE, file->path, call);
  if (!hasContents) return serve(file, CREATE, file->path, call);
  if (!TH_openReplacement(&file->draft, file->path)) return failCall(call, "%s", TH_takeError());
  if (!file->draft.temporary) return failCall(call, "the file cannot be replaced");
  return serve(file, CREATE_DRAFT, file->draft.temporary, call);
}

static File *newFile(const char *path, Mode mode, Call *call) {
  size_t bytes = strlen(path) + 1;
  File *file = calloc(1, sizeof *file + bytes);
  if (!file) return failCall(call, "not enough memory"), NULL;
  memcpy(file->path, path, bytes);
  if (!startFile(file, mode, call)) {
    TH_abandonFile(&file->draft);
    return free(file), NULL;
  }
  pthread_mutex_init(&file->lock, NULL);
  stat(file->path, &file->facts);
  return file;
}

static File *findOrStart(const char *path, Mode mode, Call *call) {
  struct stat facts;
  Handle *other = stat(path, &facts) == 0 ? handles : NULL;
  while (other && !matches(other->file, &facts)) other = other->next;
  if (other && (mode == EXISTING || mode == EXISTING_OR_NEW)) return other->file;
  if (other && mode == REPLACEMENT && other->file->isWritten)
    return failCall(call, "this program is still writing it; close it first"), NULL;
  return newFile(path, mode, call);
}

int64_t openFile(const char *path, Mode mode, Call *call) {
  Handle *handle = malloc(sizeof *handle);
  if (!handle) return failCall(call, "not enough memory");
  int64_t number = 0;
  pthread_mutex_lock(&opening);
  for (Handle *abandoned; (abandoned = findAbandoned());) closeForgotten(abandoned, true);
  File *file = findOrStart(path, mode, call);
  if (file) {
    number = ++lastNumber;
    file->references++;
    *handle = (Handle){handles, number, file, mode == REPLACEMENT && file->draft.temporary};
    pthread_mutex_lock(&listing);
    handles = handle;
    pthread_mutex_unlock(&listing);
  } else {
    free(handle);
  }
  pthread_mutex_unlock(&opening);
  return number;
}

/* A server that died on one damaged dataset is replaced, so that the others can still be read. Both
 * that and the first write open the file by its name again. */
static bool getReady(File *file, Call *call) {
  bool writes = call->request.operation >= MAKE_GROUP, isRunning = file->server.process != 0;
  if (file->isClosed) return failCall(call, "the file is closed");
  if (file->draft.temporary) return isRunning || failCall(call, "an earlier write has failed");
  if ((!isRunning || (writes && !file->isWritten)) && !isInPlace(file))
    return failCall(call, "the file has been changed, moved or replaced since it was opened");
  file->isWritten |= writes;
  return isRunning || serve(file, OPEN, file->path, call);
}

bool callFile(int64_t number, Call *call) {
  pthread_mutex_lock(&listing);
  Handle *handle = handleOf(number);
  File *file = handle ? handle->file : NULL;
  if (file) file->references++;
  pthread_mutex_unlock(&listing);
  if (!file) return failCall(call, "the file is closed");

  pthread_mutex_lock(&file->lock);
  bool isDone = getReady(file, call) && callServer(&file->server, call);
  pthread_mutex_unlock(&file->lock);
  release(file);
  return isDone;
}

bool closeFile(int64_t number, Call *call) {
  pthread_mutex_lock(&opening);
  Handle *handle = handleOf(number);
  bool isWhole = !handle || closeHandle(handle, true, call);
  pthread_mutex_unlock(&opening);
  return isWhole;
}

void abandonFile(int64_t number) {
  pthread_mutex_lock(&listing);
  Handle *handle = handleOf(number);
  if (handle) handle->isAbandoned = true;
  pthread_mutex_unlock(&listing);
}

int countHandles(void) {
  int count = 0;
  pthread_mutex_lock(&listing);
  for (const Handle *handle = handles; handle; handle = handle->next) count += !handle->isAbandoned;
  pthread_mutex_unlock(&listing);
  return count;
}
