/* Pooling. It goes a plane at a time, and a vector holds neighbouring windows of one row of the
 * result; unless the channels lie innermost, and then a vector holds one window of several. */
#include "TH/pooling.h"

#include <math.h>

#include "cpu/floating/runs.h"
#include "cpu/parallel.h"

typedef int32_t Positions __attribute__((vector_size(LANES * sizeof(int32_t))));

/* One dimension. Planes are taken to have three, the leading ones perhaps of size 1. */
typedef struct Extent {
  int64_t in, out, size, stride, padding, dilation;
} Extent;

typedef struct Job {
  Extent depth, height, width;
  int64_t planes, inCount, outCount; /* the last two of one plane */
  int64_t channels;                  /* if they lie innermost, and otherwise 0 */
  bool countPadding;
  real *x, *out;
  int32_t *indices;
  int64_t stray; /* an index that is out of range, once one has been seen */
} Job;

/* The taps of one window along one dimension that fall inside the input. */
typedef struct Taps {
  int64_t first, end; /* positions in the input, `dilation` apart */
  int64_t counted;    /* what an average divides by */
} Taps;

SPECIALISED Taps tapsOf(const Extent *e, int64_t window, bool countPadding) {
  int64_t start = window * e->stride - e->padding, stop = start + (e->size - 1) * e->dilation + 1;
  Taps taps = {start, TH_min(stop, e->in)};
  while (taps.first < 0) taps.first += e->dilation;
  taps.counted = countPadding ? TH_min(stop, e->in + e->padding) - start : taps.end - taps.first;
  if (e->dilation > 1) taps.counted = TH_ceilDiv(taps.counted, e->dilation);
  return taps;
}

/* x[at], x[at + stride] and so on. Lanes that would lie outside x get 0. */
SPECIALISED Vector fetch(const Job *job, int64_t at, int64_t stride) {
  int64_t count = job->planes * job->inCount;
  if (at >= 0 && at + 2 * (int64_t)LANES <= count) {
    if (stride == 1) return load(job->x + at);
    if (stride == 2) return evenLanes(load(job->x + at), load(job->x + at + LANES));
  }
  real lanes[LANES];
  for (int i = 0; i < LANES; i++, at += stride) lanes[i] = at >= 0 && at < count ? job->x[at] : 0;
  return load(lanes);
}

/* What a vector of windows has found so far. */
typedef struct Windows {
  Vector value;
  Mask position; /* of the maximum in its plane, or -1 */
} Windows;

SPECIALISED void visitRow(const Job *job, Windows *windows, int64_t plane, int64_t row,
                          int64_t first, Mask offsets, bool maximum) {
  const Extent *w = &job->width;
  for (int64_t k = 0, start = first * w->stride - w->padding; k < w->size;
       k++, start += w->dilation) {
    Vector v = fetch(job, plane * job->inCount + row + start, w->stride);
    Mask column = offsets + (Lane)start, inside = (column >= 0) & (column < (Lane)w->in);
    if (maximum) {
      Mask wins = inside & ((Mask)(v > windows->value) | isNanIn(v) | (windows->position < 0));
      windows->value = blend(wins, v, windows->value);
      windows->position =
          (Mask)blend(wins, (Vector)(column + (Lane)row), (Vector)windows->position);
    } else {
      windows->value += blend(inside, v, splat(0));
    }
  }
}

/* Writes one row of the result at `at`. It may also write over what follows, up to `limit`. */
SPECIALISED void poolRow(const Job *job, int64_t plane, Taps deep, Taps high, int64_t at,
                         int64_t limit, bool maximum) {
  Mask offsets = laneNumbers() * (Lane)job->width.stride;
  for (int64_t first = 0; first < job->width.out; first += LANES, at += LANES) {
    Windows windows = {splat(0), (Mask){0} - 1};
    for (int64_t d = deep.first; d < deep.end; d += job->depth.dilation)
      for (int64_t h = high.first; h < high.end; h += job->height.dilation)
        visitRow(job, &windows, plane, (d * job->height.in + h) * job->width.in, first, offsets,
                 maximum);
    Positions positions = __builtin_convertvector(windows.position, Positions) + TH_INDEX_BASE;
    if (maximum && at + LANES <= limit) {
      store(job->out + at, windows.value);
      memcpy(job->indices + at, &positions, sizeof positions);
      continue;
    }
    for (int64_t i = 0; i < TH_min(LANES, job->width.out - first); i++) {
      int64_t count = maximum ? 1
                              : deep.counted * high.counted *
                                    tapsOf(&job->width, first + i, job->countPadding).counted;
      job->out[at + i] = windows.value[i] / (real)count;
      if (maximum) job->indices[at + i] = positions[i];
    }
  }
}

