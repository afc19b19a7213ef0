/* The open file: its lock, and keeping it whole. It is open for reading until the first change, and
 * every change ends with a flush, so that a kill between two leaves a sound file. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/server.h"

enum { LOCK_TRIES = 100, LOCK_PAUSE_MICROSECONDS = 10000, ROOM_FOR_METADATA = 1 << 16 };

hid_t file = -1;
int64_t fileSize;

static char path[LONGEST_NAME];
static int descriptor = -1;
static hid_t fileAccess;
static bool usesLocks, isDraft, isWritable, isSpoiled;

static hid_t refuseToFollow(const char *name, hid_t group, const void *target, size_t bytes,
                            hid_t linkAccess, hid_t transfer) {
  (void)name, (void)group, (void)target, (void)bytes, (void)linkAccess, (void)transfer;
  refuse("an external link leads to another file, and is not followed");
  return -1;
}

/* The server takes libhdf5's locks in its stead, as the library cannot be told to spare a draft,
 * which the program has locked already. */
void setUpLibrary(void) {
  const char *setting = getenv("HDF5_USE_FILE_LOCKING");
  usesLocks = !setting || (strcmp(setting, "FALSE") != 0 && strcmp(setting, "0") != 0);
  setenv("HDF5_USE_FILE_LOCKING", "FALSE", true);
  H5L_class_t external = {H5L_LINK_CLASS_T_VERS, H5L_TYPE_EXTERNAL, .trav_func = refuseToFollow};
  fileAccess = H5Pcreate(H5P_FILE_ACCESS);
  if (H5Lregister(&external) < 0 || H5Pset_fapl_sec2(fileAccess) < 0 ||
      H5Pset_fclose_degree(fileAccess, H5F_CLOSE_STRONG) < 0)
    _exit(EXIT_FAILURE);
}

/* Waits a little, since the server of a program that was just killed may be closing the file. */
static bool lock(int kind) {
  for (int tries = 0; tries < LOCK_TRIES; tries++) {
    if (!usesLocks || isDraft || flock(descriptor, kind | LOCK_NB) == 0 || errno != EWOULDBLOCK)
      return true;
    usleep(LOCK_PAUSE_MICROSECONDS);
  }
  return refuse("another program %s",
                kind == LOCK_SH ? "is writing the file" : "has the file open");
}

static void measure(void) {
  struct stat facts;
  if (fstat(descriptor, &facts) == 0) fileSize = facts.st_size;
}

/* Opens the file anew and locks it. */
static bool claim(int flags) {
  int opened = open(path, flags, 0666);
  if (opened < 0) return refuse("cannot open the file%s: %m", flags ? " for writing" : "");
  if (descriptor >= 0) close(descriptor);
  descriptor = opened;
  if (!lock(flags == O_RDONLY ? LOCK_SH : LOCK_EX)) return false;
  measure();
  allow(0);
  return true;
}

static bool load(unsigned flags) {
  if (fileSize == 0) return refuse("the file is empty");
  file = H5Fopen(path, flags, fileAccess);
  isWritable = file >= 0 && flags == H5F_ACC_RDWR;
  return file >= 0 || failTo("open it as an HDF5 file");
}

bool openFile(const Request *request) {
  snprintf(path, sizeof path, "%s", request->name);
  isDraft = request->operation == CREATE_DRAFT;
  if (request->operation == OPEN) return claim(O_RDONLY) && load(H5F_ACC_RDONLY);
  if (!claim(O_RDWR | O_CREAT | (request->operation == CREATE_EXCLUSIVE ? O_EXCL : 0)))
    return false;
  if (fileSize > 0) return load(H5F_ACC_RDWR);
  file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, fileAccess);
  isWritable = true;
  return file >= 0 ? endChange() : failTo("create the file");
}

static bool unload(void) {
  closeDatasets();
  bool isClosed = file < 0 || H5Fclose(file) >= 0 || !isWritable || failTo("write");
  file = -1;
  return isClosed;
}

/* If that is denied, the file can still be read. */
static bool makeWritable(void) {
  if (isWritable || (unload() && claim(O_RDWR) && load(H5F_ACC_RDWR))) return true;
  if (claim(O_RDONLY)) load(H5F_ACC_RDONLY);
  return false;
}

/* libhdf5 does not survive a full disk: it records a length that the file does not have, and then
 * refuses to open it. So the room is tried first. */
static bool hasRoom(double bytes) {
  measure();
  bool fits = fallocate(descriptor, 0, fileSize, (off_t)bytes + ROOM_FOR_METADATA) == 0 ||
              (errno != ENOSPC && errno != EDQUOT && errno != EFBIG) || refuse("cannot write: %m");
  return (ftruncate(descriptor, fileSize) == 0 || refuse("cannot write: %m")) && fits;
}

bool beginChange(double bytes) { return makeWritable() && (hasRoom(bytes) || spoil()); }

bool endChange(void) {
  allow(CHUNK_CACHE_BYTES); /* What is in the cache has yet to be compressed. */
  bool isFlushed = H5Fflush(file, H5F_SCOPE_LOCAL) >= 0 || failTo("write") || spoil();
  measure();
  return isFlushed;
}

bool spoil(void) {
  isSpoiled = true;
  return false;
}

bool closeFile(void) {
  bool isClosed = unload();
  close(descriptor);
  return isClosed && (!(isDraft && isSpoiled) || refuse("a write has failed"));
}

void abandonFile(void) {
  if (isDraft) unlink(path);
  allow(0);
  unload();
}
