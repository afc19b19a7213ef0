/* Convolution from weights that were packed beforehand, on tensors whose channels lie innermost.
 *
 * Nothing is gathered. A tile is a few positions of the result by one panel of its channels, and it
 * reads its windows where they lie. It stays in registers from the bias to the activation. A block
 * of panels stays in the second-level cache while all the positions pass by, and meanwhile the next
 * block is fetched. */
#include "core/backend.h"
#include "cpu/floating/lines.h"
#include "cpu/floating/pack.h"
#include "cpu/floating/runs.h"
#include "cpu/floating/windows.h"
#include "cpu/floating/winograd.h"
#include "cpu/parallel.h"
#include "cpu/typed/rows.h"

enum { PANEL = TILE_COLUMNS, BLOCK_WEIGHTS = (160 << 10) / sizeof(real) };

/* ---- Packing ---- */

/* A depthwise convolution is packed as one group, in which each kernel has one plane. */
static int64_t packedGroups(const THShape *weight, const THConvolution *how) {
  return weight->size[1] == 1 && weight->size[0] == how->groups ? 1 : how->groups;
}

int64_t TYPED(packedSize)(const THShape *weight, const THConvolution *how) {
  int64_t groups = packedGroups(weight, how), outputs = weight->size[0] / groups;
  if (groups > 1 && outputs < LANES) return 0; /* most of each panel would be empty */
  return groups * TH_ceilDiv(outputs, PANEL) * PANEL * TH_product(weight, 1, weight->dim);
}

bool TYPED(packWeight)(const THTensor *packed, const THTensor *weight, const THConvolution *how) {
  int64_t groups = packedGroups(&weight->shape, how), outputs = weight->size[0] / groups;
  int64_t panels = TH_ceilDiv(outputs, PANEL), step = PANEL * weight->size[1];
  /* Both as (groups, panels, the panel's planes of the result, planes of the input, taps...). */
  THTensor from = *weight, to = *packed;
  from.dim = to.dim = weight->dim + 2;
  for (int d = weight->dim - 1; d >= 1; d--) {
    from.size[d + 2] = weight->size[d];
    from.stride[d + 2] = weight->stride[d];
    to.stride[d + 2] = d > 1 ? step : PANEL;
    if (d > 1) step *= weight->size[d];
  }
  const int64_t sizes[] = {groups, outputs / PANEL, PANEL}, apart[] = {outputs, PANEL, 1};
  for (int d = 0; d < 3; d++) {
    from.size[d] = sizes[d];
    from.stride[d] = apart[d] * weight->stride[0];
    to.stride[d] = d == 0 ? panels * step : d == 1 ? step : 1;
  }
  to.shape = from.shape;
  if (outputs % PANEL != 0) TH_kernels(packed)->fill(packed, 0);
  if (outputs >= PANEL) TH_kernels(packed)->copy(&to, &from);
  from.offset += from.size[1] * from.stride[1];
  to.offset += to.size[1] * to.stride[1];
  from.size[1] = to.size[1] = 1;
  from.size[2] = to.size[2] = outputs % PANEL;
  if (outputs % PANEL != 0) TH_kernels(packed)->copy(&to, &from);
  return true;
}

/* ---- Tiles ---- */

typedef struct Job {
  const real *x, *weights, *bias, *residual; /* the bias has whole panels for each group */
  real *out;
  THActivation activation;
  bool depthwise, shareTiles;
  Axis windows;        /* where each starts in x */
  const int64_t *runs; /* where each of the contiguous pieces of a window starts */
  int64_t runCount, runLength;
  int64_t rows, tiles;       /* positions of the result, and how many tiles they are spread over */
  int64_t channels;          /* of the result */
  int64_t inputs, outputs;   /* planes of a group */
  int64_t panels, allPanels; /* of a group, and of all */
  int64_t depth;             /* rows of a panel */
} Job;

/* One tile's work. */
typedef struct Place {
  int64_t windows[TILE_ROWS];
  int64_t row, rows, panel;
  const real *x;          /* the first plane that the panel reads */
  int64_t channel, width; /* of the result */
  const char *ahead;      /* weights to fetch, `pace` bytes further for each row of the panel */
  int64_t pace;
} Place;

