/* Weights to codes and back. A vector runs across the rows of a tile, so that the search for their
 * scales never has to add up its lanes. */
#include "core/backend.h"
#include "cpu/parallel.h"
#include "cpu/quantized/mixing.h"

static const float LEVELS[] = {TH_LEVELS};

/* The scales to try, each as the level at which it puts the largest weight. Those for 8 bits are
 * all about as good on average, and one of them is lucky. */
static const float REACHES_4[] = {-28.8f, -29.4f, -30, -30.7f, -31.4f, -32, -32.6f, -33.3f,
                                  -34,    25.4f,  26,  26.6f,  27.2f,  28,  29,     30};
static const float REACHES_8[] = {-128,    -127.3f, -126.6f, -125.9f,
                                  -125.2f, -124.5f, -123.8f, -123.1f};

SPECIALISED Vector asBFloat16(Vector v) {
  return widenVector(TH_BFLOAT16, narrowVector(TH_BFLOAT16, v));
}

SPECIALISED Vector nearestLevel(Vector v, int bits) {
  if (bits == 8) {
    v = blend(v > -128, v, splat(-128));
    return (blend(v < 127, v, splat(127)) + 0x1.8p23f) - 0x1.8p23f;
  }
  Vector level = splat(LEVELS[0]);
#pragma GCC unroll 15
  for (int i = 1; i < 16; i++)
    level = blend(v > (LEVELS[i - 1] + LEVELS[i]) / 2, splat(LEVELS[i]), level);
  return level;
}

SPECIALISED Mask codeOf(Vector level, int bits) {
  if (bits == 8) return __builtin_convertvector(level, Mask) + 128;
  Mask code = {0};
  for (int i = 1; i < 16; i++) code -= level >= LEVELS[i];
  return code;
}

/* Each row's weight of the largest magnitude. As integers, NaNs are the largest of all. */
SPECIALISED Vector extremesOf(const Vector *block) {
  Vector extreme = {0};
  for (int j = 0; j < TH_BLOCK; j++)
    extreme = blend((Mask)magnitudes(block[j]) > (Mask)magnitudes(extreme), block[j], extreme);
  return extreme;
}

/* For a block that has been divided by `extreme`, so that no square leaves the range of floats. */
SPECIALISED Vector bestScale(const Vector *block, Vector extreme, int bits) {
  const float *reaches = bits == 8 ? REACHES_8 : REACHES_4;
  int count = (bits == 8 ? sizeof REACHES_8 : sizeof REACHES_4) / sizeof *reaches;
  Vector best = 0 * extreme, least = splat(__builtin_inff());
  for (int i = 0; i < count; i++) {
    Vector scale = asBFloat16(extreme / reaches[i]), error = {0};
    Vector step = scale / extreme, inverse = 1 / step;
    for (int j = 0; j < TH_BLOCK; j++) {
      Vector miss = block[j] - step * nearestLevel(block[j] * inverse, bits);
      error += miss * miss;
    }
    best = blend(error < least, scale, best);
    least = blend(error < least, error, least);
  }
  return best;
}

/* Does LANES rows of a tile, whose codes and scales begin at these addresses. */
SPECIALISED void quantizeRows(uint8_t *codes, uint16_t *scales, Vector *block, int bits) {
  Vector extreme = extremesOf(block);
  for (int j = 0; j < TH_BLOCK; j++) block[j] /= extreme;
  Vector scale = bestScale(block, extreme, bits), inverse = extreme / scale;
  *(NarrowVector *)scales = narrowVector(TH_BFLOAT16, scale);
  Bits lines[TH_BLOCK / 4] = {0};
  for (int j = 0; j < TH_BLOCK; j++) {
    int place = TH_placeInTile(bits, 0, j), nibble = bits == 4 && j >= TH_BLOCK / 2;
    Bits code = (Bits)codeOf(nearestLevel(block[j] * inverse, bits), bits);
    lines[place / TH_TILE_LINE] |= code << (place % TH_TILE_LINE * 8 + nibble * 4);
  }
  for (int64_t line = 0; line < bits; line++)
    memcpy(codes + line * TH_TILE_LINE, &lines[line], sizeof *lines);
}

typedef struct Job {
  const THQuantized *matrix;
  const THTensor *values, *chosen;
} Job;

