/* A draft's writer holds a lock on it, which the kernel lifts however that process ends. So a draft
 * that can be locked has been abandoned. Some network file systems have no locks, or keep them
 * within one host, so a draft's name also says which kernel its writer ran on. */
#include "io/drafts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The target's name, the kernel's, and a random number. */
#define DRAFT_NAME ".%.100s.moonflow-%s-%016" PRIx64 ".tmp"
#define DRAFT_PATTERN ".*.moonflow-%s-????????????????.tmp"

enum {
  KERNEL_DIGITS = 8,
  MOST_TRIES = 100,
  STALE_SECONDS = 24 * 60 * 60, /* after which a draft is abandoned, where locks cannot tell */
  ENTRIES_PER_DRAFT = 256,
  COUNTERS = 61
};

/* Containers on one host get the same name, as they share their locks. */
static void nameKernel(char name[KERNEL_DIGITS + 1]) {
  int descriptor = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
  if (descriptor < 0 || read(descriptor, name, KERNEL_DIGITS) != KERNEL_DIGITS)
    memset(name, '0', KERNEL_DIGITS);
  name[KERNEL_DIGITS] = 0;
  if (descriptor >= 0) close(descriptor);
}

static bool isDraftOf(const char *kernel, const char *name) {
  char pattern[sizeof DRAFT_PATTERN + KERNEL_DIGITS];
  snprintf(pattern, sizeof pattern, DRAFT_PATTERN, kernel);
  return fnmatch(pattern, name, 0) == 0;
}

static void removeIfAbandoned(int folder, const char *name, bool isLocal) {
  int descriptor = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return;
  struct stat facts;
  bool isFree = flock(descriptor, LOCK_SH | LOCK_NB) == 0;
  bool isHeld = !isFree && errno == EWOULDBLOCK;
  bool isStale = fstat(descriptor, &facts) == 0 && time(NULL) - facts.st_mtime > STALE_SECONDS;
  if (!isHeld && ((isFree && isLocal) || isStale)) unlinkat(folder, name, 0);
  close(descriptor);
}

/* Filling a folder with pictures must not take quadratic time, so a large one is not read for
 * every draft. Folders that share a counter only delay each other. */
static void sweep(const char *path, const char *kernel) {
  static atomic_long waits[COUNTERS];
  struct stat facts;
  if (stat(path, &facts) != 0) return;
  atomic_long *wait = &waits[facts.st_ino % COUNTERS];
  DIR *folder = (*wait)-- > 0 ? NULL : opendir(path);
  if (!folder) return;
  long entries = 0;
  for (const struct dirent *entry; (entry = readdir(folder)); entries++)
    if (entry->d_name[0] == '.' && isDraftOf("????????", entry->d_name))
      removeIfAbandoned(dirfd(folder), entry->d_name, isDraftOf(kernel, entry->d_name));
  closedir(folder);
  *wait = entries / ENTRIES_PER_DRAFT;
}

/* Fails if a sweep has found the new draft first, and is removing it or has. */
static bool claim(int descriptor, const char *draft) {
  return (flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) &&
         access(draft, F_OK) == 0;
}

int TH_createDraft(const char *target, int folder, mode_t permissions, char draft[PATH_MAX]) {
  char kernel[KERNEL_DIGITS + 1];
  nameKernel(kernel);
  snprintf(draft, PATH_MAX, "%.*s.", folder, target);
  sweep(draft, kernel);
  for (int tries = 0; tries < MOST_TRIES; tries++) {
    uint64_t number;
    if (getentropy(&number, sizeof number) != 0) return -1;
    if (snprintf(draft, PATH_MAX, "%.*s" DRAFT_NAME, folder, target, target + folder, kernel,
                 number) >= PATH_MAX)
      return errno = ENAMETOOLONG, -1;
    int descriptor = open(draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
    if (descriptor < 0 || claim(descriptor, draft)) return descriptor;
    close(descriptor);
  }
  return errno = EAGAIN, -1;
}