SPECIALISED void sumWindows(Tile *tile, const Job *job, const Place *at, int rows) {
  const real *b = job->weights + at->panel * job->depth * PANEL;
  const char *ahead = at->ahead;
  const int64_t length = job->runLength, pace = at->pace;
  for (int64_t run = 0; run < job->runCount; run++) {
    const real *a[TILE_ROWS];
    UNROLLED for (int i = 0; i < rows; i++) a[i] = at->x + job->runs[run] + at->windows[i];
    for (int64_t k = 0; k < length; k++, b += PANEL, ahead += pace) {
      Vector weights[TILE_VECTORS];
      __builtin_prefetch(ahead, 0, 2);
      UNROLLED for (int v = 0; v < TILE_VECTORS; v++) weights[v] = load(b + v * LANES);
      UNROLLED for (int i = 0; i < rows; i++) {
        Vector factor = splat(a[i][k]);
        UNROLLED for (int v = 0; v < TILE_VECTORS; v++) tile->sums[i][v] += factor * weights[v];
      }
    }
  }
}

/* Each plane of the result has its own of x. */
SPECIALISED void sumOwnWindows(Tile *tile, const Job *job, const Place *at, int rows) {
  const real *b = job->weights + at->panel * job->depth * PANEL;
  for (int64_t tap = 0; tap < job->runCount; tap++, b += PANEL)
    UNROLLED for (int i = 0; i < rows; i++) {
      const real *a = at->x + job->runs[tap] + at->windows[i];
      UNROLLED for (int v = 0; v < TILE_VECTORS; v++) tile->sums[i][v] +=
          load(a + v * LANES) * load(b + v * LANES);
    }
}

static void finishRaggedTile(const Job *job, const Place *at, const real *sums) {
  bool relu = job->activation.row == TH_ROW_relu;
  for (int64_t i = 0; i < at->rows; i++)
    for (int64_t j = 0, k = (at->row + i) * job->channels + at->channel; j < at->width; j++, k++) {
      real sum = sums[i * PANEL + j] + (job->residual ? job->residual[k] : 0);
      job->out[k] = relu && sum <= 0 ? 0 : sum;
    }
}

SPECIALISED void computeRows(const Job *job, const Place *at, int rows) {
  const int64_t step = job->channels, first = at->row * step + at->channel;
  real *out = job->out + first;
  const real *residual = job->residual ? job->residual + first : NULL;
  Tile tile;
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
    UNROLLED for (int v = 0; v < TILE_VECTORS; v++) tile.sums[i][v] =
        load(job->bias + at->panel * PANEL + v * LANES);
    __builtin_prefetch(out + i * step + PANEL, 1);
    if (residual) __builtin_prefetch(residual + i * step + PANEL);
  }
  if (job->depthwise)
    sumOwnWindows(&tile, job, at, rows);
  else
    sumWindows(&tile, job, at, rows);
  if (at->width < PANEL || at->rows < rows) {
    real sums[TILE_ROWS * PANEL];
    storeTile(sums, PANEL, &tile);
    finishRaggedTile(job, at, sums);
    return;
  }
  bool relu = job->activation.row == TH_ROW_relu;
  UNROLLED for (int i = 0; i < rows; i++) {
    UNROLLED for (int v = 0; v < TILE_VECTORS; v++) {
      Vector sum = tile.sums[i][v];
      if (residual) sum += load(residual + i * step + v * LANES);
      store(out + i * step + v * LANES, relu ? rectified(sum) : sum);
    }
  }
}

static void computeTile(const Job *job, const Place *at) {
  WITH_TILE_ROWS(rows, at->rows, computeRows(job, at, rows));
}

/* ---- Blocks ---- */

static int64_t channelOf(const Job *job, int64_t panel) {
  return panel / job->panels * job->outputs + panel % job->panels * PANEL;
}

