/* The distances between all pairs of rows, from their differences. A tile of them stays in
 * registers while a few rows of x meet a panel of y, which is packed with its rows side by side. */
#include "cpu/floating/runs.h"
#include "cpu/parallel.h"
#include "cpu/typed/scalar.h"

#define TH_DISTANCE SPECIALISED
#include "formulas/distance.h"

enum { TILE = 4, PANEL = 2 * LANES, BAND = 256 };

typedef struct Job {
  const real *x, *y, *distances, *gradOut; /* contiguous */
  real *out, *panels;
  int64_t rows, columns, width; /* how many rows x has, how many y has, and their length */
  real p;
  bool transposed; /* whether y is */
} Job;

/* Calls a copy of f that is compiled for the job's order. */
#define WITH_ORDER(f, job, ...)                          \
  switch (orderOf((job)->p)) {                           \
    case COUNTING: f(COUNTING, job, __VA_ARGS__); break; \
    case SUMMING: f(SUMMING, job, __VA_ARGS__); break;   \
    case SQUARING: f(SQUARING, job, __VA_ARGS__); break; \
    case LARGEST: f(LARGEST, job, __VA_ARGS__); break;   \
    case POWERING: f(POWERING, job, __VA_ARGS__); break; \
  }

/* ---- The distances ---- */

/* Measures `height` rows of x against the first `count` of a panel. */
SPECIALISED void measureTile(Order order, const Job *job, real *out, const real *x, int height,
                             const real *panel, int64_t count) {
  const int64_t width = job->width;
  const real p = job->p;
  real totals[TILE][PANEL] = {0};
  for (int64_t k = 0; k < width; k++)
#pragma GCC unroll 4
    for (int i = 0; i < height; i++)
#pragma omp simd
      for (int j = 0; j < PANEL; j++)
        totals[i][j] = withGap(order, totals[i][j], x[i * width + k] - panel[k * PANEL + j], p);
  for (int i = 0; i < height; i++, out += job->columns) {
    int extremes = 0;
#pragma omp simd reduction(| : extremes)
    for (int64_t j = 0; j < count; j++) {
      out[j] = rootOf(order, totals[i][j], p);
      extremes |= isExtreme(order, totals[i][j]);
    }
    for (int64_t j = 0; extremes && j < count; j++)
      if (isExtreme(order, totals[i][j]))
        out[j] = rescaledDistance(order, x + i * width, panel + j, PANEL, width, p);
  }
}

/* The same for the rows of all matrices of x from `first` to below `last`. */
SPECIALISED void measureBand(Order order, const Job *job, int64_t first, int64_t last,
                             int64_t column, const real *panel, int64_t count) {
  real *out = job->out + column;
  int64_t i = first;
  for (; i + TILE <= last; i += TILE)
    measureTile(order, job, out + i * job->columns, job->x + i * job->width, TILE, panel, count);
  for (; i < last; i++)
    measureTile(order, job, out + i * job->columns, job->x + i * job->width, 1, panel, count);
}

/* An item is a panel of y with a band of x's rows. */
static void measureShare(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  const int64_t width = job->width, panels = TH_ceilDiv(job->columns, PANEL);
  const int64_t bands = TH_ceilDiv(job->rows, BAND);
  real *panel = job->panels + thread * width * PANEL;
  memset(panel, 0, width * PANEL * sizeof(real));
  for (int64_t item = begin; item < end; item++) {
    int64_t matrix = item / panels / bands, row = item / panels % bands * BAND;
    int64_t column = item % panels * PANEL, count = TH_min(PANEL, job->columns - column);
    const real *y = job->y + (matrix * job->columns + column) * width;
    for (int64_t k = 0; k < width; k++)
      for (int64_t j = 0; j < count; j++) panel[k * PANEL + j] = y[j * width + k];
    int64_t first = matrix * job->rows + row, last = first + TH_min(BAND, job->rows - row);
    WITH_ORDER(measureBand, job, first, last, column, panel, count)
  }
}

static Job jobFor(THScratch *scratch, const THTensor *out, const THTensor *x, const THTensor *y,
                  double p) {
  return (Job){.x = realsOf(scratch, x),
               .out = realData(out),
               .rows = x->size[1],
               .columns = y->size[1],
               .width = x->size[2],
               .p = (real)p};
}

bool TYPED(distances)(const THTensor *out, const THTensor *x, const THTensor *y, double p) {
  THScratch scratch = {0};
  Job job = jobFor(&scratch, out, x, y, p);
  job.y = realsOf(&scratch, y);
  int64_t items = x->size[0] * TH_ceilDiv(job.rows, BAND) * TH_ceilDiv(job.columns, PANEL);
  int threads = THCpu_threadsFor(items, 2 * TH_min(job.rows, BAND) * (job.width + 8));
  job.panels = THScratch_array(&scratch, job.width * PANEL, threads * sizeof(real));
  if (!TH_failed()) THCpu_split(threads, items, measureShare, &job);
  return THScratch_free(&scratch);
}

/* ---- The gradient ---- */

/* Adds to a row's gradient what is due to `count` rows of y, from `column` on. */
SPECIALISED void differentiateRow(Order order, const Job *job, int64_t row, int64_t column,
                                  int64_t count) {
  const int64_t width = job->width, columns = job->columns;
  const real *x = job->x + row * width, *y = job->y + row / job->rows * columns * width, p = job->p;
  const real *g = job->gradOut + row * columns + column;
  const real *distances = job->distances + row * columns + column;
  real *grad = job->out + row * width;
  if (job->transposed) {
    y += column;
    for (int64_t k = 0; k < width; k++, y += columns)
      grad[k] += (real)SUM(j, count, gapGrad(order, g[j], x[k] - y[j], distances[j], p));
    return;
  }
  y += column * width;
  for (int64_t j = 0; j < count; j++, y += width) {
    const real own = g[j], distance = distances[j];
#pragma omp simd
    for (int64_t k = 0; k < width; k++) grad[k] += gapGrad(order, own, x[k] - y[k], distance, p);
  }
}

/* Takes y a part at a time, which stays in the cache for all the share's rows. */
static void differentiateShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  const int64_t part = TH_max(1, (1 << 15) / job->width);
  memset(job->out + begin * job->width, 0, (end - begin) * job->width * sizeof(real));
  for (int64_t column = 0; column < job->columns; column += part)
    for (int64_t row = begin; row < end; row++)
      WITH_ORDER(differentiateRow, job, row, column, TH_min(part, job->columns - column))
}

bool TYPED(distancesGrad)(const THTensor *gradX, const THTensor *gradOut, const THTensor *out,
                          const THTensor *x, const THTensor *y, double p) {
  THScratch scratch = {0};
  Job job = jobFor(&scratch, gradX, x, y, p);
  /* Short rows would not fill a vector, so then the loop goes across them. */
  THTensor laid = *y;
  if ((job.transposed = job.width < TH_min(PANEL, job.columns))) {
    laid.size[1] = y->size[2], laid.size[2] = y->size[1];
    laid.stride[1] = y->stride[2], laid.stride[2] = y->stride[1];
  }
  job.y = realsOf(&scratch, &laid);
  job.distances = realsOf(&scratch, out), job.gradOut = realsOf(&scratch, gradOut);
  if (!TH_failed())
    THCpu_parallel(x->size[0] * job.rows, 1 + job.columns * job.width / 4, differentiateShare,
                   &job);
  return THScratch_free(&scratch);
}
