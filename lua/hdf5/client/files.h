/* The files that this process has open. A handle is a number that any thread may use, and the
 * handles of one file share its server, so that each sees what the others write. */
#pragma once

#include "client/server.h"

/* 'r' and 'r+' are both EXISTING, since a file is only read until the first write. */
typedef enum Mode { EXISTING, EXISTING_OR_NEW, REPLACEMENT, NEW } Mode;

/* Names the server's program. Only the first call counts. */
void setUpFiles(const char *program);

/* Returns a handle, or 0 with the problem in `call`. The path is absolute. */
int64_t openFile(const char *path, Mode mode, Call *call);

bool callFile(int64_t number, Call *call);

/* A replacement takes the place of the earlier file here. Closing again does nothing. */
bool closeFile(int64_t number, Call *call);

/* For a finaliser, which cannot tell whether the program is ending in an error. The handle is
 * closed when the next file is opened, or at the exit. */
void abandonFile(int64_t number);

int countHandles(void);
