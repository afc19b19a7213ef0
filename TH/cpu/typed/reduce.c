/* Reductions. The dimensions are split into those kept and those reduced. If the input is
 * contiguous along a kept one, a band of neighbouring results accumulates at once; otherwise each
 * result runs along its own elements. */
#include <math.h>

#include "TH/reduce.h"
#include "cpu/loop.h"
#include "cpu/parallel.h"
#include "cpu/scratch.h"
#include "cpu/typed/elements.h"

enum { BAND = 1024, STRANDS = 4 * LANES };

typedef struct Job {
  THReduction kind;
  THLoop kept;    /* over the input and the result */
  THLoop reduced; /* over the input */
  THDtype dtype;  /* of the input */
  bool banded, wideResult;
  wide *partials; /* if the threads share the reduced elements: each one's results */
} Job;

SPECIALISED bool isExtreme(THReduction kind) { return kind == TH_MAXIMUM || kind == TH_MINIMUM; }

SPECIALISED wide identity(THReduction kind) {
  if (kind == TH_MAXIMUM) return EITHER(-INFINITY, INT64_MIN);
  if (kind == TH_MINIMUM) return EITHER(INFINITY, INT64_MAX);
  return kind == TH_PRODUCT;
}

SPECIALISED wide merge(THReduction kind, wide a, wide b) {
  if (kind == TH_MAXIMUM) return a > b || EITHER(isnan(a), false) ? a : b;
  if (kind == TH_MINIMUM) return a < b || EITHER(isnan(a), false) ? a : b;
  return kind == TH_PRODUCT ? a * b : a + b;
}

SPECIALISED wide fold(THReduction kind, wide total, real x) {
  return merge(kind, total, kind == TH_SUM_OF_SQUARES ? (wide)x * x : x);
}

/* Extremes need no wide type, and are twice as fast without it. */
SPECIALISED real extreme(THReduction kind, real best, real x) {
  return ((kind == TH_MAXIMUM ? x > best : x < best) | isNan(x)) ? x : best;
}

/* The same for each lane, but blind to NaN. */
SPECIALISED Vector extremes(THReduction kind, Vector best, Vector v) {
  return blend((Mask)(kind == TH_MAXIMUM ? v > best : v < best), v, best);
}

/* The extreme of a run without vectors, in strands that hide the latency of comparing. */
SPECIALISED real extremeByElements(THReduction kind, const real *x, int64_t length) {
  real a = x[0], b = a, c = a, d = a;
  int64_t at = 0;
  for (; at + 4 <= length; at += 4) {
    a = extreme(kind, a, x[at]), b = extreme(kind, b, x[at + 1]);
    c = extreme(kind, c, x[at + 2]), d = extreme(kind, d, x[at + 3]);
  }
  for (; at < length; at++) a = extreme(kind, a, x[at]);
  return extreme(kind, extreme(kind, a, b), extreme(kind, c, d));
}

/* The extreme of at least LANES elements. Seeing an element twice does no harm, so the last vector
 * ends where they do. */
SPECIALISED real extremeOf(THReduction kind, const real *x, int64_t length) {
  /* Integers have only the baseline's instructions, which compare no vectors of 64 bits. */
  if (EITHER(false, sizeof(real) == 8)) return extremeByElements(kind, x, length);
  Vector last = load(x + length - LANES), best[4] = {last, last, last, last};
  Mask unordered = isNanIn(last);
  int64_t at = 0;
  for (; at + STRANDS <= length; at += STRANDS)
    for (int i = 0; i < 4; i++) {
      best[i] = extremes(kind, best[i], load(x + at + i * LANES));
      unordered |= isNanIn(load(x + at + i * LANES));
    }
  for (; at + LANES <= length; at += LANES) {
    best[0] = extremes(kind, best[0], load(x + at));
    unordered |= isNanIn(load(x + at));
  }
  for (int i = 1; i < 4; i++) best[0] = extremes(kind, best[0], best[i]);
  real result = best[0][0];
  for (int i = 0; i < LANES; i++)
    result = extreme(kind, result, unordered[i] ? EITHER(NAN, 0) : best[0][i]);
  return result;
}

enum { WIDE_LANES = VECTOR_BYTES / sizeof(wide) };
typedef wide WideVector __attribute__((vector_size(VECTOR_BYTES)));

SPECIALISED WideVector loadWide(const real *x) {
#if defined(THCPU_TYPE_float) && VECTOR_BYTES == 32
  return _mm256_cvtps_pd(_mm_loadu_ps(x)); /* GCC would convert each half apart */
#else
  WideVector v = {0};
  for (int i = 0; i < WIDE_LANES; i++) v[i] = x[i];
  return v;
#endif
}

SPECIALISED WideVector foldWide(THReduction kind, WideVector total, WideVector v) {
  return kind == TH_PRODUCT ? total * v : total + (kind == TH_SUM_OF_SQUARES ? v * v : v);
}

