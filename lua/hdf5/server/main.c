/* The server loads libhdf5 once, and forks for each file. So a file costs little to open, and finds
 * the library untouched by those before it. */
#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "server/server.h"

enum { PROGRAM_HAS_GONE = 2 };

static bool closeOnRequest(const Request *request) { return (void)request, closeFile(); }

static bool (*const HANDLERS[])(const Request *) = {[OPEN] = openFile,
                                                    [CREATE] = openFile,
                                                    [CREATE_EXCLUSIVE] = openFile,
                                                    [CREATE_DRAFT] = openFile,
                                                    [CLOSE] = closeOnRequest,
                                                    [DESCRIBE] = describe,
                                                    [LIST] = list,
                                                    [CHECK] = checkRead,
                                                    [READ] = readBox,
                                                    [MAKE_GROUP] = makeGroup,
                                                    [WRITE] = writeDataset,
                                                    [APPEND] = appendRows};

/* Answers requests until the file is closed, or could not be opened. */
static int serveFile(void) {
  Request request;
  while (receiveRequest(&request)) {
    allow(0);
    bool isDone = HANDLERS[request.operation](&request);
    endAnswer(isDone);
    if (request.operation == CLOSE || (request.operation < CLOSE && !isDone)) return EXIT_SUCCESS;
  }
  abandonFile();
  return PROGRAM_HAS_GONE;
}

/* Holding the end of one of the program's pipes would keep its reader waiting. */
static void closeInherited(void) {
  DIR *folder = opendir("/proc/self/fd");
  if (!folder) return;
  for (const struct dirent *entry; (entry = readdir(folder));) {
    int descriptor = (int)strtol(entry->d_name, NULL, 10);
    if (descriptor > STDERR_FILENO && descriptor != dirfd(folder)) close(descriptor);
  }
  closedir(folder);
}

/* What ends the program must not end a write halfway. The server ends when its socket does. */
static void setUpSignals(void) {
  static const int IGNORED[] = {SIGHUP, SIGINT, SIGTERM, SIGPIPE, SIGXFSZ};
  for (size_t i = 0; i < sizeof IGNORED / sizeof *IGNORED; i++) signal(IGNORED[i], SIG_IGN);
  signal(SIGCHLD, SIG_DFL);
  signal(SIGPROF, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
}

int main(void) {
  closeInherited();
  setUpSignals();
  setUpLibrary();
  openChannel();
  setUpLimits();
  int status = 0;
  while (status == 0) {
    pid_t child = fork();
    if (child == 0) _exit(serveFile());
    if (child < 0 || waitpid(child, &status, 0) < 0) _exit(EXIT_FAILURE);
  }
  _exit(WIFSIGNALED(status) ? SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status));
}