/* Applies any activation but a ReLU to what a row of tiles has just written. */
static void activate(const Job *job, const Place *at, Range panels) {
  const THActivation *f = &job->activation;
  if (f->row == TH_NO_ROW || f->row == TH_ROW_relu) return;
  int64_t first = channelOf(job, panels.first);
  int64_t width = channelOf(job, panels.first + panels.count) - first;
  int64_t together = width == job->channels ? at->rows : 1;
  for (int64_t i = 0; i < at->rows; i += together) {
    char *run = (char *)(job->out + (at->row + i) * job->channels + first);
    TYPED(rowLoops)[f->row]((char *[]){run, run, NULL, NULL}, together * width, f->a, f->b);
  }
}

static void computeBlock(const Job *job, Range tiles, Range panels) {
  int64_t next = panels.first + panels.count;
  Place at;
  at.ahead = (const char *)(job->weights + next * job->depth * PANEL);
  at.pace = next < job->allPanels ? TH_ceilDiv(PANEL * sizeof(real), tiles.count) : 0;
  const int64_t firstGroup = panels.first / job->panels, firstOwn = panels.first % job->panels;
  for (int64_t tile = tiles.first; tile < tiles.first + tiles.count; tile++) {
    at.row = tile * job->rows / job->tiles;
    at.rows = (tile + 1) * job->rows / job->tiles - at.row;
    TYPED(listOffsets)(at.windows, &job->windows, at.row, at.rows);
    for (int64_t i = at.rows; i < TILE_ROWS; i++) at.windows[i] = at.windows[0];
    int64_t group = firstGroup, own = firstOwn;
    for (at.panel = panels.first; at.panel < next; at.panel++) {
      at.channel = group * job->outputs + own * PANEL;
      at.width = TH_min(PANEL, job->outputs - own * PANEL);
      at.x = job->x + (job->depthwise ? at.channel : group * job->inputs);
      computeTile(job, &at);
      at.ahead += at.pace * job->depth;
      if (++own == job->panels) own = 0, group++;
    }
    activate(job, &at, panels);
  }
}

static void computeShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  Range block, tiles = {0, job->tiles}, panels = {0, job->allPanels};
  *(job->shareTiles ? &tiles : &panels) = (Range){begin, end - begin};
  FOR_BLOCKS(block, panels, TH_max(BLOCK_WEIGHTS / (job->depth * PANEL), 1), 1) {
    computeBlock(job, tiles, block);
  }
}

/* ---- Planning ---- */

/* Cuts a window of x into runs, as long as they can be. */
static void listRuns(Job *job, THScratch *scratch, const THTensor *x, const THShape *weight,
                     const THConvolution *how) {
  Axis taps = {0};
  extendAxis(&taps, 1, 0);
  for (int d = 2; d < x->dim; d++)
    extendAxis(&taps, weight->size[d], x->stride[d] * how->dilation[d - 2]);
  job->runLength = job->inputs;
  while (!job->depthwise && taps.dims > 1 && taps.stride[taps.dims - 1] == job->runLength)
    job->runLength *= taps.size[--taps.dims];
  job->runCount = TYPED(axisLength)(&taps);
  int64_t *runs = THScratch_array(scratch, job->runCount, sizeof *runs);
  if (runs) TYPED(listOffsets)(runs, &taps, 0, job->runCount);
  job->runs = runs;
}

static const real *biasByPanels(const Job *job, THScratch *scratch, const THTensor *bias) {
  if (bias && bias->stride[0] == 1 && job->outputs % PANEL == 0) return realData(bias);
  real *padded = THScratch_array(scratch, job->allPanels * PANEL, sizeof(real));
  if (padded) memset(padded, 0, job->allPanels * PANEL * sizeof(real));
  for (int64_t c = 0; padded && bias && c < job->channels; c++)
    padded[c / job->outputs * job->panels * PANEL + c % job->outputs] =
        realData(bias)[c * bias->stride[0]];
  return padded;
}

