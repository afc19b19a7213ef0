/* Quantised weights, plainly: the rounded inputs and the levels are multiplied as floats. */
#include "kernels/elements.cuh"

namespace thc {
namespace {

#define SPECIALISED __host__ INLINE
#include "formulas/quantized.h"

/* With more rows of x than this, it pays to write the weight out for cuBLAS. */
constexpr int FEW = 8;

struct Matrix {
  const uint8_t *codes;
  Source<Narrow> scales;
  int64_t blocks;
  int bits;

  static Matrix of(const THQuantized *m) {
    return {dataOf<uint8_t>(m->codes), sourceOf<Narrow>(m->scales), m->codes->size[1], m->bits};
  }

  /* An element of a block, as it is stored. */
  INLINE float at(int64_t row, int64_t column) const {
    int64_t tile = row / TH_PANEL * blocks + column / TH_BLOCK;
    int level = TH_levelAt(codes + tile * TH_tileBytes(bits), bits, (int)(row % TH_PANEL),
                           (int)(column % TH_BLOCK));
    return scales[tile * TH_PANEL + row % TH_PANEL] * (float)level;
  }
};

INLINE void flipSigns(float *block) {
  for (int j = 0; j < TH_BLOCK; j++) block[j] = TH_IS_FLIPPED(j) ? -block[j] : block[j];
}

INLINE void hadamard(float *block) {
#pragma unroll
  for (int bit = 1; bit < TH_BLOCK; bit *= 2)
#pragma unroll
    for (int j = 0; j < TH_BLOCK; j++) {
      if (j & bit) continue;
      float low = block[j], high = block[j + bit];
      block[j] = low + high, block[j + bit] = low - high;
    }
}

/* Rounds the rows of x into rows of whole blocks. A thread takes a block. */
template <typename T>
void roundAs(const Work &work, const THTensor &rounded, const THTensor &x, int bits) {
  float *to = dataOf<float>(&rounded);
  Source<T> from = sourceOf<T>(&x);
  int64_t columns = x.size[1], blocks = rounded.size[1] / TH_BLOCK;
  int64_t rowStep = x.stride[0], step = x.stride[1];
  forEach(work, x.size[0] * blocks, [=] __device__(int64_t i) {
    float block[TH_BLOCK], largest = 0;
    for (int j = 0; j < TH_BLOCK; j++) {
      int64_t column = i % blocks * TH_BLOCK + j;
      block[j] = column < columns ? (float)from[i / blocks * rowStep + column * step] : 0;
    }
    if (TH_isMixed(bits)) flipSigns(block), hadamard(block);
    for (float value : block)
      if (fabsf(value) > largest || isnan(value)) largest = fabsf(value);
    float inverse = largest > TH_LEAST_ROUNDED ? TH_LARGEST_STEP / largest : 0;
    for (int j = 0; j < TH_BLOCK; j++)
      to[i * TH_BLOCK + j] =
          (fmaf(block[j], inverse, 0x1.8p23f) - 0x1.8p23f) * TH_STEP_SIZE(largest);
  });
}

void multiplyFew(const Work &work, const THTensor &out, const THTensor &x, Matrix weight,
                 const float *bias) {
  float *to = dataOf<float>(&out);
  const float *from = dataOf<float>(&x);
  int64_t outputs = out.size[1], columns = x.size[1];
  forEachRow(work, TH_count(&out), columns, [=] __device__(int64_t i) {
    float sum = 0;
    for (int64_t j = threadIdx.x; j < columns; j += blockDim.x)
      sum += from[i / outputs * columns + j] * weight.at(i % outputs, j);
    sum = acrossBlock(sum, Plus());
    if (threadIdx.x == 0) to[i] = bias ? sum + bias[i % outputs] : sum;
  });
}

void writeOut(const Work &work, const THTensor &whole, Matrix weight) {
  float *to = dataOf<float>(&whole);
  int64_t columns = whole.size[1];
  forEach(work, TH_count(&whole),
          [=] __device__(int64_t i) { to[i] = weight.at(i / columns, i % columns); });
}

THTensor asBatch(const THTensor &x) { return reshaped(x, shapeOf({1, x.size[0], x.size[1]})); }

} // namespace

bool dequantize(const THTensor *out, const THQuantized *weight, const THTensor *chosen) {
  Work work(out->device);
  Matrix matrix = Matrix::of(weight);
  float *to = dataOf<float>(out);
  const int64_t *picks = dataOf<int64_t>(chosen);
  int64_t step = chosen ? chosen->stride[0] : 0, rows = weight->rows, columns = weight->columns;
  Fault *fault = faultOf(work.device);
  forEach(work, out->size[0] * matrix.blocks, [=] __device__(int64_t i) {
    int64_t place = i / matrix.blocks, first = i % matrix.blocks * TH_BLOCK;
    int64_t row = picks ? picks[place * step] - TH_INDEX_BASE : place;
    bool isInside = (uint64_t)row < (uint64_t)rows;
    if (!isInside) report(fault, Fault::INDEX, (double)(row + TH_INDEX_BASE), rows, 0);
    float block[TH_BLOCK];
    for (int j = 0; j < TH_BLOCK; j++) block[j] = isInside ? matrix.at(row, first + j) : 0;
    if (TH_isMixed(matrix.bits)) hadamard(block), flipSigns(block);
    for (int j = 0; j < TH_BLOCK && first + j < columns; j++)
      to[place * columns + first + j] = block[j];
  });
  return work.finish();
}

bool quantizedLinear(const THTensor *out, const THTensor *x, const THQuantized *weight,
                     const THTensor *bias) {
  Work work(out->device);
  bool isFew = x->size[0] <= FEW;
  Matrix matrix = Matrix::of(weight);
  THTensor rounded = work.tensor(TH_FLOAT, shapeOf({x->size[0], matrix.blocks * TH_BLOCK}));
  THTensor sums = out->dtype == TH_FLOAT ? *out : work.tensor(TH_FLOAT, out->shape);
  THTensor whole = work.tensor(TH_FLOAT, shapeOf({isFew ? 1 : weight->rows, rounded.size[1]}));
  THTensor added = bias ? work.computed(*bias) : THTensor{};
  if (TH_failed()) return false;
  FOR_FLOATING(x, roundAs)(work, rounded, *x, weight->bits);
  if (isFew) {
    multiplyFew(work, sums, rounded, matrix, bias ? dataOf<float>(&added) : nullptr);
  } else {
    writeOut(work, whole, matrix);
    THTensor result = asBatch(sums), a = asBatch(rounded), b = transposed(asBatch(whole), 1, 2);
    gemm(&result, &a, &b, bias ? &added : nullptr, 1, bias ? 1 : 0);
  }
  if (out->dtype != TH_FLOAT && !TH_failed()) copy(out, &sums);
  return work.finish();
}

} // namespace thc
