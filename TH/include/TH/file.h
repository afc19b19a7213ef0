/* Files: streams of numbers, as bytes or as text, on a disk, in a pipe or in a storage.
 *
 * The owner provides a THFile filled with zeros, which is a closed file. Messages say what went
 * wrong, and leave it to the caller to name the file. */
#pragma once

#include "TH/tensor.h"

typedef struct THFile {
  /* Settings, which the owner may change at any time. */
  bool binary;     /* otherwise numbers are text; bytes and chars stand for themselves either way */
  bool spaced;     /* text has spaces between numbers, and a line end after each run of them */
  bool strict;     /* text lacking those is refused, as it may have been cut short */
  bool swapped;    /* binary numbers have the opposite byte order to this processor's */
  bool shortLongs; /* binary longs take 4 bytes */
  bool expendable; /* it can be made again, so a kill may leave a replacement half written */

  /* The rest is the library's own. */
  bool isPipe;
  bool wasWriting; /* stdio needs a seek between a write and a read */
  bool terminated; /* the last element of `memory` is a NUL that is not part of the file */
  int64_t position;
  int64_t knownSize;            /* of a stream, when last asked; -1 if it has none */
  int64_t firstSize, firstTime; /* of a stream, when it was opened */
  void *stream;                 /* a FILE *, unless the file is in `memory` */
  THStorage *memory;
  char *target, *temporary; /* the paths of a replacement */
} THFile;

/* A file that is only written starts empty. One that is written is created if need be. */
TH_API bool TH_openDiskFile(THFile *file, const char *path, bool reads, bool writes);

/* The output, or the input, of a shell command. */
TH_API bool TH_openPipeFile(THFile *file, const char *command, bool writes);

/* Works in `bytes`, which grows with the file. */
TH_API bool TH_openMemoryFile(THFile *file, THStorage *bytes, bool terminated);

/* Opens a file that takes the place of `path` at TH_commitFile, all at once, and that vanishes if
 * it is closed without that. What cannot be replaced, such as a device, is written directly,
 * and an `expendable` file that keeps its name, such as a mount point, is overwritten at the
 * commit. */
TH_API bool TH_openReplacement(THFile *file, const char *path);

/* Before a log is begun: if `path` is a file with anything in it, moves that to the first free name
 * of PATH.1, PATH.2 and so on, and leaves an empty one with the same permissions. One that cannot
 * be moved stays, for the log to be appended to. */
TH_API bool TH_keepEarlierFile(const char *path);

/* Hands a record to the system, through any FILE *. If it does not fit, a file on a disk gets no
 * part of it. */
TH_API bool TH_writeRecord(void *stream, const void *data, int64_t count);

/* The next three close the file, even if they fail. The last is for a file whose contents no
 * longer matter, and never fails. A pipe that is written fails if its command does. */
TH_API bool TH_commitFile(THFile *file);
TH_API bool TH_closeFile(THFile *file);
TH_API void TH_abandonFile(THFile *file);

TH_API bool TH_flushFile(THFile *file);
TH_API bool TH_unbufferFile(THFile *file);

/* Whether a file on a disk has been written to since it was opened. */
TH_API bool TH_fileHasChanged(const THFile *file);

/* Positions count bytes from 0. */
enum { TH_FILE_END = -1 };
TH_API bool TH_seekFile(THFile *file, int64_t position);

/* Whether the rest of the file is long enough for `count` elements. A pipe cannot tell. */
typedef int32_t THVerdict;
enum { TH_NO, TH_YES, TH_PERHAPS };
TH_API THVerdict TH_fileHolds(THFile *file, THDtype dtype, double count);

/* The next byte, which stays unread, or -1 at the end. */
TH_API int TH_peekByte(THFile *file);

/* Bytes as they are, with no spacing. Reading stops early, and without an error, at the end of the
 * file or after the byte `stop` (-1 for none), and returns how many it stored. */
TH_API int TH_readBytes(THFile *file, void *data, int count, int stop);
TH_API bool TH_writeBytes(THFile *file, const void *data, int64_t count);

/* A run of elements in the file's encoding. One run may be read in several parts, of which only the
 * final one is `last`. Reading returns how many it stored, and fails if that is not all. */
TH_API double TH_readElements(THFile *file, THDtype dtype, void *data, int64_t count, bool last);
TH_API bool TH_writeElements(THFile *file, THDtype dtype, const void *data, int64_t count);

/* A run of one element. Reading gives NaN on failure. */
TH_API double TH_readNumber(THFile *file, THDtype dtype);
TH_API bool TH_writeNumber(THFile *file, THDtype dtype, double value);

/* The CRC-32 of the elements of a contiguous tensor on the CPU. */
TH_API int64_t TH_checksum(const THTensor *x);
