/* The result is cut into patches of 4x4. Transformed, a patch of the input, a kernel and a patch of
 * the result each have 36 points, and at each point the convolution is a matrix product over
 * planes.
 *
 * A thread transforms a block of the input's patches, then goes through the result's planes a panel
 * at a time. Kernels are transformed as they are needed and never stored, being four times their
 * own size. Vectors run over planes, so the tensors' layouts matter only to pack and unpack. */
#include "cpu/floating/winograd.h"

#include <stdlib.h>

#include "cpu/floating/pack.h"
#include "cpu/floating/runs.h"
#include "cpu/floating/tile.h"
#include "cpu/floating/transforms.h"
#include "cpu/parallel.h"
#include "cpu/typed/rows.h"

enum {
  PATCH = 4,
  SIDE = 6,
  POINTS = SIDE * SIDE,
  TAPS = 9,
  PANEL = TILE_COLUMNS,
  BLOCK_PATCHES = 144,
  BLOCK_PLANES = 96, /* of the input, for one piece of a panel of kernels */
};

/* One thread's buffers. The three of transformed values are indexed by point first. */
typedef struct Workspace {
  real *values;  /* [piece][point][patch][plane of the piece] */
  real *kernels; /* [point][plane of the piece][panel] */
  real *results; /* [point][patch][panel] */
  real *packed;  /* [position or tap][panel] */
  real *zeros;   /* a packed row of padding */
  real *sums;    /* for the weight's gradient: [panel number][plane][tap][panel] */
  int64_t *offsets;
} Workspace;

typedef struct Job {
  const THTensor *x, *weight,
      *out; /* out may be the gradient that is read, and weight the one written */
  const real *bias;
  const int64_t *padding;
  const real *packedWeight; /* if not NULL, in place of `weight` */
  const THTensor *residual; /* what the result is added to, or NULL */
  const THActivation *activation;
  bool flipped; /* whether the kernels are turned half round */
  bool forWeight, add, sharePanels;
  int64_t down, across; /* patches in an image */
  int64_t strips;       /* rows of patches, over the whole batch */
  int64_t blockStrips, panels;
  int64_t piece; /* how many of the input's planes each piece has, but perhaps the last */
  int64_t valueStep, kernelStep, resultStep; /* from point to point */
  int sumCount;                              /* how many threads have sums of their own */
  Workspace workspaces[THCPU_MAX_THREADS];
} Job;

/* ---- Squares ---- */

/* Transforms the square of `in` rows at from[0], from[1]... to one of `out` rows. Only the columns
 * in [first, end) are read, and the others are zero. Neighbours in a row are `step` apart. */
SPECIALISED void transformSquare(Transform *transform, int in, int out, const real *const *from,
                                 int64_t step, int64_t first, int64_t end, Vector *result) {
  Vector half[SIDE][SIDE];
  UNROLLED for (int j = 0; j < in; j++) {
    Vector column[SIDE], points[SIDE] = {0};
    if (j >= first && j < end) {
      UNROLLED for (int i = 0; i < in; i++) column[i] = load(from[i] + j * step);
      transform(points, column);
    }
    UNROLLED for (int i = 0; i < out; i++) half[i][j] = points[i];
  }
  UNROLLED for (int i = 0; i < out; i++) transform(result + (int64_t)i * out, half[i]);
}

SPECIALISED void toPoints(Transform *transform, int in, const real *const *from, int64_t step,
                          int64_t first, int64_t end, real *points, int64_t pointStep) {
  for (int64_t v = 0; v < PANEL; v += LANES) {
    const real *rows[SIDE];
    Vector result[POINTS];
    UNROLLED for (int i = 0; i < in; i++) rows[i] = from[i] + v;
    transformSquare(transform, in, SIDE, rows, step, first, end, result);
#pragma GCC unroll 36
    for (int p = 0; p < POINTS; p++) store(points + p * pointStep + v, result[p]);
  }
}

