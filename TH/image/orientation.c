#include "image/orientation.h"

#include "core/layout.h"

THOrientation THOrientation_ofExif(int number) {
  switch (number) {
    case 2: return TH_COLUMNS_REVERSED;
    case 3: return TH_ROWS_REVERSED | TH_COLUMNS_REVERSED;
    case 4: return TH_ROWS_REVERSED;
    case 5: return TH_TRANSPOSED;
    case 6: return TH_ROWS_REVERSED | TH_TRANSPOSED;
    case 7: return TH_ROWS_REVERSED | TH_COLUMNS_REVERSED | TH_TRANSPOSED;
    case 8: return TH_COLUMNS_REVERSED | TH_TRANSPOSED;
    default: return 0;
  }
}

THRegion THOrientation_stored(THOrientation orientation, THRegion upright,
                              const THImageInfo *stored) {
  THRegion region = upright;
  if (orientation & TH_TRANSPOSED)
    region = (THRegion){upright.left, upright.top, upright.width, upright.height};
  if (orientation & TH_ROWS_REVERSED) region.top = stored->height - region.top - region.height;
  if (orientation & TH_COLUMNS_REVERSED) region.left = stored->width - region.left - region.width;
  return region;
}

static inline void gather(uint8_t *to, const uint8_t *from, int64_t step, int64_t count, int size) {
#pragma GCC unroll 8
  for (int64_t i = 0; i < count; i++) memcpy(to + i * size, from + i * step, size);
}

void THOrientation_turn(THOrientation orientation, uint8_t *to, const uint8_t *from, int64_t height,
                        int64_t width, int pixelBytes) {
  bool transposed = orientation & TH_TRANSPOSED;
  int64_t rows = transposed ? width : height, columns = transposed ? height : width;
  int64_t rowStep = columns * pixelBytes, columnStep = pixelBytes;
  if (orientation & TH_ROWS_REVERSED) from += (rows - 1) * rowStep, rowStep = -rowStep;
  if (orientation & TH_COLUMNS_REVERSED)
    from += (columns - 1) * columnStep, columnStep = -columnStep;
  int64_t down = transposed ? columnStep : rowStep, across = transposed ? rowStep : columnStep;

  /* A band at a time, so that the stored rows that a transposition crosses stay in the cache. */
  int64_t band = transposed ? 128 : width;
  for (int64_t left = 0; left < width; left += band)
    for (int64_t row = 0, count = TH_min(band, width - left); row < height; row++) {
      uint8_t *target = to + (row * width + left) * pixelBytes;
      const uint8_t *source = from + row * down + left * across;
      /* With a constant size, a photograph's pixels are moved without a call. */
      switch (pixelBytes) {
        case 1: gather(target, source, across, count, 1); break;
        case 3: gather(target, source, across, count, 3); break;
        default: gather(target, source, across, count, pixelBytes);
      }
    }
}
