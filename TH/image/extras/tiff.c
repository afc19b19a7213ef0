/* The first page of a TIFF, through libtiff. */
#include <stdio.h>
#include <stdlib.h>
#include <tiffio.h>

#include "image/extras/extras.h"

/* ---- The file, and libtiff's messages ---- */

typedef struct Source {
  THCursor cursor;
  char problem[256]; /* the first since it was emptied */
} Source;

static tmsize_t take(thandle_t cursor, void *bytes, tmsize_t count) {
  return THCursor_read(cursor, bytes, count);
}

static toff_t sizeOf(thandle_t cursor) { return ((THCursor *)cursor)->file->size; }

static toff_t seek(thandle_t handle, toff_t offset, int whence) {
  THCursor *cursor = handle;
  toff_t base = whence == SEEK_CUR ? cursor->position : whence == SEEK_END ? sizeOf(cursor) : 0;
  return cursor->position = base + offset;
}

static int map(thandle_t cursor, void **start, toff_t *size) {
  *start = (void *)((THCursor *)cursor)->file->data, *size = sizeOf(cursor);
  return true;
}

static int leaveOpen(thandle_t cursor) { return (void)cursor, 0; }

/* libtiff's handlers, which print, belong to the process. Ours keep the messages of a thread that
 * is in this file, and pass on those of any other user of the library. */
static _Thread_local Source *current;
static TIFFErrorHandler otherErrors, otherWarnings;

static void onError(const char *module, const char *format, va_list values) {
  if (!current && otherErrors) otherErrors(module, format, values);
  if (current && !*current->problem)
    vsnprintf(current->problem, sizeof current->problem, format, values);
}

/* The decoders of JPEG and of faxes only warn when they make pixels up. */
static void onWarning(const char *module, const char *format, va_list values) {
  if (!current && otherWarnings) otherWarnings(module, format, values);
  if (current && module && (strcmp(module, "JPEGLib") == 0 || strncmp(module, "Fax", 3) == 0))
    onError(module, format, values);
}

__attribute__((constructor)) static void catchMessages(void) {
  otherErrors = TIFFSetErrorHandler(onError);
  otherWarnings = TIFFSetWarningHandler(onWarning);
}

static bool fail(void) {
  if (current->cursor.ranOut) return THCodec_failCut();
  return TH_fail("cannot read the TIFF: %s",
                 *current->problem ? current->problem : "it is damaged");
}

/* ---- The header ---- */

/* Bounds on what a file can make us decode beside its picture. */
enum { MOST_SAMPLES = 8, MOST_TILED_PIXELS = 2 * TH_MAX_PIXELS };

typedef struct Page {
  THImageInfo info;
  uint16_t photometric, bits, orientation;
  uint16_t samples; /* of a pixel: its colours, then any alpha, then any others */
  int colors; /* 1 for grey or an index, 3 for RGB, 4 for inks, or 0 if libtiff converts them */
  uint16_t *palette[3];
  bool premultiplied;
  int planes;                       /* 1, or one for each sample */
  uint32_t blockHeight, blockWidth; /* of a strip or a tile */
} Page;

static uint16_t shortField(TIFF *tiff, uint32_t tag) {
  uint16_t value = 0;
  TIFFGetFieldDefaulted(tiff, tag, &value);
  return value;
}

static uint32_t longField(TIFF *tiff, uint32_t tag) {
  uint32_t value = 0;
  TIFFGetFieldDefaulted(tiff, tag, &value);
  return value;
}

/* libtiff converts any colours to RGB, but only to 8 bits, and multiplied by their alpha. It drops
 * the alpha of a palette, and knows no small samples in a pixel of several. So it is left only the
 * rarer colour spaces, and pixels that are a small grey or an index alone. */
static int plainColors(TIFF *tiff, const Page *page) {
  if (page->bits == 0 || 16 % page->bits != 0 || (page->bits < 8 && page->samples == 1)) return 0;
  switch (page->photometric) {
    case PHOTOMETRIC_PALETTE: return page->samples > 1;
    case PHOTOMETRIC_MINISWHITE:
    case PHOTOMETRIC_MINISBLACK: return 1;
    case PHOTOMETRIC_RGB: return 3;
    case PHOTOMETRIC_SEPARATED: return shortField(tiff, TIFFTAG_INKSET) == INKSET_CMYK ? 4 : 0;
    default: return 0;
  }
}