SPECIALISED void fromPoints(Transform *transform, int out, const real *points, int64_t pointStep,
                            Vector *result) {
  const real *rows[SIDE];
  UNROLLED for (int i = 0; i < SIDE; i++) rows[i] = points + (int64_t)i * SIDE * pointStep;
  transformSquare(transform, SIDE, out, rows, pointStep, 0, SIDE, result);
}

/* ---- Images ---- */

/* The strips of a block that lie in one image. */
typedef struct Part {
  int64_t image, first, count; /* `first` within the image */
  int64_t patch;               /* the number within the block of its first patch */
} Part;

static Part partAt(const Job *job, Range block, int64_t strip) {
  int64_t first = strip % job->down;
  return (Part){strip / job->down, first,
                TH_min(job->down - first, block.first + block.count - strip),
                (strip - block.first) * job->across};
}

#define FOR_PARTS(part, job, block)                                     \
  for (Part part = partAt(job, block, (block).first); (part).count > 0; \
       (part) = partAt(job, block, (part).image * (job)->down + (part).first + (part).count))

/* Moves rows of a panel of x's planes, from `plane` on, to or from the workspace. */
static void moveRows(const Workspace *w, const THTensor *x, int64_t image, int64_t plane,
                     Range rows, bool toTensor) {
  int64_t planes[PANEL], count = TH_min(PANEL, x->size[1] - plane),
                         positions = rows.count * x->size[3];
  for (int64_t i = 0; i < count; i++) planes[i] = image * x->stride[0] + (plane + i) * x->stride[1];
  TYPED(listOffsets)
  (w->offsets, &(Axis){2, {x->size[2], x->size[3]}, {x->stride[2], x->stride[3]}},
   rows.first * x->size[3], positions);
  Offsets lines = TYPED(surveyOffsets)(planes, count),
          depth = TYPED(surveyOffsets)(w->offsets, positions);
  if (toTensor)
    TYPED(unpack)(realData(x), w->packed, &lines, &depth);
  else
    TYPED(pack)(w->packed, PANEL, realData(x), storageEnd(x), &lines, &depth);
}

/* Transforms squares of `side` that start every PATCH elements of a padded x, for a panel of
 * planes. */
SPECIALISED void transformPatches(Transform *transform, int side, const Job *job,
                                  const Workspace *w, const THTensor *x, const int64_t *padding,
                                  int64_t plane, Part part, real *points, int64_t patchStep,
                                  int64_t pointStep) {
  int64_t top = part.first * PATCH - padding[0], width = x->size[3];
  Range rows = {TH_max(top, 0)};
  rows.count = TH_min(top + (part.count - 1) * PATCH + side, x->size[2]) - rows.first;
  if (rows.count > 0) moveRows(w, x, part.image, plane, rows, false);
  points += part.patch * patchStep;
  for (int64_t strip = 0; strip < part.count; strip++, top += PATCH) {
    const real *from[SIDE];
    for (int i = 0; i < side; i++) {
      int64_t row = top + i - rows.first;
      from[i] = (row >= 0 && row < rows.count ? w->packed + row * width * PANEL : w->zeros) -
                padding[1] * PANEL;
    }
    for (int64_t n = 0, left = -padding[1]; n < job->across;
         n++, left += PATCH, points += patchStep) {
      toPoints(transform, side, from, PANEL, -left, width - left, points, pointStep);
      for (int i = 0; i < side; i++) from[i] += (int64_t)PATCH * PANEL;
    }
  }
}

static real *valuesOf(const Job *job, const Workspace *w, int64_t plane) {
  return w->values + plane / job->piece * POINTS * job->valueStep + plane % job->piece;
}

static void transformInput(const Job *job, const Workspace *w, Range block) {
  FOR_PARTS(part, job, block) {
    for (int64_t plane = 0; plane < job->x->size[1]; plane += PANEL)
      transformPatches(fromValues, SIDE, job, w, job->x, job->padding, plane, part,
                       valuesOf(job, w, plane), job->piece, job->valueStep);
  }
}

