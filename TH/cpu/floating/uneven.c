/* Finds uneven weights, and the uneven patches of images, which it sums directly. */
#include <math.h>

#include "cpu/floating/even.h"
#include "cpu/floating/patches.h"
#include "cpu/floating/winograd.h"
#include "cpu/scratch.h"

/* ---- Weights ---- */

typedef struct Survey {
  Elements weights;
  double sums[THCPU_MAX_THREADS];
  real peaks[THCPU_MAX_THREADS];
} Survey;

SPECIALISED void surveyAs(Survey *s, Elements x, int64_t at, int64_t end, int thread) {
  enum { STRANDS = 4, STRETCH = STRANDS * LANES };
  Magnitude m[STRANDS] = {0};
  for (; at + STRETCH <= end; at += STRETCH) {
    UNROLLED for (int64_t i = 0; i < STRANDS; i++) {
      Vector size = absolute(loadFrom(x, at + i * LANES));
      m[i] = (Magnitude){m[i].sum + size, larger(m[i].peak, size)};
    }
  }
  for (; at < end; at++) {
    Vector size = {(real)fabs(valueAt(x, at))};
    m[0] = (Magnitude){m[0].sum + size, larger(m[0].peak, size)};
  }
  s->sums[thread] = sumOfLanes(m[0].sum + m[1].sum + m[2].sum + m[3].sum);
  s->peaks[thread] =
      largestLane(larger(larger(m[0].peak, m[1].peak), larger(m[2].peak, m[3].peak)));
}

static void surveyShare(void *context, int64_t begin, int64_t end, int thread) {
  Survey *s = context;
  Elements x = s->weights;
  WITH_KNOWN_TYPE(x, surveyAs(s, x, begin, end, thread));
}

bool TYPED(isEvenWeight)(const THTensor *weight) {
  const double MOST_TIMES_MEAN = 4096, MOST_SUM = 0x1p40;
  THScratch scratch = {0};
  if (!TH_isDense(weight)) weight = THScratch_contiguous(&scratch, weight);
  Survey s = {elementsOf(weight)};
  int64_t count = weight ? TH_count(weight) : 0;
  int threads = THCpu_threadsFor(count / LANES, 1);
  THCpu_split(threads, count, surveyShare, &s);
  double sum = 0, peak = 0;
  for (int t = 0; t < threads; t++) sum += s.sums[t], peak = fmax(peak, s.peaks[t]);
  return THScratch_free(&scratch) && sum <= MOST_SUM &&
         peak * (double)count <= MOST_TIMES_MEAN * (sum - peak);
}

/* ---- Patches ---- */

void TYPED(addMagnitudes)(const Workspace *w, int64_t positions, int64_t planes, bool first) {
  Mask counted[TILE_VECTORS]; /* all but the sign, in the lanes that hold a plane */
  for (int v = 0; v < TILE_VECTORS; v++)
    counted[v] = (laneNumbers() + v * LANES < (Lane)TH_min(planes, PANEL)) & ~(Mask)splat(-0.0);
  const real *packed = w->packed;
  for (Magnitude *at = w->magnitudes, *end = at + positions; at < end; at++, packed += PANEL) {
    Magnitude m = first ? (Magnitude){0} : *at;
    UNROLLED for (int64_t v = 0; v < TILE_VECTORS; v++) {
      Vector size = (Vector)((Mask)load(packed + v * LANES) & counted[v]);
      m = (Magnitude){m.sum + size, larger(m.peak, size)};
    }
    *at = m;
  }
}

/* Lays out the sums of a part's positions as its patches see them, with the padding. */
static void mapSums(const Job *job, const Workspace *w, Part part, Range rows, int64_t step) {
  int64_t width = job->x->size[3], above = rows.first - (part.first * PATCH - job->padding[0]);
  memset(w->map, 0, (part.count * PATCH + SIDE - PATCH) * step * sizeof(real));
  for (int64_t i = 0; i < rows.count; i++)
    for (int64_t j = 0; j < width; j++)
      w->map[(above + i) * step + job->padding[1] + j] =
          sumOfLanes(w->magnitudes[i * width + j].sum);
}

static real peakOf(const Job *job, const Workspace *w, Range rows, const Patch *patch) {
  int64_t top = patch->top - job->padding[0] - rows.first, left = patch->left - job->padding[1];
  int64_t width = job->x->size[3];
  Vector peaks = {0};
  for (int64_t i = TH_max(top, 0); i < TH_min(top + sideOf(job->width), rows.count); i++) {
    Vector row = {0};
    for (int64_t j = TH_max(left, 0); j < TH_min(left + sideOf(job->width), width); j++)
      row = larger(row, w->magnitudes[i * width + j].peak);
    peaks = larger(peaks, row);
  }
  return largestLane(peaks);
}

