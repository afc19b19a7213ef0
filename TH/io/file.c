/* Opening and closing files, and moving bytes through them. */
#include "io/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/layout.h"

/* ---- Opening ---- */

/* The size of a regular file, or -1. */
static int64_t sizeOnDisk(FILE *stream) {
  struct stat facts;
  bool known = fstat(fileno(stream), &facts) == 0 && S_ISREG(facts.st_mode);
  return known ? facts.st_size : -1;
}

static int64_t timeOfWrite(const struct stat *facts) {
  return (int64_t)((uint64_t)facts->st_mtim.tv_sec * 1000000000 + facts->st_mtim.tv_nsec);
}

bool TH_fileHasChanged(const THFile *file) {
  struct stat facts;
  return file->stream && fstat(fileno(file->stream), &facts) == 0 && S_ISREG(facts.st_mode) &&
         (facts.st_size != file->firstSize || timeOfWrite(&facts) != file->firstTime);
}

bool TH_adoptDescriptor(THFile *file, int descriptor, const char *mode) {
  struct stat facts = {0};
  if (fstat(descriptor, &facts) == 0 && S_ISDIR(facts.st_mode))
    errno = EISDIR;
  else
    file->stream = fdopen(descriptor, mode);
  file->wasWriting = mode[0] == 'w'; /* also if another library is given the stream to write */
  file->firstSize = facts.st_size;
  file->firstTime = timeOfWrite(&facts);
  if (file->stream) return true;
  TH_failToDo("open the file");
  close(descriptor);
  return false;
}

bool TH_openDiskFile(THFile *file, const char *path, bool reads, bool writes) {
  int access = !writes ? O_RDONLY : reads ? O_RDWR | O_CREAT : O_WRONLY | O_CREAT | O_TRUNC;
  int descriptor = open(path, access | O_CLOEXEC, 0666);
  if (descriptor < 0) return TH_failToDo(writes ? "open the file for writing" : "open the file");
  return TH_adoptDescriptor(file, descriptor, !writes ? "r" : reads ? "r+" : "w");
}

bool TH_openPipeFile(THFile *file, const char *command, bool writes) {
  file->stream = popen(command, writes ? "we" : "re");
  file->isPipe = true;
  file->wasWriting = writes;
  return file->stream || TH_failToDo("start the command");
}

bool TH_openMemoryFile(THFile *file, THStorage *bytes, bool terminated) {
  if (TH_dtypeSize(bytes->dtype) != 1 || bytes->device != TH_CPU)
    return TH_fail("expected a torch.CharStorage, got a torch.%sStorage",
                   TH_dtypeName(bytes->dtype));
  if (terminated && (bytes->size == 0 || ((char *)bytes->data)[bytes->size - 1] != 0))
    return TH_fail("the last element of the storage must be 0");
  TH_retainStorage(bytes);
  file->memory = bytes;
  file->terminated = terminated;
  return true;
}

/* ---- Streams ---- */

/* Writing to a command that has ended raises SIGPIPE, which would end this process too. Between
 * these two calls it gives the error EPIPE instead. */
static void holdSignal(const THFile *file, sigset_t *earlier) {
  if (!file->isPipe) return;
  sigset_t held;
  sigemptyset(&held);
  sigaddset(&held, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &held, earlier);
}

static void dropSignal(const THFile *file, const sigset_t *earlier) {
  if (!file->isPipe) return;
  int problem = errno, number;
  sigset_t signals;
  if (sigpending(&signals) == 0 && sigismember(&signals, SIGPIPE)) {
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigwait(&signals, &number);
  }
  pthread_sigmask(SIG_SETMASK, earlier, NULL);
  errno = problem;
}

static bool isOpen(const THFile *file) {
  return file->stream || file->memory || TH_fail("the file is closed");
}

