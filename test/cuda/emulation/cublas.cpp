/* Stands in for cuBLAS, by its manual: column-major matrices, the limits on leading dimensions, no
 * read of C where beta is 0, a workspace that a change of stream takes away, and sums of 16-bit
 * products that are rounded midway unless the math mode forbids it. */
#include <cblas.h>
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "emulation.h"

using namespace emulation;

struct cublasContext {
  int device;
  cudaStream_t stream;
  void *workspace;
  cublasMath_t mode;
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
      elements[i + j * rows] = tf32 ? toTf32(x.at<T>(n, i, j)) : (double)x.at<T>(n, i, j);
  return elements;
}

struct Product {
  Matrices a, b, c;
  int64_t depth, batches;
  double alpha, beta;
  bool tf32, roundsMidway;
};

template <typename T>
void multiply(const Product &p) {
  const Matrices &c = p.c;
  std::vector<double> sums(c.rows * c.columns);
  for (int64_t n = 0; n < p.batches; n++) {
    auto a = elementsOf<T>(p.a, n, c.rows, p.depth, p.tf32);
    auto b = elementsOf<T>(p.b, n, p.depth, c.columns, p.tf32);
    auto sumTerms = [&](int64_t first, int64_t end) {
      cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, c.rows, c.columns, end - first,
                  p.alpha, &a[first * c.rows], c.rows, &b[first], p.depth, first > 0, sums.data(),
                  c.rows);
    };
    int64_t middle = p.roundsMidway ? p.depth / 2 : 0;
    if (middle > 0) {
      sumTerms(0, middle);
      for (double &sum : sums) sum = (double)(T)sum;
    }
    sumTerms(middle, p.depth);
    for (int64_t j = 0; j < c.columns; j++)
      for (int64_t i = 0; i < c.rows; i++) {
        T &out = c.at<T>(n, i, j);
        out = (T)(sums[i + j * c.rows] + (p.beta == 0 ? 0 : p.beta * (double)out));
      }
  }
}

/* The lines of the manual's table in which A, B and C have one type. */
const struct Arithmetic {
  cudaDataType type;
  cublasComputeType_t compute;
  int size, leastMajor;
  void (*multiply)(const Product &);
} ARITHMETICS[] = {
    {CUDA_R_16F, CUBLAS_COMPUTE_32F, 2, 5, multiply<__half>},
    {CUDA_R_16BF, CUBLAS_COMPUTE_32F, 2, 8, multiply<__nv_bfloat16>},
    {CUDA_R_32F, CUBLAS_COMPUTE_32F, 4, 5, multiply<float>},
    {CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, 4, 5, multiply<float>},
    {CUDA_R_64F, CUBLAS_COMPUTE_64F, 8, 5, multiply<double>},
};

const Arithmetic *arithmeticOf(cudaDataType type, cublasComputeType_t compute, int device) {
  for (const Arithmetic &a : ARITHMETICS)
    if (a.type == type && a.compute == compute && majorOf(device) >= a.leastMajor) return &a;
  return nullptr;
}

} // namespace

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  *handle = new cublasContext{currentDevice()};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  handle->mode = mode;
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
  *handle = {handle->device, stream, nullptr, handle->mode};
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
  const Arithmetic *arithmetic = arithmeticOf(Ctype, computeType, handle->device);
  if (Atype != Ctype || Btype != Ctype || !arithmetic) return CUBLAS_STATUS_NOT_SUPPORTED;
  if (m < 0 || n < 0 || k < 0 || batchCount < 0) return CUBLAS_STATUS_INVALID_VALUE;
  Matrices a = operand(A, transa, m, k, lda, strideA), b = operand(B, transb, k, n, ldb, strideB);
  Matrices c = operand(C, CUBLAS_OP_N, m, n, ldc, strideC);
  for (const Matrices &x : {a, b, c}) {
    if (x.pitch < std::max<int64_t>(1, x.rows)) return CUBLAS_STATUS_INVALID_VALUE;
    if (!onDevice(x.data, x.extent(batchCount) * arithmetic->size))
      fatal("a matrix for cuBLAS goes out of bounds");
  }
  if (batchCount > 1 && strideC < m) fatal("the results of a batch overlap");
  if (handle->device != currentDevice()) fatal("a cuBLAS handle is used on another device");
  if (!handle->workspace) fatal("cuBLAS would allocate a workspace of its own");
  auto factor = [&](const void *given) {
    return computeType == CUBLAS_COMPUTE_64F ? *(const double *)given : *(const float *)given;
  };
  Product product = {a, b, c, k, batchCount, factor(alpha), factor(beta)};
  product.tf32 = computeType == CUBLAS_COMPUTE_32F_FAST_TF32;
  product.roundsMidway =
      arithmetic->size == 2 && !(handle->mode & CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  cudaError_t error = submit(handle->stream, [=, workspace = handle->workspace] {
    memset(workspace, 0xff, 256);
    arithmetic->multiply(product);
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
