/* x weight' in integers. The rows of x are rounded once, and then meet the weight where it lies: a
 * *strip* of rows and a few vectors of outputs at a time, whose sums stay in registers. Each
 * block's dot products are exact, and are scaled and added up in float. */
#include "cpu/floating/runs.h"
#include "cpu/isa.h"
#include "cpu/parallel.h"
#include "cpu/quantized/dots.h"
#include "cpu/quantized/mixing.h"

enum {
  STRIP = VECTOR_REGISTERS == 32 ? 6 : 3, /* rows of x */
  VECTORS = 2,
  OUTPUTS = VECTORS * LANES,
  BAND_BYTES = 384 << 10, /* of rounded rows, which stay in the cache while the weight passes */
  AHEAD = 3072            /* bytes of the weight that are on their way from memory */
};

/* One block of a row of x. Those of a strip lie side by side. */
typedef struct Block {
  int8_t steps[TH_BLOCK];
  float size;     /* of a step */
  int32_t offset; /* what cancels the offset of unsigned levels */
} Block;

typedef struct Job {
  const THTensor *x;
  Elements out;
  const uint8_t *codes;
  const uint16_t *scales;
  const float *bias;
  int64_t outputs, blocks;
  int bits;
  Block *rounded;
  int64_t first, rows; /* of the band */
} Job;

/* ---- Rounding ---- */

/* Of two magnitudes. As integers, NaNs are the largest of all. */
SPECIALISED Vector larger(Vector a, Vector b) {
#ifdef INTRINSIC
  return (Vector)INTRINSIC(max_epi32)((Register)a, (Register)b);
#else
  return blend((Mask)a > (Mask)b, a, b);
#endif
}

SPECIALISED void roundBlock(Block *block, const float *x, int bits) {
  typedef int8_t Steps __attribute__((vector_size(LANES), aligned(1), may_alias));
  Vector values[PARTS], largest = {0}, sum = {0};
  loadBlock(values, x, bits, 1);
  UNROLLED for (int part = 0; part < PARTS; part++) largest =
      larger(largest, magnitudes(values[part]));
  UNROLLED for (int level = 0; level < __builtin_ctz(LANES); level++) largest =
      larger(largest, partnersOf(largest, 1 << level));
  THStep step = TH_stepFor(largest[0]);
  UNROLLED for (int64_t part = 0; part < PARTS; part++) {
    Vector shifted = values[part] * step.inverse + 0x1.8p23f; /* whose last bits are the integer */
    *(Steps *)(block->steps + part * LANES) = __builtin_convertvector((Mask)shifted, Steps);
    sum += shifted - 0x1.8p23f;
  }
  block->size = step.size;
  block->offset = VECTOR_BYTES == 64 && step.inverse > 0 ? -128 * (int32_t)sumOfLanes(sum) : 0;
}

static int64_t rowsInStrip(const Job *job, int64_t first) {
  return TH_min(STRIP, job->rows - first);
}

/* Items are the rows of the band. */
static void roundShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  const THTensor *x = job->x;
  const bool isPlain = x->dtype == TH_FLOAT && x->stride[1] == 1;
  for (int64_t row = begin; row < end; row++) {
    int64_t first = row / STRIP * STRIP, step = rowsInStrip(job, first);
    Block *block = job->rounded + first * job->blocks + row - first;
    Elements from = skip(elementsOf(x), (job->first + row) * x->stride[0]);
    for (int64_t j = 0; j < x->size[1]; j += TH_BLOCK, block += step) {
      if (isPlain && j + TH_BLOCK <= x->size[1]) {
        roundBlock(block, realsIn(from) + j, job->bits);
        continue;
      }
      float values[TH_BLOCK] = {0};
      int64_t count = TH_min(TH_BLOCK, x->size[1] - j);
      TYPED(loadRun)(values, skip(from, j * x->stride[1]), x->stride[1], count);
      roundBlock(block, values, job->bits);
    }
  }
}

/* ---- Multiplying ---- */

/* LANES outputs: their part of the first tile of their panel. */
typedef struct Stream {
  const uint8_t *codes;
  const uint16_t *scales;
} Stream;

/* A vector that lies beyond the weight repeats the last, and is not stored. */
SPECIALISED Stream streamOf(const Job *job, int64_t output, int bits) {
  output = TH_min(output, (job->outputs - 1) / LANES * LANES);
  int64_t tile = output / TH_PANEL * job->blocks, row = output % TH_PANEL;
  return (Stream){job->codes + tile * TH_tileBytes(bits) + row * 4,
                  job->scales + tile * TH_PANEL + row};
}

/* Any strip: one that is narrow, or that ends with the last of the outputs. */
OUTLINED void storeAnyStrip(const Job *job, int64_t first, int64_t output, int rows, float *sums) {
  int64_t count = TH_min(OUTPUTS, job->outputs - output);
  for (int64_t i = 0; i < rows; i++, sums += OUTPUTS) {
    for (int64_t j = 0; job->bias && j < count; j++) sums[j] += job->bias[output + j];
    TYPED(storeRun)
    (skip(job->out, (job->first + first + i) * job->outputs + output), 1, sums, count);
  }
}