static bool readColors(TIFF *tiff, Page *page) {
  uint16_t format = shortField(tiff, TIFFTAG_SAMPLEFORMAT), extraCount = 0, *extras = NULL;
  if ((format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID) || page->bits > 16)
    return TH_fail("cannot read a TIFF whose samples are %s of %d bits",
                   format == SAMPLEFORMAT_IEEEFP ? "floats"
                   : format == SAMPLEFORMAT_UINT ? "integers"
                                                 : "signed numbers",
                   page->bits);
  bool isGrey = page->photometric <= PHOTOMETRIC_MINISBLACK;
  page->colors = plainColors(tiff, page);
  if (page->samples < page->colors || page->samples > (isGrey ? 2 : MOST_SAMPLES))
    return TH_fail("cannot read a TIFF of %d channels", page->samples);
  char reason[1024];
  if (!page->colors && !TIFFRGBAImageOK(tiff, reason))
    return TH_fail("cannot read the TIFF: %s", reason);
  uint16_t **map = page->palette;
  if (page->photometric == PHOTOMETRIC_PALETTE && page->colors &&
      !TIFFGetField(tiff, TIFFTAG_COLORMAP, &map[0], &map[1], &map[2]))
    return TH_fail("cannot read the TIFF: it lacks its palette");

  TIFFGetFieldDefaulted(tiff, TIFFTAG_EXTRASAMPLES, &extraCount, &extras);
  page->premultiplied = extraCount > 0 && extras[0] == EXTRASAMPLE_ASSOCALPHA;
  page->info.channels = (isGrey ? 1 : 3) + (page->colors && page->samples > page->colors);
  page->info.white = page->colors && page->bits == 16 ? 65535 : 255;
  return true;
}

static bool readBlockSize(TIFF *tiff, Page *page) {
  int64_t height = page->info.height, width = page->info.width;
  bool tiled = TIFFIsTiled(tiff);
  page->blockWidth = tiled ? longField(tiff, TIFFTAG_TILEWIDTH) : width;
  page->blockHeight = tiled ? longField(tiff, TIFFTAG_TILELENGTH)
                            : TH_min(longField(tiff, TIFFTAG_ROWSPERSTRIP), height);
  if (!page->blockHeight || !page->blockWidth) return fail();
  height = TH_ceilDiv(height, page->blockHeight) * page->blockHeight;
  width = TH_ceilDiv(width, page->blockWidth) * page->blockWidth;
  return height <= MOST_TILED_PIXELS / width ||
         TH_fail("the tiles of the TIFF are over the limit of %d pixels", MOST_TILED_PIXELS);
}

/* A camera's raw file is a TIFF whose first page is a thumbnail. */
static bool isPreview(TIFF *tiff) {
  uint16_t count = 0;
  uint64_t *offsets;
  TIFFGetField(tiff, TIFFTAG_SUBIFD, &count, &offsets);
  return count > 0 && longField(tiff, TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE;
}

static bool readHeader(TIFF *tiff, Page *page) {
  if (isPreview(tiff)) return TH_fail("cannot read a camera's raw file");
  int64_t height = longField(tiff, TIFFTAG_IMAGELENGTH);
  int64_t width = longField(tiff, TIFFTAG_IMAGEWIDTH);
  if (!THPlanes_checkSize(height, width)) return false;
  *page = (Page){.info = {.height = (int)height, .width = (int)width},
                 .bits = shortField(tiff, TIFFTAG_BITSPERSAMPLE),
                 .orientation = shortField(tiff, TIFFTAG_ORIENTATION),
                 .samples = shortField(tiff, TIFFTAG_SAMPLESPERPIXEL)};
  if (!TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &page->photometric))
    page->photometric = page->samples < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB;
  page->planes = shortField(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG ? 1 : page->samples;
  return readColors(tiff, page) && readBlockSize(tiff, page);
}

/* ---- The pixels ---- */

/* Turns the samples of a pixel into its channels. */
static void interpret(const Page *page, uint32_t *v) {
  uint32_t white = page->info.white, index = v[0];
  for (int k = 0; page->bits < 8 && k < page->samples; k++) v[k] *= 255 / ((1 << page->bits) - 1);
  uint32_t alpha = v[page->colors];
  if (page->palette[0]) {
    for (int c = 0; c < 3; c++) v[c] = page->palette[c][index] >> (page->bits == 16 ? 0 : 8);
    v[3] = alpha;
  }
  for (int c = 0; page->premultiplied && c < (page->palette[0] ? 3 : page->colors); c++)
    v[c] = alpha ? TH_min(v[c] * white / alpha, white) : 0;
  if (page->photometric == PHOTOMETRIC_MINISWHITE) v[0] = white - v[0];
  if (page->photometric != PHOTOMETRIC_SEPARATED) return;
  for (int c = 0; c < 3; c++) v[c] = ((white - v[c]) * (white - v[3]) + white / 2) / white;
  v[3] = alpha;
}

/* The bytes in a row of one plane of a block. */
static int64_t rowSize(const Page *page) {
  return TH_ceilDiv((int64_t)page->blockWidth * (page->samples / page->planes) * page->bits, 8);
}

static uint32_t sampleAt(const void *row, int64_t at, int bits) {
  if (bits == 16) return ((const uint16_t *)row)[at];
  return ((const uint8_t *)row)[at * bits / 8] >> (8 - bits - at * bits % 8) & ((1 << bits) - 1);
}

/* `block` holds one of each plane, end to end. Its corner is at (top, left). */
static void copyBlock(const Page *page, const uint8_t *block, int64_t top, int64_t left,
                      uint8_t *samples) {
  const THImageInfo *info = &page->info;
  int64_t rowStep = rowSize(page), planeStep = rowStep * page->blockHeight;
  int depth = page->bits == 16 ? 2 : 1;
  int64_t rows = TH_min(page->blockHeight, info->height - top);
  int64_t columns = TH_min(page->blockWidth, info->width - left);
  for (int64_t row = 0; row < rows; row++) {
    uint8_t *to = samples + ((top + row) * info->width + left) * info->channels * depth;
    const uint8_t *from = block + row * rowStep;
    for (int64_t i = 0; i < columns; i++) {
      uint32_t v[MOST_SAMPLES] = {0};
      for (int k = 0; k < page->samples; k++)
        v[k] = page->planes > 1 ? sampleAt(from + k * planeStep, i, page->bits)
                                : sampleAt(from, i * page->samples + k, page->bits);
      interpret(page, v);
      for (int c = 0; c < info->channels; c++) {
        if (page->bits == 16) *to++ = v[c] >> 8;
        *to++ = v[c] & 255;
      }
    }
  }
}

static bool readBlock(TIFF *tiff, uint32_t top, uint32_t left, int plane, void *to, int64_t size) {
  tmsize_t count =
      TIFFIsTiled(tiff)
          ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane), to, size)
          : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), to, size);
  return (count > 0 && !*current->problem) || fail();
}

