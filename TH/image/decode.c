/* From files to tensors, whatever the format. */
#include "TH/copy.h"
#include "TH/views.h"
#include "cpu/scratch.h"
#include "image/codec.h"
#include "image/orientation.h"

/* ---- Formats ---- */

/* How files start, with ? for any byte: those that can be read, then those that are often taken for
 * them. */
static const struct {
  const char *start;
  THImageFormat format;
  const char *impostor;
} signatures[] = {
    {"\xff\xd8\xff", TH_JPEG},
    {"\x89PNG", TH_PNG},
    {"P2", TH_PNM},
    {"P3", TH_PNM},
    {"P5", TH_PNM},
    {"P6", TH_PNM},
    {"BM", TH_BMP},
    {"GIF8", TH_GIF},
    {"II*", TH_TIFF},
    {"II+", TH_TIFF},
    {"MM?*", TH_TIFF},
    {"MM?+", TH_TIFF},
    {"RIFF????WEBP", TH_WEBP},
    {"????ftypavi", .impostor = "an AVIF"},
    {"????ftyphei", .impostor = "a HEIC"},
    {"????ftyp", .impostor = "a HEIF or a video"},
    {"????jP  ", .impostor = "a JPEG 2000"},
    {"????JXL ", .impostor = "a JPEG XL"},
    {"\xff\x0a", .impostor = "a JPEG XL"},
    {"<", .impostor = "HTML or XML, as a failed download leaves"},
    {"version ", .impostor = "a Git LFS pointer"},
};

static bool startsWith(const uint8_t *data, int64_t size, const char *start) {
  for (int64_t i = 0; start[i]; i++)
    if (i == size || (start[i] != '?' && (uint8_t)start[i] != data[i])) return false;
  return true;
}

THImageFormat TH_imageFormat(const uint8_t *data, int64_t size) {
  const char *impostor = size ? NULL : "empty";
  for (size_t i = 0; !impostor && i < sizeof signatures / sizeof *signatures; i++) {
    if (!startsWith(data, size, signatures[i].start)) continue;
    if (signatures[i].format) return signatures[i].format;
    impostor = signatures[i].impostor;
  }
  TH_setError(TH_INVALID, "not a JPEG, PNG, WebP, TIFF, BMP, GIF, PPM or PGM file%s%s",
              impostor ? ": it is " : "", impostor ? impostor : "");
  return TH_NOT_IMAGE;
}

static THDecoder *decoderOf(THImageFormat format) {
  switch (format) {
    case TH_NOT_IMAGE: return NULL;
    case TH_JPEG: return THCodec_jpeg.decode;
    case TH_PNG: return THCodec_png.decode;
    case TH_PNM: return THCodec_pnm.decode;
    case TH_BMP: return THCodec_decodeBmp;
    default: break;
  }
  const THExtraCodecs *extras = THCodec_extras();
  if (!extras) return NULL;
  return format == TH_GIF ? extras->gif : format == TH_TIFF ? extras->tiff : extras->webp;
}

/* ---- Headers ---- */

/* A file whose header has been read. */
typedef struct Picture {
  THEncoded file;
  THDecoder *decode;
  THOrientation orientation;
  THImageInfo stored, upright;
} Picture;

static bool openPicture(Picture *picture, const uint8_t *data, int64_t size, THDecoding how) {
  if (TH_failed()) return false;
  THHeader header = {0};
  picture->file = (THEncoded){data, size, how & TH_LENIENT};
  picture->decode = decoderOf(TH_imageFormat(data, size));
  if (!picture->decode || !picture->decode(&picture->file, &header, NULL)) return false;
  if (how & TH_AS_STORED) {
    header.orientation = 0;
  } else if (header.exif) {
    const THExtraCodecs *extras = THCodec_extras();
    if (extras) header.orientation = extras->exifOrientation(header.exif, header.exifSize);
  }
  picture->orientation = THOrientation_ofExif(header.orientation);
  picture->stored = picture->upright = header.info;
  if (picture->orientation & TH_TRANSPOSED)
    picture->upright.height = header.info.width, picture->upright.width = header.info.height;
  return !TH_failed();
}

bool TH_inspectImage(const uint8_t *data, int64_t size, THDecoding how, THImageInfo *info) {
  Picture picture;
  if (!openPicture(&picture, data, size, how)) return false;
  *info = picture.upright;
  return true;
}

/* ---- Whole pictures ---- */

