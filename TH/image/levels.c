/* Changing the levels and the colours of a picture of bytes. */
#include "image/bytes.h"

enum { LEVELS = 256 };

/* ---- Tables of levels ---- */

static void lookUp(uint8_t *restrict to, const uint8_t *from, int64_t count, const uint8_t *table) {
#pragma GCC unroll 8
  for (int64_t i = 0; i < count; i++) to[i] = table[from[i]];
}

THTensor *TH_mapLevels(THScope *s, THTensor *x, const uint8_t *table) {
  THPlanes from, to;
  THTensor *result = THBytes_openPair(s, &from, &to, x);
  if (result) lookUp(THBytes_plane(&to, 0), THBytes_plane(&from, 0), TH_count(x), table);
  return result;
}

typedef struct Histogram {
  int64_t counts[LEVELS], total;
  int darkest, lightest;
} Histogram;

/* Neighbours are often equal, so they are tallied apart: no count then waits for the last. */
static Histogram histogramOf(const uint8_t *plane, int64_t area) {
  enum { WAYS = 4 };
  int32_t tallies[WAYS][LEVELS] = {0};
#pragma GCC unroll 4
  for (int64_t i = 0; i < area; i++) tallies[i & (WAYS - 1)][plane[i]]++;
  Histogram histogram = {.total = area, .darkest = -1};
  for (int level = 0; level < LEVELS; level++) {
    for (int way = 0; way < WAYS; way++) histogram.counts[level] += tallies[way][level];
    if (histogram.counts[level] == 0) continue;
    if (histogram.darkest < 0) histogram.darkest = level;
    histogram.lightest = level;
  }
  return histogram;
}

/* Changes a table that leaves every level as it is. */
typedef void Rule(uint8_t *table, const Histogram *histogram);

static void stretch(uint8_t *table, const Histogram *histogram) {
  if (histogram->lightest == histogram->darkest) return;
  double scale = 255.0 / (histogram->lightest - histogram->darkest);
  double offset = -histogram->darkest * scale;
  for (int level = 0; level < LEVELS; level++)
    table[level] = THPlanes_toByte(level * scale + offset);
}

static void flatten(uint8_t *table, const Histogram *histogram) {
  int64_t share = (histogram->total - histogram->counts[histogram->lightest]) / 255;
  int64_t below = share / 2;
  for (int level = 0; share > 0 && level < LEVELS; level++) {
    table[level] = TH_min(below / share, 255);
    below += histogram->counts[level];
  }
}

static THTensor *mapByHistogram(THScope *s, THTensor *x, Rule *rule) {
  THPlanes from, to;
  THTensor *result = THBytes_openPair(s, &from, &to, x);
  for (int64_t c = 0; result && c < from.channels; c++) {
    Histogram histogram = histogramOf(THBytes_plane(&from, c), THBytes_area(&from));
    uint8_t table[LEVELS];
    for (int level = 0; level < LEVELS; level++) table[level] = level;
    rule(table, &histogram);
    lookUp(THBytes_plane(&to, c), THBytes_plane(&from, c), THBytes_area(&from), table);
  }
  return result;
}

THTensor *TH_autocontrast(THScope *s, THTensor *x) { return mapByHistogram(s, x, stretch); }

THTensor *TH_equalize(THScope *s, THTensor *x) { return mapByHistogram(s, x, flatten); }

THTensor *TH_normalizeBytes(THScope *s, THTensor *x, const float *means, const float *deviations) {
  THPlanes from;
  if (!THBytes_open(s, &from, x)) return NULL;
  THPlanes to = {NULL, TH_FLOAT, from.channels, from.height, from.width};
  THTensor *result = THPlanes_create(s, &to, x->dim);
  for (int64_t c = 0; result && c < from.channels; c++)
    THBytes_kernels()->normalize((float *)THPlanes_row(&to, c, 0), THBytes_plane(&from, c),
                                 THBytes_area(&from), means[c], deviations[c]);
  return result;
}

/* ---- Colour ---- */

static bool isGreyOrRgb(const THPlanes *planes) {
  if (planes->channels == 1 || planes->channels == 3) return true;
  return TH_fail("expected 1 or 3 channels, got %" PRId64, planes->channels);
}

static void writeLuma(uint8_t *to, const THPlanes *from) {
  if (from->channels == 1)
    memcpy(to, from->data, THBytes_area(from));
  else
    THBytes_kernels()->luma(to, THBytes_plane(from, 0), THBytes_area(from));
}

static uint8_t meanOf(const uint8_t *plane, int64_t area) {
  int64_t sum = 0;
  for (int64_t i = 0; i < area; i++) sum += plane[i];
  return (uint8_t)((double)sum / (double)area + 0.5);
}

/* The picture with none of a quality. */
static void deprive(const THPlanes *to, const THPlanes *from, THEnhancement quality) {
  int64_t area = THBytes_area(from), count = from->channels * area;
  uint8_t *first = THBytes_plane(to, 0);
  if (quality == TH_BRIGHTNESS) {
    memset(first, 0, count);
  } else if (quality == TH_CONTRAST) {
    writeLuma(first, from);
    memset(first, meanOf(first, area), count);
  } else if (quality == TH_SATURATION) {
    writeLuma(first, from);
    for (int64_t c = 1; c < to->channels; c++) memcpy(THBytes_plane(to, c), first, area);
  } else {
    for (int64_t c = 0; c < to->channels; c++)
      THBytes_kernels()->smooth(THBytes_plane(to, c), THBytes_plane(from, c), to->height,
                                to->width);
  }
}

THTensor *TH_enhance(THScope *s, THTensor *x, THEnhancement quality, float factor) {
  THPlanes from, to;
  THTensor *result = THBytes_openPair(s, &from, &to, x);
  if (!result || !isGreyOrRgb(&from)) return NULL;
  if (quality < TH_BRIGHTNESS || quality > TH_SHARPNESS)
    return TH_fail("there is no enhancement %d", quality);
  deprive(&to, &from, quality);
  THBytes_kernels()->blend(THBytes_plane(&to, 0), THBytes_plane(&from, 0), TH_count(x), factor);
  return result;
}

THTensor *TH_turnHue(THScope *s, THTensor *x, float turn) {
  THPlanes from, to;
  THTensor *result = THBytes_openPair(s, &from, &to, x);
  if (!result || !isGreyOrRgb(&from)) return NULL;
  if (!(fabsf(turn) <= 1)) return TH_fail("the turn must be from -1 to 1, not %g", turn);
  if (from.channels == 1)
    memcpy(to.data, from.data, THBytes_area(&from));
  else
    THBytes_kernels()->turnHue(THBytes_plane(&to, 0), THBytes_plane(&from, 0), THBytes_area(&from),
                               turn);
  return result;
}

THTensor *TH_luma(THScope *s, THTensor *x) {
  THPlanes from;
  if (!THBytes_open(s, &from, x) || !isGreyOrRgb(&from)) return NULL;
  THPlanes to = {NULL, TH_BYTE, 1, from.height, from.width};
  THTensor *result = THPlanes_create(s, &to, x->dim);
  if (result) writeLuma(THBytes_plane(&to, 0), &from);
  return result;
}
