/* Sampling at the points of a grid. The taps of a block of points are found once, in loops that
 * vectorise, and then serve every channel. */
#include "TH/grid.h"

#include "cpu/floating/runs.h"
#include "cpu/parallel.h"
#include "cpu/typed/scalar.h"
#include "formulas/grid.h"

enum { BLOCK = 64, MOST_AXES = 3, MOST_ALONG = 4, MOST_TAPS = 16, NO_AXIS = -1 };

typedef struct Job {
  THGridSampling how;
  const real *x, *grid, *gradOut; /* contiguous */
  real *out;
  const int64_t *sizes; /* of the axes, outermost first */
  int axes, along, taps;
  int64_t channels, plane, points, blocks;
  int64_t groups; /* of channels, which threads share for x's gradient */
} Job;

/* The taps along one axis. A slope is the derivative of a weight by the coordinate. */
typedef struct Axis {
  int64_t at[MOST_ALONG][BLOCK];
  real weight[MOST_ALONG][BLOCK], slope[MOST_ALONG][BLOCK];
} Axis;

typedef struct Block {
  int64_t sample, first, count;
  Axis axis[MOST_AXES];
  int64_t at[MOST_TAPS][BLOCK];
  real weight[MOST_TAPS][BLOCK];
} Block;

/* Moves positions to where the padding takes its values from, and follows their rates of change. */
static void pad(const THGridSampling *how, real size, int64_t count, real *restrict u,
                real *restrict rate) {
  if (how->padding == TH_PAD_CONSTANT) return;
  const real low = how->alignCorners ? 0 : (real)-0.5, span = how->alignCorners ? size - 1 : size;
  for (int64_t i = 0; how->padding == TH_PAD_REFLECT && span > 0 && i < count; i++) {
    if (u[i] >= low && u[i] <= low + span) continue;
    real past = flooredRest(u[i] - low, 2 * span) - span;
    u[i] = low + span - fabs(past);
    rate[i] = past > 0 ? -rate[i] : rate[i];
  }
  for (int64_t i = 0; i < count; i++) {
    rate[i] = (u[i] <= 0) | (u[i] >= size - 1) ? 0 : rate[i];
    u[i] = u[i] < 0 ? 0 : u[i] > size - 1 ? size - 1 : u[i];
  }
}

/* The weight of tap k, as a polynomial like those of TH_CUBIC_TAPS. */
static const double *termsOf(THInterpolation mode, int k) {
  static const double LINEAR[2][4] = {{0, 0, -1, 1}, {0, 0, 1, 0}}, NEAREST[4] = {0, 0, 0, 1};
  if (mode == TH_INTERPOLATE_NEAREST) return NEAREST;
  return mode == TH_INTERPOLATE_LINEAR ? LINEAR[k] : TH_CUBIC_TAPS[k];
}

/* NOLINTBEGIN(clang-analyzer-core.*): `along` is the number of taps that the mode has. */
static void findAlong(const Job *job, Axis *restrict axis, const real *coordinates, int64_t cells,
                      int64_t count) {
  const THGridSampling how = job->how;
  const bool isCubic = how.mode == TH_INTERPOLATE_CUBIC;
  const real size = (real)cells, scale = (size - (real)how.alignCorners) / 2;
  const real reach = how.padding == TH_PAD_REFLECT ? INFINITY : TH_GRID_REACH;
  real u[BLOCK], rate[BLOCK], base[BLOCK], at[BLOCK], unused[BLOCK] = {0};
  for (int64_t i = 0; i < count; i++) {
    real v = (coordinates[i * job->axes] + 1) * scale - (how.alignCorners ? 0 : (real)0.5);
    u[i] = v < -reach ? -reach : v > size - 1 + reach ? size - 1 + reach : v;
    rate[i] = scale;
  }
  if (!isCubic) pad(&how, size, count, u, rate);
  for (int64_t i = 0; i < count; i++)
    base[i] = how.mode == TH_INTERPOLATE_NEAREST ? LIBM(rint)(u[i]) : floor(u[i]);
  for (int k = 0; k < job->along; k++) {
    const double *terms = termsOf(how.mode, k);
    const real a = (real)terms[0], b = (real)terms[1], c = (real)terms[2], d = (real)terms[3];
    for (int64_t i = 0; i < count; i++) at[i] = base[i] + (real)(k - isCubic);
    if (isCubic) pad(&how, size, count, at, unused);
    for (int64_t i = 0; i < count; i++) {
      real t = u[i] - base[i];
      bool outside = (at[i] < 0) | (at[i] >= size);
      axis->weight[k][i] = outside ? 0 : ((a * t + b) * t + c) * t + d;
      axis->slope[k][i] = outside ? 0 : ((3 * a * t + 2 * b) * t + c) * rate[i];
      at[i] = outside | isNan(at[i]) ? 0 : at[i];
    }
    for (int64_t i = 0; i < count; i++) axis->at[k][i] = TH_min((int64_t)at[i], cells - 1);
  }
}

