/* JPEG, through libjpeg-turbo. Its errors jump back to the function that set it up. */
#include <setjmp.h>
#include <stdio.h>

#include "image/bytes.h"
#include "image/codec.h"

/* libjpeg's headers rely on stdio.h, and the second on the first. */
#include <jpeglib.h>

#include <jerror.h>

/* Each scan of a progressive file costs a pass over the picture, however few bytes it has. */
enum { MOST_SCANS = 100 };

typedef struct Errors {
  struct jpeg_error_mgr manager;
  jmp_buf escape;
} Errors;

/* Leaves libjpeg, with TH's error set. */
static _Noreturn void escape(j_common_ptr jpeg) { longjmp(((Errors *)jpeg->err)->escape, 1); }

static void onError(j_common_ptr jpeg) {
  char message[JMSG_LENGTH_MAX];
  jpeg->err->format_message(jpeg, message);
  if (jpeg->err->msg_code == JWRN_JPEG_EOF) THCodec_failCut();
  TH_setError(jpeg->err->msg_code == JERR_OUT_OF_MEMORY ? TH_OUT_OF_MEMORY : TH_INVALID,
              "cannot %s the JPEG: %s", jpeg->is_decompressor ? "read" : "write", message);
  escape(jpeg);
}

/* After most warnings libjpeg makes pixels up. The exceptions are quirks of cameras and editors. */
static void onMessage(j_common_ptr jpeg, int level) {
  int code = jpeg->err->msg_code;
  bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                  code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
  if (level < 0 && !harmless) onError(jpeg);
}

static struct jpeg_error_mgr *catchErrors(Errors *errors) {
  jpeg_std_error(&errors->manager);
  errors->manager.error_exit = onError;
  errors->manager.emit_message = onMessage;
  return &errors->manager;
}

/* ---- Reading ---- */

static void limitScans(j_common_ptr jpeg) {
  if (((j_decompress_ptr)jpeg)->input_scan_number <= MOST_SCANS) return;
  TH_setError(TH_INVALID, "the JPEG is over the limit of %d scans", MOST_SCANS);
  escape(jpeg);
}

/* Adobe's files hold how much light each ink lets through, and others how much it takes away. */
static void inksToRgb(const uint8_t *inks, bool adobe, int64_t width, uint8_t *rgb) {
  int invert = adobe ? 0 : 255;
  for (int64_t i = 0; i < width; i++, inks += 4)
    for (int c = 0; c < 3; c++) *rgb++ = ((inks[c] ^ invert) * (inks[3] ^ invert) + 127) / 255;
}

static void readPixels(j_decompress_ptr jpeg, const THImageInfo *info, void *target) {
  uint8_t *samples = target;
  JSAMPARRAY inks = NULL;
  if (jpeg->out_color_space == JCS_CMYK)
    inks = jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, 4 * info->width, 1);
  jpeg_start_decompress(jpeg);
  for (int row = 0; row < info->height; row++, samples += THCodec_rowBytes(info)) {
    jpeg_read_scanlines(jpeg, inks ? inks : &samples, 1);
    if (inks) inksToRgb(*inks, jpeg->saw_Adobe_marker, info->width, samples);
  }
  jpeg_finish_decompress(jpeg);
}

static bool readHeader(j_decompress_ptr jpeg, THImageInfo *info) {
  jpeg_read_header(jpeg, TRUE);
  if (jpeg->out_color_space == JCS_UNKNOWN)
    return TH_fail("cannot read a JPEG of %d channels", jpeg->num_components);
  *info = (THImageInfo){jpeg->out_color_space == JCS_GRAYSCALE ? 1 : 3, (int)jpeg->image_height,
                        (int)jpeg->image_width, 255};
  return THPlanes_checkSize(info->height, info->width);
}

/* Reads what it wants of a file whose header has been read. */
typedef void Reader(j_decompress_ptr jpeg, const THImageInfo *info, void *target);

static bool readWith(Reader *reader, void *target, const uint8_t *data, int64_t size,
                     THImageInfo *info) {
  Errors errors;
  struct jpeg_progress_mgr progress = {.progress_monitor = limitScans};
  struct jpeg_decompress_struct jpeg = {.err = catchErrors(&errors)};
  if (!setjmp(errors.escape)) {
    jpeg_create_decompress(&jpeg);
    jpeg.progress = &progress;
    jpeg_mem_src(&jpeg, data, size);
    if (readHeader(&jpeg, info) && target) reader(&jpeg, info, target);
  }
  jpeg_destroy_decompress(&jpeg);
  return !TH_failed();
}

static bool decode(const uint8_t *data, int64_t size, THImageInfo *info, uint8_t *samples) {
  return readWith(readPixels, samples, data, size, info);
}

/* ---- Reading a region ---- */

typedef struct Region {
  int top, left;
  const THPlanes *to;
  bool mayBeCut;
} Region;