static bool readSamples(const Picture *picture, uint8_t *samples) {
  if (!picture->orientation) return picture->decode(&picture->file, &(THHeader){0}, samples);
  const THImageInfo *info = &picture->upright;
  THScratch scratch = {0};
  uint8_t *stored = THScratch_array(&scratch, info->height, THCodec_rowBytes(info));
  if (stored && picture->decode(&picture->file, &(THHeader){0}, stored))
    THOrientation_turn(picture->orientation, samples, stored, info->height, info->width,
                       info->channels * THCodec_sampleBytes(info));
  return THScratch_free(&scratch);
}

bool TH_decodeImage(const uint8_t *data, int64_t size, THDecoding how, uint8_t *samples) {
  Picture picture;
  return openPicture(&picture, data, size, how) && readSamples(&picture, samples);
}

/* One channel of one row, from its first sample on. `values` has room for a row. */
static void unpackRow(const THImageInfo *info, const uint8_t *sample, const THPlanes *to,
                      int channel, int row, double *values) {
  int64_t width = info->width, step = (int64_t)info->channels * THCodec_sampleBytes(info);
  double white = THPlanes_white(to);
  if (info->white == 255 && to->dtype == TH_BYTE) {
    uint8_t *bytes = (uint8_t *)THPlanes_row(to, channel, row);
    for (int64_t i = 0; i < width; i++) bytes[i] = sample[i * step];
    return;
  }
  for (int64_t i = 0; i < width; i++, sample += step)
    values[i] = (info->white > 255 ? sample[0] << 8 | sample[1] : sample[0]) * white / info->white;
  THPlanes_write(to, channel, row, values);
}

static THTensor *readPlanes(THScope *s, const Picture *picture, THDtype dtype) {
  const THImageInfo *info = &picture->upright;
  THScratch scratch = {0};
  int64_t rowBytes = THCodec_rowBytes(info), sampleBytes = THCodec_sampleBytes(info);
  uint8_t *samples = THScratch_array(&scratch, info->height, rowBytes);
  double *values = THScratch_array(&scratch, info->width, sizeof(double));
  THPlanes to = {NULL, dtype, info->channels, info->height, info->width};
  bool decoded = samples && values && readSamples(picture, samples);
  THTensor *x = decoded ? THPlanes_create(s, &to, 3) : NULL;
  for (int row = 0; x && row < info->height; row++)
    for (int c = 0; c < info->channels; c++)
      unpackRow(info, samples + row * rowBytes + c * sampleBytes, &to, c, row, values);
  THScratch_free(&scratch);
  return x;
}

THTensor *TH_decompressImage(THScope *s, const uint8_t *data, int64_t size, THDecoding how,
                             THDtype dtype) {
  Picture picture;
  return openPicture(&picture, data, size, how) ? readPlanes(s, &picture, dtype) : NULL;
}

/* ---- Regions ---- */

/* Decodes the stored pixels that the region shows, and turns only those. */
static THTensor *readJpegRegion(THScope *s, const Picture *picture, THRegion region) {
  THRegion stored = THOrientation_stored(picture->orientation, region, &picture->stored);
  THPlanes from = {NULL, TH_BYTE, 3, stored.height, stored.width};
  THTensor *x = THPlanes_create(s, &from, 3);
  if (!x || !THCodec_decodeJpegRegion(&picture->file, stored.top, stored.left, &from)) return NULL;
  if (!picture->orientation) return x;
  THPlanes to = {NULL, TH_BYTE, 3, region.height, region.width};
  x = THPlanes_create(s, &to, 3);
  for (int c = 0; x && c < 3; c++)
    THOrientation_turn(picture->orientation, (uint8_t *)THPlanes_row(&to, c, 0),
                       (uint8_t *)THPlanes_row(&from, c, 0), to.height, to.width, 1);
  return x;
}

THTensor *TH_decompressRegion(THScope *s, const uint8_t *data, int64_t size, THDecoding how,
                              int top, int left, int height, int width) {
  Picture picture;
  if (!openPicture(&picture, data, size, how) || !THPlanes_checkSize(height, width)) return NULL;
  const THImageInfo *info = &picture.upright;
  if (top < 0 || left < 0 || top > info->height - height || left > info->width - width)
    return TH_fail("the region lies outside the picture");
  if (picture.decode == THCodec_jpeg.decode)
    return readJpegRegion(s, &picture, (THRegion){top, left, height, width});
  THTensor *x = TH_narrow(s, readPlanes(s, &picture, TH_BYTE), 0, 0, info->channels < 3 ? 1 : 3);
  x = TH_narrow(s, TH_narrow(s, x, 1, top, height), 2, left, width);
  return TH_contiguous(s, TH_expand(s, x, TH_SHAPE(3, height, width)));
}
