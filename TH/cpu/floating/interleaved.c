/* Depthwise convolution of images whose planes lie innermost, so that vectors run across planes.
 * The result and the input's gradient are packed convolutions. */
#include "cpu/floating/depthwise.h"
#include "cpu/floating/pack.h"
#include "cpu/floating/windows.h"
#include "cpu/parallel.h"

extern __typeof__(*(THKernels){0}.packWeight) TYPED(packWeight);
extern __typeof__(*(THKernels){0}.packedConvolution) TYPED(packedConvolution);

enum { PANEL = TILE_COLUMNS };

static bool isInterleaved(const THTensor *x) {
  return x->dtype == REAL_DTYPE && TH_isChannelsLast(x);
}

bool TYPED(suitsInterleaving)(Pass pass, const THTensor *out, const THTensor *x,
                              const THTensor *weight, const THConvolution *how) {
  for (int d = 0; d < 2 && pass == FOR_INPUT; d++)
    if (how->stride[d] > 1 || how->padding[d] > (weight->size[2 + d] - 1) * how->dilation[d])
      return false;
  return x->size[1] >= PANEL && isInterleaved(x) && (pass == FOR_WEIGHT || isInterleaved(out));
}

static void reverseTaps(real *packed, int64_t panels, int64_t taps) {
  for (; panels > 0; panels--, packed += taps * PANEL)
    for (real *first = packed, *last = packed + (taps - 1) * PANEL; first < last;
         first += PANEL, last -= PANEL)
      for (int j = 0; j < PANEL; j++) {
        real kept = first[j];
        first[j] = last[j], last[j] = kept;
      }
}

/* The input's gradient is the convolution with each kernel turned half round. */
static void convolve(THScratch *scratch, const THTensor *to, const THTensor *from,
                     const THTensor *weight, THConvolution how, bool turned, THEpilogue epilogue) {
  int64_t panels = TH_ceilDiv(weight->size[0], PANEL), taps = weight->size[2] * weight->size[3];
  THTensor flat = {0};
  TH_declare(&flat, REAL_DTYPE, TH_SHAPE(panels * taps * PANEL));
  const THTensor *packed = THScratch_like(scratch, &flat);
  if (!packed || !TYPED(packWeight)(packed, weight, &how)) return;
  if (turned) reverseTaps(realData(packed), panels, taps);
  for (int d = 0; d < 2 && turned; d++)
    how.padding[d] = (weight->size[2 + d] - 1) * how.dilation[d] - how.padding[d];
  TYPED(packedConvolution)(to, from, packed, &weight->shape, &how, &epilogue);
}

typedef struct Job {
  const THTensor *out, *x; /* x is padded, and both have a panel's margin */
  const THConvolution *how;
  const int64_t *taps; /* where each lies in a window, and then a tile's worth of zeros */
  int64_t tapCount, panels;
  real *sums; /* [thread][panel][tap][plane of the panel] */
} Job;

/* Adds what one row of the result gives to the gradients of a tile's worth of taps. */
SPECIALISED void sumRow(int rows, real *sums, const real *g, const real *x, const int64_t *taps,
                        const Job *job) {
  const int64_t step = job->x->stride[3] * job->how->stride[1], gStep = job->out->stride[3];
  Tile tile;
  loadRows(&tile, sums, PANEL, rows);
  for (int64_t left = job->out->size[3]; left > 0; left--, g += gStep, x += step)
    UNROLLED for (int64_t v = 0; v < TILE_VECTORS; v++) {
      Vector gradient = load(g + v * LANES);
      UNROLLED for (int i = 0; i < rows; i++) tile.sums[i][v] +=
          gradient * load(x + taps[i] + v * LANES);
    }
  storeRows(sums, PANEL, &tile, rows);
}

static int64_t sumsOfPanel(const Job *job) { return (job->tapCount + TILE_ROWS) * PANEL; }

/* Items are rows of the result. */
static void sumShare(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  const THTensor *out = job->out, *x = job->x;
  for (int64_t item = begin; item < end; item++) {
    int64_t n = item / out->size[2], row = item % out->size[2];
    const real *g = realData(out) + n * out->stride[0] + row * out->stride[2];
    const real *windows = realData(x) + n * x->stride[0] + row * job->how->stride[0] * x->stride[2];
    real *sums = job->sums + thread * job->panels * sumsOfPanel(job);
    for (int64_t j = 0; j < out->size[1]; j += PANEL, sums += sumsOfPanel(job))
      for (int64_t t = 0; t < job->tapCount; t += TILE_ROWS)
        WITH_TILE_ROWS(rows, job->tapCount - t,
                       sumRow(rows, sums + t * PANEL, g + j, windows + j, job->taps + t, job));
  }
}

static void sumTaps(THScratch *scratch, const THTensor *gradWeight, const THTensor *gradOut,
                    const THTensor *x, const THConvolution *how, bool add) {
  int64_t planes = x->size[1], width = gradWeight->size[3], margin = -planes & (PANEL - 1);
  Job job = {TYPED(paddedChannelsLast)(scratch, gradOut, (int64_t[]){0, 0}, margin),
             TYPED(paddedChannelsLast)(scratch, x, how->padding, margin),
             how,
             NULL,
             gradWeight->size[2] * width,
             TH_ceilDiv(planes, PANEL)};
  int64_t rows = gradOut->size[0] * gradOut->size[2], each = job.panels * sumsOfPanel(&job);
  int threads = THCpu_threadsFor(rows, gradOut->size[3] * job.panels * job.tapCount);
  int64_t *taps = THScratch_array(scratch, job.tapCount + TILE_ROWS, sizeof *taps);
  job.sums = THScratch_array(scratch, threads * each, sizeof(real));
  if (TH_failed()) return;
  memset(job.sums, 0, threads * each * sizeof(real));
  for (int64_t t = 0; t < job.tapCount + TILE_ROWS; t++)
    taps[t] = t >= job.tapCount ? 0
                                : t / width * how->dilation[0] * job.x->stride[2] +
                                      t % width * how->dilation[1] * job.x->stride[3];
  job.taps = taps;
  THCpu_split(threads, rows, sumShare, &job);
  for (int64_t i = each; i < threads * each; i++) job.sums[i % each] += job.sums[i];
  for (int64_t c = 0; c < planes; c++)
    for (int64_t row = 0, t = 0; t < job.tapCount; row++)
      for (int64_t column = 0; column < width; column++, t++) {
        real *tap = realData(gradWeight) + c * gradWeight->stride[0] + row * gradWeight->stride[2] +
                    column * gradWeight->stride[3];
        *tap = (add ? *tap : 0) + job.sums[c / PANEL * sumsOfPanel(&job) + t * PANEL + c % PANEL];
      }
}

bool TYPED(interleaved)(Pass pass, const THTensor *out, const THTensor *x, const THTensor *weight,
                        const THTensor *bias, const THConvolution *how, bool add) {
  THScratch scratch = {0};
  if (pass == FOR_RESULT)
    convolve(&scratch, out, x, weight, *how, false, (THEpilogue){bias, NULL, {TH_NO_ROW}});
  else if (pass == FOR_INPUT)
    convolve(&scratch, x, out, weight, *how, true, (THEpilogue){NULL, add ? x : NULL, {TH_NO_ROW}});
  else
    sumTaps(&scratch, weight, out, x, how, add);
  return THScratch_free(&scratch);
}
