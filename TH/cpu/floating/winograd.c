/* The result is cut into patches of 4x4. Transformed, a patch of the input, a kernel and a patch of
 * the result each have 36 points, or 25 for a kernel of 2x2, and at each point the convolution is a
 * matrix product over planes.
 *
 * A thread transforms a block of the input's patches, then goes through the result's planes a panel
 * at a time. Kernels are transformed as they are needed and never stored, being four times their
 * own size. Vectors run over planes, so the tensors' layouts matter only to pack and unpack. */
#include "cpu/floating/winograd.h"

#include <stdlib.h>

#include "cpu/floating/patches.h"
#include "cpu/floating/runs.h"

/* ---- Kernels ---- */

/* The kernels from some planes of the input, at most a piece, to a panel of the result's. */
typedef struct Kernels {
  Elements data;
  Offsets lines, depth;
} Kernels;

static Elements firstTap(const Job *job, int64_t panel, int64_t plane) {
  if (job->packedWeight)
    return ofReals(job->packedWeight + (panel * tapsOf(job) * job->x->size[1] + plane) * PANEL);
  return skip(elementsOf(job->weight),
              panel * PANEL * job->weight->stride[0] + plane * job->weight->stride[1]);
}

static Kernels kernelsAt(const Job *job, int64_t panel, Range planes) {
  int64_t width = TH_min(PANEL, job->out->size[1] - panel * PANEL);
  bool whole = width == PANEL && planes.count == job->piece;
  return (Kernels){
      firstTap(job, panel, planes.first),
      whole ? job->lines : TYPED(surveyOffsets)(job->lines.at, width),
      whole ? job->depth : TYPED(surveyOffsets)(job->depth.at, planes.count * tapsOf(job))};
}

/* Lists the offsets of a piece of kernels, which are the same from wherever it starts. */
static void locateKernels(Job *job, THScratch *scratch) {
  const THTensor *weight = job->weight;
  int64_t taps = job->piece * tapsOf(job),
          *lines = THScratch_array(scratch, 2 * (PANEL + taps), sizeof *lines);
  if (!lines) return;
  int64_t *depth = lines + PANEL, *thinLines = depth + taps, *thinDepth = thinLines + PANEL;
  Axis across = {1, {PANEL}, {weight ? weight->stride[0] : 1}};
  Axis along = {2, {tapsOf(job), job->piece}, {job->x->size[1] * PANEL, PANEL}};
  if (weight)
    along = (Axis){3,
                   {job->piece, job->width, job->width},
                   {weight->stride[1], weight->stride[2], weight->stride[3]}};
  TYPED(listOffsets)(lines, &across, 0, PANEL);
  TYPED(listOffsets)(depth, &along, 0, taps);
  job->lines = TYPED(surveyOffsets)(lines, PANEL);
  job->depth = TYPED(surveyOffsets)(depth, taps);
  int64_t lineCount = TYPED(thinOffsets)(thinLines, lines, PANEL, elementsOf(weight)),
          depthCount = TYPED(thinOffsets)(thinDepth, depth, taps, elementsOf(weight));
  int64_t *all = THScratch_array(scratch, lineCount * depthCount, sizeof *all);
  job->cacheLines = all;
  for (int64_t k = 0; all && k < depthCount; k++)
    for (int64_t i = 0; i < lineCount; i++)
      all[job->cacheLineCount++] = thinLines[i] + thinDepth[k];
}

SPECIALISED Taps transformTaps(const Job *job, const Workspace *w, Taps taps, int64_t planes) {
  const real *at = taps.first;
  for (int64_t plane = 0, step = taps.tapStep; plane < planes; plane++, at += taps.planeStep)
    WITH_WIDTH(width, job,
               toPoints(fromTaps, width, sideOf(width),
                        (const real *[]){at, at + width * step, at + 2 * (width * step)}, step, 0,
                        width, w->kernels + plane * PANEL, job->kernelStep));
  return taps;
}

/* Returns the taps that it transformed. */
static Taps transformKernels(const Job *job, const Workspace *w, int64_t panel, Range planes) {
  if (job->packedWeight) {
    Taps taps = {realsIn(firstTap(job, panel, planes.first)), job->x->size[1] * PANEL, PANEL};
    return transformTaps(job, w, taps, planes.count);
  }
  Kernels k = kernelsAt(job, panel, planes);
  TYPED(pack)(w->packed, PANEL, k.data, storageEnd(job->weight), &k.lines, &k.depth);
  const int64_t plane = tapsOf(job) * PANEL;
  if (job->flipped)
    return transformTaps(job, w, (Taps){w->packed + plane - PANEL, -PANEL, plane}, planes.count);
  return transformTaps(job, w, (Taps){w->packed, PANEL, plane}, planes.count);
}

