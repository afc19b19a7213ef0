/* Replacing a file all at once: its successor is written beside it, synced, and renamed. Where
 * the name cannot be given to another file, the finished successor of an expendable one is copied
 * over it. */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/drafts.h"
#include "io/file.h"

enum { MOST_LINKS = 40 };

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

/* As far as this user and this file system allow. Only root can give a file away. */
static void inherit(int descriptor, const struct stat *earlier) {
  mode_t permissions = earlier->st_mode & 0777;
  if (fchown(descriptor, earlier->st_uid, earlier->st_gid) != 0 &&
      fchown(descriptor, (uid_t)-1, earlier->st_gid) != 0)
    permissions &= ~S_IRWXG | permissions << 3; /* another group gets no more than anyone had */
  fchmod(descriptor, permissions);
}

/* What a path leads to. */
typedef struct Target {
  char path[PATH_MAX];
  struct stat facts;
  bool exists;
  bool isFixed; /* another file cannot take its place, as with a device */
} Target;

static bool findTarget(const char *path, Target *target) {
  if (!followLinks(path, target->path)) return TH_failToDo("open the file for writing");
  target->exists = stat(target->path, &target->facts) == 0;
  target->isFixed =
      isDescriptor(target->path) || (target->exists && !S_ISREG(target->facts.st_mode));
  return target->isFixed || !target->exists || access(target->path, W_OK) == 0 ||
         TH_failToDo("open the file for writing");
}

/* Takes the first free name of PATH.1, PATH.2 and so on, with an empty file. A rename alone would
 * overwrite, and not every file system has links or an exclusive rename. */
static bool reserveName(const char *path, char name[PATH_MAX]) {
  for (int number = 1; number < INT_MAX; number++) {
    if (snprintf(name, PATH_MAX, "%s.%d", path, number) >= PATH_MAX)
      return errno = ENAMETOOLONG, false;
    int descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor >= 0) return close(descriptor), true;
    if (errno != EEXIST) break;
  }
  return false;
}

bool TH_keepEarlierFile(const char *path) {
  Target target;
  char kept[PATH_MAX];
  if (!findTarget(path, &target)) return false;
  if (target.isFixed || !target.exists || target.facts.st_size == 0) return true;
  if (!reserveName(target.path, kept)) return true;
  if (rename(target.path, kept) != 0) return unlink(kept), true;
  int descriptor = open(target.path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0) return errno == EEXIST || TH_failToDo("create a file in its folder");
  inherit(descriptor, &target.facts);
  close(descriptor);
  return true;
}

/* Whether the folder, or the way that a file is mounted in it, forbids a change of its names, and a
 * copy may do instead. */
static bool mustOverwrite(const THFile *file) {
  return file->expendable &&
         (errno == EACCES || errno == EPERM || errno == EROFS || errno == EBUSY);
}

/* A successor with no name, in the system's folder for such files. */
static bool openElsewhere(THFile *file, const char *target) {
  file->target = strdup(target);
  file->stream = file->target ? tmpfile() : NULL;
  file->wasWriting = true;
  if (file->stream) return true;
  TH_failToDo("create a file in its folder, or a temporary one");
  TH_abandonFile(file);
  return false;
}

bool TH_openReplacement(THFile *file, const char *path) {
  Target target;
  char temporary[PATH_MAX];
  if (!findTarget(path, &target)) return false;
  if (target.isFixed) return TH_openDiskFile(file, path, false, true);

  int descriptor = TH_createDraft(target.path, folderLength(target.path),
                                  target.exists ? 0600 : 0666, temporary);
  if (descriptor < 0 && target.exists && mustOverwrite(file))
    return openElsewhere(file, target.path);
  if (descriptor < 0) return TH_failToDo("create a file in its folder");
  if (target.exists) inherit(descriptor, &target.facts);
  file->target = strdup(target.path);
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

static bool syncFile(int descriptor) { return fsync(descriptor) == 0 || errno == EINVAL; }

/* Takes the room first, so that a full disk leaves the earlier contents whole. */
static bool copyOver(int from, int to) {
  off_t size = lseek(from, 0, SEEK_END), earlier = lseek(to, 0, SEEK_END), done = 0;
  int problem = size > earlier ? posix_fallocate(to, earlier, size - earlier) : 0;
  if (problem) return errno = ftruncate(to, earlier) == 0 ? problem : errno, false;
  lseek(to, 0, SEEK_SET);
  while (done < size)
    if (sendfile(to, from, &done, size - done) <= 0) return false;
  return ftruncate(to, size) == 0 && syncFile(to);
}

static bool overwrite(const THFile *file) {
  int descriptor = open(file->target, O_WRONLY | O_CLOEXEC);
  if (descriptor < 0) return TH_failToDo("replace the file");
  bool copied = copyOver(fileno(file->stream), descriptor) || TH_failToDo("write");
  close(descriptor);
  return copied;
}

static bool putInPlace(THFile *file) {
  if (ferror(file->stream)) return TH_fail("cannot write: a part of the file was lost");
  if (!file->temporary) return overwrite(file);
  if (!syncFile(fileno(file->stream))) return TH_failToDo("write");
  if (rename(file->temporary, file->target) != 0)
    return mustOverwrite(file) ? overwrite(file) : TH_failToDo("replace the file");
  syncFolder(file->temporary);
  free(file->temporary);
  file->temporary = NULL;
  return true;
}

bool TH_commitFile(THFile *file) {
  bool placed = TH_flushFile(file) && (!file->target || putInPlace(file));
  return TH_closeFile(file) && placed;
}
