/* Netpbm's grey and colour formats, PGM and PPM. Samples are text in P2 and P3, and bytes in P5 and
 * P6. */
#include <ctype.h>
#include <stdio.h>

#include "image/codec.h"

typedef struct Source {
  const uint8_t *next, *end;
} Source;

static void skipComment(Source *source) {
  if (source->next == source->end || *source->next != '#') return;
  while (source->next < source->end && *source->next != '\n' && *source->next != '\r')
    source->next++;
}

/* Reads a number from 0 to `most`, and stops before the space that follows it. */
static bool readNumber(Source *source, const char *what, int most, int *number) {
  for (skipComment(source); source->next < source->end && isspace(*source->next);) {
    source->next++;
    skipComment(source);
  }
  const uint8_t *start = source->next;
  int64_t value = 0;
  while (source->next < source->end && isdigit(*source->next) && value <= most)
    value = 10 * value + (*source->next++ - '0');
  if (value > most) return TH_fail("%s is over the limit of %d", what, most);
  *number = (int)value;
  skipComment(source);
  /* Files often lack their last line end, so a cut inside the very last number cannot be told. */
  if (source->next == source->end) return source->next > start || THCodec_failCut();
  return (source->next > start && isspace(*source->next)) || TH_fail("%s is not a number", what);
}

static bool readText(Source *source, const THImageInfo *info, int64_t count, uint8_t *samples) {
  for (int64_t i = 0; i < count; i++) {
    int value = 0;
    if (!readNumber(source, "a sample", info->white, &value)) return false;
    if (info->white > 255) *samples++ = value >> 8;
    *samples++ = value & 255;
  }
  return true;
}

static bool readBytes(Source *source, const THImageInfo *info, int64_t count, uint8_t *samples) {
  int64_t size = count * THCodec_sampleBytes(info);
  if (source->end - source->next < 1 + size) return THCodec_failCut();
  memcpy(samples, source->next + 1, size);
  for (int64_t i = 0; info->white != 255 && i < count; i++)
    if ((info->white > 255 ? samples[2 * i] << 8 | samples[2 * i + 1] : samples[i]) > info->white)
      return TH_fail("a sample is over the limit of %d", info->white);
  return true;
}

static bool decode(const THEncoded *file, THHeader *header, uint8_t *samples) {
  const uint8_t *data = file->data;
  THImageInfo *info = &header->info;
  Source source = {data + 2, data + file->size};
  info->channels = data[1] == '3' || data[1] == '6' ? 3 : 1;
  if (!readNumber(&source, "the width", TH_MAX_PIXELS, &info->width) ||
      !readNumber(&source, "the height", TH_MAX_PIXELS, &info->height) ||
      !readNumber(&source, "the value of white", UINT16_MAX, &info->white) ||
      !THPlanes_checkSize(info->height, info->width))
    return false;
  if (info->white == 0) return TH_fail("the value of white is 0");
  int64_t count = (int64_t)info->height * info->width * info->channels;
  return !samples || (data[1] < '5' ? readText : readBytes)(&source, info, count, samples);
}

static bool encode(THFile *file, const THImageInfo *info, const uint8_t *samples, int quality) {
  (void)quality;
  char header[40];
  int length = snprintf(header, sizeof header, "P%d\n%d %d\n255\n", info->channels == 1 ? 5 : 6,
                        info->width, info->height);
  return TH_writeBytes(file, header, length) &&
         TH_writeBytes(file, samples, info->height * THCodec_rowBytes(info));
}

const THCodec THCodec_pnm = {decode, encode, "Netpbm", .hasAlpha = false};