static void transformGradient(const Job *job, const Workspace *w, Range block, int64_t panel) {
  FOR_PARTS(part, job, block) {
    transformPatches(fromResults, PATCH, job, w, job->out, (int64_t[]){0, 0}, panel * PANEL, part,
                     w->results, PANEL, job->resultStep);
  }
}

/* Writes what lies inside the image of one patch of results, plus the bias and, if `add`, what is
 * there. */
SPECIALISED void storePatch(real *to, int64_t width, int64_t rows, int64_t columns,
                            const real *points, int64_t pointStep, const real *bias, bool add) {
  for (int64_t v = 0; v < PANEL; v += LANES) {
    Vector result[PATCH * PATCH];
    fromPoints(toResults, PATCH, points + v, pointStep, result);
    UNROLLED for (int n = 0; n < PATCH * PATCH; n++) {
      real *element = to + (n / PATCH * width + n % PATCH) * PANEL + v;
      if (n / PATCH < rows && n % PATCH < columns)
        store(element, result[n] + load(bias + v) + (add ? load(element) : splat(0)));
    }
  }
}

static void storeResults(const Job *job, const Workspace *w, Range block, int64_t panel) {
  const THTensor *out = job->out;
  int64_t width = out->size[3];
  real bias[PANEL] = {0};
  if (job->bias)
    memcpy(bias, job->bias + panel * PANEL,
           TH_min(PANEL, out->size[1] - panel * PANEL) * sizeof(real));
  FOR_PARTS(part, job, block) {
    Range rows = {part.first * PATCH,
                  TH_min(part.count * PATCH, out->size[2] - part.first * PATCH)};
    const real *points = w->results + part.patch * PANEL;
    if (job->residual) moveRows(w, job->residual, part.image, panel * PANEL, rows, false);
    for (int64_t top = 0; top < rows.count; top += PATCH)
      for (int64_t left = 0; left < width; left += PATCH, points += PANEL)
        storePatch(w->packed + (top * width + left) * PANEL, width, rows.count - top, width - left,
                   points, job->resultStep, bias, job->residual);
    const THActivation *f = job->activation;
    char *data[] = {(char *)w->packed, (char *)w->packed, NULL, NULL};
    if (f && f->row != TH_NO_ROW)
      TYPED(rowLoops)[f->row](data, rows.count * width * PANEL, f->a, f->b);
    moveRows(w, out, part.image, panel * PANEL, rows, true);
  }
}

/* ---- Kernels ---- */

/* The offsets of a panel of the weight's result planes, and of the taps of some of its input
 * planes. */
static void locateTaps(const THTensor *weight, int64_t panel, Range planes, int64_t *buffer,
                       Offsets *lines, Offsets *depth) {
  int64_t count = TH_min(PANEL, weight->size[0] - panel * PANEL);
  for (int64_t i = 0; i < count; i++) buffer[i] = (panel * PANEL + i) * weight->stride[0];
  Axis taps = {0};
  for (int d = 1; d < 4; d++) extendAxis(&taps, weight->size[d], weight->stride[d]);
  TYPED(listOffsets)(buffer + PANEL, &taps, planes.first * TAPS, planes.count * TAPS);
  *lines = TYPED(surveyOffsets)(buffer, count);
  *depth = TYPED(surveyOffsets)(buffer + PANEL, planes.count * TAPS);
}

/* Taps lie `tapStep` apart, and those of the next plane `planeStep` further. */
SPECIALISED void transformTaps(Transform *transform, const Job *job, const Workspace *w,
                               const real *taps, int64_t tapStep, int64_t planeStep,
                               int64_t planes) {
  for (int64_t plane = 0; plane < planes; plane++, taps += planeStep)
    toPoints(transform, 3, (const real *[]){taps, taps + 3 * tapStep, taps + 6 * tapStep}, tapStep,
             0, 3, w->kernels + plane * PANEL, job->kernelStep);
}

