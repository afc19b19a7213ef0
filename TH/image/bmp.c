/* Windows' and OS/2's bitmaps. The libraries that read them either lack run lengths or masks, take
 * a file that is cut short for a whole one, or belong to a graphics toolkit. */
#include <stdlib.h>

#include "image/codec.h"

enum { PLAIN, RUNS_OF_BYTES, RUNS_OF_NIBBLES, MASKS, MASKS_WITH_ALPHA = 6 };

/* The sizes of the file's header, and of three versions of the picture's, which follows it. */
enum { FILE_HEADER = 14, OS2_HEADER = 12, WINDOWS_HEADER = 40, ALPHA_HEADER = 56 };

typedef struct Bitmap {
  THImageInfo info;
  int bits;
  uint32_t compression;
  bool topDown;
  uint32_t masks[4];       /* where each channel lies in a pixel of more than 8 bits */
  uint8_t palette[256][3]; /* black beyond the file's colours */
  const uint8_t *pixels;
  int64_t size; /* of those */
} Bitmap;

static uint32_t little(const uint8_t *bytes, int count) {
  uint32_t value = 0;
  while (count--) value = value << 8 | bytes[count];
  return value;
}

/* ---- The header ---- */

static bool checkDepth(const Bitmap *bitmap) {
  int bits = bitmap->bits;
  bool known = false;
  switch (bitmap->compression) {
    case PLAIN: known = bits > 0 && (bits < 8 ? 8 % bits == 0 : bits % 8 == 0 && bits <= 32); break;
    case RUNS_OF_BYTES: known = bits == 8; break;
    case RUNS_OF_NIBBLES: known = bits == 4; break;
    case MASKS:
    case MASKS_WITH_ALPHA: known = bits == 16 || bits == 32; break;
    default: break;
  }
  return known || TH_fail("cannot read a BMP of %d bits a pixel with compression %u", bits,
                          bitmap->compression);
}

/* The masks have the same place whether they are part of the header or follow it. */
static bool readMasks(Bitmap *bitmap, const uint8_t *header, int64_t headerSize) {
  static const uint32_t usual[2][4] = {{0xff0000, 0xff00, 0xff}, {0x7c00, 0x3e0, 0x1f}};
  memcpy(bitmap->masks, usual[bitmap->bits == 16], sizeof bitmap->masks);
  if (bitmap->compression == PLAIN) return true;
  int64_t count = bitmap->compression == MASKS_WITH_ALPHA || headerSize >= ALPHA_HEADER ? 4 : 3;
  if (bitmap->pixels - header < WINDOWS_HEADER + 4 * count)
    return TH_fail("the BMP lacks its colour masks");
  for (int64_t c = 0; c < count; c++) bitmap->masks[c] = little(header + WINDOWS_HEADER + 4 * c, 4);
  if (bitmap->masks[3]) bitmap->info.channels = 4;
  return true;
}

/* The palette fills the room between the header and the pixels. */
static bool readPalette(Bitmap *bitmap, const uint8_t *entry, int entrySize) {
  int64_t count = TH_min((bitmap->pixels - entry) / entrySize, 1 << bitmap->bits);
  for (int64_t i = 0; i < count; i++, entry += entrySize)
    for (int c = 0; c < 3; c++) bitmap->palette[i][c] = entry[2 - c];
  return count > 0 || TH_fail("the BMP lacks its palette");
}

static bool readHeader(Bitmap *bitmap, const THEncoded *file) {
  if (file->size < FILE_HEADER + 4) return THCodec_failCut();
  const uint8_t *header = file->data + FILE_HEADER;
  int64_t start = little(file->data + 10, 4), headerSize = little(header, 4);
  bool isOld = headerSize == OS2_HEADER;
  if ((!isOld && headerSize < WINDOWS_HEADER) || start < FILE_HEADER + headerSize)
    return TH_fail("the header of the BMP is damaged");
  if (start > file->size) return THCodec_failCut();

  int64_t width = (int32_t)(isOld ? little(header + 4, 2) : little(header + 4, 4));
  int64_t height = (int32_t)(isOld ? little(header + 6, 2) : little(header + 8, 4));
  if (!THPlanes_checkSize(llabs(height), width)) return false;
  *bitmap = (Bitmap){.info = {3, (int)llabs(height), (int)width, 255},
                     .bits = (int)little(header + (isOld ? 10 : 14), 2),
                     .compression = isOld ? PLAIN : little(header + 16, 4),
                     .topDown = height < 0,
                     .pixels = file->data + start,
                     .size = file->size - start};
  if (!checkDepth(bitmap)) return false;
  return bitmap->bits > 8 ? readMasks(bitmap, header, headerSize)
                          : readPalette(bitmap, header + headerSize, isOld ? 3 : 4);
}