/* Leaves out the columns on either side, and returns how many pixels of each row that libjpeg gives
 * then come before the region. Colours are interpolated, so there is a margin: the pixels at the
 * region's edge come out as they do in the whole picture. */
static int64_t cropColumns(j_decompress_ptr jpeg, const Region *region) {
  enum { MARGIN = 8 };
  JDIMENSION first = TH_max(region->left - MARGIN, 0);
  JDIMENSION count = TH_min(region->left + region->to->width + MARGIN, jpeg->output_width) - first;
  jpeg_crop_scanline(jpeg, &first, &count);
  return (int64_t)region->left - first;
}

/* The rows above the region still have to be entropy-decoded. Those below are never looked at. */
static void readRegion(j_decompress_ptr jpeg, const THImageInfo *info, void *target) {
  const Region *region = target;
  const THPlanes *to = region->to;
  bool hasInks = jpeg->out_color_space == JCS_CMYK;
  if (!hasInks) jpeg->out_color_space = JCS_RGB;
  JSAMPARRAY lines =
      jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, 4 * info->width + 1, 2);
  /* libjpeg-turbo writes an aligned row past the cache, and reading it back then stalls. */
  lines[0]++;
  jpeg_start_decompress(jpeg);
  const uint8_t *first = lines[0] + cropColumns(jpeg, region) * jpeg->output_components;
  jpeg_skip_scanlines(jpeg, region->top);
  const THPixelKernels *kernels = THBytes_kernels();
  for (int64_t row = 0; row < to->height; row++) {
    jpeg_read_scanlines(jpeg, lines, 1);
    if (hasInks) inksToRgb(first, jpeg->saw_Adobe_marker, to->width, lines[1]);
    kernels->separate((uint8_t *)THPlanes_row(to, 0, row), to->channelStep,
                      hasInks ? lines[1] : first, to->width);
  }
  if (!region->mayBeCut) return;
  while (jpeg->output_scanline < jpeg->output_height) jpeg_read_scanlines(jpeg, lines, 1);
  jpeg_finish_decompress(jpeg);
}

/* A file that does not end with the closing marker is read to its end, so that one that is cut
 * short is refused whatever the region. */
bool THCodec_decodeJpegRegion(const uint8_t *data, int64_t size, int top, int left,
                              const THPlanes *to) {
  Region region = {top, left, to, .mayBeCut = data[size - 2] != 0xff || data[size - 1] != JPEG_EOI};
  return readWith(readRegion, &region, data, size, &(THImageInfo){0});
}

/* ---- Writing ---- */

typedef struct Sink {
  struct jpeg_destination_mgr manager;
  THFile *file;
  uint8_t buffer[16384];
} Sink;

static void resetSink(j_compress_ptr jpeg) {
  Sink *sink = (Sink *)jpeg->dest;
  sink->manager.next_output_byte = sink->buffer;
  sink->manager.free_in_buffer = sizeof sink->buffer;
}

static void drain(j_compress_ptr jpeg, size_t unused) {
  Sink *sink = (Sink *)jpeg->dest;
  if (!TH_writeBytes(sink->file, sink->buffer, (int64_t)(sizeof sink->buffer - unused)))
    escape((j_common_ptr)jpeg);
  resetSink(jpeg);
}

static boolean drainFull(j_compress_ptr jpeg) {
  drain(jpeg, 0);
  return TRUE;
}

static void drainRest(j_compress_ptr jpeg) { drain(jpeg, jpeg->dest->free_in_buffer); }

static void writePicture(j_compress_ptr jpeg, const THImageInfo *info, const uint8_t *samples,
                         int quality) {
  jpeg->image_height = info->height;
  jpeg->image_width = info->width;
  jpeg->input_components = info->channels;
  jpeg->in_color_space = info->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(jpeg);
  jpeg_set_quality(jpeg, quality, TRUE);
  jpeg_start_compress(jpeg, TRUE);
  for (int row = 0; row < info->height; row++)
    jpeg_write_scanlines(jpeg, &(JSAMPROW){(JSAMPROW)samples + row * THCodec_rowBytes(info)}, 1);
  jpeg_finish_compress(jpeg);
}

static bool encode(THFile *file, const THImageInfo *info, const uint8_t *samples, int quality) {
  Errors errors;
  Sink sink = {{NULL, 0, resetSink, drainFull, drainRest}, file};
  struct jpeg_compress_struct jpeg = {.err = catchErrors(&errors)};
  if (!setjmp(errors.escape)) {
    jpeg_create_compress(&jpeg);
    jpeg.dest = &sink.manager;
    writePicture(&jpeg, info, samples, quality);
  }
  jpeg_destroy_compress(&jpeg);
  return !TH_failed();
}

const THCodec THCodec_jpeg = {decode, encode, "JPEG", .hasAlpha = false};