SPECIALISED void storeStrip(const Job *job, int64_t first, int64_t output, int rows,
                            Vector sums[STRIP][VECTORS]) {
  float spare[STRIP * OUTPUTS];
  bool isPlain = !isNarrow(job->out) && output + OUTPUTS <= job->outputs;
  float *to = isPlain ? realsIn(job->out) + (job->first + first) * job->outputs + output : spare;
  int64_t step = isPlain ? job->outputs : OUTPUTS;
  UNROLLED for (int64_t v = 0; v < VECTORS; v++) {
    Vector bias = isPlain && job->bias ? load(job->bias + output + v * LANES) : splat(0);
    UNROLLED for (int i = 0; i < rows; i++) store(to + i * step + v * LANES, sums[i][v] + bias);
  }
  if (!isPlain) storeAnyStrip(job, first, output, rows, spare);
}

/* Where a thread has got to in asking for the weight. The first strip would wait for memory, and
 * the others leave it idle, so each asks for a share of what is to come. */
typedef struct Fetcher {
  const uint8_t *next;
  int lines; /* for each block */
} Fetcher;

SPECIALISED void multiplyStrip(const Job *job, Fetcher *fetcher, int64_t first, int64_t output,
                               int rows, int bits, bool vnni) {
  const Block *x = job->rounded + first * job->blocks;
  const uint8_t *next = fetcher->next;
  Stream streams[VECTORS];
  UNROLLED for (int v = 0; v < VECTORS; v++) streams[v] = streamOf(job, output + v * LANES, bits);
  Vector sums[STRIP][VECTORS] = {0};
  for (int64_t b = 0; b < job->blocks; b++, x += rows) {
    for (int line = 0; line < fetcher->lines; line++, next += TH_TILE_LINE)
      __builtin_prefetch(next, 0, 0);
    Mask dots[STRIP][VECTORS];
    UNROLLED for (int i = 0; i < rows * VECTORS; i++) dots[i / VECTORS][i % VECTORS] =
        (vnni ? x[i / VECTORS].offset : 0) + (Mask){0};
    UNROLLED for (int quad = 0; quad < TH_BLOCK / 4; quad++) {
      UNROLLED for (int v = 0; v < VECTORS; v++) {
        Bytes levels = loadLevels(streams[v].codes + b * TH_tileBytes(bits), quad, bits, vnni);
        UNROLLED for (int i = 0; i < rows; i++) dots[i][v] =
            addDots(dots[i][v], levels, x[i].steps + 4L * quad, vnni);
      }
    }
    UNROLLED for (int v = 0; v < VECTORS; v++) {
      Vector scale =
          widenVector(TH_BFLOAT16, *(const NarrowVector *)(streams[v].scales + b * TH_PANEL));
      UNROLLED for (int i = 0; i < rows; i++) sums[i][v] +=
          __builtin_convertvector(dots[i][v], Vector) * (scale * x[i].size);
    }
  }
  fetcher->next = next;
  storeStrip(job, first, output, rows, sums);
}

SPECIALISED void fetchAll(const void *start, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += TH_TILE_LINE)
    __builtin_prefetch((const char *)start + at, 0, 0);
}

/* Items are groups of OUTPUTS outputs. */
SPECIALISED void multiplyGroups(const Job *job, int64_t begin, int64_t end, int bits, bool vnni) {
  const int64_t strips = TH_ceilDiv(job->rows, STRIP);
  const int64_t groupBytes = OUTPUTS * job->blocks * TH_BLOCK * bits / 8;
  Fetcher fetcher = {NULL, (int)TH_ceilDiv(groupBytes, strips * job->blocks * TH_TILE_LINE)};
  fetchAll(job->scales + begin * OUTPUTS * job->blocks, OUTPUTS * job->blocks * 2);
  for (int64_t group = begin; group < end; group++) {
    fetcher.next = job->codes + (group + 1) * groupBytes;
    fetchAll(job->scales + (group + 1) * OUTPUTS * job->blocks, OUTPUTS * job->blocks * 2);
    for (int64_t first = 0; first < job->rows; first += STRIP) {
      int64_t rows = rowsInStrip(job, first);
      UNROLLED for (int known = 1; known <= STRIP; known++) if (rows == known)
          multiplyStrip(job, &fetcher, first, group * OUTPUTS, known, bits, vnni);
    }
  }
}

static void multiplyShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  bool vnni = VECTOR_BYTES == 64 && THCpu_hasVnni();
  if (job->bits == 8)
    vnni ? multiplyGroups(job, begin, end, 8, true) : multiplyGroups(job, begin, end, 8, false);
  else
    vnni ? multiplyGroups(job, begin, end, 4, true) : multiplyGroups(job, begin, end, 4, false);
}

bool TYPED(quantizedLinear)(const THTensor *out, const THTensor *x, const THQuantized *weight,
                            const THTensor *bias) {
  THScratch scratch = {0};
  Job job = {x,
             elementsOf(out),
             (const uint8_t *)TH_bytes(weight->codes),
             (const uint16_t *)TH_bytes(weight->scales),
             realsOf(&scratch, bias),
             weight->rows,
             weight->codes->size[1],
             weight->bits};
  int64_t rows = x->size[0], bands = TH_ceilDiv(rows * job.blocks * sizeof(Block), BAND_BYTES);
  int64_t band = TH_ceilDiv(TH_ceilDiv(rows, bands), STRIP) * STRIP;
  job.rounded = THScratch_array(&scratch, TH_min(band, rows) * job.blocks, sizeof(Block));
  for (; job.first < rows && !TH_failed(); job.first += band) {
    job.rows = TH_min(band, rows - job.first);
    THCpu_parallel(job.rows, job.blocks * 16, roundShare, &job);
    THCpu_parallel(TH_ceilDiv(job.outputs, OUTPUTS), (job.rows + 16) * job.blocks * 8,
                   multiplyShare, &job);
  }
  return THScratch_free(&scratch);
}