static void transformKernels(const Job *job, const Workspace *w, int64_t panel, Range planes) {
  if (job->packedWeight) {
    int64_t tapStep = job->x->size[1] * PANEL;
    transformTaps(fromTaps, job, w,
                  job->packedWeight + panel * TAPS * tapStep + planes.first * PANEL, tapStep, PANEL,
                  planes.count);
    return;
  }
  Offsets lines, depth;
  locateTaps(job->weight, panel, planes, w->offsets, &lines, &depth);
  TYPED(pack)(w->packed, PANEL, realData(job->weight), storageEnd(job->weight), &lines, &depth);
  if (job->flipped)
    transformTaps(fromFlippedTaps, job, w, w->packed, PANEL, (int64_t)TAPS * PANEL, planes.count);
  else
    transformTaps(fromTaps, job, w, w->packed, PANEL, (int64_t)TAPS * PANEL, planes.count);
}

static real *sumsOf(const Job *job, const Workspace *w, int64_t panel, int64_t plane) {
  return w->sums + (panel * job->x->size[1] + plane) * TAPS * PANEL;
}

static void sumKernels(const Job *job, const Workspace *w, int64_t panel, Range planes, bool add) {
  real *sums = sumsOf(job, w, panel, planes.first);
  for (int64_t plane = 0; plane < planes.count; plane++, sums += (int64_t)TAPS * PANEL)
    for (int64_t v = 0; v < PANEL; v += LANES) {
      Vector taps[TAPS];
      fromPoints(toTaps, 3, w->kernels + plane * PANEL + v, job->kernelStep, taps);
      UNROLLED for (int64_t t = 0; t < TAPS; t++)
          store(sums + t * PANEL + v, add ? taps[t] + load(sums + t * PANEL + v) : taps[t]);
    }
}

static void storeWeightGrad(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  Range planes, all = {0, job->x->size[1]};
  for (int64_t panel = begin; panel < end; panel++) FOR_BLOCKS(planes, all, BLOCK_PLANES, 1) {
      real *total = sumsOf(job, &job->workspaces[0], panel, planes.first);
      for (int other = 1; other < job->sumCount; other++) {
        const real *sums = sumsOf(job, &job->workspaces[other], panel, planes.first);
        for (int64_t i = 0; i < planes.count * TAPS * PANEL; i++) total[i] += sums[i];
      }
      Offsets lines, depth;
      const Workspace *w = &job->workspaces[thread];
      locateTaps(job->weight, panel, planes, w->offsets, &lines, &depth);
      if (job->add) {
        TYPED(pack)
        (w->packed, PANEL, realData(job->weight), storageEnd(job->weight), &lines, &depth);
        for (int64_t i = 0; i < planes.count * TAPS * PANEL; i++) total[i] += w->packed[i];
      }
      TYPED(unpack)(realData(job->weight), total, &lines, &depth);
    }
}

/* ---- Products ---- */

/* At each point, results += values kernels. Rows past the last patch are computed and ignored. */
static void multiplyValues(const Job *job, const Workspace *w, int64_t patches, Range planes) {
  const real *values = valuesOf(job, w, planes.first);
  for (int64_t p = 0; p < POINTS; p++, values += job->valueStep)
    for (int64_t n = 0; n < patches; n += TILE_ROWS) {
      real *results = w->results + p * job->resultStep + n * PANEL;
      int64_t ahead = n + 2L * TILE_ROWS < patches
                          ? (n + 2L * TILE_ROWS) * job->piece
                          : job->valueStep + (n + TILE_ROWS < patches ? 0 : TILE_ROWS * job->piece);
      Tile tile;
      if (planes.first > 0)
        loadTile(&tile, results, PANEL);
      else
        clearTile(&tile);
      accumulateTile(&tile, values + n * job->piece, job->piece, 1,
                     w->kernels + p * job->kernelStep, PANEL, planes.count, values + ahead);
      storeTile(results, PANEL, &tile);
    }
}