/* Sets the taps, with their weights or else the derivatives of those along one axis. */
static void combine(const Job *job, Block *block, int varied) {
  const int64_t count = block->count;
  for (int tap = 0; tap < job->taps; tap++) {
    int64_t *restrict at = block->at[tap], step = 1;
    real *restrict weight = block->weight[tap];
    for (int64_t i = 0; i < count; i++) at[i] = 0, weight[i] = 1;
    for (int d = job->axes - 1, rest = tap; d >= 0; rest /= job->along, step *= job->sizes[d--]) {
      const Axis *axis = &block->axis[d];
      const int64_t *cell = axis->at[rest % job->along];
      const real *factor = (d == varied ? axis->slope : axis->weight)[rest % job->along];
      for (int64_t i = 0; i < count; i++) at[i] += cell[i] * step, weight[i] *= factor[i];
    }
  }
}

/* NOLINTEND(clang-analyzer-core.*) */

/* Finds the taps of a block, by its number among those of all samples. */
static void findTaps(const Job *job, Block *block, int64_t number) {
  block->sample = number / job->blocks, block->first = number % job->blocks * BLOCK;
  block->count = TH_min(BLOCK, job->points - block->first);
  const real *grid = job->grid + (block->sample * job->points + block->first) * job->axes;
  for (int d = 0; d < job->axes; d++)
    findAlong(job, &block->axis[d], grid + job->axes - 1 - d, job->sizes[d], block->count);
  combine(job, block, NO_AXIS);
}

/* Where a channel of the block's sample begins in x, and the block itself in the result. */
static int64_t planeOf(const Job *job, const Block *block, int64_t channel) {
  return (block->sample * job->channels + channel) * job->plane;
}
static int64_t runOf(const Job *job, const Block *block, int64_t channel) {
  return (block->sample * job->channels + channel) * job->points + block->first;
}

static void sampleShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  Block block;
  for (int64_t number = begin; number < end; number++) {
    findTaps(job, &block, number);
    for (int64_t channel = 0; channel < job->channels; channel++) {
      const real *x = job->x + planeOf(job, &block, channel);
      real sums[BLOCK] = {0};
      for (int tap = 0; tap < job->taps; tap++)
#pragma omp simd
        for (int64_t i = 0; i < block.count; i++)
          sums[i] += weighed(block.weight[tap][i], x[block.at[tap][i]]);
      memcpy(job->out + runOf(job, &block, channel), sums, block.count * sizeof(real));
    }
  }
}

/* Items are the groups of channels of each sample, so threads write apart. */
static void spreadShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  Block block;
  for (int64_t item = begin; item < end; item++) {
    int64_t sample = item / job->groups, group = item % job->groups;
    int64_t first = job->channels * group / job->groups;
    int64_t last = job->channels * (group + 1) / job->groups;
    memset(job->out + (sample * job->channels + first) * job->plane, 0,
           (last - first) * job->plane * sizeof(real));
    for (int64_t number = sample * job->blocks; number < (sample + 1) * job->blocks; number++) {
      findTaps(job, &block, number);
      for (int64_t channel = first; channel < last; channel++) {
        real *gradX = job->out + planeOf(job, &block, channel);
        const real *g = job->gradOut + runOf(job, &block, channel);
        for (int tap = 0; tap < job->taps; tap++)
          for (int64_t i = 0; i < block.count; i++)
            gradX[block.at[tap][i]] += strongProduct(block.weight[tap][i], g[i]);
      }
    }
  }
}