SPECIALISED void poolPlanes(const Job *shared, int64_t begin, int64_t end, bool maximum) {
  const Job job = *shared; /* a copy that the stores cannot alias */
  for (int64_t plane = begin, at = begin * job.outCount; plane < end; plane++)
    for (int64_t d = 0; d < job.depth.out; d++) {
      Taps deep = tapsOf(&job.depth, d, job.countPadding);
      for (int64_t h = 0; h < job.height.out; h++, at += job.width.out)
        poolRow(&job, plane, deep, tapsOf(&job.height, h, job.countPadding), at, end * job.outCount,
                maximum);
    }
}

static void maxPlanes(void *job, int64_t begin, int64_t end, int thread) {
  (void)thread;
  poolPlanes(job, begin, end, true);
}

static void averagePlanes(void *job, int64_t begin, int64_t end, int thread) {
  (void)thread;
  poolPlanes(job, begin, end, false);
}

/* ---- Channels innermost ---- */

/* The window of one position of the result, which is counted over all the samples. */
typedef struct Window {
  Taps deep, high, across;
  real *sample; /* of x */
} Window;

static Window windowAt(const Job *job, int64_t at) {
  int64_t row = at / job->width.out, slice = row / job->height.out;
  return (Window){tapsOf(&job->depth, slice % job->depth.out, job->countPadding),
                  tapsOf(&job->height, row % job->height.out, job->countPadding),
                  tapsOf(&job->width, at % job->width.out, job->countPadding),
                  job->x + slice / job->depth.out * job->inCount * job->channels};
}

static real areaOf(const Window *window) {
  return (real)(window->deep.counted * window->high.counted * window->across.counted);
}

/* Sets `tap` to each position in its plane that a window covers. */
#define FOR_TAPS(tap, job, window)                                                            \
  for (int64_t d = (window).deep.first; d < (window).deep.end; d += (job)->depth.dilation)    \
    for (int64_t h = (window).high.first; h < (window).high.end; h += (job)->height.dilation) \
      for (int64_t row = (d * (job)->height.in + h) * (job)->width.in,                        \
                   tap = row + (window).across.first;                                         \
           (tap) < row + (window).across.end; (tap) += (job)->width.dilation)

static void maxWindows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  int64_t channels = job->channels;
  for (int64_t at = begin; at < end; at++) {
    Window window = windowAt(job, at);
    real *out = job->out + at * channels;
    int32_t *indices = job->indices + at * channels;
    int first = 1;
    FOR_TAPS(tap, job, window) {
      const real *x = window.sample + tap * channels;
      int32_t index = (int32_t)tap + TH_INDEX_BASE;
#pragma omp simd
      for (int64_t c = 0; c < channels; c++) {
        int wins = first | (x[c] > out[c]) | isNan(x[c]);
        out[c] = wins ? x[c] : out[c];
        indices[c] = wins ? index : indices[c];
      }
      first = 0;
    }
  }
}

static void averageWindows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  int64_t channels = job->channels;
  for (int64_t at = begin; at < end; at++) {
    Window window = windowAt(job, at);
    real *out = memset(job->out + at * channels, 0, channels * sizeof(real));
    real area = areaOf(&window);
    FOR_TAPS(tap, job, window) {
      const real *x = window.sample + tap * channels;
#pragma omp simd
      for (int64_t c = 0; c < channels; c++) out[c] += x[c];
    }
    for (int64_t c = 0; c < channels; c++) out[c] /= area;
  }
}

/* ---- Gradients ---- */

/* In the backward pass, x and out are the gradients of the input and of the result. */

