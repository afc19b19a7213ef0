/* The inner loops over pictures of bytes, written so that they vectorise. This file is compiled for
 * each instruction set, with THBYTES_TABLE as the name of its table, and without fused
 * multiply-adds, so that the builds round alike. */
#include "image/bytes.h"

#define SPECIALISED static inline __attribute__((always_inline))

SPECIALISED int32_t clamp(int32_t x, int32_t low, int32_t high) {
  return x < low ? low : x > high ? high : x;
}

SPECIALISED float lesser(float a, float b) { return a < b ? a : b; }
SPECIALISED float greater(float a, float b) { return a > b ? a : b; }

/* Rounds down, and saturates. */
SPECIALISED uint8_t toByte(float x) { return (uint8_t)(int32_t)lesser(greater(x, 0), 255); }

/* ---- Resizing ---- */

enum { SQUARE = 16 };
typedef uint8_t Line __attribute__((vector_size(SQUARE), aligned(1), may_alias));

#define MERGE_PAIR(a, b, i) a[i], b[i], a[(i) + 1], b[(i) + 1]
#define MERGE_FOUR(a, b, i) MERGE_PAIR(a, b, i), MERGE_PAIR(a, b, (i) + 2)
#define MERGE_HALF(a, b, i) ((Line){MERGE_FOUR(a, b, i), MERGE_FOUR(a, b, (i) + 4)})

/* Interleaving line i with line i + 8, four times over, is a transposition. */
SPECIALISED void transposeSquare(uint8_t *to, const uint8_t *from, int64_t rows, int64_t columns) {
  Line lines[SQUARE];
  for (int i = 0; i < SQUARE; i++) lines[i] = *(const Line *)(from + i * columns);
  for (int round = 1; round < SQUARE; round *= 2) {
    Line mixed[SQUARE];
    for (int i = 0; i < SQUARE / 2; i++) {
      Line a = lines[i], b = lines[i + SQUARE / 2];
      mixed[2 * i] = MERGE_HALF(a, b, 0);
      mixed[2 * i + 1] = MERGE_HALF(a, b, SQUARE / 2);
    }
    for (int i = 0; i < SQUARE; i++) lines[i] = mixed[i];
  }
  for (int i = 0; i < SQUARE; i++) *(Line *)(to + i * rows) = lines[i];
}

/* Here and below, a last block that would not be whole overlaps the one before. */
static void transpose(uint8_t *restrict to, const uint8_t *from, int64_t rows, int64_t columns) {
  if (rows < SQUARE || columns < SQUARE) {
    for (int64_t i = 0; i < rows; i++)
      for (int64_t j = 0; j < columns; j++) to[j * rows + i] = from[i * columns + j];
    return;
  }
  for (int64_t i = 0; i < rows; i += SQUARE)
    for (int64_t j = 0; j < columns; j += SQUARE) {
      int64_t row = TH_min(i, rows - SQUARE), column = TH_min(j, columns - SQUARE);
      transposeSquare(to + column * rows + row, from + row * columns + column, rows, columns);
    }
}

#ifdef __AVX2__
enum { STRIP = 32 };
#else
enum { STRIP = 16 };
#endif
typedef int32_t Words __attribute__((vector_size(STRIP), aligned(1), may_alias));

enum { HALF_LEVEL = 1 << (TH_WEIGHT_BITS - 1) };

/* Each byte of a word has a sum of its own, so pixels never have to move between lanes. */
SPECIALISED void filterStrip(uint8_t *to, const uint8_t *from, int64_t width,
                             const int32_t *weights, int taps) {
  Words levels = {0}, half = levels + HALF_LEVEL, sums[4] = {half, half, half, half};
  for (int tap = 0; tap < taps; tap++, from += width)
    for (int byte = 0; byte < 4; byte++)
      sums[byte] += (*(const Words *)from >> 8 * byte & 255) * weights[tap];
  for (int byte = 0; byte < 4; byte++) {
    Words level = sums[byte] >> TH_WEIGHT_BITS;
    levels |= ((level | (level > 255)) & (level > 0) & 255) << 8 * byte;
  }
  *(Words *)to = levels;
}