/* Readies a stream for a read or for a write. */
static bool turn(THFile *file, bool writing) {
  if (!isOpen(file)) return false;
  if (file->wasWriting == writing) return true;
  if (!TH_flushFile(file)) return false;
  fseeko(file->stream, 0, SEEK_CUR);
  file->wasWriting = writing;
  return true;
}

bool TH_flushFile(THFile *file) {
  if (!file->stream || !file->wasWriting) return isOpen(file);
  sigset_t signals;
  holdSignal(file, &signals);
  bool flushed = fflush(file->stream) == 0;
  dropSignal(file, &signals);
  return flushed || TH_failToDo("write");
}

bool TH_unbufferFile(THFile *file) {
  if (!TH_flushFile(file)) return false;
  return !file->stream || setvbuf(file->stream, NULL, _IONBF, 0) == 0 ||
         TH_failToDo("turn off the buffer");
}

/* ---- Closing ---- */

/* Returns whether all that was written has left the process. `status` gets that of a pipe's
 * command, as from wait, or -1 if that is unknown. */
static bool release(THFile *file, int *status) {
  bool written = true;
  if (file->stream) {
    sigset_t signals;
    holdSignal(file, &signals);
    written = !file->wasWriting || fflush(file->stream) == 0;
    int problem = errno;
    if (file->isPipe)
      *status = pclose(file->stream);
    else if (fclose(file->stream) != 0 && written)
      written = false, problem = errno;
    dropSignal(file, &signals);
    if (file->temporary) unlink(file->temporary);
    errno = problem;
  }
  TH_releaseStorage(file->memory);
  free(file->target);
  free(file->temporary);
  file->stream = NULL;
  file->memory = NULL;
  file->target = file->temporary = NULL;
  return written;
}

bool TH_closeFile(THFile *file) {
  int status = 0;
  bool written = release(file, &status);
  /* A command that is only read fails as a matter of course when it is not read to its end. */
  if (status <= 0 || !file->wasWriting) return written || TH_failToDo("write");
  return WIFSIGNALED(status)
             ? TH_fail("cannot write: the command was ended by signal %d", WTERMSIG(status))
             : TH_fail("cannot write: the command failed with status %d", WEXITSTATUS(status));
}

void TH_abandonFile(THFile *file) { release(file, &(int){0}); }

/* ---- Positions ---- */

/* The storage may be resized by its other holders, so this is worked out at every use. */
static int64_t sizeInMemory(const THFile *file) {
  return file->memory->size > 0 ? file->memory->size - file->terminated : 0;
}

bool TH_seekFile(THFile *file, int64_t position) {
  if (!TH_flushFile(file)) return false;
  bool toEnd = position == TH_FILE_END;
  if (file->memory) {
    if (position > sizeInMemory(file))
      return TH_fail("cannot seek to position %" PRId64 " of %" PRId64 " bytes",
                     position + TH_INDEX_BASE, sizeInMemory(file));
    file->position = toEnd ? sizeInMemory(file) : position;
    return true;
  }
  if (fseeko(file->stream, toEnd ? 0 : position, toEnd ? SEEK_END : SEEK_SET) != 0)
    return TH_failToDo("seek");
  file->position = ftello(file->stream);
  return true;
}

/* The bytes that remain, or -1. Asking the system costs more than reading a small object, so it is
 * asked only when the size that it last gave falls short of what is `wanted`. That size omits what
 * is still in the buffer, and is 0 for the files of /proc. */
static int64_t bytesLeft(THFile *file, double wanted) {
  if (!file->stream) return file->memory ? TH_max(sizeInMemory(file) - file->position, 0) : 0;
  if (file->knownSize >= 0 && file->knownSize - file->position < wanted)
    file->knownSize = sizeOnDisk(file->stream);
  if (file->knownSize <= 0 || file->wasWriting) return -1;
  return TH_max(file->knownSize - file->position, 0);
}

