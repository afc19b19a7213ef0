/* The library's side of files. */
#pragma once

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "TH/file.h"
#include "core/dtype.h"
#include "core/error.h"

/* Raises "cannot <action>: <what errno says>". */
static inline bool TH_failToDo(const char *action) {
  return TH_fail("cannot %s: %s", action, strerror(errno));
}

/* Makes `file` the owner of an open descriptor. `mode` is as for fopen. */
bool TH_adoptDescriptor(THFile *file, int descriptor, const char *mode);

/* Reads up to `count` bytes, and returns how many there were. */
int64_t TH_take(THFile *file, void *data, int64_t count);

/* Passes over the byte that TH_peekByte has just given. */
static inline void TH_skipByte(THFile *file) {
  if (file->stream) getc_unlocked(file->stream);
  file->position++;
}

/* The bytes that a binary element takes. */
static inline int TH_widthInFile(const THFile *file, THDtype dtype) {
  return dtype == TH_LONG && file->shortLongs ? 4 : 1 << TH_dtypeShift(dtype);
}

/* Makes the thread print and read numbers as C does. Returns its earlier locale, for uselocale. */
locale_t TH_usePlainLocale(void);

/* Numbers as text. Reading returns how many it stored, and fails at anything but a number. */
int64_t TH_readText(THFile *file, THDtype dtype, void *data, int64_t count);
bool TH_writeText(THFile *file, THDtype dtype, const void *data, int64_t count);
