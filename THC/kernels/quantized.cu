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

  INLINE float at(int64_t row, int64_t column) const {
    int64_t tile = row / TH_PANEL * blocks + column / TH_BLOCK;
    int level = TH_levelAt(codes + tile * TH_tileBytes(bits), bits, (int)(row % TH_PANEL),
                           (int)(column % TH_BLOCK));
    return scales[tile * TH_PANEL + row % TH_PANEL] * (float)level;
  }
};

/* In place, on a contiguous matrix of floats. A thread takes a block. */
void roundToSteps(const Work &work, const THTensor &x) {
  float *data = dataOf<float>(&x);
  int64_t columns = x.size[1], blocks = TH_ceilDiv(columns, TH_BLOCK);
  forEach(work, x.size[0] * blocks, [=] __device__(int64_t i) {
    int64_t first = i % blocks * TH_BLOCK, count = lesser<int64_t>(TH_BLOCK, columns - first);
    float *block = data + i / blocks * columns + first, largest = 0;
    for (int j = 0; j < count; j++)
      if (fabsf(block[j]) > largest || isnan(block[j])) largest = fabsf(block[j]);
    THStep step = TH_stepFor(largest);
    for (int j = 0; j < count; j++) block[j] = rintf(block[j] * step.inverse) * step.size;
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

THTensor asBatch(const THTensor &x) { return reshaped(x, shapeOf({1, x.size[0], x.size[1]})); }

} // namespace

bool dequantize(const THTensor *out, const THQuantized *weight, const THTensor *chosen) {
  Work work(out->device);
  Matrix matrix = Matrix::of(weight);
  float *to = dataOf<float>(out);
  const int64_t *picks = dataOf<int64_t>(chosen);
  int64_t step = chosen ? chosen->stride[0] : 0, rows = weight->rows, columns = weight->columns;
  Fault *fault = faultOf(work.device);
  forEach(work, TH_count(out), [=] __device__(int64_t i) {
    int64_t row = picks ? picks[i / columns * step] - TH_INDEX_BASE : i / columns;
    bool isInside = (uint64_t)row < (uint64_t)rows;
    if (!isInside) report(fault, Fault::INDEX, (double)(row + TH_INDEX_BASE), rows, 0);
    to[i] = isInside ? matrix.at(row, i % columns) : 0;
  });
  return work.finish();
}

bool quantizedLinear(const THTensor *out, const THTensor *x, const THQuantized *weight,
                     const THTensor *bias) {
  Work work(out->device);
  bool isFew = x->size[0] <= FEW;
  THTensor rounded = work.tensor(TH_FLOAT, x->shape);
  THTensor sums = out->dtype == TH_FLOAT ? *out : work.tensor(TH_FLOAT, out->shape);
  THTensor whole = work.tensor(TH_FLOAT, shapeOf({isFew ? 1 : weight->rows, weight->columns}));
  THTensor added = bias ? work.computed(*bias) : THTensor{};
  if (TH_failed()) return false;
  copy(&rounded, x);
  roundToSteps(work, rounded);
  if (isFew) {
    multiplyFew(work, sums, rounded, Matrix::of(weight), bias ? dataOf<float>(&added) : nullptr);
  } else if (dequantize(&whole, weight, nullptr)) {
    THTensor result = asBatch(sums), a = asBatch(rounded), b = transposed(asBatch(whole), 1, 2);
    gemm(&result, &a, &b, bias ? &added : nullptr, 1, bias ? 1 : 0);
  }
  if (out->dtype != TH_FLOAT && !TH_failed()) copy(out, &sums);
  return work.finish();
}

} // namespace thc