static void maxGradPlanes(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  Job *job = context;
  int64_t inCount = job->inCount, outCount = job->outCount;
  for (int64_t plane = begin; plane < end; plane++) {
    real *x = memset(job->x + plane * inCount, 0, inCount * sizeof(real));
    const real *out = job->out + plane * outCount;
    const int32_t *indices = job->indices + plane * outCount;
    for (int64_t i = 0; i < outCount; i++) {
      int64_t position = (int64_t)indices[i] - TH_INDEX_BASE;
      if ((uint64_t)position < (uint64_t)inCount)
        x[position] += out[i];
      else
        __atomic_store_n(&job->stray, indices[i], __ATOMIC_RELAXED);
    }
  }
}

static void spreadWindow(const Job *job, real *x, Taps deep, Taps high, Taps across,
                         real gradient) {
  real share = gradient / (real)(deep.counted * high.counted * across.counted);
  for (int64_t d = deep.first; d < deep.end; d += job->depth.dilation)
    for (int64_t h = high.first; h < high.end; h += job->height.dilation)
      for (int64_t w = across.first; w < across.end; w += job->width.dilation)
        x[(d * job->height.in + h) * job->width.in + w] += share;
}

static void averageGradPlanes(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  const real *out = job->out + begin * job->outCount;
  for (int64_t plane = begin; plane < end; plane++) {
    real *x = memset(job->x + plane * job->inCount, 0, job->inCount * sizeof(real));
    for (int64_t d = 0; d < job->depth.out; d++)
      for (int64_t h = 0; h < job->height.out; h++)
        for (int64_t w = 0; w < job->width.out; w++)
          spreadWindow(job, x, tapsOf(&job->depth, d, job->countPadding),
                       tapsOf(&job->height, h, job->countPadding),
                       tapsOf(&job->width, w, job->countPadding), *out++);
  }
}

/* Windows overlap, so threads share the planes here too. These are `count` of one sample's. */
static void spreadChannels(Job *job, int64_t sample, int64_t first, int64_t count) {
  int64_t channels = job->channels, inCount = job->inCount;
  real *x = job->x + sample * inCount * channels + first;
  for (int64_t i = 0; i < inCount; i++) memset(x + i * channels, 0, count * sizeof(real));
  for (int64_t at = sample * job->outCount; at < (sample + 1) * job->outCount; at++) {
    const real *out = job->out + at * channels + first;
    if (job->indices) {
      const int32_t *indices = job->indices + at * channels + first;
      for (int64_t c = 0; c < count; c++) {
        int64_t position = (int64_t)indices[c] - TH_INDEX_BASE;
        if ((uint64_t)position < (uint64_t)inCount)
          x[position * channels + c] += out[c];
        else
          __atomic_store_n(&job->stray, indices[c], __ATOMIC_RELAXED);
      }
      continue;
    }
    Window window = windowAt(job, at);
    real area = areaOf(&window);
    FOR_TAPS(tap, job, window) {
      for (int64_t c = 0; c < count; c++) x[tap * channels + c] += out[c] / area;
    }
  }
}

static void gradChannels(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  Job *job = context;
  for (int64_t count; begin < end; begin += count) {
    count = TH_min(end - begin, job->channels - begin % job->channels);
    spreadChannels(job, begin / job->channels, begin % job->channels, count);
  }
}

/* ---- The kernels ---- */

static void compute(Job *job, THTask *task) {
  bool byWindows = task == maxWindows || task == averageWindows;
  int64_t items = byWindows ? job->planes / job->channels * job->outCount : job->planes;
  THCpu_parallel(items, job->planes * job->inCount / items, task, job);
}

/* Narrow tensors go through buffers in pieces, each of some whole planes or samples. */
typedef struct Pieces {
  const Job *whole;
  THTask *task;
  Elements x, out;
  bool backward;
  int64_t planes; /* of a piece */
  Buffers xs, outs;
  int64_t stray;
} Pieces;