/* At each point, kernels = values' results. */
static void multiplyGradients(const Job *job, const Workspace *w, int64_t patches, Range planes) {
  const real *values = valuesOf(job, w, planes.first);
  for (int64_t p = 0; p < POINTS; p++, values += job->valueStep)
    for (int64_t plane = 0; plane < planes.count; plane += TILE_ROWS) {
      Tile tile;
      clearTile(&tile);
      accumulateTile(&tile, values + plane, 1, job->piece, w->results + p * job->resultStep, PANEL,
                     patches, values + job->valueStep + plane * patches);
      storeTile(w->kernels + p * job->kernelStep + plane * PANEL, PANEL, &tile);
    }
}

static void doPanel(const Job *job, const Workspace *w, Range block, int64_t panel,
                    bool firstBlock) {
  int64_t patches = block.count * job->across;
  if (job->forWeight) transformGradient(job, w, block, panel);
  for (int64_t first = 0; first < job->x->size[1]; first += job->piece) {
    Range planes = {first, TH_min(job->piece, job->x->size[1] - first)};
    if (job->forWeight) {
      multiplyGradients(job, w, patches, planes);
      sumKernels(job, w, panel, planes, !firstBlock);
    } else {
      transformKernels(job, w, panel, planes);
      multiplyValues(job, w, patches, planes);
    }
  }
  if (!job->forWeight) storeResults(job, w, block, panel);
}

static void doShare(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  const Workspace *w = &job->workspaces[thread];
  Range block, strips = {0, job->strips}, panels = {0, job->panels};
  *(job->sharePanels ? &panels : &strips) = (Range){begin, end - begin};
  FOR_BLOCKS(block, strips, job->blockStrips, 1) {
    transformInput(job, w, block);
    for (int64_t panel = panels.first; panel < panels.first + panels.count; panel++)
      doPanel(job, w, block, panel, block.first == strips.first);
  }
}

/* ---- Planning ---- */

/* At least `count` elements, and an odd number of cache lines, so that rows spread over the sets.
 */
static int64_t spreadOut(int64_t count) { return (TH_ceilDiv(count, LINE) | 1) * LINE; }

static void measure(Job *job) {
  job->down = TH_ceilDiv(job->out->size[2], PATCH);
  job->across = TH_ceilDiv(job->out->size[3], PATCH);
  job->strips = job->out->size[0] * job->down;
  /* Few planes mean cheap kernels, and then a block that fits the second-level cache is better. */
  int64_t wanted = TH_min(2 * job->x->size[1] * (job->forWeight ? 2 : 1), BLOCK_PATCHES);
  job->blockStrips = TH_min(TH_max(wanted / job->across, 1), job->strips);
  job->panels = TH_ceilDiv(job->out->size[1], PANEL);
  int64_t patches = TH_ceilDiv(job->blockStrips * job->across, TILE_ROWS) * TILE_ROWS;
  job->piece =
      TH_ceilDiv(blockAt((Range){0, job->x->size[1]}, 0, BLOCK_PLANES, 1).count, PANEL) * PANEL;
  job->valueStep = spreadOut(patches * job->piece + TILE_ROWS);
  job->kernelStep = spreadOut((job->piece + TILE_ROWS) * PANEL);
  job->resultStep = spreadOut(patches * PANEL);
}

static void equip(const Job *job, Workspace *w, THScratch *scratch, real *zeros) {
  int64_t rows = TH_min(job->blockStrips, job->down) * PATCH + SIDE;
  int64_t positions =
      TH_max(rows * (job->across * PATCH + SIDE), (int64_t)BLOCK_PLANES * TAPS) + PANEL;
  int64_t pieces = TH_ceilDiv(job->x->size[1], job->piece);
  w->values = THScratch_array(scratch, pieces * POINTS * job->valueStep, sizeof(real));
  w->kernels = THScratch_array(scratch, POINTS * job->kernelStep, sizeof(real));
  w->results = THScratch_array(scratch, POINTS * job->resultStep, sizeof(real));
  w->packed = THScratch_array(scratch, positions * PANEL, sizeof(real));
  w->offsets = THScratch_array(scratch, positions, sizeof(int64_t));
  w->zeros = zeros;
  w->sums = job->workspaces[0].sums;
  if (w - job->workspaces < job->sumCount)
    w->sums = THScratch_array(scratch, job->panels * PANEL * job->x->size[1] * TAPS, sizeof(real));
}