static real *sumsOf(const Job *job, const Workspace *w, int64_t panel, int64_t plane) {
  return w->sums + (panel * job->x->size[1] + plane) * tapsOf(job) * PANEL;
}

/* Puts the gradients of the taps in `sums`, or adds them to what is there. */
SPECIALISED void sumKernelsOf(int width, const Job *job, const Workspace *w, real *sums,
                              Range planes, bool add) {
  for (int64_t plane = 0; plane < planes.count; plane++)
    for (int64_t v = 0; v < PANEL; v += LANES) {
      real *own = sums + plane * width * width * PANEL + v;
      Vector taps[TAPS];
      fromPoints(toTaps, sideOf(width), width, w->kernels + plane * PANEL + v, job->kernelStep,
                 taps);
      UNROLLED for (int64_t t = 0; t < (int64_t)width * width; t++)
          store(own + t * PANEL, add ? taps[t] + load(own + t * PANEL) : taps[t]);
    }
}

static void sumKernels(const Job *job, const Workspace *w, real *sums, Range planes, bool add) {
  WITH_WIDTH(width, job, sumKernelsOf(width, job, w, sums, planes, add));
  TYPED(sumUnevenGradients)(job, w, sums, planes);
}

static void storeKernels(const Job *job, const real *sums, int64_t panel, Range planes) {
  Kernels k = kernelsAt(job, panel, planes);
  TYPED(unpack)(k.data, sums, &k.lines, &k.depth, job->add);
}

static void storeWeightGrad(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  Range planes, all = {0, job->x->size[1]};
  for (int64_t panel = begin; panel < end; panel++) {
    FOR_BLOCKS(planes, all, job->piece, 1) {
      real *total = sumsOf(job, &job->workspaces[0], panel, planes.first);
      for (int other = 1; other < job->sumCount; other++) {
        const real *sums = sumsOf(job, &job->workspaces[other], panel, planes.first);
        for (int64_t i = 0; i < planes.count * tapsOf(job) * PANEL; i++) total[i] += sums[i];
      }
      storeKernels(job, total, panel, planes);
    }
  }
}

/* ---- Products ---- */

/* Kernels that are fetched into the cache between products, so thinly that nothing waits. */
typedef struct Fetch {
  const char *kernels;
  const int64_t *at, *end;
} Fetch;

SPECIALISED void fetchSome(Fetch *next, int count) {
  if (next->end - next->at < count) return;
  UNROLLED for (int i = 0; i < count; i++) __builtin_prefetch(next->kernels + next->at[i], 0, 2);
  next->at += count;
}

SPECIALISED void multiplyRows(int rows, const Job *job, const real *values, const real *kernels,
                              real *results, Range planes, const real *ahead, Fetch *next) {
  Tile tile;
  if (!ahead) __builtin_unreachable();
  if (planes.first > 0)
    loadTile(&tile, results, PANEL);
  else
    clearTile(&tile);
  int64_t k = 0;
  for (; next->at < next->end && k + 8 <= planes.count; k += 8) {
    fetchSome(next, 2);
    accumulateRows(&tile, rows, values + k, job->piece, 1, kernels + k * PANEL, PANEL, 8, NULL);
  }
  accumulateRows(&tile, rows, values + k, job->piece, 1, kernels + k * PANEL, PANEL,
                 planes.count - k, ahead + k * TILE_ROWS);
  storeRows(results, PANEL, &tile, rows);
}

