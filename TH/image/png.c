/* PNG, through libpng. Its errors jump back to the function that set it up. */
#include <png.h>

#include "image/codec.h"

static void onError(png_structp png, const char *message) {
  TH_setError(TH_INVALID, "cannot %s the PNG: %s", (const char *)png_get_error_ptr(png), message);
  png_longjmp(png, 1);
}

/* libpng warns only of what leaves the pixels right. */
static void onWarning(png_structp png, const char *message) { (void)png, (void)message; }

static void failForMemory(void) { TH_setError(TH_OUT_OF_MEMORY, "not enough memory for libpng"); }

/* ---- Reading ---- */

typedef struct Source {
  const uint8_t *next, *end;
} Source;

static void take(png_structp png, uint8_t *bytes, size_t count) {
  Source *source = png_get_io_ptr(png);
  if (count > (size_t)(source->end - source->next)) {
    THCodec_failCut();
    png_longjmp(png, 1);
  }
  memcpy(bytes, source->next, count);
  source->next += count;
}

static void readPicture(png_structp png, png_infop header, THImageInfo *info, uint8_t *samples) {
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  /* Skips text and colour profiles, which are of no use here and may unpack to any size. */
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
  png_read_info(png, header);
  int height = (int)png_get_image_height(png, header),
      width = (int)png_get_image_width(png, header);
  if (!THPlanes_checkSize(height, width)) return;

  if (png_get_color_type(png, header) == PNG_COLOR_TYPE_PALETTE)
    png_set_palette_to_rgb(png);
  else if (png_get_bit_depth(png, header) < 8)
    png_set_expand_gray_1_2_4_to_8(png);
  int passes = png_set_interlace_handling(png);
  png_read_update_info(png, header);
  *info = (THImageInfo){png_get_channels(png, header), height, width,
                        (1 << png_get_bit_depth(png, header)) - 1};
  if (!samples) return;

  for (int pass = 0; pass < passes; pass++)
    for (int row = 0; row < height; row++)
      png_read_row(png, samples + row * THCodec_rowBytes(info), NULL);
  png_read_end(png, NULL);
}

/* The chunk may follow the pixels, where libpng would come to it only by decoding them. */
static void findExif(const THEncoded *file, THHeader *header) {
  enum { SIGNATURE = 8, START = 8, FRAME = 12 }; /* a chunk: length, name, data and checksum */
  for (int64_t at = SIGNATURE, length; at + FRAME <= file->size; at += FRAME + length) {
    const uint8_t *chunk = file->data + at;
    length = png_get_uint_32(chunk);
    if (at + FRAME + length > file->size || memcmp(chunk + 4, "IEND", 4) == 0) return;
    if (memcmp(chunk + 4, "eXIf", 4) != 0) continue;
    header->exif = chunk + START, header->exifSize = length;
    return;
  }
}

static bool decode(const THEncoded *file, THHeader *found, uint8_t *samples) {
  Source source = {file->data, file->data + file->size};
  findExif(file, found);
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, "read", onError, onWarning);
  png_infop header = png_create_info_struct(png);
  if (!header) {
    failForMemory();
  } else if (!setjmp(png_jmpbuf(png))) {
    png_set_read_fn(png, &source, take);
    readPicture(png, header, &found->info, samples);
  }
  png_destroy_read_struct(&png, &header, NULL);
  return !TH_failed();
}

/* ---- Writing ---- */

static void put(png_structp png, uint8_t *bytes, size_t count) {
  if (!TH_writeBytes(png_get_io_ptr(png), bytes, (int64_t)count)) png_longjmp(png, 1);
}

static void flush(png_structp png) {
  if (!TH_flushFile(png_get_io_ptr(png))) png_longjmp(png, 1);
}

static void writePicture(png_structp png, png_infop header, const THImageInfo *info,
                         const uint8_t *samples) {
  static const int types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                              PNG_COLOR_TYPE_RGB_ALPHA};
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  png_set_IHDR(png, header, info->width, info->height, 8, types[info->channels - 1],
               PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(png, header);
  for (int row = 0; row < info->height; row++)
    png_write_row(png, samples + row * THCodec_rowBytes(info));
  png_write_end(png, NULL);
}

static bool encode(THFile *file, const THImageInfo *info, const uint8_t *samples, int quality) {
  (void)quality;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, "write", onError, onWarning);
  png_infop header = png_create_info_struct(png);
  if (!header) {
    failForMemory();
  } else if (!setjmp(png_jmpbuf(png))) {
    png_set_write_fn(png, file, put, flush);
    writePicture(png, header, info, samples);
  }
  png_destroy_write_struct(&png, &header);
  return !TH_failed();
}

const THCodec THCodec_png = {decode, encode, "PNG", .hasAlpha = true};
