/* Moving the pixels of a picture of bytes: resizing, affine maps and mirroring. */
#include "cpu/scratch.h"
#include "image/bytes.h"

/* ---- Resizing ---- */

static double triangle(double x) { return 1 - x; }

static double catmullRom(double x) {
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5;
}

static double sinc(double x) { return x == 0 ? 1 : sin(M_PI * x) / (M_PI * x); }

static double lanczos(double x) { return sinc(x) * sinc(x / 3); }

typedef struct Filter {
  double (*weight)(double distance); /* for distances from 0 to below the radius */
  double radius;
} Filter;

static const Filter filters[] = {[TH_IMAGE_NEAREST] = {NULL, 0},
                                 [TH_IMAGE_BILINEAR] = {triangle, 1},
                                 [TH_IMAGE_BICUBIC] = {catmullRom, 2},
                                 [TH_IMAGE_LANCZOS] = {lanczos, 3}};

/* The position is a running sum, as in Pillow, which settles the ties the same way. */
static void pickNearest(const THFilterBank *bank, int64_t length) {
  double scale = (double)length / (double)bank->rows, position = scale / 2;
  for (int64_t row = 0; row < bank->rows; row++) {
    bank->first[row] = (int32_t)TH_min((int64_t)position, length - 1);
    bank->taps[row] = 1;
    bank->weights[row * bank->mostTaps] = 1 << TH_WEIGHT_BITS;
    position += scale;
  }
}

/* `exact` has room for the taps of one row. */
static void weigh(const THFilterBank *bank, int64_t length, const Filter *filter, double *exact) {
  double scale = (double)length / (double)bank->rows, widening = fmax(scale, 1);
  double reach = filter->radius * widening, narrowing = 1 / widening;
  for (int64_t row = 0; row < bank->rows; row++) {
    double centre = ((double)row + 0.5) * scale, total = 0;
    int64_t first = TH_max((int64_t)(centre - reach + 0.5), 0);
    int64_t taps = TH_min((int64_t)(centre + reach + 0.5), length) - first;
    for (int64_t i = 0; i < taps; i++) {
      double distance = fabs(((double)(first + i) - centre + 0.5) * narrowing);
      exact[i] = distance < filter->radius ? filter->weight(distance) : 0;
      total += exact[i];
    }
    for (int64_t i = 0; i < taps; i++)
      bank->weights[row * bank->mostTaps + i] =
          (int32_t)(exact[i] / total * (1 << TH_WEIGHT_BITS) + copysign(0.5, exact[i]));
    bank->first[row] = (int32_t)first;
    bank->taps[row] = (int32_t)taps;
  }
}

/* The filters that turn `length` rows into `rows`. Running out of memory leaves TH's error. */
static THFilterBank designFilters(THScratch *scratch, int64_t length, int64_t rows,
                                  const Filter *filter) {
  double reach = filter->radius * fmax((double)length / (double)rows, 1);
  THFilterBank bank = {rows, 2 * (int64_t)ceil(reach) + 1};
  bank.first = THScratch_array(scratch, rows, sizeof(int32_t));
  bank.taps = THScratch_array(scratch, rows, sizeof(int32_t));
  bank.weights = THScratch_array(scratch, rows * bank.mostTaps, sizeof(int32_t));
  double *exact = THScratch_array(scratch, bank.mostTaps, sizeof(double));
  if (TH_failed()) return bank;
  if (filter->weight)
    weigh(&bank, length, filter, exact);
  else
    pickNearest(&bank, length);
  return bank;
}

/* Across and then down, rounding to bytes in between. Only sums of whole rows vectorise, so the
 * first pass works on the transposed plane. */
