/* How the pixels that a camera has stored are turned upright. */
#pragma once

#include "TH/image.h"

/* The steps, in this order: reverse the stored rows, reverse the stored columns, and transpose. */
typedef int32_t THOrientation;
enum { TH_ROWS_REVERSED = 1, TH_COLUMNS_REVERSED = 2, TH_TRANSPOSED = 4 };

typedef struct THRegion {
  int top, left, height, width;
} THRegion;

/* EXIF and TIFF number the orientations from 1 to 8. Any other number leaves a picture as it is. */
THOrientation THOrientation_ofExif(int number);

/* Where a region of the upright picture lies in the stored one. */
THRegion THOrientation_stored(THOrientation orientation, THRegion upright,
                              const THImageInfo *stored);

/* Copies contiguous pixels upright. The height and the width are those of `to`. */
void THOrientation_turn(THOrientation orientation, uint8_t *to, const uint8_t *from, int64_t height,
                        int64_t width, int pixelBytes);
