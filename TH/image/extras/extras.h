/* The parts of libTHCodecs. */
#pragma once

#include "image/codec.h"

THDecoder THExtra_decodeGif, THExtra_decodeTiff, THExtra_decodeWebp;

int THExtra_exifOrientation(const uint8_t *exif, int64_t size);

/* A file in memory, for a library that reads through a function. */
typedef struct THCursor {
  const THEncoded *file;
  uint64_t position;
  bool ranOut;
} THCursor;

/* Returns how many bytes there were. */
int64_t THCursor_read(THCursor *cursor, void *bytes, int64_t count);

static inline bool THExtra_failForMemory(void) {
  TH_setError(TH_OUT_OF_MEMORY, "not enough memory to decode the picture");
  return false;
}
