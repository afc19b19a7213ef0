/* What each file format provides. */
#pragma once

#include "TH/file.h"
#include "image/planes.h"

typedef struct THEncoded {
  const uint8_t *data;
  int64_t size;
  bool lenient;
} THEncoded;

typedef struct THHeader {
  THImageInfo info; /* of the pixels as they are stored */

  /* A format states its orientation, or points to the file's EXIF data, or has neither. */
  int orientation;
  const uint8_t *exif;
  int64_t exifSize;
} THHeader;

/* Reads the header, and then the pixels as they are stored, unless `samples` is NULL. */
typedef bool THDecoder(const THEncoded *file, THHeader *header, uint8_t *samples);

typedef struct THCodec {
  THDecoder *decode;

  /* Writes (height, width, channels) samples of one byte. */
  bool (*encode)(THFile *file, const THImageInfo *info, const uint8_t *samples, int quality);

  const char *name;
  bool hasAlpha;
} THCodec;

extern const THCodec THCodec_jpeg, THCodec_png, THCodec_pnm;

THDecoder THCodec_decodeBmp;

/* Fills three planes of bytes with the stored pixels from (top, left) on, which the JPEG must
 * have. */
bool THCodec_decodeJpegRegion(const THEncoded *file, int top, int left, const THPlanes *to);

/* What libTHCodecs has. The libraries behind it would slow the start of every program. */
typedef struct THExtraCodecs {
  THDecoder *gif, *tiff, *webp;

  /* Gives 0 for data that states none, however damaged it is. */
  int (*exifOrientation)(const uint8_t *exif, int64_t size);
} THExtraCodecs;

/* Loads that library the first time. */
const THExtraCodecs *THCodec_extras(void);

/* EXIF data starts with these bytes in a JPEG, and may in other formats. */
static inline bool THCodec_hasExifPrefix(const uint8_t *data, int64_t size) {
  return size >= 6 && memcmp(data, "Exif\0", 6) == 0;
}

static inline int THCodec_sampleBytes(const THImageInfo *info) { return info->white > 255 ? 2 : 1; }

static inline int64_t THCodec_rowBytes(const THImageInfo *info) {
  return (int64_t)info->width * info->channels * THCodec_sampleBytes(info);
}

static inline bool THCodec_failCut(void) { return TH_fail("the file is cut short"); }
