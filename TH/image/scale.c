/* Resizing, first across and then down. Along each axis, a pixel of the result is a weighted sum of
 * a run of the source's, so the kinds of interpolation differ only in their tables of weights. */
#include "cpu/scratch.h"
#include "image/planes.h"

typedef struct Run {
  int64_t first, count;
  double *weights;
} Run;

static void pick(Run *run, int64_t pixel) {
  run->first = pixel;
  run->count = 1;
  run->weights[0] = 1;
}

/* The mean over pixel i of `to`, laid over `from` pixels. Lengths are in units of 1 / to. */
static void average(Run *run, int64_t i, int64_t from, int64_t to) {
  int64_t start = i * from, end = start + from;
  run->first = start / to;
  run->count = TH_ceilDiv(end, to) - run->first;
  for (int64_t k = 0, edge = run->first * to; k < run->count; k++, edge += to)
    run->weights[k] = (double)(TH_min(end, edge + to) - TH_max(start, edge)) / (double)from;
}

static void linear(Run *run, int64_t left, double t) {
  run->first = left;
  run->count = 2;
  run->weights[0] = 1 - t;
  run->weights[1] = t;
}

/* A neighbour that lies outside the picture is extrapolated from the two pixels next to it. */
static void cubic(Run *run, int64_t left, double t, int64_t from) {
  double w[4];
  THPlanes_cubicWeights(t, w);
  bool atStart = left == 0, atEnd = left + 2 == from;
  if (atStart) w[1] += 2 * w[0], w[2] -= w[0];
  if (atEnd) w[2] += 2 * w[3], w[1] -= w[3];
  run->first = left - 1 + atStart;
  run->count = 4 - atStart - atEnd;
  memcpy(run->weights, w + atStart, run->count * sizeof *w);
}

static void planRun(Run *run, int64_t i, int64_t from, int64_t to, THInterpolation interpolation) {
  if (from == to) {
    pick(run, i);
  } else if (interpolation == TH_IMAGE_NEAREST) {
    pick(run, i * from / to);
  } else if (interpolation == TH_IMAGE_BILINEAR && to < from) {
    average(run, i, from, to);
  } else if (i == to - 1) {
    pick(run, from - 1);
  } else {
    int64_t left = i * (from - 1) / (to - 1), rest = i * (from - 1) % (to - 1);
    double t = (double)rest / (double)(to - 1);
    if (rest == 0)
      pick(run, left);
    else if (interpolation == TH_IMAGE_BILINEAR)
      linear(run, left, t);
    else
      cubic(run, left, t, from);
  }
}

static Run *planAxis(THScratch *scratch, int64_t from, int64_t to, THInterpolation interpolation) {
  int64_t longest = TH_max(4, from / to + 2);
  Run *runs = THScratch_array(scratch, to, sizeof(Run));
  double *weights = THScratch_array(scratch, to * longest, sizeof(double));
  for (int64_t i = 0; runs && weights && i < to; i++) {
    runs[i].weights = weights + i * longest;
    planRun(runs + i, i, from, to, interpolation);
  }
  return runs;
}

enum { RECENT = 4 };

typedef struct Job {
  THPlanes from, to;
  Run *across, *down;
  double *source, *sum; /* a row of `from`, and one of `to` */

  /* The latest rows to have been resized across. Runs only move forward, so a few are enough, and
   * they stay in the cache. */
  struct {
    int64_t row;
    double *values;
  } recent[RECENT];
} Job;

static const double *resizedRow(Job *job, int64_t channel, int64_t row) {
  double *values = job->recent[row % RECENT].values;
  if (job->recent[row % RECENT].row == row) return values;
  job->recent[row % RECENT].row = row;
  THPlanes_read(&job->from, channel, row, job->source);
  for (int64_t i = 0; i < job->to.width; i++) {
    const Run *run = job->across + i;
    double sum = 0;
    for (int64_t k = 0; k < run->count; k++) sum += run->weights[k] * job->source[run->first + k];
    /* Torch7 rounds bytes after each axis. */
    values[i] = job->to.dtype == TH_BYTE ? THPlanes_toByte(sum + 0.5) : sum;
  }
  return values;
}

static void scalePlane(Job *job, int64_t channel) {
  int64_t width = job->to.width;
  double *sum = job->sum;
  for (int k = 0; k < RECENT; k++) job->recent[k].row = -1;
  for (int64_t row = 0; row < job->to.height; row++) {
    const Run *run = job->down + row;
    memset(sum, 0, width * sizeof *sum);
    for (int64_t k = 0; k < run->count; k++) {
      const double *values = resizedRow(job, channel, run->first + k), weight = run->weights[k];
#pragma omp simd
      for (int64_t i = 0; i < width; i++) sum[i] += weight * values[i];
    }
    THPlanes_write(&job->to, channel, row, sum);
  }
}

THTensor *TH_scaleImage(THScope *s, const THTensor *x, int64_t height, int64_t width,
                        THInterpolation interpolation) {
  Job job;
  if (!THPlanes_open(&job.from, x)) return NULL;
  if (interpolation == TH_IMAGE_LANCZOS) return TH_fail("cannot scale by Lanczos interpolation");
  job.to = (THPlanes){NULL, x->dtype, job.from.channels, height, width};
  THTensor *result = THPlanes_create(s, &job.to, x->dim);
  if (!result) return NULL;

  THScratch scratch = {0};
  job.across = planAxis(&scratch, job.from.width, width, interpolation);
  job.down = planAxis(&scratch, job.from.height, height, interpolation);
  job.source = THScratch_array(&scratch, job.from.width, sizeof(double));
  job.sum = THScratch_array(&scratch, width, sizeof(double));
  for (int k = 0; k < RECENT; k++)
    job.recent[k].values = THScratch_array(&scratch, width, sizeof(double));
  for (int64_t c = 0; c < job.to.channels && !TH_failed(); c++) scalePlane(&job, c);
  return THScratch_free(&scratch) ? result : NULL;
}