/* Beyond the edges of the matrix there are zeros. */
static void readBlock(Vector *block, const THTensor *x, int64_t row, int64_t column, int bits) {
  for (int64_t i = 0; i < LANES; i++) {
    float values[TH_BLOCK] = {0};
    Vector mixed[PARTS];
    if (row + i < x->size[0]) {
      Elements from = skip(elementsOf(x), (row + i) * x->stride[0] + column * x->stride[1]);
      TYPED(loadRun)(values, from, x->stride[1], TH_min(TH_BLOCK, x->size[1] - column));
    }
    loadBlock(mixed, values, bits, 1.0f / TH_BLOCK);
    for (int64_t part = 0; part < PARTS; part++) block[part * LANES + i] = mixed[part];
  }
  for (int j = 0; j < TH_BLOCK; j += LANES) transposeSquare(block + j);
}

/* Items are tiles. */
static void quantizeShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  const THQuantized *out = job->matrix;
  const int64_t blocks = out->codes->size[1];
  for (int64_t tile = begin; tile < end; tile++)
    for (int64_t row = 0; row < TH_PANEL; row += LANES) {
      Vector block[TH_BLOCK];
      readBlock(block, job->values, tile / blocks * TH_PANEL + row, tile % blocks * TH_BLOCK,
                out->bits);
      uint8_t *codes = (uint8_t *)TH_bytes(out->codes) + tile * TH_tileBytes(out->bits) + row * 4;
      uint16_t *scales = (uint16_t *)TH_bytes(out->scales) + tile * TH_PANEL + row;
      if (out->bits == 8)
        quantizeRows(codes, scales, block, 8);
      else
        quantizeRows(codes, scales, block, 4);
    }
}

bool TYPED(quantize)(const THQuantized *out, const THTensor *weight) {
  THCpu_parallel(TH_count(out->scales) / TH_PANEL, THCPU_GRAIN, quantizeShare, &(Job){out, weight});
  return true;
}

static int64_t rowFor(const THTensor *chosen, int64_t i) {
  return chosen ? ((const int64_t *)TH_bytes(chosen))[i * chosen->stride[0]] - TH_INDEX_BASE : i;
}

SPECIALISED void dequantizeRow(float *out, const THQuantized *weight, int64_t row, int bits) {
  int64_t tile = row / TH_PANEL * weight->codes->size[1];
  for (int64_t first = 0; first < weight->columns; first += TH_BLOCK, tile++) {
    const uint8_t *codes = (uint8_t *)TH_bytes(weight->codes) + tile * TH_tileBytes(bits);
    float scale = valueAt(elementsOf(weight->scales), tile * TH_PANEL + row % TH_PANEL);
    float levels[TH_BLOCK];
    Vector block[PARTS];
#pragma GCC unroll 32
    for (int j = 0; j < TH_BLOCK; j++)
      levels[j] = (float)TH_levelAt(codes, bits, (int)(row % TH_PANEL), j);
    memcpy(block, levels, sizeof block);
    if (TH_isMixed(bits)) hadamard(block), flipSigns(block);
    for (int64_t at = first, part = 0; part < PARTS && at < weight->columns; part++, at += LANES)
      storePart(out + at, scale * block[part], TH_min(LANES, weight->columns - at));
  }
}

/* Items are rows of the result. */
static void dequantizeShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  for (int64_t i = begin; i < end; i++) {
    float *out = realData(job->values) + i * job->matrix->columns;
    if (job->matrix->bits == 8)
      dequantizeRow(out, job->matrix, rowFor(job->chosen, i), 8);
    else
      dequantizeRow(out, job->matrix, rowFor(job->chosen, i), 4);
  }
}

bool TYPED(dequantize)(const THTensor *out, const THQuantized *weight, const THTensor *chosen) {
  for (int64_t i = 0; chosen && i < chosen->size[0]; i++)
    if ((uint64_t)rowFor(chosen, i) >= (uint64_t)weight->rows)
      return TH_fail("index %" PRId64 " is out of range for %" PRId64 " rows",
                     rowFor(chosen, i) + TH_INDEX_BASE, weight->rows);
  THCpu_parallel(out->size[0], weight->columns, dequantizeShare, &(Job){weight, out, chosen});
  return true;
}
