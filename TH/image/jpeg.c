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
  TH_setError(jpeg->err->msg_code == JERR_OUT_OF_MEMORY ? TH_OUT_OF_MEMORY : TH_INVALID,
              "cannot %s the JPEG: %s", jpeg->is_decompressor ? "read" : "write", message);
  escape(jpeg);
}

static void ignoreMessage(j_common_ptr jpeg, int level) { (void)jpeg, (void)level; }

static struct jpeg_error_mgr *catchErrors(Errors *errors) {
  jpeg_std_error(&errors->manager);
  errors->manager.error_exit = onError;
  errors->manager.emit_message = ignoreMessage;
  return &errors->manager;
}

/* ---- Telling whether the pixels are whole ---- */

typedef struct Reading {
  THEncoded file;
  THHeader *header;
  bool ranOut;      /* libjpeg has asked for more than the file has, and got a closing marker */
  int scansChecked; /* by `checkScan` */
  int64_t enough;   /* how many of the file's bytes are known to make a picture, or 0 */
} Reading;

/* Whether no scan is needed after the present one. */
static bool isLastScan(j_decompress_ptr jpeg) {
  for (int c = 0; c < jpeg->num_components; c++) {
    if (!jpeg->comp_info[c].quant_table) return false; /* which its first scan sets */
    for (int k = 0; jpeg->progressive_mode && k < DCTSIZE2; k++)
      if (jpeg->coef_bits[c][k] != 0) return false;
  }
  return true;
}

/* Whether the file may end here. If Huffman codes are missing, another warning says so. Nothing
 * does for arithmetic ones. */
static bool mayEnd(j_decompress_ptr jpeg, bool lenient) {
  bool isPastHeader = jpeg->output_height > 0;
  return isPastHeader && (lenient || (isLastScan(jpeg) && !jpeg->arith_code));
}

static _Noreturn void escapeCut(j_decompress_ptr jpeg) {
  THCodec_failCut();
  escape((j_common_ptr)jpeg);
}

/* After most warnings libjpeg makes pixels up. The exceptions are quirks of cameras and editors. */
static void onWarning(j_common_ptr common, int level) {
  if (level >= 0) return;
  j_decompress_ptr jpeg = (j_decompress_ptr)common;
  Reading *reading = jpeg->client_data;
  switch (jpeg->err->msg_code) {
    case JWRN_EXTRANEOUS_DATA:
    case JWRN_JFIF_MAJOR:
    case JWRN_ADOBE_XFORM:
    case JWRN_NOT_SEQUENTIAL: return;
    case JWRN_JPEG_EOF:
      reading->ranOut = true;
      if (!mayEnd(jpeg, reading->file.lenient)) escapeCut(jpeg);
      return;
    default:
      if (reading->file.lenient) return;
      if (reading->ranOut) escapeCut(jpeg);
      onError(common);
  }
}

/* A broken download may have zeros in place of its end, and they are valid codes. Looking well
 * behind `position` allows for the bytes that libjpeg reads ahead. */
static bool isInsideZeros(const THEncoded *file, int64_t position) {
  enum { BEHIND = 16 };
  for (int64_t i = position - BEHIND; i < file->size; i++)
    if (file->data[i]) return false;
  return true;
}

/* Acts once for each scan, when all of it has been read. */
static void checkScan(j_decompress_ptr jpeg) {
  Reading *reading = jpeg->client_data;
  if (jpeg->input_iMCU_row < jpeg->total_iMCU_rows || reading->ranOut ||
      reading->scansChecked == jpeg->input_scan_number)
    return;
  reading->scansChecked = jpeg->input_scan_number;
  int64_t end = jpeg->src->next_input_byte - reading->file.data - (jpeg->unread_marker ? 2 : 0);
  if (!reading->file.lenient && isInsideZeros(&reading->file, end)) escapeCut(jpeg);
  if (mayEnd(jpeg, reading->file.lenient)) reading->enough = end;
}

