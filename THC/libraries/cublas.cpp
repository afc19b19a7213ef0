/* Matrix products by cuBLAS, whose matrices are column-major: the transposes of TH's. */
#include <cublas_v2.h>

#include "kernels/kernels.h"
#include "libraries/handles.h"
#include "libraries/libraries.h"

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

struct Arithmetic {
  cudaDataType type;
  cublasComputeType_t compute;
};

Arithmetic arithmeticOf(THDtype dtype) {
  switch (dtype) {
    case TH_HALF: return {CUDA_R_16F, CUBLAS_COMPUTE_32F};
    case TH_BFLOAT16: return {CUDA_R_16BF, CUBLAS_COMPUTE_32F};
    case TH_FLOAT:
      return {CUDA_R_32F,
              THC_switch(THC_TF32_MATMUL) ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F};
    case TH_DOUBLE: return {CUDA_R_64F, CUBLAS_COMPUTE_64F};
    default: return refuseType(dtype), Arithmetic{};
  }
}

/* The distance between the rows of a batch of matrices, or 0 unless those are contiguous and apart.
 */
int64_t rowPitch(const THTensor &x) {
  if (x.size[2] > 1 && x.stride[2] != 1) return 0;
  if (x.size[1] == 1) return x.size[2];
  return x.stride[1] >= x.size[2] ? x.stride[1] : 0;
}

/* The transpose of a batch, in cuBLAS's terms. */
struct Operand {
  const void *data;
  cublasOperation_t operation;
  int64_t pitch, step;
};

Operand transposeOf(Work &work, THTensor x) {
  if (!rowPitch(x) && !rowPitch(transposed(x, 1, 2))) x = work.contiguous(x);
  if (rowPitch(x)) return {addressOf(&x), CUBLAS_OP_N, rowPitch(x), x.stride[0]};
  return {addressOf(&x), CUBLAS_OP_T, rowPitch(transposed(x, 1, 2)), x.stride[0]};
}

/* cuBLAS's own workspace would be allocated behind the cache's back, and cannot be captured. The
 * sizes are those that its manual recommends. */
bool attach(Work &work, cublasHandle_t handle) {
  int64_t bytes = majorCapability(work.device) >= 9 ? 32 << 20 : 4 << 20;
  void *workspace = work.array<char>(bytes);
  return !TH_failed() && check(cublasSetStream(handle, work.stream), "take a stream") &&
         check(cublasSetWorkspace(handle, workspace, bytes), "take its workspace");
}

/* out' = alpha left right + beta out', where out has a row pitch. */
void multiply(cublasHandle_t handle, const THTensor &out, const Operand &left, const Operand &right,
              int64_t depth, double alpha, double beta) {
  auto [type, compute] = arithmeticOf(out.dtype);
  if (TH_failed()) return;
  Scalar scale(out.dtype, alpha), kept(out.dtype, beta);
  check(out.size[0] == 1
            ? cublasGemmEx_64(handle, left.operation, right.operation, out.size[2], out.size[1],
                              depth, &scale, left.data, type, left.pitch, right.data, type,
                              right.pitch, &kept, addressOf(&out), type, rowPitch(out), compute,
                              CUBLAS_GEMM_DEFAULT)
            : cublasGemmStridedBatchedEx_64(
                  handle, left.operation, right.operation, out.size[2], out.size[1], depth, &scale,
                  left.data, type, left.pitch, left.step, right.data, type, right.pitch, right.step,
                  &kept, addressOf(&out), type, rowPitch(out), out.stride[0], out.size[0], compute,
                  CUBLAS_GEMM_DEFAULT),
        "multiply matrices");
}

} // namespace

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
  cublasHandle_t handle = TH_failed() ? nullptr : handleFor(work.device);
  if (!handle) return;
  bool direct = rowPitch(out) > 0;
  THTensor result = direct ? out : work.tensor(out.dtype, out.shape);
  Operand left = transposeOf(work, b), right = transposeOf(work, a);
  if (!attach(work, handle)) return;
  if (c && TH_overlap(c, &result) != TH_COINCIDENT) copy(&result, c);
  multiply(handle, result, left, right, a.size[2], alpha, c ? beta : 0);
  if (!direct) copy(&out, &result);
}

} // namespace thc