THVerdict TH_fileHolds(THFile *file, THDtype dtype, double count) {
  double wanted = count * (file->binary ? TH_widthInFile(file, dtype) : 1);
  int64_t left = bytesLeft(file, wanted);
  return left < 0 ? TH_PERHAPS : left >= wanted ? TH_YES : TH_NO;
}

/* ---- Bytes ---- */

int TH_peekByte(THFile *file) {
  if (file->memory)
    return file->position < sizeInMemory(file) ? ((uint8_t *)file->memory->data)[file->position]
                                               : EOF;
  if (!turn(file, false)) return EOF;
  int byte = getc_unlocked(file->stream);
  if (byte != EOF) return ungetc(byte, file->stream);
  if (ferror(file->stream)) TH_failToDo("read");
  clearerr(file->stream);
  return EOF;
}

int64_t TH_take(THFile *file, void *data, int64_t count) {
  if (file->memory) {
    int64_t left = sizeInMemory(file) - file->position;
    if (count > left) count = left;
    if (count <= 0) return 0;
    memmove(data, (char *)file->memory->data + file->position, count);
  } else {
    if (count == 0 || !turn(file, false)) return 0;
    int64_t wanted = count;
    count = fread(data, 1, wanted, file->stream);
    if (count < wanted) {
      if (ferror(file->stream)) TH_failToDo("read");
      clearerr(file->stream);
    }
  }
  file->position += count;
  return count;
}

int TH_readBytes(THFile *file, void *data, int count, int stop) {
  if (stop < 0) return (int)TH_take(file, data, count);
  int done = 0;
  for (int byte = EOF; done < count && byte != stop && (byte = TH_peekByte(file)) != EOF;) {
    ((char *)data)[done++] = (char)byte;
    TH_skipByte(file);
  }
  return done;
}

/* Lengthens a file in memory so that it ends at `end`. */
static bool extend(THFile *file, int64_t end) {
  THStorage *memory = file->memory;
  int64_t earlier = sizeInMemory(file), size = end + file->terminated;
  /* A storage keeps its room when it shrinks, so doubling first makes appending cheap. */
  if (size > memory->capacity && !TH_resizeStorage(memory, size + memory->size + 256)) return false;
  if (!TH_resizeStorage(memory, size)) return false;
  char *bytes = memory->data;
  if (file->position > earlier) memset(bytes + earlier, 0, file->position - earlier);
  if (file->terminated) bytes[end] = 0;
  return true;
}

bool TH_writeBytes(THFile *file, const void *data, int64_t count) {
  if (count == 0) return true;
  if (file->memory) {
    int64_t end = file->position + count;
    if (!TH_beginStorageWrite(file->memory)) return false;
    if (end > sizeInMemory(file) && !extend(file, end)) return false;
    memmove((char *)file->memory->data + file->position, data, count);
    file->position = end;
    return true;
  }
  if (!turn(file, true)) return false;
  sigset_t signals;
  holdSignal(file, &signals);
  int64_t done = fwrite(data, 1, count, file->stream);
  dropSignal(file, &signals);
  file->position += done;
  return done == count || TH_failToDo("write");
}

/* Removes the bytes that were written last, if nothing follows them. */
static void takeBack(FILE *stream, int64_t count) {
  off_t end = lseek(fileno(stream), 0, SEEK_CUR);
  if (count > 0 && end == sizeOnDisk(stream) && ftruncate(fileno(stream), end - count) == 0)
    lseek(fileno(stream), end - count, SEEK_SET);
}

bool TH_writeRecord(void *stream, const void *data, int64_t count) {
  if (fflush(stream) != 0) return TH_failToDo("write");
  for (int64_t done = 0; done < count;) {
    ssize_t written = write(fileno(stream), (const char *)data + done, count - done);
    if (written < 0 && errno != EINTR) {
      TH_failToDo("write");
      takeBack(stream, done);
      return false;
    }
    done += TH_max(written, 0);
  }
  return true;
}