/* Folds a multiple of WIDE_LANES elements, in separate strands to hide the latency of adding. */
SPECIALISED wide foldStrands(THReduction kind, const real *x, int64_t length) {
  WideVector none = identity(kind) - (WideVector){0}, strands[4] = {none, none, none, none};
  int64_t at = 0;
  for (; at + 4L * WIDE_LANES <= length; at += 4L * WIDE_LANES) {
    __builtin_prefetch((const char *)(x + at) + 2048);
    for (int64_t i = 0; i < 4; i++)
      strands[i] = foldWide(kind, strands[i], loadWide(x + at + i * WIDE_LANES));
  }
  for (; at < length; at += WIDE_LANES) strands[0] = foldWide(kind, strands[0], loadWide(x + at));
  WideVector all = kind == TH_PRODUCT ? (strands[0] * strands[1]) * (strands[2] * strands[3])
                                      : (strands[0] + strands[1]) + (strands[2] + strands[3]);
  wide total = all[0];
  for (int i = 1; i < WIDE_LANES; i++) total = merge(kind, total, all[i]);
  return total;
}

SPECIALISED wide foldContiguous(THReduction kind, wide total, const real *x, int64_t length) {
  if (isExtreme(kind) && length >= LANES) return merge(kind, total, extremeOf(kind, x, length));
  int64_t at = isExtreme(kind) ? 0 : length / WIDE_LANES * WIDE_LANES;
  if (at > 0) total = merge(kind, total, foldStrands(kind, x, at));
  for (; at < length; at++) total = fold(kind, total, x[at]);
  return total;
}

/* Folds four rows into as many totals as fill vectors, and returns how many that is. */
SPECIALISED int64_t foldRows(THReduction kind, wide *totals, const real *x, int64_t stride,
                             int64_t width) {
  int64_t c = 0;
  for (WideVector v; !isExtreme(kind) && c + WIDE_LANES <= width; c += WIDE_LANES) {
    memcpy(&v, totals + c, sizeof v);
    for (int64_t i = 0; i < 4; i++) v = foldWide(kind, v, loadWide(x + c + i * stride));
    /* The processor would not foresee the next rows, and this touches each line of them once. */
    for (int64_t i = 0; i < 4 && c * sizeof(real) % 64 == 0; i++)
      __builtin_prefetch(x + c + (4 + i) * stride);
    memcpy(totals + c, &v, sizeof v);
  }
  return c;
}

/* Folds `length` rows, `stride` apart, into the totals of `width` neighbouring results. */
SPECIALISED void foldRun(THReduction kind, wide *restrict totals, int64_t width, const real *x,
                         int64_t stride, int64_t length) {
  if (width == 1 && stride == 1) {
    totals[0] = foldContiguous(kind, totals[0], x, length);
    return;
  }
  /* Four rows at a time, for a quarter of the loads and stores of the totals. */
  int64_t i = 0;
  for (; i + 4 <= length; i += 4, x += 4 * stride)
    for (int64_t c = foldRows(kind, totals, x, stride, width); c < width; c++) {
      real p = x[c], q = x[c + stride], r = x[c + 2 * stride], t = x[c + 3 * stride];
      totals[c] =
          isExtreme(kind)
              ? fold(kind, totals[c], extreme(kind, extreme(kind, p, q), extreme(kind, r, t)))
              : fold(kind, fold(kind, fold(kind, fold(kind, totals[c], p), q), r), t);
    }
  for (; i < length; i++, x += stride)
    for (int64_t c = 0; c < width; c++) totals[c] = fold(kind, totals[c], x[c]);
}

enum { WIDENED = 4 * BAND };

/* Widens the first of those rows into a buffer of that size, and returns how many it took. */
static int64_t widenRows(real *buffer, int64_t width, Elements x, int64_t stride, int64_t length) {
  if (length * width > WIDENED) length = WIDENED / width / 4 * 4;
  if (width == 1)
    TYPED(loadRun)(buffer, x, stride, length);
  else if (width == stride)
    readRun(x, 0, length * width, buffer);
  else
    for (int64_t i = 0; i < length; i++) readRun(x, i * stride, width, buffer + i * width);
  return length;
}

/* Reduces elements [begin, end) of the reduced loop for `width` neighbouring results. */
SPECIALISED void accumulateAs(THReduction kind, const Job *job, wide *restrict totals,
                              int64_t width, int64_t shift, int64_t begin, int64_t end) {
  const THLoop *loop = &job->reduced;
  Elements x = {loop->data[0] + shift, job->dtype};
  int64_t stride = isNarrow(x) ? loop->step[0][0] / 2 : loop->step[0][0] / (int64_t)sizeof(real);
  real buffer[WIDENED];
  /* A row: short ones would wait for the loop's set-up. */
  if (width == 1 && stride == 1 && loop->dim == 1 && (!isNarrow(x) || end - begin <= WIDENED)) {
    totals[0] =
        foldContiguous(kind, identity(kind), readRun(x, begin, end - begin, buffer), end - begin);
    return;
  }
  for (int64_t c = 0; c < width; c++) totals[c] = identity(kind);
  for (THRun run = THLoop_first(loop, begin, end); run.length > 0; THLoop_next(loop, &run)) {
    x.data = run.data[0] + shift;
    for (int64_t left = run.length, rows; left > 0; left -= rows, x = skip(x, rows * stride)) {
      rows = isNarrow(x) ? widenRows(buffer, width, x, stride, left) : left;
      foldRun(kind, totals, width, placeOfRun(x, 0, buffer), isNarrow(x) ? width : stride, rows);
    }
  }
}

