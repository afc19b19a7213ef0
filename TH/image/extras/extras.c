#include "image/extras/extras.h"

TH_API const THExtraCodecs THExtra_codecs = {THExtra_decodeGif, THExtra_decodeTiff,
                                             THExtra_decodeWebp, THExtra_exifOrientation};

int64_t THCursor_read(THCursor *cursor, void *bytes, int64_t count) {
  const THEncoded *file = cursor->file;
  int64_t start = cursor->position < (uint64_t)file->size ? (int64_t)cursor->position : file->size;
  int64_t given = TH_min(count, file->size - start);
  if (given > 0) memcpy(bytes, file->data + start, given);
  cursor->position += given;
  cursor->ranOut |= given < count;
  return given;
}
