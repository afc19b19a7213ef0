/* The first frame of a GIF, through giflib. */
#include <gif_lib.h>

#include "image/extras/extras.h"

static int take(GifFileType *gif, GifByteType *bytes, int count) {
  return (int)THCursor_read(gif->UserData, bytes, count);
}

static bool failWith(const THCursor *cursor, int code) {
  if (cursor->ranOut) return THCodec_failCut();
  if (code == D_GIF_ERR_NOT_ENOUGH_MEM) return THExtra_failForMemory();
  const char *message = GifErrorString(code);
  return TH_fail("cannot read the GIF: %s", message ? message : "it is damaged");
}

static bool fail(const GifFileType *gif) { return failWith(gif->UserData, gif->Error); }

static bool readExtension(GifFileType *gif, GraphicsControlBlock *control) {
  int kind;
  GifByteType *block; /* its length comes first */
  if (!DGifGetExtension(gif, &kind, &block)) return fail(gif);
  if (block && kind == GRAPHICS_EXT_FUNC_CODE) DGifExtensionToGCB(block[0], block + 1, control);
  while (block)
    if (!DGifGetExtensionNext(gif, &block)) return fail(gif);
  return true;
}

/* Stops before the frame's pixels. */
static bool findFrame(GifFileType *gif, GraphicsControlBlock *control) {
  for (GifRecordType record; DGifGetRecordType(gif, &record);) {
    if (record == IMAGE_DESC_RECORD_TYPE) return DGifGetImageDesc(gif) || fail(gif);
    if (record == TERMINATE_RECORD_TYPE) return TH_fail("the GIF has no picture");
    if (!readExtension(gif, control)) return false;
  }
  return fail(gif);
}

typedef struct Palette {
  uint8_t rgba[256][4];
} Palette;

/* An index that the file gives no colour stands for its level of grey. */
static Palette paletteOf(const GifFileType *gif, int transparent) {
  const ColorMapObject *map = gif->Image.ColorMap ? gif->Image.ColorMap : gif->SColorMap;
  Palette palette;
  for (int i = 0; i < 256; i++) {
    GifColorType color = map && i < map->ColorCount ? map->Colors[i] : (GifColorType){i, i, i};
    memcpy(palette.rgba[i],
           (uint8_t[]){color.Red, color.Green, color.Blue, i == transparent ? 0 : 255}, 4);
  }
  return palette;
}

/* The rows of a frame come in passes. */
typedef struct Pass {
  int first, step;
} Pass;

static const Pass plain[] = {{0, 1}, {0}}, interlaced[] = {{0, 8}, {4, 8}, {2, 4}, {1, 2}, {0}};

/* Around the frame, the canvas has the transparent colour, or else the first. */
static bool readFrame(GifFileType *gif, int transparent, const THImageInfo *info,
                      uint8_t *samples) {
  const GifImageDesc *frame = &gif->Image;
  Palette palette = paletteOf(gif, transparent);
  int64_t channels = info->channels;
  for (int64_t i = 0; i < (int64_t)info->height * info->width; i++)
    memcpy(samples + i * channels, palette.rgba[TH_max(transparent, 0)], channels);

  GifPixelType indices[UINT16_MAX];
  for (const Pass *pass = frame->Interlace ? interlaced : plain; pass->step; pass++)
    for (int row = pass->first; row < frame->Height; row += pass->step) {
      if (!DGifGetLine(gif, indices, frame->Width)) return fail(gif);
      uint8_t *to = samples + (frame->Top + row) * THCodec_rowBytes(info) + frame->Left * channels;
      for (int i = 0; i < frame->Width; i++)
        memcpy(to + i * channels, palette.rgba[indices[i]], channels);
    }
  return true;
}

static bool readPicture(GifFileType *gif, THImageInfo *info, uint8_t *samples) {
  GraphicsControlBlock control = {.TransparentColor = NO_TRANSPARENT_COLOR};
  const GifImageDesc *frame = &gif->Image;
  if (!findFrame(gif, &control) || !THPlanes_checkSize(frame->Height, frame->Width)) return false;
  /* Some programs state a canvas that is too small. */
  *info = (THImageInfo){control.TransparentColor == NO_TRANSPARENT_COLOR ? 3 : 4,
                        (int)TH_max(gif->SHeight, frame->Top + frame->Height),
                        (int)TH_max(gif->SWidth, frame->Left + frame->Width), 255};
  return THPlanes_checkSize(info->height, info->width) &&
         (!samples || readFrame(gif, control.TransparentColor, info, samples));
}

bool THExtra_decodeGif(const THEncoded *file, THHeader *header, uint8_t *samples) {
  THCursor cursor = {file};
  int code = 0;
  GifFileType *gif = DGifOpen(&cursor, take, &code);
  if (!gif) return failWith(&cursor, code);
  readPicture(gif, &header->info, samples);
  DGifCloseFile(gif, NULL);
  return !TH_failed();
}
