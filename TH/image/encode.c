/* From tensors to files, whatever the format. */
#include "TH/copy.h"
#include "cpu/scratch.h"
#include "image/codec.h"

static const THCodec *const codecs[] = {
    [TH_JPEG] = &THCodec_jpeg, [TH_PNG] = &THCodec_png, [TH_PNM] = &THCodec_pnm};

/* Levels are rounded down, as in Torch7. This keeps k / 255 from falling a rounding error short. */
static const double SLACK = 1e-4;

static bool checkEncoding(THPlanes *from, const THTensor *x, THImageFormat format, int quality) {
  if (format < TH_JPEG || format > TH_PNM) return TH_fail("cannot write the format %d", format);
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
