/* Between files and tensors, whatever the format. */
#include "image/codec.h"

#include "TH/copy.h"
#include "TH/views.h"
#include "cpu/scratch.h"

static const THCodec *const codecs[] = {
    [TH_JPEG] = &THCodec_jpeg, [TH_PNG] = &THCodec_png, [TH_PNM] = &THCodec_pnm};

/* ---- Reading ---- */

/* How files start: those that can be read, then those that are often taken for them. */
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
    {"GIF8", .impostor = "a GIF"},
    {"BM", .impostor = "a BMP"},
    {"II*", .impostor = "a TIFF"},
    {"RIFF", .impostor = "a WebP or another RIFF file"},
    {"<", .impostor = "HTML or XML, as a failed download leaves"},
    {"version ", .impostor = "a Git LFS pointer"},
};

THImageFormat TH_imageFormat(const uint8_t *data, int64_t size) {
  const char *impostor = size ? NULL : "empty";
  for (size_t i = 0; i < sizeof signatures / sizeof *signatures; i++) {
    int64_t length = (int64_t)strlen(signatures[i].start);
    if (size < length || memcmp(data, signatures[i].start, length) != 0) continue;
    if (signatures[i].format) return signatures[i].format;
    impostor = signatures[i].impostor;
  }
  TH_setError(TH_INVALID, "not a JPEG, PNG, PPM or PGM file%s%s", impostor ? ": it is " : "",
              impostor ? impostor : "");
  return TH_NOT_IMAGE;
}

static bool decode(const uint8_t *data, int64_t size, THImageInfo *info, uint8_t *samples) {
  THImageFormat format = TH_imageFormat(data, size);
  return format && codecs[format]->decode(data, size, info, samples);
}

bool TH_inspectImage(const uint8_t *data, int64_t size, THImageInfo *info) {
  return decode(data, size, info, NULL);
}

bool TH_decodeImage(const uint8_t *data, int64_t size, uint8_t *samples) {
  return decode(data, size, &(THImageInfo){0}, samples);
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

THTensor *TH_decompressImage(THScope *s, const uint8_t *data, int64_t size, THDtype dtype) {
  THImageInfo info;
  if (TH_failed() || !TH_inspectImage(data, size, &info)) return NULL;
  THScratch scratch = {0};
  int64_t rowBytes = THCodec_rowBytes(&info), sampleBytes = THCodec_sampleBytes(&info);
  uint8_t *samples = THScratch_array(&scratch, info.height, rowBytes);
  double *values = THScratch_array(&scratch, info.width, sizeof(double));
  THPlanes to = {NULL, dtype, info.channels, info.height, info.width};
  bool decoded = samples && values && TH_decodeImage(data, size, samples);
  THTensor *x = decoded ? THPlanes_create(s, &to, 3) : NULL;
  for (int row = 0; x && row < info.height; row++)
    for (int c = 0; c < info.channels; c++)
      unpackRow(&info, samples + row * rowBytes + c * sampleBytes, &to, c, row, values);
  THScratch_free(&scratch);
  return x;
}

THTensor *TH_decompressRegion(THScope *s, const uint8_t *data, int64_t size, int top, int left,
                              int height, int width) {
  THImageInfo info;
  if (TH_failed() || !TH_inspectImage(data, size, &info) || !THPlanes_checkSize(height, width))
    return NULL;
  if (top < 0 || left < 0 || top > info.height - height || left > info.width - width)
    return TH_fail("the region lies outside the picture");
  if (TH_imageFormat(data, size) == TH_JPEG) {
    THPlanes to = {NULL, TH_BYTE, 3, height, width};
    THTensor *x = THPlanes_create(s, &to, 3);
    return x && THCodec_decodeJpegRegion(data, size, top, left, &to) ? x : NULL;
  }
  THTensor *x = TH_decompressImage(s, data, size, TH_BYTE);
  x = TH_narrow(s, x, 0, 0, info.channels < 3 ? 1 : 3);
  x = TH_narrow(s, TH_narrow(s, x, 1, top, height), 2, left, width);
  return TH_contiguous(s, TH_expand(s, x, TH_SHAPE(3, height, width)));
}

/* ---- Writing ---- */

/* Levels are rounded down, as in Torch7. This keeps k / 255 from falling a rounding error short. */
static const double SLACK = 1e-4;

static bool checkEncoding(THPlanes *from, const THTensor *x, THImageFormat format, int quality) {
  if (format < TH_JPEG || format > TH_PNM) return TH_fail("there is no format %d", format);
  if (format == TH_JPEG && (quality < 1 || quality > 100))
    return TH_fail("the quality must be from 1 to 100, not %d", quality);
  if (!THPlanes_open(from, x)) return false;
  const THCodec *codec = codecs[format];
  if (from->channels == 1 || from->channels == 3 || (codec->hasAlpha && from->channels <= 4))
    return true;
  return TH_fail("%s takes channels x height x width with %s channels, not %s", codec->name,
                 codec->hasAlpha ? "1 to 4" : "1 or 3", TH_describe(x));
}

/* Writes the picture, and closes the file whatever happens. */
static bool encode(THFile *file, const THPlanes *from, THImageFormat format, int quality) {
  THImageInfo info = {(int)from->channels, (int)from->height, (int)from->width, 255};
  THScratch scratch = {0};
  int64_t rowBytes = THCodec_rowBytes(&info);
  uint8_t *samples = THScratch_array(&scratch, info.height, rowBytes);
  double *values = THScratch_array(&scratch, info.width, sizeof(double));
  double levels = 255 / THPlanes_white(from);
  for (int row = 0; samples && values && row < info.height; row++)
    for (int c = 0; c < info.channels; c++) {
      THPlanes_read(from, c, row, values);
      for (int64_t i = 0; i < info.width; i++)
        samples[row * rowBytes + i * info.channels + c] =
            THPlanes_toByte(values[i] * levels + SLACK);
    }
  if (samples && values && codecs[format]->encode(file, &info, samples, quality))
    TH_commitFile(file);
  else
    TH_abandonFile(file);
  return THScratch_free(&scratch);
}

bool TH_saveImage(const char *path, const THTensor *x, THImageFormat format, int quality) {
  THPlanes from;
  THFile file = {0};
  return checkEncoding(&from, x, format, quality) && TH_openReplacement(&file, path) &&
         encode(&file, &from, format, quality);
}

THTensor *TH_compressImage(THScope *s, const THTensor *x, THImageFormat format, int quality) {
  THPlanes from;
  THFile file = {0};
  if (!checkEncoding(&from, x, format, quality)) return NULL;
  THStorage *bytes = TH_newStorage(TH_BYTE, TH_CPU, 0);
  if (!bytes) return NULL;
  THTensor *result = NULL;
  if (TH_openMemoryFile(&file, bytes, false) && encode(&file, &from, format, quality))
    result = TH_empty(s, TH_BYTE, TH_CPU, TH_SHAPE(bytes->size));
  if (result) memcpy(TH_data(result), bytes->data, bytes->size);
  TH_releaseStorage(bytes);
  return result;
}
