/* WebP, through libwebp. A still picture is read as an animation's first frame is. */
#include <webp/decode.h>
#include <webp/demux.h>

#include "image/extras/extras.h"

static bool failDamaged(void) { return TH_fail("the WebP is damaged"); }

/* Around a frame that does not fill it, the canvas is transparent. */
static bool readFrame(const WebPIterator *frame, const THImageInfo *info, uint8_t *samples) {
  int64_t rowBytes = THCodec_rowBytes(info), size = info->height * rowBytes;
  int64_t corner = frame->y_offset * rowBytes + (int64_t)frame->x_offset * info->channels;
  WebPDecoderConfig config;
  if (!WebPInitDecoderConfig(&config)) return TH_fail("libwebp is not the version built with");
  config.output.colorspace = info->channels == 4 ? MODE_RGBA : MODE_RGB;
  config.output.is_external_memory = true;
  config.output.u.RGBA = (WebPRGBABuffer){samples + corner, (int)rowBytes, size - corner};
  if (info->channels == 4) memset(samples, 0, size);
  switch (WebPDecode(frame->fragment.bytes, frame->fragment.size, &config)) {
    case VP8_STATUS_OK: return true;
    case VP8_STATUS_OUT_OF_MEMORY: return THExtra_failForMemory();
    default: return failDamaged();
  }
}

static bool readHeader(const WebPDemuxer *parts, const WebPIterator *frame, THHeader *header) {
  int64_t height = WebPDemuxGetI(parts, WEBP_FF_CANVAS_HEIGHT);
  int64_t width = WebPDemuxGetI(parts, WEBP_FF_CANVAS_WIDTH);
  if (!THPlanes_checkSize(height, width)) return false;
  bool hasAlpha = frame->has_alpha || WebPDemuxGetI(parts, WEBP_FF_FORMAT_FLAGS) & ALPHA_FLAG ||
                  frame->height < height || frame->width < width;
  header->info = (THImageInfo){hasAlpha ? 4 : 3, (int)height, (int)width, 255};
  WebPChunkIterator exif;
  if (WebPDemuxGetChunk(parts, "EXIF", 1, &exif)) {
    header->exif = exif.chunk.bytes, header->exifSize = (int64_t)exif.chunk.size;
    WebPDemuxReleaseChunkIterator(&exif);
  }
  return true;
}

bool THExtra_decodeWebp(const THEncoded *file, THHeader *header, uint8_t *samples) {
  WebPDemuxState state;
  WebPDemuxer *parts = WebPDemuxPartial(&(WebPData){file->data, file->size}, &state);
  WebPIterator frame = {0};
  if (state == WEBP_DEMUX_PARSING_HEADER || state == WEBP_DEMUX_PARSED_HEADER)
    THCodec_failCut();
  else if (!parts || !WebPDemuxGetFrame(parts, 1, &frame))
    failDamaged();
  else if (readHeader(parts, &frame, header) && samples)
    readFrame(&frame, &header->info, samples);
  WebPDemuxReleaseIterator(&frame);
  WebPDemuxDelete(parts);
  return !TH_failed();
}