/* ---- The pixels ---- */

/* Where the file's nth row belongs. */
static uint8_t *rowOf(const Bitmap *bitmap, uint8_t *samples, int64_t n) {
  int64_t row = bitmap->topDown ? n : bitmap->info.height - 1 - n;
  return samples + row * THCodec_rowBytes(&bitmap->info);
}

/* The colour of the ith of some packed indices. */
static const uint8_t *colorAt(const Bitmap *bitmap, const uint8_t *indices, int64_t i) {
  int bits = bitmap->bits;
  return bitmap->palette[indices[i * bits / 8] >> (8 - bits - i * bits % 8) & ((1 << bits) - 1)];
}

static void unmaskRow(const Bitmap *bitmap, const uint8_t *from, uint8_t *to) {
  int channels = bitmap->info.channels, bytes = bitmap->bits / 8;
  for (int64_t i = 0; i < bitmap->info.width; i++) {
    uint64_t pixel = little(from + i * bytes, bytes);
    for (int c = 0; c < channels; c++)
      *to++ = bitmap->masks[c] ? (pixel & bitmap->masks[c]) * 255 / bitmap->masks[c] : 0;
  }
}

/* Rows are padded to four bytes, which the last can do without. */
static bool readRows(const Bitmap *bitmap, uint8_t *samples) {
  int64_t width = bitmap->info.width, height = bitmap->info.height;
  int64_t used = TH_ceilDiv(width * bitmap->bits, 8), step = 4 * TH_ceilDiv(used, 4);
  if (bitmap->size < (height - 1) * step + used) return THCodec_failCut();
  for (int64_t n = 0; n < height; n++) {
    const uint8_t *from = bitmap->pixels + n * step;
    uint8_t *to = rowOf(bitmap, samples, n);
    if (bitmap->bits > 8)
      unmaskRow(bitmap, from, to);
    else
      for (int64_t i = 0; i < width; i++) memcpy(to + 3 * i, colorAt(bitmap, from, i), 3);
  }
  return true;
}

/* Each pair of bytes is a count and the byte to repeat, or else 0 and a command. Pixels that the
 * commands pass over have the palette's first colour. */
static bool readRuns(const Bitmap *bitmap, uint8_t *samples) {
  enum { END_OF_ROW, END_OF_PICTURE, MOVE }; /* a larger one counts the indices that follow it */
  int64_t width = bitmap->info.width, height = bitmap->info.height, perByte = 8 / bitmap->bits;
  for (int64_t i = 0; i < width * height; i++) memcpy(samples + 3 * i, bitmap->palette[0], 3);
  for (int64_t at = 0, x = 0, n = 0; n < height && !(n == height - 1 && x >= width);) {
    if (at + 2 > bitmap->size) return THCodec_failCut();
    const uint8_t *pair = bitmap->pixels + at;
    bool repeats = pair[0] > 0;
    int64_t count = repeats ? pair[0] : pair[1];
    at += 2;
    if (!repeats && count >= MOVE) at += 2 * TH_ceilDiv(count, 2 * perByte);
    if (at > bitmap->size) return THCodec_failCut();
    if (repeats || count > MOVE) {
      for (int64_t i = 0; i < count && x < width; i++, x++)
        memcpy(rowOf(bitmap, samples, n) + 3 * x,
               repeats ? colorAt(bitmap, pair + 1, i % perByte) : colorAt(bitmap, pair + 2, i), 3);
    } else if (count == MOVE) {
      x += pair[2], n += pair[3];
    } else {
      x = 0, n = count == END_OF_ROW ? n + 1 : height;
    }
  }
  return true;
}

bool THCodec_decodeBmp(const THEncoded *file, THHeader *header, uint8_t *samples) {
  Bitmap bitmap;
  if (!readHeader(&bitmap, file)) return false;
  header->info = bitmap.info;
  bool hasRuns = bitmap.compression == RUNS_OF_BYTES || bitmap.compression == RUNS_OF_NIBBLES;
  return !samples || (hasRuns ? readRuns : readRows)(&bitmap, samples);
}
