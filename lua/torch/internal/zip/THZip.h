/* libzip over a THFile, for the FFI. A call that fails leaves its cause in THZip_error, and also
 * with TH if the file is to blame. */
#pragma once

#ifndef TH_FFI /* LuaJIT has these declarations already */
#include "TH/file.h"
#pragma GCC visibility push(default)
#endif

typedef struct THZip THZip;

/* The text of this header, for ffi.cdef. */
const char *THZip_declarations(void);

/* The file stays the caller's. NULL for want of memory. */
THZip *THZip_new(THFile *file);
void THZip_free(THZip *zip);
const char *THZip_error(THZip *zip);

/* ---- Reading ---- */

enum { THZIP_STORED = 0, THZIP_DEFLATED = 8 };

typedef struct THZipMember {
  const char *name;
  double size, packedSize;
  uint32_t checksum;
  int method;
  bool isEncrypted;
} THZipMember;

/* Reads the directory of a file of `size` bytes. Gives the number of members, or -1. */
double THZip_open(THZip *zip, int64_t size);
bool THZip_describe(THZip *zip, int64_t index, THZipMember *member);

/* Where in the file a stored member that is not empty begins, or -1. */
double THZip_locate(THZip *zip, int64_t index);

/* Reads a member from its start, or on from the last call. The read that reaches its end also
 * checks it. */
bool THZip_read(THZip *zip, int64_t index, int64_t offset, void *data, int64_t count);

/* Continues a CRC-32, which starts as 0. */
uint32_t THZip_checksum(uint32_t checksum, const void *data, size_t count);

/* The bytes of memory that this machine has. */
double THZip_memory(void);

/* ---- Writing ---- */

bool THZip_create(THZip *zip);

/* Adds a member of two parts, which are read only by THZip_finish. */
bool THZip_add(THZip *zip, const char *name, const void *head, size_t headSize, const void *body,
               size_t bodySize, bool deflates);
bool THZip_finish(THZip *zip);

#ifndef TH_FFI
#pragma GCC visibility pop
#endif