static void filterRows(uint8_t *restrict to, const uint8_t *from, int64_t width,
                       const THFilterBank *bank) {
  for (int64_t row = 0; row < bank->rows; row++, to += width) {
    const uint8_t *first = from + bank->first[row] * width;
    const int32_t *weights = bank->weights + row * bank->mostTaps;
    int taps = bank->taps[row];
    for (int64_t i = 0; width >= STRIP && i < width; i += STRIP) {
      int64_t start = TH_min(i, width - STRIP);
      filterStrip(to + start, first + start, width, weights, taps);
    }
    for (int64_t i = 0; width < STRIP && i < width; i++) {
      int32_t sum = HALF_LEVEL;
      for (int tap = 0; tap < taps; tap++) sum += first[tap * width + i] * weights[tap];
      to[i] = clamp(sum >> TH_WEIGHT_BITS, 0, 255);
    }
  }
}

/* ---- Affine maps ---- */

enum { RUN = 256 };

/* Where a run of a row reads: in the 4x4 pixels from `corner` on, this far past the second. */
typedef struct Places {
  int count;
  int32_t corner[RUN];
  float across[RUN], down[RUN];
  int32_t inside[RUN];
} Places;

/* From 0 to so far short of the end that no later rounding reaches it. NaN gives 0. */
SPECIALISED double within(double x, double end) {
  double last = end - 0x1p-20;
  x = x > 0 ? x : 0;
  return x < last ? x : last;
}

static void locate(Places *restrict places, const THPlanes *to, const THAffineMap *map, int row,
                   int first) {
  const double *m = map->matrix;
  double width = (double)to->width, height = (double)to->height, y = row + 0.5;
  double shift = map->interpolation == TH_IMAGE_NEAREST ? 1 : 0.5;
  int32_t step = (int32_t)to->width + 2 * TH_AFFINE_BORDER;
  int count = places->count;
  for (int i = 0; i < count; i++) {
    double x = first + i + 0.5;
    double across = m[0] * x + m[1] * y + m[2], down = m[3] * x + m[4] * y + m[5];
    double inside = ((across >= 0) & (across < width) & (down >= 0) & (down < height)) ? 1 : 0;
    across = within(across, width) + shift;
    down = within(down, height) + shift;
    places->corner[i] = (int32_t)down * step + (int32_t)across;
    places->across[i] = (float)(across - (int32_t)across);
    places->down[i] = (float)(down - (int32_t)down);
    places->inside[i] = (int32_t)inside;
  }
}

/* Between b and c. The cubic is the sharp one (a = -1) that Pillow uses for maps, though not for
 * resizing. In this form a flat area stays exactly flat, which matters as levels round down. */
SPECIALISED float between(float a, float b, float c, float d, float t, THInterpolation how) {
  if (how == TH_IMAGE_NEAREST) return b;
  if (how == TH_IMAGE_BILINEAR) return b + (c - b) * t;
  return b + t * (c - a + t * (2 * (a - b) + c - d + t * (b - a - c + d)));
}

/* The k-th of four pixels that were loaded as one word. */
SPECIALISED float pixelIn(uint32_t word, int k) {
  return (float)(int32_t)(word >> 8 * (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 3 - k : k) & 255);
}

SPECIALISED void sample(uint8_t *restrict to, const uint8_t *plane, int64_t step,
                        const Places *places, uint8_t fill, THInterpolation how) {
  uint32_t words[4][RUN];
  int count = places->count;
  for (int i = 0; i < count; i++)
    for (int row = 0; row < 4; row++)
      memcpy(&words[row][i], plane + places->corner[i] + row * step, sizeof(uint32_t));
  for (int i = 0; i < count; i++) {
    float rows[4];
    for (int row = 0; row < 4; row++) {
      uint32_t word = words[row][i];
      rows[row] = between(pixelIn(word, 0), pixelIn(word, 1), pixelIn(word, 2), pixelIn(word, 3),
                          places->across[i], how);
    }
    float level = between(rows[0], rows[1], rows[2], rows[3], places->down[i], how);
    to[i] = toByte(places->inside[i] ? level : (float)fill);
  }
}