/* At each point, results += values kernels. Rows past the last patch are computed and ignored. */
static void multiplyValues(const Job *job, const Workspace *w, int64_t patches, Range planes,
                           Fetch next) {
  Fetch none = {0};
  const real *values = valuesOf(job, w, planes.first);
  /* The last two tiles are short if that is enough. */
  int64_t spare = TH_ceilDiv(patches, TILE_ROWS) * TILE_ROWS - patches;
  int64_t shortFrom = patches - TH_min(spare / (TILE_ROWS - SHORT_TILE_ROWS), 2) * SHORT_TILE_ROWS;
  for (int64_t p = 0; p < pointsOf(job); p++, values += job->valueStep)
    for (int64_t n = 0; n < patches; n += n < shortFrom ? TILE_ROWS : SHORT_TILE_ROWS) {
      real *results = w->results + p * job->resultStep + n * PANEL;
      const real *kernels = w->kernels + p * job->kernelStep, *rows = values + n * job->piece;
      int64_t ahead = n + 2L * TILE_ROWS < patches
                          ? (n + 2L * TILE_ROWS) * job->piece
                          : job->valueStep + (n + TILE_ROWS < patches ? 0 : TILE_ROWS * job->piece);
      Fetch *fetch = n == 0 ? &next : &none;
      if (n < shortFrom)
        multiplyRows(TILE_ROWS, job, rows, kernels, results, planes, values + ahead, fetch);
      else
        multiplyRows(SHORT_TILE_ROWS, job, rows, kernels, results, planes, values + ahead, fetch);
    }
}

/* At each point, kernels = values' results. */
static void multiplyGradients(const Job *job, const Workspace *w, int64_t patches, Range planes,
                              Fetch next) {
  const real *values = valuesOf(job, w, planes.first);
  for (int64_t p = 0; p < pointsOf(job); p++, values += job->valueStep)
    for (int64_t plane = 0; plane < planes.count; plane += TILE_ROWS) {
      Tile tile;
      if (!values) __builtin_unreachable();
      clearTile(&tile);
      fetchSome(&next, 2);
      accumulateTile(&tile, values + plane, 1, job->piece, w->results + p * job->resultStep, PANEL,
                     patches, values + job->valueStep + plane * patches);
      storeTile(w->kernels + p * job->kernelStep + plane * PANEL, PANEL, &tile);
    }
}

static void doPanel(const Job *job, const Workspace *w, Range block, int64_t panel,
                    bool firstBlock) {
  int64_t patches = block.count * job->across;
  if (job->forWeight) TYPED(transformGradient)(job, w, block, panel);
  for (Range planes = {0}; planes.first < job->x->size[1]; planes.first += planes.count) {
    int64_t left = job->x->size[1] - planes.first;
    planes.count = TH_min(job->piece, left);
    Fetch next = {NULL, job->cacheLines, job->cacheLines + job->cacheLineCount};
    if (!job->forWeight) {
      next.kernels = planes.count < left ? firstTap(job, panel, planes.first + planes.count).data
                                         : firstTap(job, panel + 1, 0).data;
      TYPED(sumUneven)(job, w, transformKernels(job, w, panel, planes), planes);
      multiplyValues(job, w, patches, planes, next);
    } else if (job->sumCount > 0) {
      next.end = next.at;
      multiplyGradients(job, w, patches, planes, next);
      sumKernels(job, w, sumsOf(job, w, panel, planes.first), planes, !firstBlock);
    } else {
      next.kernels = firstTap(job, panel, planes.first).data;
      multiplyGradients(job, w, patches, planes, next);
      sumKernels(job, w, w->packed, planes, false);
      storeKernels(job, w->packed, panel, planes);
    }
  }
  if (!job->forWeight) TYPED(storeResults)(job, w, block, panel);
}

static void doShare(void *context, int64_t begin, int64_t end, int thread) {
  Job *job = context;
  Workspace *w = &job->workspaces[thread];
  Range block, strips = {0, job->strips}, panels = {0, job->panels};
  *(job->sharePanels ? &panels : &strips) = (Range){begin, end - begin};
  FOR_BLOCKS(block, strips, job->blockStrips, 1) {
    TYPED(transformInput)(job, w, block);
    for (int64_t panel = panels.first; panel < panels.first + panels.count; panel++)
      doPanel(job, w, block, panel, block.first == strips.first);
  }
}

/* ---- Planning ---- */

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
  w->values = THScratch_array(scratch, pieces * pointsOf(job) * job->valueStep, sizeof(real));
  w->kernels = THScratch_array(scratch, POINTS * job->kernelStep, sizeof(real));
  w->results = THScratch_array(scratch, POINTS * job->resultStep, sizeof(real));
  w->packed = THScratch_array(scratch, positions * PANEL, sizeof(real));
  w->offsets = THScratch_array(scratch, positions, sizeof(int64_t));
  w->zeros = zeros;
  int64_t patches = job->blockStrips * job->across;
  w->magnitudes = THScratch_array(scratch, positions, sizeof(Magnitude));
  w->map = THScratch_array(scratch, positions, sizeof(real));
  w->uneven = THScratch_array(scratch, patches, sizeof(Patch));
  w->plainValues = THScratch_array(scratch, patches * pieces * job->piece * POINTS, sizeof(real));
  w->plainResults = THScratch_array(scratch, patches * PATCH * PATCH * PANEL, sizeof(real));
  w->sums = job->workspaces[0].sums;
  if (w - job->workspaces < job->sumCount)
    w->sums =
        THScratch_array(scratch, job->panels * PANEL * job->x->size[1] * tapsOf(job), sizeof(real));
}