static void onProgress(j_common_ptr common) {
  j_decompress_ptr jpeg = (j_decompress_ptr)common;
  checkScan(jpeg);
  if (jpeg->input_scan_number <= MOST_SCANS) return;
  ((Reading *)jpeg->client_data)->enough = 0;
  TH_setError(TH_INVALID, "the JPEG is over the limit of %d scans", MOST_SCANS);
  escape(common);
}

/* ---- Reading ---- */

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
}

/* Steps over an APP1 segment, and notes where the first one with EXIF data lies. */
static boolean findExif(j_decompress_ptr jpeg) {
  THHeader *header = ((Reading *)jpeg->client_data)->header;
  const uint8_t *segment = jpeg->src->next_input_byte;
  int64_t left = (int64_t)jpeg->src->bytes_in_buffer;
  int64_t length = left < 2 ? 2 : TH_max(segment[0] << 8 | segment[1], 2);
  if (!header->exif && length <= left && THCodec_hasExifPrefix(segment + 2, length - 2))
    header->exif = segment + 2, header->exifSize = length - 2;
  jpeg->src->skip_input_data(jpeg, length);
  return TRUE;
}

static bool readHeader(j_decompress_ptr jpeg, THImageInfo *info) {
  jpeg_set_marker_processor(jpeg, JPEG_APP0 + 1, findExif);
  jpeg_read_header(jpeg, TRUE);
  if (jpeg->out_color_space == JCS_UNKNOWN)
    return TH_fail("cannot read a JPEG of %d channels", jpeg->num_components);
  *info = (THImageInfo){jpeg->out_color_space == JCS_GRAYSCALE ? 1 : 3, (int)jpeg->image_height,
                        (int)jpeg->image_width, 255};
  return THPlanes_checkSize(info->height, info->width);
}

/* Reads what it wants of a file whose header has been read. */
typedef void Reader(j_decompress_ptr jpeg, const THImageInfo *info, void *target);

static bool attempt(Reading *reading, Reader *reader, void *target) {
  Errors errors;
  struct jpeg_progress_mgr progress = {.progress_monitor = onProgress};
  struct jpeg_decompress_struct jpeg = {.err = catchErrors(&errors), .client_data = reading};
  errors.manager.emit_message = onWarning;
  if (!setjmp(errors.escape)) {
    jpeg_create_decompress(&jpeg);
    jpeg.progress = &progress;
    jpeg_mem_src(&jpeg, reading->file.data, reading->file.size);
    if (readHeader(&jpeg, &reading->header->info) && target) {
      reader(&jpeg, &reading->header->info, target);
      checkScan(&jpeg);
    }
  }
  jpeg_destroy_decompress(&jpeg);
  return !TH_failed();
}

/* libjpeg gives no row of a file of several scans before it has read to the end. If it trips over
 * what follows the scans that are needed, it is given those alone. */
static bool readWith(Reader *reader, void *target, const THEncoded *file, THHeader *header) {
  Reading reading = {*file, header};
  if (attempt(&reading, reader, target)) return true;
  if (!reading.enough) return false;
  TH_takeError();
  return attempt(&(Reading){{file->data, reading.enough, file->lenient}, header}, reader, target);
}

static bool decode(const THEncoded *file, THHeader *header, uint8_t *samples) {
  return readWith(readPixels, samples, file, header);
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
  /* Without its last scans a picture is smoothed, from much further away. */
  if (!isLastScan(jpeg)) return region->left;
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
  while (region->mayBeCut && jpeg->output_scanline < jpeg->output_height)
    jpeg_read_scanlines(jpeg, lines, 1);
}

/* A file that does not end with the closing marker is read to its last row, so that one that is cut
 * short is refused whatever the region. */
bool THCodec_decodeJpegRegion(const THEncoded *file, int top, int left, const THPlanes *to) {
  const uint8_t *end = file->data + file->size;
  bool isClosed = end[-2] == 0xff && end[-1] == JPEG_EOI;
  Region region = {top, left, to, .mayBeCut = !isClosed && !file->lenient};
  return readWith(readRegion, &region, file, &(THHeader){0});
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