static void affine(const THPlanes *to, const THAffineMap *map) {
  int64_t step = to->width + 2 * TH_AFFINE_BORDER;
  int64_t area = step * (to->height + 2 * TH_AFFINE_BORDER);
  Places places;
  for (int row = 0; row < to->height; row++)
    for (int first = 0; first < to->width; first += RUN) {
      places.count = (int)TH_min(RUN, to->width - first);
      locate(&places, to, map, row, first);
      for (int64_t c = 0; c < to->channels; c++) {
        uint8_t *run = (uint8_t *)THPlanes_row(to, c, row) + first;
        const uint8_t *plane = map->bordered + c * area;
        if (map->interpolation == TH_IMAGE_NEAREST)
          sample(run, plane, step, &places, map->fill[c], TH_IMAGE_NEAREST);
        else if (map->interpolation == TH_IMAGE_BILINEAR)
          sample(run, plane, step, &places, map->fill[c], TH_IMAGE_BILINEAR);
        else
          sample(run, plane, step, &places, map->fill[c], TH_IMAGE_BICUBIC);
      }
    }
}

static void mirror(uint8_t *restrict to, const uint8_t *from, int64_t rows, int64_t width) {
  for (int64_t row = 0; row < rows; row++, to += width, from += width)
    for (int64_t i = 0; i < width; i++) to[i] = from[width - 1 - i];
}

/* ---- Colour ---- */

/* The mean of 3x3 pixels, with the middle one counted five times. The border stays as it is. */
static void smooth(uint8_t *restrict to, const uint8_t *from, int64_t height, int64_t width) {
  memcpy(to, from, height * width);
  for (int64_t row = 1; row < height - 1; row++)
    for (int64_t i = row * width + 1; i < (row + 1) * width - 1; i++) {
      uint16_t sum = 4 * from[i] + 6;
      for (int k = -1; k <= 1; k++) sum += from[i + k - width] + from[i + k] + from[i + k + width];
      to[i] = sum / 13;
    }
}

static void blend(uint8_t *restrict to, const uint8_t *from, int64_t count, float factor) {
  for (int64_t i = 0; i < count; i++)
    to[i] = toByte((float)to[i] + factor * (float)(from[i] - to[i]));
}

static void normalize(float *restrict to, const uint8_t *from, int64_t count, float mean,
                      float deviation) {
  /* Dividing last makes 255 exactly 1 for a mean of 0 and a deviation of 1. */
  float offset = 255 * mean, divisor = 255 * deviation;
  for (int64_t i = 0; i < count; i++) to[i] = ((float)from[i] - offset) / divisor;
}

static void luma(uint8_t *restrict to, const uint8_t *rgb, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    to[i] = (19595 * rgb[i] + 38470 * rgb[count + i] + 7471 * rgb[2 * count + i] + 0x8000) >> 16;
}

/* Hues are in sixths of the wheel. A channel is at its highest within one sixth of its own hue, and
 * at its lowest beyond two. */
SPECIALISED uint8_t channelAt(float hue, float own, float high, float range) {
  float distance = fabsf(hue - own);
  distance = lesser(distance, fabsf(6 - distance));
  return toByte(high - range * lesser(greater(distance - 1, 0), 1) + 0.5F);
}

static void turnHue(uint8_t *restrict to, const uint8_t *rgb, int64_t count, float turn) {
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    float r = rgb[i], g = rgb[count + i], b = rgb[2 * count + i];
    float high = greater(r, greater(g, b)), range = high - lesser(r, lesser(g, b));
    float scaled = r == high ? g - b : g == high ? 2 * range + b - r : 4 * range + r - g;
    float hue = scaled / greater(range, 1) + 6 * turn + 12;
    hue -= 6 * (float)(int32_t)(hue / 6);
    for (int c = 0; c < 3; c++) to[c * count + i] = channelAt(hue, (float)(2 * c), high, range);
  }
}

static void separate(uint8_t *restrict to, int64_t step, const uint8_t *pixels, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; i++)
    for (int c = 0; c < 3; c++) to[c * step + i] = pixels[3 * i + c];
}

const THPixelKernels THBYTES_TABLE = {transpose, filterRows, affine, mirror,  smooth,
                                      blend,     normalize,  luma,   turnHue, separate};