static void accumulate(const Job *job, wide *totals, int64_t width, const char *first,
                       int64_t begin, int64_t end) {
  int64_t shift = first - job->reduced.data[0];
  switch (job->kind) {
    case TH_SUM: accumulateAs(TH_SUM, job, totals, width, shift, begin, end); break;
    case TH_SUM_OF_SQUARES:
      accumulateAs(TH_SUM_OF_SQUARES, job, totals, width, shift, begin, end);
      break;
    case TH_PRODUCT: accumulateAs(TH_PRODUCT, job, totals, width, shift, begin, end); break;
    case TH_MAXIMUM: accumulateAs(TH_MAXIMUM, job, totals, width, shift, begin, end); break;
    default: accumulateAs(TH_MINIMUM, job, totals, width, shift, begin, end);
  }
}

static void storeResults(const Job *job, char *out, const wide *totals, int64_t count) {
  int64_t step = job->kept.step[0][1];
  for (int64_t i = 0; i < count; i++) {
    Elements result = {out + i * step, job->dtype};
    if (job->wideResult)
      *(wide *)result.data = totals[i];
    else
      setValue(result, 0,
               isNarrow(result) ? (real)TH_oddFloat((double)totals[i]) : (real)totals[i]);
  }
}

/* Computes results [first, last) over reduced elements [begin, end), into `partials` if given. */
static void reduceRange(const Job *job, int64_t first, int64_t last, int64_t begin, int64_t end,
                        wide *partials) {
  const THLoop *loop = &job->kept;
  wide band[BAND];
  for (THRun run = THLoop_first(loop, first, last); run.length > 0; THLoop_next(loop, &run))
    for (int64_t at = 0, width; at < run.length; at += width) {
      width = job->banded ? TH_min(BAND, run.length - at) : 1;
      accumulate(job, partials ? partials : band, width, run.data[0] + at * loop->step[0][0], begin,
                 end);
      if (partials)
        partials += width;
      else
        storeResults(job, run.data[1] + at * loop->step[0][1], band, width);
    }
}

static void shareResults(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  reduceRange(job, begin, end, 0, job->reduced.count, NULL);
}

/* Each thread's partial results start on a cache line of their own. */
static int64_t partialCount(const Job *job) { return TH_ceilDiv(job->kept.count, 8) * 8; }

static void shareElements(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  reduceRange(job, 0, job->kept.count, begin, end, job->partials + thread * partialCount(job));
}

static bool reduceInParts(Job *job, int threads) {
  const THLoop *loop = &job->kept;
  int64_t count = partialCount(job);
  THScratch scratch = {0};
  wide *totals = job->partials = THScratch_array(&scratch, threads * count, sizeof(wide));
  if (!totals) return false;
  THCpu_split(threads, job->reduced.count, shareElements, job);
  for (int thread = 1; thread < threads; thread++)
    for (int64_t i = 0; i < loop->count; i++)
      totals[i] = merge(job->kind, totals[i], totals[thread * count + i]);
  for (THRun run = THLoop_first(loop, 0, loop->count); run.length > 0; THLoop_next(loop, &run)) {
    storeResults(job, run.data[1], totals, run.length);
    totals += run.length;
  }
  return THScratch_free(&scratch);
}

bool TYPED(reduce)(THReduction kind, const THTensor *out, const THTensor *x) {
  THTensor kept = *x, reduced = *x;
  for (int d = 0; d < x->dim; d++) (out->size[d] == 1 ? &kept : &reduced)->size[d] = 1;
  Job job;
  job.kind = kind;
  job.dtype = x->dtype;
  job.wideResult = out->dtype != x->dtype;
  THLoop_init(&job.kept, THLOOP_BY_MEMORY, 2, (const THTensor *[]){&kept, out});
  THLoop_init(&job.reduced, THLOOP_BY_MEMORY, 1, (const THTensor *[]){&reduced});
  job.banded = job.kept.count > 1 && job.kept.step[0][0] == elementSize(elementsOf(x));
  int threads = THCpu_threadsFor(TH_count(x) / LANES, 2);
  bool fewResults = job.kept.count < (int64_t)threads * (job.banded ? BAND : 8);
  if (threads > 1 && fewResults && job.reduced.count >= 8 * (int64_t)threads)
    return reduceInParts(&job, threads);
  THCpu_split(threads, job.kept.count, shareResults, &job);
  return true;
}
