/* Resampling at arbitrary positions. A warp, an affine map and polar coordinates differ only in
 * where they say that each pixel of the result comes from. */
#include "cpu/scratch.h"
#include "image/planes.h"

typedef struct Point {
  double y, x;
} Point;

typedef struct Job Job;
struct Job {
  THPlanes from, to;
  THSampling sampling;
  Point (*locate)(const Job *job, int64_t row, int64_t column);
  const void *map; /* what `locate` goes by */
};

/* ---- Sampling ---- */

enum { LOBES = 3, OUTSIDE = -1 };

/* The pixels along one axis that make up a sample. */
typedef struct Taps {
  int count;
  int64_t pixel[2 * LOBES];
  double weight[2 * LOBES];
} Taps;

static double sinc(double x) { return x == 0 ? 1 : sin(M_PI * x) / (M_PI * x); }

static void lanczosWeights(double t, double weights[2 * LOBES]) {
  double total = 0;
  for (int k = 0; k < 2 * LOBES; k++) {
    double distance = t + LOBES - 1 - k;
    total += weights[k] = sinc(distance) * sinc(distance / LOBES);
  }
  for (int k = 0; k < 2 * LOBES; k++) weights[k] /= total;
}

/* Returns false if the position is off the picture, or NaN. */
static bool findTaps(Taps *taps, double position, int64_t size, const THSampling *sampling) {
  double last = (double)(size - 1);
  if (!(position >= -sampling->margin && position <= last + sampling->margin)) return false;
  position = position < 0 ? 0 : position > last ? last : position;
  int64_t left = (int64_t)position;
  double t = position - (double)left;
  if (t == 0 || sampling->interpolation == TH_IMAGE_NEAREST) {
    taps->count = 1, taps->pixel[0] = left + (t >= 0.5), taps->weight[0] = 1;
    return true;
  }
  bool cubic = sampling->interpolation == TH_IMAGE_BICUBIC;
  if (sampling->interpolation == TH_IMAGE_BILINEAR)
    taps->count = 2, taps->weight[0] = 1 - t, taps->weight[1] = t;
  else if (cubic)
    taps->count = 4, THPlanes_cubicWeights(t, taps->weight);
  else
    taps->count = 2 * LOBES, lanczosWeights(t, taps->weight);
  /* As in Torch7, the spline sees the fill beyond the border, and Lanczos the border's pixels. */
  for (int k = 0; k < taps->count; k++) {
    int64_t pixel = left + 1 - taps->count / 2 + k, inside = TH_min(TH_max(pixel, 0), size - 1);
    taps->pixel[k] = cubic && pixel != inside ? OUTSIDE : inside;
  }
  return true;
}

static double sample(const Job *job, int64_t channel, const Taps *down, const Taps *across) {
  const THPlanes *from = &job->from;
  double sum = 0;
  for (int j = 0; j < down->count; j++)
    for (int i = 0; i < across->count; i++) {
      int64_t row = down->pixel[j], column = across->pixel[i];
      double value = job->sampling.fill;
      if (row != OUTSIDE && column != OUTSIDE)
        value = THPlanes_load(from->dtype,
                              THPlanes_row(from, channel, row) + column * from->columnStep);
      sum += down->weight[j] * across->weight[i] * value;
    }
  return sum;
}

/* `values` has room for the row in every channel. */
static void resampleRow(const Job *job, int64_t row, double *values) {
  int64_t channels = job->to.channels, width = job->to.width;
  for (int64_t i = 0; i < width; i++) {
    Point at = job->locate(job, row, i);
    Taps down, across;
    bool inside = findTaps(&down, at.y, job->from.height, &job->sampling) &&
                  findTaps(&across, at.x, job->from.width, &job->sampling);
    for (int64_t c = 0; c < channels; c++)
      values[c * width + i] = inside ? sample(job, c, &down, &across) : job->sampling.fill;
  }
  for (int64_t c = 0; c < channels; c++) THPlanes_write(&job->to, c, row, values + c * width);
}

