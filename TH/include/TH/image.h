/* Pictures: their file formats, and work on their pixels.
 *
 * A picture is an untracked tensor on the CPU, (channels, height, width) or (height, width). White
 * is 255 in bytes and 1 otherwise. Results have their input's type, and integers are rounded.
 * Nothing here keeps state, so any number of threads may call it, each with a scope of its own. */
#pragma once

#include "TH/tensor.h"

/* ---- Files. Messages leave it to the caller to name the file. ---- */

typedef int32_t THImageFormat;
enum { TH_NOT_IMAGE, TH_JPEG, TH_PNG, TH_PNM, TH_BMP, TH_GIF, TH_TIFF, TH_WEBP };

enum { TH_MAX_PIXELS = 1 << 27, TH_IMAGE_SIGNATURE = 12 };

typedef struct THImageInfo {
  int channels; /* grey, grey and alpha, RGB, or RGB and alpha */
  int height, width;
  int white; /* the largest sample. Above 255, a sample takes two bytes, the high one first */
} THImageInfo;

/* With none of these flags, a picture is turned upright by its EXIF orientation, which sizes and
 * positions then follow, and a file that lacks pixels is refused. */
typedef int32_t THDecoding;
enum {
  TH_AS_STORED = 1, /* ignores the orientation */
  TH_LENIENT = 2    /* makes up what a JPEG lacks */
};

/* Tells a file's format from its first TH_IMAGE_SIGNATURE bytes, and fails if it has none. */
TH_API THImageFormat TH_imageFormat(const uint8_t *data, int64_t size);

/* Reads the header of a file that is in memory. */
TH_API bool TH_inspectImage(const uint8_t *data, int64_t size, THDecoding how, THImageInfo *info);

/* Decodes it into (height, width, channels) samples, for which the header says how much room to
 * make. */
TH_API bool TH_decodeImage(const uint8_t *data, int64_t size, THDecoding how, uint8_t *samples);

/* Both steps, to a picture of three dimensions. */
TH_API THTensor *TH_decompressImage(THScope *s, const uint8_t *data, int64_t size, THDecoding how,
                                    THDtype dtype);

/* The part of a file's picture that starts at (top, left), as RGB bytes: grey is repeated, and
 * alpha dropped. Of a JPEG, only as much is decoded as that part needs. */
TH_API THTensor *TH_decompressRegion(THScope *s, const uint8_t *data, int64_t size, THDecoding how,
                                     int top, int left, int height, int width);

/* These two write JPEG, PNG or PNM, with 8 bits a sample. `quality`, from 1 to 100, is for JPEG.
 * Saving replaces the file all at once, and compressing gives the file's bytes. */
TH_API bool TH_saveImage(const char *path, const THTensor *x, THImageFormat format, int quality);
TH_API THTensor *TH_compressImage(THScope *s, const THTensor *x, THImageFormat format, int quality);

/* ---- Geometry. Positions are (y, x), in pixels from the centre of the first. ---- */

typedef int32_t THInterpolation;
enum { TH_IMAGE_NEAREST, TH_IMAGE_BILINEAR, TH_IMAGE_BICUBIC, TH_IMAGE_LANCZOS };

/* Torch7's resizing, which has no Lanczos: corners stay in place, except that bilinear shrinking
 * averages over areas. */
TH_API THTensor *TH_scaleImage(THScope *s, const THTensor *x, int64_t height, int64_t width,
                               THInterpolation interpolation);

/* How a picture is read between its pixels and around them. */
typedef struct THSampling {
  THInterpolation interpolation;
  double margin; /* how far out the border's pixels reach; may be infinite */
  double fill;   /* the value beyond that */
} THSampling;

/* Reads x at the positions in `field` (2, height, width), which may be `relative` to each pixel. */
TH_API THTensor *TH_warpImage(THScope *s, const THTensor *x, const THTensor *field, bool relative,
                              const THSampling *sampling);

/* Reads x at matrix * (y, x, 1), for a 2x3 matrix and positions from the picture's centre. */
TH_API THTensor *TH_transformImage(THScope *s, const THTensor *x, const double *matrix,
                                   const THSampling *sampling);

/* Unrolls the disc of this radius about x's centre: angles go down, and distances across. */
TH_API THTensor *TH_polarImage(THScope *s, const THTensor *x, int64_t height, int64_t width,
                               double radius, bool logarithmic, bool bilinear);

/* ---- Colour ---- */

/* `conversion` is the name of a function of Torch7's, such as "rgb2hsv". */
TH_API THTensor *TH_convertColors(THScope *s, const THTensor *x, const char *conversion);
