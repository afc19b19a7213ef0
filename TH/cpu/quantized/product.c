/* x weight' in integers. The rows of x are rounded once, and then meet the weight where it lies: a
 * *strip* of rows and a few vectors of outputs at a time, whose sums stay in registers. Each
 * block's dot products are exact, and are scaled and added up in float. */
#include "cpu/floating/runs.h"
#include "cpu/isa.h"
#include "cpu/parallel.h"
#include "cpu/quantized/dots.h"
#include "cpu/quantized/mixing.h"

enum {
  STRIP = VECTOR_REGISTERS == 32 ? 6 : 4, /* rows of x */
  VECTORS = 2,
  OUTPUTS = VECTORS * LANES,
  FEWEST_ROWS = 48,       /* for which it pays that a thread reads the whole weight */
  BAND_BYTES = 384 << 10, /* of rounded rows, which stay in the cache while the weight passes */
};

/* One block of a row of x. Those of a strip lie side by side. */
typedef struct Block {
  int8_t steps[TH_BLOCK];
  float size;     /* of a step */
  int32_t offset; /* what cancels that of the levels, if they have one */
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
  int64_t room;        /* in rows, for a band */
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

/* Rounds up to LANES blocks, which go `step` apart. What is found for each is one lane of a vector,
 * so that none waits for a reduction of its own. */
SPECIALISED void roundBlocks(Block *blocks, int64_t step, const float *x, int64_t count, int bits) {
  Vector values[LANES][PARTS], each[LANES] = {0}, largest = {0}, sums = {0};
  for (int64_t b = 0; b < count; b++) {
    loadBlock(values[b], x + b * TH_BLOCK, bits, 1);
    UNROLLED for (int p = 0; p < PARTS; p++) each[b] = larger(each[b], magnitudes(values[b][p]));
  }
  transposeSquare(each);
  UNROLLED for (int i = 0; i < LANES; i++) largest = larger(largest, each[i]);
  Vector sizes = TH_STEP_SIZE(largest);
  Vector inverses = blend(largest > TH_LEAST_ROUNDED, (float)TH_LARGEST_STEP / largest, splat(0));
  for (int64_t b = 0; b < count; b++) {
    int32_t steps[TH_BLOCK];
    each[b] = splat(0);
    UNROLLED for (int64_t p = 0; p < PARTS; p++) {
      Vector shifted = values[b][p] * inverses[b] + 0x1.8p23f; /* its last bits are the integer */
      memcpy(steps + p * LANES, &shifted, sizeof shifted);
      each[b] += shifted - 0x1.8p23f;
    }
    for (int j = 0; j < TH_BLOCK; j++) blocks[b * step].steps[j] = (int8_t)steps[j];
    blocks[b * step].size = sizes[b];
  }
  transposeSquare(each);
  UNROLLED for (int i = 0; i < LANES; i++) sums += each[i];
  Mask offsets = -offsetOf(bits, true) * __builtin_convertvector(sums, Mask);
  for (int64_t b = 0; b < count; b++) blocks[b * step].offset = offsets[b];
}

static int64_t rowsInStrip(const Job *job, int64_t first) {
  return TH_min(STRIP, job->rows - first);
}

/* Items are the rows of the band. */
static void roundShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  const THTensor *x = job->x;
  enum { RUN = LANES * TH_BLOCK };
  const bool isPlain = x->dtype == TH_FLOAT && x->stride[1] == 1;
  for (int64_t row = begin; row < end; row++) {
    int64_t first = row / STRIP * STRIP, step = rowsInStrip(job, first);
    Block *block = job->rounded + first * job->blocks + row - first;
    Elements from = skip(elementsOf(x), (job->first + row) * x->stride[0]);
    for (int64_t j = 0; j < x->size[1]; j += RUN, block += LANES * step) {
      int64_t length = TH_min(RUN, x->size[1] - j), count = TH_ceilDiv(length, TH_BLOCK);
      float spare[RUN];
      const float *values = isPlain && length % TH_BLOCK == 0 ? realsIn(from) + j : spare;
      if (values == spare) {
        memset(spare + (count - 1) * TH_BLOCK, 0, TH_BLOCK * sizeof *spare);
        TYPED(loadRun)(spare, skip(from, j * x->stride[1]), x->stride[1], length);
      }
      job->bits == 8 ? roundBlocks(block, step, values, count, 8)
                     : roundBlocks(block, step, values, count, 4);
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
      __builtin_prefetch(next, 0, 3);
    Mask dots[STRIP][VECTORS];
    UNROLLED for (int i = 0; i < rows * VECTORS; i++) dots[i / VECTORS][i % VECTORS] =
        (offsetOf(bits, vnni) ? x[i / VECTORS].offset : 0) + (Mask){0};
    UNROLLED for (int column = 0; column < TH_BLOCK / quadsAtOnce(bits, vnni); column += 4) {
      UNROLLED for (int v = 0; v < VECTORS; v++) {
        const uint8_t *tile = streams[v].codes + b * TH_tileBytes(bits);
        Bytes levels[] = {loadLevels(tile, column, bits, vnni),
                          loadLevels(tile, (column + TH_BLOCK / 2) % TH_BLOCK, bits, vnni)};
        UNROLLED for (int i = 0; i < rows; i++) dots[i][v] =
            addDots(dots[i][v], levels, x[i].steps + column, bits, vnni);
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
    __builtin_prefetch((const char *)start + at, 0, 3);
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

static int64_t groupsOf(const Job *job) { return TH_ceilDiv(job->outputs, OUTPUTS); }

/* Items are strips of all the rows, which a thread takes through both steps by itself. */
static void bandsShare(void *context, int64_t begin, int64_t end, int thread) {
  Job job = *(const Job *)context;
  int64_t last = TH_min(end * STRIP, job.x->size[0]);
  int64_t band = TH_ceilDiv(end - begin, TH_ceilDiv(end - begin, job.room / STRIP)) * STRIP;
  job.rounded += thread * job.room * job.blocks;
  for (job.first = begin * STRIP; job.first < last; job.first += band) {
    job.rows = TH_min(band, last - job.first);
    roundShare(&job, 0, job.rows, 0);
    multiplyShare(&job, 0, groupsOf(&job), 0);
  }
}

/* With too few rows for that, the threads share the weight, so that it is read only once. */
static void shareWeight(Job *job) {
  for (; job->first < job->x->size[0]; job->first += job->room) {
    job->rows = TH_min(job->room, job->x->size[0] - job->first);
    THCpu_parallel(job->rows, job->blocks * 16, roundShare, job);
    THCpu_parallel(groupsOf(job), (job->rows + 16) * job->blocks * 8, multiplyShare, job);
  }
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
  int64_t strips = TH_ceilDiv(x->size[0], STRIP);
  int threads = THCpu_threadsFor(strips, job.blocks * job.outputs);
  bool sharesRows = x->size[0] >= (int64_t)FEWEST_ROWS * threads;
  job.room = TH_min(strips, TH_ceilDiv(BAND_BYTES, STRIP * job.blocks * sizeof(Block))) * STRIP;
  job.rounded =
      THScratch_array(&scratch, (sharesRows ? threads : 1) * job.room * job.blocks, sizeof(Block));
  if (!TH_failed() && sharesRows)
    THCpu_deal(threads, strips, FEWEST_ROWS / STRIP, bandsShare, &job);
  if (!TH_failed() && !sharesRows) shareWeight(&job);
  return THScratch_free(&scratch);
}