static void computePieces(void *context, int64_t begin, int64_t end, int thread) {
  Pieces *p = context;
  for (int64_t first = begin * p->planes; first < end * p->planes; first += p->planes) {
    Job job = *p->whole;
    job.planes = TH_min(p->planes, job.planes - first);
    job.x = bufferOf(p->xs, thread);
    job.out = bufferOf(p->outs, thread);
    if (job.indices) job.indices += first * job.outCount;
    int64_t in = job.inCount, out = job.outCount;
    if (p->backward)
      readRun(p->out, first * out, job.planes * out, job.out);
    else
      readRun(p->x, first * in, job.planes * in, job.x);
    compute(&job, p->task);
    if (p->backward)
      commitRun(p->x, first * in, job.planes * in, job.x);
    else
      commitRun(p->out, first * out, job.planes * out, job.out);
    if (job.stray != TH_INDEX_BASE) __atomic_store_n(&p->stray, job.stray, __ATOMIC_RELAXED);
  }
}

static void computeNarrow(Job *job, THTask *task, Elements x, Elements out) {
  enum { PIECE = 8192 };
  int64_t unit = TH_max(job->channels, 1), planes = TH_ceilDiv(PIECE, unit * job->inCount) * unit;
  int64_t count = TH_ceilDiv(job->planes, planes);
  int threads = THCpu_threadsFor(count, planes * job->inCount);
  bool backward = task == maxGradPlanes || task == averageGradPlanes || task == gradChannels;
  THScratch scratch = {0};
  Pieces pieces = {job,
                   task,
                   x,
                   out,
                   backward,
                   planes,
                   buffersFor(&scratch, x, threads, planes * job->inCount),
                   buffersFor(&scratch, x, threads, planes * job->outCount),
                   TH_INDEX_BASE};
  if (!TH_failed()) THCpu_split(threads, count, computePieces, &pieces);
  job->stray = pieces.stray;
  THScratch_free(&scratch);
}

static bool run(const THTensor *x, const THTensor *out, const THTensor *indices,
                const THPooling *how, bool channelsLast, THTask *task) {
  if (TH_failed()) return false;
  Job job = {.channels = channelsLast ? x->size[1] : 0,
             .countPadding = how->countPadding,
             .x = realsIn(elementsOf(x)),
             .out = realsIn(elementsOf(out)),
             .stray = TH_INDEX_BASE};
  Extent *extents[] = {&job.width, &job.height, &job.depth};
  for (int i = 0, d = how->dims - 1, dim = x->dim - 1; i < TH_MAX_SPATIAL_DIMS; i++, d--, dim--)
    *extents[i] = d < 0 ? (Extent){1, 1, 1, 1, 0, 1}
                        : (Extent){x->size[dim],   out->size[dim],  how->size[d],
                                   how->stride[d], how->padding[d], how->dilation[d]};
  job.planes = TH_product(&x->shape, 0, x->dim - how->dims);
  job.inCount = TH_count(x) / job.planes;
  job.outCount = TH_count(out) / job.planes;
  job.indices = indices ? (int32_t *)TH_bytes(indices) : NULL;
  if (isNarrow(elementsOf(x)))
    computeNarrow(&job, task, elementsOf(x), elementsOf(out));
  else
    compute(&job, task);
  return job.stray == TH_INDEX_BASE ||
         TH_fail("index %" PRId64 " is out of range for a plane of %" PRId64 " elements", job.stray,
                 job.inCount);
}

bool TYPED(pool)(const THTensor *out, const THTensor *indices, const THTensor *x,
                 const THPooling *how) {
  THScratch scratch = {0};
  if (x->dim == how->dims + 2 && TH_isChannelsLast(x))
    run(x, out, indices, how, true, indices ? maxWindows : averageWindows);
  else
    run(THScratch_contiguous(&scratch, x), out, indices, how, false,
        indices ? maxPlanes : averagePlanes);
  return THScratch_free(&scratch);
}

bool TYPED(poolGrad)(const THTensor *gradX, const THTensor *gradOut, const THTensor *indices,
                     const THPooling *how) {
  THScratch scratch = {0};
  bool channelsLast = TH_isChannelsLast(gradX);
  THTensor model;
  (channelsLast ? TH_declareChannelsLast : TH_declare)(&model, gradOut->dtype, &gradOut->shape);
  run(gradX, THScratch_laidOutLike(&scratch, gradOut, &model),
      THScratch_laidOutLike(&scratch, indices, &model), how, channelsLast,
      channelsLast ? gradChannels
      : indices    ? maxGradPlanes
                   : averageGradPlanes);
  return THScratch_free(&scratch);
}