static void steerShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  Block block;
  for (int64_t number = begin; number < end; number++) {
    findTaps(job, &block, number);
    real gradWeight[MOST_TAPS][BLOCK];
    memset(gradWeight, 0, job->taps * sizeof *gradWeight);
    for (int64_t channel = 0; channel < job->channels; channel++) {
      const real *x = job->x + planeOf(job, &block, channel);
      const real *g = job->gradOut + runOf(job, &block, channel);
      for (int tap = 0; tap < job->taps; tap++)
#pragma omp simd
        for (int64_t i = 0; i < block.count; i++)
          gradWeight[tap][i] += weighed(g[i], x[block.at[tap][i]]);
    }
    real *gradGrid = job->out + (block.sample * job->points + block.first) * job->axes;
    for (int d = 0; d < job->axes; d++) {
      real sums[BLOCK] = {0};
      combine(job, &block, d);
      for (int tap = 0; tap < job->taps; tap++)
        for (int64_t i = 0; i < block.count; i++)
          sums[i] += strongProduct(block.weight[tap][i], gradWeight[tap][i]);
      for (int64_t i = 0; i < block.count; i++) gradGrid[(i + 1) * job->axes - 1 - d] = sums[i];
    }
  }
}

static Job jobFor(THScratch *scratch, const THTensor *x, const THTensor *grid,
                  const THGridSampling *how) {
  Job job = {*how, realsOf(scratch, x), realsOf(scratch, grid), .sizes = x->size + 2};
  job.axes = x->dim - 2, job.channels = x->size[1];
  job.along = how->mode == TH_INTERPOLATE_NEAREST ? 1 : how->mode == TH_INTERPOLATE_LINEAR ? 2 : 4;
  job.taps = job.along * job.along * (job.axes == 3 ? job.along : 1);
  job.plane = TH_product(&x->shape, 2, x->dim);
  job.points = TH_product(&grid->shape, 1, x->dim - 1);
  job.blocks = TH_ceilDiv(job.points, BLOCK);
  return job;
}

static int threadsFor(const Job *job, int64_t batch) {
  return THCpu_threadsFor(batch * job->blocks, (4 + job->channels) * job->taps * BLOCK);
}

bool TYPED(gridSample)(const THTensor *out, const THTensor *x, const THTensor *grid,
                       const THGridSampling *how) {
  THScratch scratch = {0};
  Job job = jobFor(&scratch, x, grid, how);
  job.out = realData(out);
  if (!TH_failed())
    THCpu_split(threadsFor(&job, x->size[0]), x->size[0] * job.blocks, sampleShare, &job);
  return THScratch_free(&scratch);
}

bool TYPED(gridSampleGrad)(const THTensor *gradX, const THTensor *gradGrid, const THTensor *gradOut,
                           const THTensor *x, const THTensor *grid, const THGridSampling *how) {
  THScratch scratch = {0};
  Job job = jobFor(&scratch, x, grid, how);
  job.gradOut = realsOf(&scratch, gradOut);
  int64_t batch = x->size[0];
  int threads = threadsFor(&job, batch);
  if (gradX && !TH_failed()) {
    job.out = realData(gradX), job.groups = TH_min(job.channels, TH_ceilDiv(threads, batch));
    THCpu_split(threads, batch * job.groups, spreadShare, &job);
  }
  if (gradGrid && !TH_failed()) {
    job.out = realData(gradGrid);
    THCpu_split(threads, batch * job.blocks, steerShare, &job);
  }
  return THScratch_free(&scratch);
}