static bool run(Job *job) {
  measure(job);
  int threads = THCpu_threadsFor(job->strips * job->across * job->panels, POINTS * job->x->size[1]);
  /* Threads that share the panels each transform all the input; those that share the strips, all
   * the kernels. */
  job->sharePanels = job->strips * job->across < job->out->size[1] / 2 || job->strips < threads;
  job->sumCount = !job->forWeight ? 0 : job->sharePanels ? 1 : threads;
  THScratch scratch = {0};
  int64_t width = job->across * PATCH + SIDE;
  real *zeros = THScratch_array(&scratch, width * PANEL, sizeof(real));
  for (int thread = 0; thread < threads; thread++)
    equip(job, &job->workspaces[thread], &scratch, zeros);
  if (!TH_failed()) {
    memset(zeros, 0, width * PANEL * sizeof(real));
    int64_t count = job->sharePanels ? job->panels : job->strips;
    /* Sums of the weight's gradient are each thread's own, so then the shares must be fixed. */
    THCpu_deal(threads, count, job->sharePanels || job->forWeight ? count : job->blockStrips,
               doShare, job);
    if (job->forWeight) THCpu_split(threads, job->panels, storeWeightGrad, job);
  }
  return THScratch_free(&scratch);
}

bool TYPED(winograd)(const THTensor *out, const THTensor *x, const THTensor *weight,
                     const real *bias, const int64_t *padding) {
  return run(&(Job){x, weight, out, bias, padding});
}

bool TYPED(packedWinograd)(const THTensor *out, const THTensor *x, const real *packed,
                           const int64_t *padding, const THEpilogue *epilogue) {
  THScratch scratch = {0};
  const real *bias = epilogue->bias ? elements(&scratch, epilogue->bias) : NULL;
  if (!TH_failed())
    run(&(Job){x, NULL, out, bias, padding, packed, epilogue->residual, &epilogue->activation});
  return THScratch_free(&scratch);
}

bool TYPED(winogradInputGrad)(const THTensor *gradX, const THTensor *gradOut,
                              const THTensor *weight, const int64_t *padding, bool add) {
  THTensor swapped = *weight;
  for (int d = 0; d < 2; d++) {
    swapped.size[d] = weight->size[1 - d];
    swapped.stride[d] = weight->stride[1 - d];
  }
  return run(&(Job){gradOut, &swapped, gradX, NULL, (int64_t[]){2 - padding[0], 2 - padding[1]},
                    .flipped = true, .residual = add ? gradX : NULL});
}

bool TYPED(winogradWeightGrad)(const THTensor *gradWeight, const THTensor *gradOut,
                               const THTensor *x, const int64_t *padding, bool add) {
  return run(&(Job){x, gradWeight, gradOut, NULL, padding, .forWeight = true, .add = add});
}

bool TYPED(suitsWinograd)(const THTensor *out, const THShape *weight, const THConvolution *how) {
  if (REAL_DTYPE != TH_FLOAT || weight->dim != 4 || how->groups != 1) return false;
  for (int d = 0; d < 2; d++)
    if (weight->size[2 + d] != 3 || how->stride[d] != 1 || how->dilation[d] != 1 ||
        how->padding[d] > 2)
      return false;
  /* With fewer planes the transforms cost more than they save, and on tiny images the patches do.
   */
  if (TH_min(weight->size[0], weight->size[1]) < 16 || TH_min(out->size[2], out->size[3]) < 3 ||
      TH_count(out) < 96 * out->size[1])
    return false;
  const char *setting = getenv("MOONFLOW_WINOGRAD");
  return !setting || strcmp(setting, "0") != 0;
}