THTensor *TH_resizeBytes(THScope *s, THTensor *x, int64_t height, int64_t width,
                         THInterpolation interpolation) {
  THPlanes from;
  if (!THBytes_open(s, &from, x)) return NULL;
  if (interpolation < TH_IMAGE_NEAREST || interpolation > TH_IMAGE_LANCZOS)
    return TH_fail("there is no interpolation %d", interpolation);
  THPlanes to = {NULL, TH_BYTE, from.channels, height, width};
  THTensor *result = THPlanes_create(s, &to, x->dim);
  if (!result || !THPlanes_checkSize(from.height, width)) return NULL;

  THScratch scratch = {0};
  THFilterBank across = designFilters(&scratch, from.width, width, &filters[interpolation]);
  THFilterBank down = designFilters(&scratch, from.height, height, &filters[interpolation]);
  uint8_t *turned = THScratch_array(&scratch, from.height, TH_max(from.width, width));
  uint8_t *filtered = THScratch_array(&scratch, from.height, width);
  const THPixelKernels *kernels = THBytes_kernels();
  for (int64_t c = 0; !TH_failed() && c < from.channels; c++) {
    kernels->transpose(turned, THBytes_plane(&from, c), from.height, from.width);
    kernels->filterRows(filtered, turned, from.height, &across);
    kernels->transpose(turned, filtered, width, from.height);
    kernels->filterRows(THBytes_plane(&to, c), turned, width, &down);
  }
  return THScratch_free(&scratch) ? result : NULL;
}

/* ---- Affine maps ---- */

/* A copy in which the outermost pixels are repeated, so that no tap needs a check. */
static uint8_t *withBorder(THScratch *scratch, const THPlanes *from) {
  enum { BORDER = TH_AFFINE_BORDER };
  int64_t width = from->width, height = from->height, step = width + 2 * BORDER;
  uint8_t *bordered = THScratch_array(scratch, from->channels * (height + 2 * BORDER), step);
  uint8_t *to = bordered;
  for (int64_t c = 0; to && c < from->channels; c++)
    for (int64_t row = -BORDER; row < height + BORDER; row++, to += step) {
      const uint8_t *line = THBytes_plane(from, c) + TH_min(TH_max(row, 0), height - 1) * width;
      memset(to, line[0], BORDER);
      memcpy(to + BORDER, line, width);
      memset(to + BORDER + width, line[width - 1], BORDER);
    }
  return bordered;
}

/* Pillow finds nearest pixels by steps with 16 bits after the point, from the first one's centre.
 * Any other precision would pick a different neighbour here and there. */
static void roundToSteps(double row[3]) {
  row[2] += row[0] / 2 + row[1] / 2;
  for (int i = 0; i < 3; i++) row[i] = floor(row[i] * 0x1p16 + 0.5) * 0x1p-16;
  row[2] -= row[0] / 2 + row[1] / 2;
}

THTensor *TH_affineBytes(THScope *s, THTensor *x, const double *matrix,
                         THInterpolation interpolation, const uint8_t *fill) {
  THPlanes from, to;
  THTensor *result = THBytes_openPair(s, &from, &to, x);
  if (!result) return NULL;
  if (interpolation < TH_IMAGE_NEAREST || interpolation > TH_IMAGE_BICUBIC)
    return TH_fail("the interpolation must be nearest, bilinear or bicubic");
  double rows[6];
  memcpy(rows, matrix, sizeof rows);
  if (interpolation == TH_IMAGE_NEAREST && (rows[1] != 0 || rows[3] != 0)) {
    roundToSteps(rows);
    roundToSteps(rows + 3);
  } else if (interpolation == TH_IMAGE_NEAREST) {
    /* A position on a pixel's edge must not fall a rounding error short of it. */
    rows[2] += 1e-9, rows[5] += 1e-9;
  }
  THScratch scratch = {0};
  THAffineMap map = {withBorder(&scratch, &from), rows, fill, interpolation};
  if (map.bordered) THBytes_kernels()->affine(&to, &map);
  return THScratch_free(&scratch) ? result : NULL;
}

THTensor *TH_mirrorBytes(THScope *s, THTensor *x) {
  THPlanes from, to;
  THTensor *result = THBytes_openPair(s, &from, &to, x);
  if (!result) return NULL;
  THBytes_kernels()->mirror(THBytes_plane(&to, 0), THBytes_plane(&from, 0),
                            from.channels * from.height, from.width);
  return result;
}