SPECIALISED bool isEven(int width, const real *map, int64_t step, const Patch *patch, real peak) {
  real columns[PATCH][SIDE], whole = 0, least = MOST_MAGNITUDE;
  for (int i = 0; i < sideOf(width); i++)
    for (int j = 0; j < sideOf(width); j++) whole += map[i * step + j];
  for (int i = 0; i < PATCH; i++, map += step)
    for (int j = 0; j < sideOf(width); j++)
      columns[i][j] = map[j] + map[step + j] + (width > 2 ? map[2 * step + j] : 0);
  for (int64_t i = 0; i < patch->rows; i++)
    for (int64_t j = 0; j < patch->columns; j++) {
      real window = columns[i][j] + columns[i][j + 1] + (width > 2 ? columns[i][j + 2] : 0);
      least = window < least ? window : least;
    }
  return holdsItsShare(least, whole, peak);
}

void TYPED(listUneven)(const Job *job, Workspace *w, Part part) {
  Range rows = rowsOf(job->x, job->padding, part, sideOf(job->width));
  int64_t step = job->across * PATCH + SIDE - PATCH, number = part.patch;
  mapSums(job, w, part, rows, step);
  for (int64_t strip = 0; strip < part.count; strip++)
    for (int64_t left = 0, top = (part.first + strip) * PATCH; left < job->out->size[3];
         left += PATCH) {
      Patch patch = {number++, top, left, TH_min(PATCH, job->out->size[2] - top),
                     TH_min(PATCH, job->out->size[3] - left)};
      bool even;
      WITH_WIDTH(width, job,
                 even = isEven(width, w->map + strip * PATCH * step + left, step, &patch,
                               peakOf(job, w, rows, &patch)));
      if (!even) w->uneven[w->unevenCount++] = patch;
    }
}

/* ---- Direct sums ---- */

SPECIALISED int64_t offsetOfTap(int width, int tap) {
  return (int64_t)(tap / width * sideOf(width) + tap % width) * PANEL;
}

/* Adds to one row of a patch's results what a panel of the input's planes gives. */
SPECIALISED void sumRow(int width, Tile *tile, const real *values, Taps taps, int64_t planes) {
  for (int tap = 0; tap < width * width; tap++)
    accumulateRows(tile, PATCH, values + offsetOfTap(width, tap), PANEL, 1,
                   taps.first + tap * taps.tapStep, taps.planeStep, planes, NULL);
}

void TYPED(sumUneven)(const Job *job, const Workspace *w, Taps taps, Range planes) {
  for (int64_t k = 0; k < w->unevenCount; k++)
    for (int64_t row = 0; row < w->uneven[k].rows; row++) {
      real *results = plainResultsOf(w, k) + row * PATCH * PANEL;
      Tile tile;
      clearTile(&tile);
      if (planes.first > 0) loadRows(&tile, results, PANEL, PATCH);
      Taps own = taps;
      for (int64_t done = 0; done < planes.count; done += PANEL) {
        sumRow(job->width, &tile,
               plainValuesOf(job, w, k, planes.first + done) + row * sideOf(job->width) * PANEL,
               own, TH_min(PANEL, planes.count - done));
        own.first += PANEL * taps.planeStep;
      }
      storeRows(results, PANEL, &tile, PATCH);
    }
}

/* Adds what one patch gives to the gradients of the taps, for one plane of the input. */
SPECIALISED void sumTaps(int width, real *sums, const Patch *patch, const real *values,
                         const real *gradients) {
  Vector taps[TAPS];
  UNROLLED for (int64_t tap = 0; tap < (int64_t)width * width; tap++) taps[tap] =
      load(sums + tap * PANEL);
  for (int64_t i = 0; i < patch->rows; i++)
    for (int64_t j = 0; j < patch->columns; j++) {
      Vector gradient = load(gradients + (i * PATCH + j) * PANEL);
      UNROLLED for (int tap = 0; tap < width * width; tap++) taps[tap] +=
          splat(values[(i * sideOf(width) + j) * PANEL + offsetOfTap(width, tap)]) * gradient;
    }
  UNROLLED for (int64_t tap = 0; tap < (int64_t)width * width; tap++)
      store(sums + tap * PANEL, taps[tap]);
}

void TYPED(sumUnevenGradients)(const Job *job, const Workspace *w, real *sums, Range planes) {
  for (int64_t k = 0; k < w->unevenCount; k++)
    for (int64_t plane = 0; plane < planes.count; plane++)
      for (int64_t v = 0; v < PANEL; v += LANES)
        WITH_WIDTH(
            width, job,
            sumTaps(width, sums + plane * tapsOf(job) * PANEL + v, &w->uneven[k],
                    plainValuesOf(job, w, k, planes.first + plane), plainResultsOf(w, k) + v));
}