static THTensor *resample(THScope *s, Job *job, int dim, int64_t height, int64_t width) {
  job->to = (THPlanes){NULL, job->from.dtype, job->from.channels, height, width};
  THTensor *result = THPlanes_create(s, &job->to, dim);
  if (!result) return NULL;
  THScratch scratch = {0};
  double *values = THScratch_array(&scratch, job->to.channels * width, sizeof(double));
  for (int64_t row = 0; values && row < height; row++) resampleRow(job, row, values);
  return THScratch_free(&scratch) ? result : NULL;
}

/* ---- Maps ---- */

/* Whole numbers and halves are where a position passes to the next pixel, or off the picture. One
 * that misses such a place by a rounding error, as cos(pi / 2) misses 0, is put back on it. */
static double snap(double position) {
  double nearest = rint(2 * position) / 2;
  return fabs(position - nearest) < 1e-9 ? nearest : position;
}

typedef struct Field {
  THPlanes planes;
  bool relative;
} Field;

static Point locateInField(const Job *job, int64_t row, int64_t column) {
  const Field *field = job->map;
  const THPlanes *planes = &field->planes;
  const char *y = THPlanes_row(planes, 0, row) + column * planes->columnStep;
  Point at = {THPlanes_load(planes->dtype, y),
              THPlanes_load(planes->dtype, y + planes->channelStep)};
  return field->relative ? (Point){at.y + (double)row, at.x + (double)column} : at;
}

THTensor *TH_warpImage(THScope *s, const THTensor *x, const THTensor *field, bool relative,
                       const THSampling *sampling) {
  Field map = {.relative = relative};
  Job job = {.sampling = *sampling, .locate = locateInField, .map = &map};
  if (!THPlanes_open(&job.from, x)) return NULL;
  if (field->dim != 3 || field->size[0] != 2)
    return TH_fail("the field must be 2 x height x width, not %s", TH_describe(field));
  if (!THPlanes_open(&map.planes, field)) return NULL;
  return resample(s, &job, x->dim, map.planes.height, map.planes.width);
}

static Point locateByMatrix(const Job *job, int64_t row, int64_t column) {
  const double *m = job->map;
  Point centre = {(double)(job->from.height - 1) / 2, (double)(job->from.width - 1) / 2};
  double y = (double)row - centre.y, x = (double)column - centre.x;
  return (Point){snap(centre.y + m[0] * y + m[1] * x + m[2]),
                 snap(centre.x + m[3] * y + m[4] * x + m[5])};
}

THTensor *TH_transformImage(THScope *s, const THTensor *x, const double *matrix,
                            const THSampling *sampling) {
  Job job = {.sampling = *sampling, .locate = locateByMatrix, .map = matrix};
  if (!THPlanes_open(&job.from, x)) return NULL;
  return resample(s, &job, x->dim, job.from.height, job.from.width);
}

typedef struct Disc {
  double radius;
  bool logarithmic, bilinear;
} Disc;

static Point locateInDisc(const Job *job, int64_t row, int64_t column) {
  const Disc *disc = job->map;
  double height = (double)job->from.height, width = (double)job->from.width;
  double angle = 2 * M_PI * (double)row / (double)job->to.height;
  double share = (double)column / (double)job->to.width;
  double distance = disc->logarithmic ? pow(disc->radius, share) : disc->radius * share;
  Point at = {snap(height / 2 + distance * cos(angle)), snap(width / 2 - distance * sin(angle))};
  /* Without four pixels to blend, Torch7 takes the one above and to the left. */
  bool blends = disc->bilinear && at.y < height - 1 && at.x < width - 1;
  return blends ? at : (Point){floor(at.y), floor(at.x)};
}

THTensor *TH_polarImage(THScope *s, const THTensor *x, int64_t height, int64_t width, double radius,
                        bool logarithmic, bool bilinear) {
  Disc disc = {radius, logarithmic, bilinear};
  Job job = {.sampling = {TH_IMAGE_BILINEAR}, .locate = locateInDisc, .map = &disc};
  return THPlanes_open(&job.from, x) ? resample(s, &job, x->dim, height, width) : NULL;
}