static bool readPlain(TIFF *tiff, const Page *page, uint8_t *samples) {
  int64_t planeSize = rowSize(page) * page->blockHeight;
  uint8_t *block = calloc(page->planes, planeSize);
  if (!block) return THExtra_failForMemory();
  bool whole = true;
  for (int64_t top = 0; whole && top < page->info.height; top += page->blockHeight)
    for (int64_t left = 0; whole && left < page->info.width; left += page->blockWidth) {
      for (int plane = 0; whole && plane < page->planes; plane++)
        whole = readBlock(tiff, top, left, plane, block + plane * planeSize, planeSize);
      if (whole) copyBlock(page, block, top, left, samples);
    }
  free(block);
  return whole;
}

/* Asked for the file's own orientation, libtiff leaves the pixels as they are stored. */
static bool readConverted(TIFF *tiff, const Page *page, uint8_t *samples) {
  const THImageInfo *info = &page->info;
  int64_t area = (int64_t)info->height * info->width;
  uint32_t *pixels = calloc(area, sizeof *pixels);
  if (!pixels) return THExtra_failForMemory();
  bool whole =
      TIFFReadRGBAImageOriented(tiff, info->width, info->height, pixels, page->orientation, true) &&
      !*current->problem;
  for (int64_t i = 0; whole && i < area; i++)
    for (int c = 0; c < info->channels; c++) *samples++ = pixels[i] >> 8 * c & 255;
  free(pixels);
  return whole || fail();
}

static bool lacksBlocks(TIFF *tiff) {
  uint64_t size = sizeOf(&current->cursor);
  uint32_t count = TIFFIsTiled(tiff) ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
  for (uint32_t i = 0; i < count; i++)
    if (TIFFGetStrileOffset(tiff, i) + TIFFGetStrileByteCount(tiff, i) > size) return true;
  return false;
}

static bool readPage(TIFF *tiff, THHeader *header, uint8_t *samples) {
  Page page;
  if (!readHeader(tiff, &page)) return false;
  header->info = page.info, header->orientation = page.orientation;
  /* libtiff does without a tag that it cannot read, and takes a page whose palette is lost for a
   * grey one. */
  if (current->cursor.ranOut && page.colors == 1) return fail();
  if (!samples) return true;
  current->cursor.ranOut = lacksBlocks(tiff);
  *current->problem = 0;
  return (page.colors ? readPlain : readConverted)(tiff, &page, samples);
}

bool THExtra_decodeTiff(const THEncoded *file, THHeader *header, uint8_t *samples) {
  Source source = {{file}};
  current = &source;
  /* The header is read through the cursor, which notes an early end. For the pixels the file counts
   * as mapped, without which libtiff 4.5 refuses small tiles. */
  TIFF *tiff = TIFFClientOpen("TIFF", "r", &source.cursor, take, take, seek, leaveOpen, sizeOf,
                              samples ? map : NULL, NULL);
  bool read = tiff ? readPage(tiff, header, samples) : fail();
  if (tiff) TIFFClose(tiff);
  current = NULL;
  return read;
}
