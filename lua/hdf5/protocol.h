/* What a program and its hdf5-server say to each other, over a pair of sockets.
 *
 * libhdf5 crashes, spins or takes all memory on some damaged files, and most builds of it cannot
 * serve two threads. So each open file has a process that holds the library, and the program
 * believes nothing of what that says until it has checked the lengths.
 *
 * A request is a Request up to the end of its name, and then `payload` bytes. Its answer is any
 * number of DATA frames, and one that is DONE or FAILED. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "TH/base.h"

enum { LONGEST_NAME = 4096, LONGEST_MESSAGE = 1024 };

typedef enum Operation {
  /* The name is a file's. */
  OPEN,             /* for reading, until the first write */
  CREATE,           /* or open, if another program has just done so */
  CREATE_EXCLUSIVE, /* fails if the name is taken */
  CREATE_DRAFT,     /* in a draft, which is removed if the program goes away */
  CLOSE,

  /* The name is a path in the file. */
  DESCRIBE, /* answers "none", "type", "group IDENTITY" or "dataset ELEMENT SIZE..." */
  LIST,     /* answers the names in a group, each with a NUL */
  CHECK,    /* fails if READ would refuse, before the program sets memory aside */
  READ,     /* answers the elements of the box; a string is "LENGTH:" and its bytes */
  MAKE_GROUP,
  WRITE, /* a new dataset of the box's size, from the payload */
  APPEND
} Operation;

/* A part of a dataset. */
typedef struct Box {
  int64_t rank, start[TH_MAX_DIMS], size[TH_MAX_DIMS];
} Box;

typedef struct Request {
  Operation operation;
  THDtype dtype; /* of the payload */
  int64_t payload;
  Box box;
  int64_t chunk[TH_MAX_DIMS]; /* zeros for a dataset in one piece */
  int32_t deflate;            /* a level, or 0 */
  int32_t nameBytes;          /* with the NUL */
  char name[LONGEST_NAME];
} Request;

/* `length` bytes follow: a part of the answer, or the reason for a failure. */
typedef struct Frame {
  enum { DATA, DONE, FAILED } kind;
  int64_t length;
} Frame;

/* The server's exit status is this plus the signal that ended its work. */
enum { SIGNALLED = 128 };
