/* What each file format provides. */
#pragma once

#include "TH/file.h"
#include "image/planes.h"

typedef struct THCodec {
  /* Reads the header into `info`, and then the pixels, unless `samples` is NULL. */
  bool (*decode)(const uint8_t *data, int64_t size, THImageInfo *info, uint8_t *samples);

  /* Writes (height, width, channels) samples of one byte. */
  bool (*encode)(THFile *file, const THImageInfo *info, const uint8_t *samples, int quality);

  const char *name;
  bool hasAlpha;
} THCodec;

extern const THCodec THCodec_jpeg, THCodec_png, THCodec_pnm;

/* Fills three planes of bytes with the pixels from (top, left) on, which the JPEG must have. */
bool THCodec_decodeJpegRegion(const uint8_t *data, int64_t size, int top, int left,
                              const THPlanes *to);

static inline int THCodec_sampleBytes(const THImageInfo *info) { return info->white > 255 ? 2 : 1; }

static inline int64_t THCodec_rowBytes(const THImageInfo *info) {
  return (int64_t)info->width * info->channels * THCodec_sampleBytes(info);
}

static inline bool THCodec_failCut(void) { return TH_fail("the file is cut short"); }
