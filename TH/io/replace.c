/* Replacing a file all at once: its successor is written beside it, synced, and renamed. */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/file.h"

enum { MOST_LINKS = 40, MOST_TRIES = 100 };

/* The length of the part of `path` that names its folder, with the slash. */
static int folderLength(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (int)(slash - path) + 1 : 0;
}

/* Whether the path stands for an open descriptor, whose holder would not see a renamed file. */
static bool isDescriptor(const char *path) {
  return strncmp(path, "/dev/fd/", 8) == 0 || strncmp(path, "/proc/", 6) == 0;
}

/* Follows symbolic links to the name that the file has, or will have. Sets errno on failure. */
static bool followLinks(const char *path, char target[PATH_MAX]) {
  char link[PATH_MAX];
  int kept = 0;
  for (int links = 0; links <= MOST_LINKS; links++) {
    if (snprintf(target + kept, PATH_MAX - kept, "%s", path) >= PATH_MAX - kept)
      return errno = ENAMETOOLONG, false;
    ssize_t length = isDescriptor(target) ? -1 : readlink(target, link, sizeof link - 1);
    if (length < 0) return true;
    link[length] = 0;
    kept = link[0] == '/' ? 0 : folderLength(target);
    path = link;
  }
  return errno = ELOOP, false;
}

/* Creates a hidden file beside `target`. Returns its descriptor, or -1. */
static int createBeside(const char *target, char temporary[PATH_MAX], mode_t permissions) {
  static unsigned serial;
  int folder = folderLength(target), descriptor = -1;
  errno = EEXIST;
  for (int tries = 0; descriptor < 0 && errno == EEXIST && tries < MOST_TRIES; tries++) {
    int length =
        snprintf(temporary, PATH_MAX, "%.*s.%.100s.%d-%u.tmp", folder, target, target + folder,
                 (int)getpid(), __atomic_fetch_add(&serial, 1, __ATOMIC_RELAXED));
    if (length >= PATH_MAX) return errno = ENAMETOOLONG, -1;
    descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
  }
  return descriptor;
}

/* As far as this user and this file system allow. Only root can give a file away. */
static void inherit(int descriptor, const struct stat *earlier) {
  mode_t permissions = earlier->st_mode & 0777;
  if (fchown(descriptor, earlier->st_uid, earlier->st_gid) != 0 &&
      fchown(descriptor, (uid_t)-1, earlier->st_gid) != 0)
    permissions &= ~S_IRWXG | permissions << 3; /* another group gets no more than anyone had */
  fchmod(descriptor, permissions);
}

bool TH_openReplacement(THFile *file, const char *path) {
  char target[PATH_MAX], temporary[PATH_MAX];
  struct stat earlier;
  if (!followLinks(path, target)) return TH_failToDo("open the file for writing");
  bool exists = stat(target, &earlier) == 0;
  if (isDescriptor(target) || (exists && !S_ISREG(earlier.st_mode)))
    return TH_openDiskFile(file, path, false, true);
  if (exists && access(target, W_OK) != 0) return TH_failToDo("open the file for writing");

  int descriptor = createBeside(target, temporary, exists ? 0600 : 0666);
  if (descriptor < 0) return TH_failToDo("create a file in its folder");
  if (exists) inherit(descriptor, &earlier);
  file->target = strdup(target);
  file->temporary = strdup(temporary);
  if (TH_adoptDescriptor(file, descriptor, "w") && file->target && file->temporary) return true;
  TH_setError(TH_OUT_OF_MEMORY, "not enough memory to open a file");
  unlink(temporary);
  TH_abandonFile(file);
  return false;
}

/* Makes a rename last through a power cut, on the file systems that can. */
static void syncFolder(char *path) {
  path[folderLength(path)] = 0;
  int descriptor = open(*path ? path : ".", O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

static bool putInPlace(THFile *file) {
  if (fsync(fileno(file->stream)) != 0 && errno != EINVAL) return TH_failToDo("write");
  if (rename(file->temporary, file->target) != 0) return TH_failToDo("replace the file");
  syncFolder(file->temporary);
  free(file->temporary);
  file->temporary = NULL;
  return true;
}

bool TH_commitFile(THFile *file) {
  bool placed = TH_flushFile(file) && (!file->temporary || putInPlace(file));
  return TH_closeFile(file) && placed;
}
