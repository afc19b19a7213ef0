/* Matrix products by cuBLAS. */
#include "libraries/cublas.h"

#include <utility>

#include "kernels/kernels.h"
#include "libraries/handles.h"

/* The emulation lowers it, to reach that path. */
#ifndef THC_LEAST_PADDED
#define THC_LEAST_PADDED 256
#endif

namespace thc {
namespace {

bool check(cublasStatus_t status, const char *action) {
  if (status == CUBLAS_STATUS_SUCCESS) return true;
  TH_setError(status == CUBLAS_STATUS_ALLOC_FAILED ? TH_OUT_OF_MEMORY : TH_INVALID,
              "cuBLAS could not %s: %s", action, cublasGetStatusString(status));
  return false;
}

/* By default cuBLAS may add up the parts of a 16-bit product in 16 bits. */
cublasHandle_t handleFor(THDevice device) {
  cublasHandle_t *slot = handleSlot<cublasHandle_t>(device), made;
  if (!slot || *slot) return slot ? *slot : nullptr;
  if (!check(cublasCreate(&made), "start")) return nullptr;
  if (check(cublasSetMathMode(made, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), "start"))
    return *slot = made;
  cublasDestroy(made);
  return nullptr;
}

Operand transposeOf(Work &work, THTensor x) {
  if (!rowPitch(x) && !rowPitch(transposed(x, 1, 2))) x = work.contiguous(x);
  if (rowPitch(x)) return {addressOf(&x), CUBLAS_OP_N, rowPitch(x), x.stride[0]};
  return {addressOf(&x), CUBLAS_OP_T, rowPitch(transposed(x, 1, 2)), x.stride[0]};
}

/* cuBLAS's own workspace would be allocated behind the cache's back, and cannot be captured. The
 * sizes are those that its manual recommends. */
Product productOf(Work &work, const THTensor &a, const THTensor &b) {
  size_t bytes = majorCapability(work.device) >= 9 ? 32 << 20 : 4 << 20;
  return {TH_failed() ? nullptr : handleFor(work.device),
          work.stream,
          work.array<char>((int64_t)bytes),
          bytes,
          a.dtype,
          transposeOf(work, b),
          transposeOf(work, a),
          a.size[2]};
}

/* out = alpha product + beta out, where out has a row pitch. */
void multiply(const Product &p, const THTensor &out, double alpha, double beta) {
  cudaDataType type = cudaTypeOf(p.dtype), outType = cudaTypeOf(out.dtype);
  if (TH_failed() || !check(cublasSetStream(p.handle, p.stream), "take a stream") ||
      !check(cublasSetWorkspace(p.handle, p.workspace, p.workspaceBytes), "take its workspace"))
    return;
  const Operand &left = p.left, &right = p.right;
  Scalar scale(p.dtype, alpha), kept(p.dtype, beta);
  check(out.size[0] == 1
            ? cublasGemmEx_64(p.handle, left.operation, right.operation, out.size[2], out.size[1],
                              p.depth, &scale, left.data, type, left.pitch, right.data, type,
                              right.pitch, &kept, addressOf(&out), outType, rowPitch(out),
                              computeTypeOf(p.dtype), CUBLAS_GEMM_DEFAULT)
            : cublasGemmStridedBatchedEx_64(
                  p.handle, left.operation, right.operation, out.size[2], out.size[1], p.depth,
                  &scale, left.data, type, left.pitch, left.step, right.data, type, right.pitch,
                  right.step, &kept, addressOf(&out), outType, rowPitch(out), out.stride[0],
                  out.size[0], computeTypeOf(p.dtype), CUBLAS_GEMM_DEFAULT),
        "multiply matrices");
}

/* Whether c is one row, repeated for each of out's. */
bool isBias(const THTensor &c, const THTensor &out) {
  for (int d = 0; d < c.dim - 1; d++)
    if (c.size[d] > 1 && c.stride[d] != 0) return false;
  return c.dim > 0 && c.size[c.dim - 1] == out.size[2] && TH_overlap(&c, &out) == TH_APART;
}

/* Returns whether the product has been computed with c as its bias. */
bool tryBias(const Product &p, const THTensor &out, const THTensor &c, double alpha) {
  if (!isBias(c, out)) return false;
  THTensor bias = c;
  bias.shape = shapeOf({out.size[2]});
  bias.stride[0] = c.stride[c.dim - 1];
  return tryEpilogue(p, out, alpha, {&bias, nullptr, NO_EPILOGUE.activation});
}

void multiplyAsGiven(Work &work, const THTensor &out, const THTensor &a, const THTensor &b,
                     const THTensor *c, double alpha, double beta) {
  bool direct = rowPitch(out) > 0;
  THTensor result = direct ? out : work.tensor(out.dtype, out.shape);
  Product product = productOf(work, a, b);
  if (TH_failed()) return;
  if (!c || beta != 1 || !tryBias(product, result, *c, alpha)) {
    if (c && TH_overlap(c, &result) != TH_COINCIDENT) copy(&result, c);
    multiply(product, result, alpha, c ? beta : 0);
  }
  if (!direct) copy(&out, &result);
}

/* ---- The tensor cores are six times as fast if all rows are whole multiples of 16 bytes, as those
 * of 50,257 words are not. In a large product that repays copies with padding. ---- */

bool isByColumns(const THTensor &x) { return !rowPitch(x) && rowPitch(transposed(x, 1, 2)); }

bool hasWholeRows(THTensor x) {
  if (isByColumns(x)) x = transposed(x, 1, 2);
  int64_t lengths = rowPitch(x) | x.size[2] | (x.size[0] > 1 ? x.stride[0] : 0);
  return rowPitch(x) && isAligned(x) && lengths * TH_dtypeSize(x.dtype) % ALIGNMENT == 0;
}

bool repaysPadding(const THTensor &out, const THTensor &a, const THTensor &b) {
  constexpr double LEAST = THC_LEAST_PADDED;
  return usesTensorCores(a.dtype) && TH_min(a.size[2], TH_min(out.size[1], out.size[2])) >= LEAST &&
         (double)TH_count(&out) * (double)a.size[2] >= 16 * LEAST * LEAST * LEAST &&
         !(hasWholeRows(out) && hasWholeRows(a) && hasWholeRows(b));
}

/* x, if it has these sizes and whole rows, or else such workspace, which lies as x does. */
THTensor roomFor(Work &work, const THTensor &x, int64_t rows, int64_t columns) {
  if (x.size[1] == rows && x.size[2] == columns && hasWholeRows(x)) return x;
  if (!isByColumns(x)) return work.tensor(x.dtype, shapeOf({x.size[0], rows, columns}));
  return transposed(work.tensor(x.dtype, shapeOf({x.size[0], columns, rows})), 1, 2);
}

THTensor cornerOf(const THTensor &room, const THTensor &x) {
  return narrowed(narrowed(room, 1, 0, x.size[1]), 2, 0, x.size[2]);
}

THTensor padded(Work &work, const THTensor &x, int64_t rows, int64_t columns) {
  THTensor room = roomFor(work, x, rows, columns), corner = cornerOf(room, x);
  if (room.storage == x.storage) return x;
  copy(&corner, &x);
  for (int d : {1, 2}) {
    THTensor margin = narrowed(room, d, x.size[d], room.size[d] - x.size[d]);
    if (margin.size[d] > 0) fill(&margin, 0);
  }
  return room;
}

/* A bias stays one, and anything else is put in the result. */
THTensor paddedAddend(Work &work, THTensor c, const THTensor &out, const THTensor &result) {
  THTensor addend = result, corner = cornerOf(result, out);
  if (isBias(c, out)) {
    addend = work.tensor(out.dtype, shapeOf({1, 1, result.size[2]}));
    corner = narrowed(addend, 2, 0, out.size[2]);
    for (int d = 0; d < c.dim - 1; d++) c.size[d] = 1;
  }
  copy(&corner, &c);
  return addend;
}

/* A size is padded only if some matrix lies along it. */
void multiplyPadded(Work &work, const THTensor &out, const THTensor &a, const THTensor &b,
                    const THTensor *c, double alpha, double beta) {
  int64_t unit = ALIGNMENT / TH_dtypeSize(a.dtype);
  auto rounded = [&](int64_t size, bool along) {
    return along ? TH_ceilDiv(size, unit) * unit : size;
  };
  int64_t rows = rounded(out.size[1], isByColumns(a) || isByColumns(out));
  int64_t depth = rounded(a.size[2], !isByColumns(a) || isByColumns(b));
  int64_t columns = rounded(out.size[2], true);
  THTensor result = roomFor(work, out, rows, columns), corner = cornerOf(result, out);
  THTensor left = padded(work, a, rows, depth), right = padded(work, b, depth, columns), addend;
  bool direct = result.storage == out.storage;
  if (c && !direct) c = &(addend = paddedAddend(work, *c, out, result));
  multiplyAsGiven(work, result, left, right, c, alpha, beta);
  if (!direct) copy(&out, &corner);
}

} // namespace

cudaDataType cudaTypeOf(THDtype dtype) {
  switch (dtype) {
    case TH_HALF: return CUDA_R_16F;
    case TH_BFLOAT16: return CUDA_R_16BF;
    case TH_FLOAT: return CUDA_R_32F;
    case TH_DOUBLE: return CUDA_R_64F;
    default: return refuseType(dtype), cudaDataType{};
  }
}

cublasComputeType_t computeTypeOf(THDtype dtype) {
  if (dtype == TH_DOUBLE) return CUBLAS_COMPUTE_64F;
  return dtype == TH_FLOAT && THC_switch(THC_TF32_MATMUL) ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                          : CUBLAS_COMPUTE_32F;
}

bool usesTensorCores(THDtype dtype) {
  return TH_isNarrow(dtype) || computeTypeOf(dtype) == CUBLAS_COMPUTE_32F_FAST_TF32;
}

int64_t rowPitch(const THTensor &x) {
  if (x.size[2] > 1 && x.stride[2] != 1) return 0;
  if (x.size[1] == 1) return x.size[2];
  return x.stride[1] >= x.size[2] ? x.stride[1] : 0;
}

int cublasVersion() {
  int major = 0, minor = 0, patch = 0;
  cublasGetProperty(MAJOR_VERSION, &major);
  cublasGetProperty(MINOR_VERSION, &minor);
  cublasGetProperty(PATCH_LEVEL, &patch);
  return major * 10000 + minor * 100 + patch;
}

bool prepareCublas(THDevice device) { return handleFor(device); }

void multiplyFloating(Work &work, const THTensor &out, const THTensor &a, const THTensor &b,
                      const THTensor *c, double alpha, double beta) {
  if (isThin(out, a))
    multiplyThin(work, out, a, b, c, alpha, beta);
  else if (repaysPadding(out, a, b))
    multiplyPadded(work, out, a, b, c, alpha, beta);
  else
    multiplyAsGiven(work, out, a, b, c, alpha, beta);
}

THEpilogue multiplyFused(Work &work, const THTensor &out, const THTensor &a, const THTensor &b,
                         THEpilogue epilogue) {
  THEpilogue sums = {epilogue.bias, epilogue.residual, NO_EPILOGUE.activation};
  bool isPlain = !epilogue.residual && epilogue.activation.row == TH_NO_ROW;
  if (rowPitch(out) > 0 && !(isPlain && isThin(out, a)) && !repaysPadding(out, a, b)) {
    Work own(work.device);
    Product product = productOf(own, a, b);
    if (TH_failed() || tryEpilogue(product, out, 1, epilogue)) return NO_EPILOGUE;
    if (epilogue.activation.row != TH_NO_ROW && tryEpilogue(product, out, 1, sums))
      return {nullptr, nullptr, epilogue.activation};
  }
  multiplyFloating(work, out, a, b, std::exchange(epilogue.bias, nullptr), 1, 1);
  return epilogue;
}

} // namespace thc