static bool run(Job *job) {
  measure(job);
  int threads = THCpu_threadsFor(job->strips * job->across * job->panels, POINTS * job->x->size[1]);
  /* Threads that share the panels each transform all the input; those that share the strips, all
   * the kernels. */
  job->sharePanels = job->strips * job->across < job->out->size[1] / 2 || job->strips < threads;
  int owners = job->sharePanels ? 1 : threads;
  job->sumCount = job->forWeight && (owners > 1 || job->blockStrips < job->strips) ? owners : 0;
  THScratch scratch = {0};
  int64_t width = job->across * PATCH + SIDE;
  real *zeros = THScratch_array(&scratch, width * PANEL, sizeof(real));
  for (int thread = 0; thread < threads; thread++)
    equip(job, &job->workspaces[thread], &scratch, zeros);
  locateKernels(job, &scratch);
  if (!TH_failed()) {
    memset(zeros, 0, width * PANEL * sizeof(real));
    int64_t count = job->sharePanels ? job->panels : job->strips;
    /* Sums of the weight's gradient are each thread's own, so then the shares must be fixed. */
    THCpu_deal(threads, count, job->sharePanels || job->forWeight ? count : job->blockStrips,
               doShare, job);
    if (job->sumCount > 0) THCpu_split(threads, job->panels, storeWeightGrad, job);
  }
  return THScratch_free(&scratch);
}

bool TYPED(winograd)(const THTensor *out, const THTensor *x, const THTensor *weight,
                     const real *bias, const int64_t *padding) {
  return run(&(Job){x, weight, out, (int)weight->size[2], bias, padding});
}

bool TYPED(packedWinograd)(const THTensor *out, const THTensor *x, const real *packed, int taps,
                           const int64_t *padding, const THEpilogue *epilogue) {
  THScratch scratch = {0};
  const real *bias = realsOf(&scratch, epilogue->bias);
  if (!TH_failed())
    run(&(Job){x, NULL, out, taps, bias, padding, packed, epilogue->residual,
               &epilogue->activation});
  return THScratch_free(&scratch);
}

bool TYPED(winogradInputGrad)(const THTensor *gradX, const THTensor *gradOut,
                              const THTensor *weight, const int64_t *padding, bool add) {
  THTensor swapped = *weight;
  for (int d = 0; d < 2; d++) {
    swapped.size[d] = weight->size[1 - d];
    swapped.stride[d] = weight->stride[1 - d];
  }
  int width = (int)weight->size[2];
  return run(&(Job){gradOut, &swapped, gradX, width, NULL,
                    (int64_t[]){width - 1 - padding[0], width - 1 - padding[1]}, .flipped = true,
                    .residual = add ? gradX : NULL});
}

bool TYPED(winogradWeightGrad)(const THTensor *gradWeight, const THTensor *gradOut,
                               const THTensor *x, const int64_t *padding, bool add) {
  return run(&(Job){x, gradWeight, gradOut, (int)gradWeight->size[2], NULL, padding,
                    .forWeight = true, .add = add});
}

bool TYPED(mayUseWinograd)(void) {
  const char *setting = getenv("MOONFLOW_WINOGRAD");
  return sizeof(real) <= 4 && (!setting || strcmp(setting, "0") != 0);
}

bool TYPED(suitsWinograd)(const THTensor *out, const THShape *weight, const THConvolution *how) {
  if (weight->dim != 4 || how->groups != 1) return false;
  int64_t width = weight->size[2];
  if (width < 2 || width > 3 || weight->size[3] != width) return false;
  for (int d = 0; d < 2; d++)
    if (how->stride[d] != 1 || how->dilation[d] != 1 || how->padding[d] >= width) return false;
  /* On tiny images most of a patch is wasted. */
  if (TH_min(weight->size[0], weight->size[1]) < LEAST_PLANES ||
      TH_min(out->size[2], out->size[3]) < 3 || TH_count(out) < 32 * out->size[1])
    return false;
  return TYPED(mayUseWinograd)();
}