/* out and the residual are channels-last. */
static void convolve(THScratch *scratch, const THTensor *out, const THTensor *x,
                     const THTensor *packed, const THShape *weight, const THConvolution *how,
                     const THEpilogue *epilogue) {
  int64_t groups = packedGroups(weight, how);
  Job job = {.weights = realData(packed),
             .residual = epilogue->residual ? realData(epilogue->residual) : NULL,
             .out = realData(out),
             .activation = epilogue->activation,
             .depthwise = groups != how->groups,
             .rows = TH_count(out) / out->size[1],
             .channels = out->size[1],
             .inputs = weight->size[1],
             .outputs = out->size[1] / groups,
             .depth = TH_product(weight, 1, weight->dim)};
  job.tiles = TH_ceilDiv(job.rows, TILE_ROWS);
  job.panels = TH_ceilDiv(job.outputs, PANEL);
  job.allPanels = groups * job.panels;
  x = TYPED(paddedChannelsLast)(scratch, x, how->padding,
                                job.depthwise ? job.panels * PANEL - job.outputs : 0);
  if (!x) return;
  job.x = realData(x);
  job.windows = positions(x, out, how->stride);
  job.bias = biasByPanels(&job, scratch, epilogue->bias);
  listRuns(&job, scratch, x, weight, how);
  if (TH_failed()) return;
  /* Every thread reads all of the operand that is not shared out, so that is the smaller. */
  job.shareTiles = job.depthwise || job.rows >= job.channels;
  int threads = THCpu_threadsFor(job.tiles * job.allPanels, TILE_ROWS * (job.depth + 8));
  THCpu_deal(threads, job.shareTiles ? job.tiles : job.allPanels,
             job.shareTiles ? 32 : job.allPanels, computeShare, &job);
}

/* Many results gain more from Winograd's algorithm than from the packing, which this undoes. */
static void convolveUnpacked(THScratch *scratch, const THTensor *out, const THTensor *x,
                             const THTensor *packed, const THShape *shape, const THConvolution *how,
                             const THEpilogue *epilogue) {
  int64_t panels = TH_ceilDiv(shape->size[0], PANEL), planes = shape->size[1],
          taps = TH_product(shape, 2, shape->dim);
  THTensor from = *packed;
  from.shape = *TH_SHAPE(planes, taps, panels, PANEL);
  memcpy(from.stride, (int64_t[]){PANEL, planes * PANEL, taps * planes * PANEL, 1},
         4 * sizeof(int64_t));
  THTensor *weight = THScratch_tensor(scratch, &from);
  const real *bias = realsOf(scratch, epilogue->bias);
  if (TH_failed()) return;
  const THKernels *kernels = TH_kernels(out);
  kernels->copy(weight, &from);
  weight->shape = *shape;
  weight->stride[0] = 1;
  for (int64_t d = shape->dim - 1, step = panels * PANEL; d > 0; step *= shape->size[d--])
    weight->stride[d] = step;
  if (!TYPED(convolveLines)(FOR_RESULT, out, x, weight, bias, how, false)) return;
  const THActivation *f = &epilogue->activation;
  THTensor *operands[] = {(THTensor *)out, (THTensor *)epilogue->residual, NULL};
  if (epilogue->residual) kernels->pointwise(TH_ROW_add, out, operands, 0, 0);
  operands[1] = NULL;
  if (f->row != TH_NO_ROW) kernels->pointwise(f->row, out, operands, f->a, f->b);
}

bool TYPED(packedConvolution)(const THTensor *out, const THTensor *x, const THTensor *packed,
                              const THShape *weight, const THConvolution *how,
                              const THEpilogue *epilogue) {
  if (TYPED(suitsWinograd)(out, weight, how) && TYPED(isEvenWeight)(packed))
    return TYPED(packedWinograd)(out, x, realData(packed), (int)weight->size[2], how->padding,
                                 epilogue);
  THScratch scratch = {0};
  if (TYPED(suitsLines)(out, weight, how) && TYPED(isEvenWeight)(packed)) {
    convolveUnpacked(&scratch, out, x, packed, weight, how, epilogue);
    return THScratch_free(&scratch);
  }
  THTensor model = {0};
  TH_declareChannelsLast(&model, out->dtype, &out->shape);
  const THTensor *result = TH_sameLayout(out, &model) ? out : THScratch_like(&scratch, &model);
  THEpilogue ready = *epilogue;
  ready.residual = THScratch_laidOutLike(&scratch, epilogue->residual, &model);
  if (!TH_failed()) convolve(&scratch, result, x, packed, weight, how, &ready);
  if (!TH_failed() && result != out) TH_kernels(out)->copy(out, result);
  return THScratch_free(&scratch);
}
