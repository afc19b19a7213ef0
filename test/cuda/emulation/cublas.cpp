/* Stands in for cuBLAS, by its manual: column-major matrices, the limits on leading dimensions, no
 * read of C where beta is 0, and a workspace that a change of stream takes away. */
#include <cblas.h>
#include <cublas_v2.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "emulation.h"

using namespace emulation;

struct cublasContext {
  int device;
  cudaStream_t stream;
  void *workspace;
};

namespace {

/* A batch of matrices as they are stored, and whether they are used transposed. */
struct Matrices {
  const void *data;
  int64_t rows, columns, pitch, step;
  bool transposed;

  template <typename T>
  T &at(int64_t batch, int64_t i, int64_t j) const {
    return ((T *)data)[batch * step + (transposed ? j + i * pitch : i + j * pitch)];
  }

  int64_t extent(int64_t batches) const {
    return (batches - 1) * step + (columns - 1) * pitch + rows;
  }
};

Matrices operand(const void *data, cublasOperation_t operation, int64_t rows, int64_t columns,
                 int64_t pitch, int64_t step) {
  if (operation == CUBLAS_OP_N) return {data, rows, columns, pitch, step, false};
  return {data, columns, rows, pitch, step, true};
}

/* One matrix of a batch, column by column. It is copied since OpenBLAS's threads cannot reach the
 * device's memory. */
template <typename T>
std::vector<double> elementsOf(const Matrices &x, int64_t n, int64_t rows, int64_t columns,
                               bool tf32) {
  std::vector<double> elements(rows * columns);
  for (int64_t j = 0; j < columns; j++)
    for (int64_t i = 0; i < rows; i++)
      elements[i + j * rows] = tf32 ? toTf32(x.at<T>(n, i, j)) : x.at<T>(n, i, j);
  return elements;
}

template <typename T>
void multiply(Matrices a, Matrices b, Matrices c, int64_t depth, int64_t batches, T alpha, T beta,
              bool tf32) {
  std::vector<double> product(c.rows * c.columns);
  for (int64_t n = 0; n < batches; n++) {
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, c.rows, c.columns, depth, alpha,
                elementsOf<T>(a, n, c.rows, depth, tf32).data(), c.rows,
                elementsOf<T>(b, n, depth, c.columns, tf32).data(), depth, 0, product.data(),
                c.rows);
    for (int64_t j = 0; j < c.columns; j++)
      for (int64_t i = 0; i < c.rows; i++) {
        T &out = c.at<T>(n, i, j);
        out = (T)(product[i + j * c.rows] + (beta == 0 ? 0 : beta * out));
      }
  }
}

} // namespace

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  *handle = new cublasContext{currentDevice()};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetProperty(libraryPropertyType which, int *value) {
  *value = which == MAJOR_VERSION   ? CUBLAS_VER_MAJOR
           : which == MINOR_VERSION ? CUBLAS_VER_MINOR
                                    : CUBLAS_VER_PATCH;
  return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_INVALID_VALUE ? "an unsupported value or parameter was passed"
                                               : "the requested functionality is not supported";
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  *handle = {handle->device, stream, nullptr};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t bytes) {
  if ((uintptr_t)workspace % 256 != 0 || !onDevice(workspace, bytes))
    return CUBLAS_STATUS_INVALID_VALUE;
  handle->workspace = workspace;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int64_t m, int64_t n,
    int64_t k, const void *alpha, const void *A, cudaDataType Atype, int64_t lda, long long strideA,
    const void *B, cudaDataType Btype, int64_t ldb, long long strideB, const void *beta, void *C,
    cudaDataType Ctype, int64_t ldc, long long strideC, int64_t batchCount,
    cublasComputeType_t computeType, cublasGemmAlgo_t) {
  bool single = Ctype == CUDA_R_32F, tf32 = computeType == CUBLAS_COMPUTE_32F_FAST_TF32;
  if (Atype != Ctype || Btype != Ctype ||
      (single ? !tf32 && computeType != CUBLAS_COMPUTE_32F
              : Ctype != CUDA_R_64F || computeType != CUBLAS_COMPUTE_64F))
    return CUBLAS_STATUS_NOT_SUPPORTED;
  if (m < 0 || n < 0 || k < 0 || batchCount < 0) return CUBLAS_STATUS_INVALID_VALUE;
  Matrices a = operand(A, transa, m, k, lda, strideA), b = operand(B, transb, k, n, ldb, strideB);
  Matrices c = operand(C, CUBLAS_OP_N, m, n, ldc, strideC);
  for (const Matrices &x : {a, b, c}) {
    if (x.pitch < std::max<int64_t>(1, x.rows)) return CUBLAS_STATUS_INVALID_VALUE;
    if (!onDevice(x.data, x.extent(batchCount) * (single ? sizeof(float) : sizeof(double))))
      fatal("a matrix for cuBLAS goes out of bounds");
  }
  if (batchCount > 1 && strideC < m) fatal("the results of a batch overlap");
  if (handle->device != currentDevice()) fatal("a cuBLAS handle is used on another device");
  if (!handle->workspace) fatal("cuBLAS would allocate a workspace of its own");
  double scale = single ? *(const float *)alpha : *(const double *)alpha;
  double kept = single ? *(const float *)beta : *(const double *)beta;
  cudaError_t error = submit(handle->stream, [=, workspace = handle->workspace] {
    memset(workspace, 0xff, 256);
    single ? multiply<float>(a, b, c, k, batchCount, scale, kept, tf32)
           : multiply<double>(a, b, c, k, batchCount, scale, kept, false);
  });
  return error ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t transa,
                               cublasOperation_t transb, int64_t m, int64_t n, int64_t k,
                               const void *alpha, const void *A, cudaDataType Atype, int64_t lda,
                               const void *B, cudaDataType Btype, int64_t ldb, const void *beta,
                               void *C, cudaDataType Ctype, int64_t ldc,
                               cublasComputeType_t computeType, cublasGemmAlgo_t algo) {
  return cublasGemmStridedBatchedEx_64(handle, transa, transb, m, n, k, alpha, A, Atype, lda, 0, B,
                                       Btype, ldb, 0, beta, C, Ctype, ldc, 0, 1, computeType, algo);
}
