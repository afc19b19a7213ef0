/* Stands in for cuBLAS, by its manual: column-major matrices, the limits on leading dimensions, no
 * read of C where beta is 0, a workspace that a change of stream takes away, and sums of 16-bit
 * products that are rounded midway unless that is forbidden. cuBLASLt's descriptors are those of
 * the real library, which checks them, and are read back from it. */
#include <cblas.h>
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>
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

/* d = activation(alpha a b + beta c + bias). */
struct Product {
  Matrices a, b, c, d;
  int64_t depth, batches;
  double alpha, beta;
  bool tf32, roundsMidway;
  const void *bias;
  int activation; /* the bits of a cublasLtEpilogue_t */
};

/* Nothing says that the ReLU passes a NaN on, so here one on halves does not. */
template <typename T>
double activate(int activation, double x) {
  if (activation == CUBLASLT_EPILOGUE_GELU)
    return 0.5 * x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
  if (activation == CUBLASLT_EPILOGUE_RELU)
    return std::is_same_v<T, __half> ? fmax(x, 0) : x < 0 ? 0 : x;
  return x;
}

template <typename T, typename Out = T>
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
      for (double &sum : sums) sum = (double)(Out)sum;
    }
    sumTerms(middle, p.depth);
    for (int64_t j = 0; j < c.columns; j++)
      for (int64_t i = 0; i < c.rows; i++) {
        double sum = sums[i + j * c.rows] + (p.bias ? (double)((const Out *)p.bias)[i] : 0);
        if (p.beta != 0) sum += p.beta * (double)c.at<Out>(n, i, j);
        p.d.at<Out>(n, i, j) = (Out)activate<T>(p.activation, sum);
      }
  }
}

/* The lines of the manual's table that THC uses. */
const struct Arithmetic {
  cudaDataType type, outType;
  cublasComputeType_t compute;
  int size, outSize, leastMajor;
  void (*multiply)(const Product &);
} ARITHMETICS[] = {
    {CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F, 2, 2, 5, multiply<__half>},
    {CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F, 2, 4, 5, multiply<__half, float>},
    {CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F, 2, 2, 8, multiply<__nv_bfloat16>},
    {CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F, 2, 4, 8, multiply<__nv_bfloat16, float>},
    {CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, 4, 4, 5, multiply<float>},
    {CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, 4, 4, 5, multiply<float>},
    {CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, 8, 8, 5, multiply<double>},
};

const Arithmetic *arithmeticOf(cudaDataType type, cudaDataType outType, cublasComputeType_t compute,
                               int device) {
  for (const Arithmetic &a : ARITHMETICS)
    if (a.type == type && a.outType == outType && a.compute == compute &&
        majorOf(device) >= a.leastMajor)
      return &a;
  return nullptr;
}

/* Checks a product, gives it its factors, and queues it on `where`. */
cublasStatus_t queue(const cublasContext &where, const Arithmetic *arithmetic, Product p,
                     const void *alpha, const void *beta) {
  if (!arithmetic) return CUBLAS_STATUS_NOT_SUPPORTED;
  for (const Matrices *x : {&p.a, &p.b, &p.c, &p.d}) {
    if (x->pitch < std::max<int64_t>(1, x->rows)) return CUBLAS_STATUS_INVALID_VALUE;
    int size = x == &p.a || x == &p.b ? arithmetic->size : arithmetic->outSize;
    if (!onDevice(x->data, x->extent(p.batches) * size))
      fatal("a matrix for cuBLAS goes out of bounds");
  }
  if (p.bias && !onDevice(p.bias, p.d.rows * arithmetic->outSize))
    fatal("a bias for cuBLAS goes out of bounds");
  if (p.batches > 1 && p.d.step < p.d.rows) fatal("the results of a batch overlap");
  if (where.device != currentDevice()) fatal("a cuBLAS handle is used on another device");
  if (!where.workspace) fatal("cuBLAS would allocate a workspace of its own");
  auto factor = [&](const void *given) {
    return arithmetic->compute == CUBLAS_COMPUTE_64F ? *(const double *)given
                                                     : *(const float *)given;
  };
  p.alpha = factor(alpha), p.beta = factor(beta);
  p.tf32 = arithmetic->compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  p.roundsMidway =
      arithmetic->outSize == 2 && !(where.mode & CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  cudaError_t error = submit(where.stream, [=, workspace = where.workspace] {
    memset(workspace, 0xff, 256);
    arithmetic->multiply(p);
  });
  return error ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

template <typename T, typename Get, typename Descriptor, typename Name>
T attribute(Get get, Descriptor descriptor, Name name) {
  T value;
  if (get(descriptor, name, &value, sizeof value, nullptr))
    fatal("cuBLASLt has no attribute %d", name);
  return value;
}

#define OF_PRODUCT(T, NAME) \
  attribute<T>(cublasLtMatmulDescGetAttribute, how, CUBLASLT_MATMUL_DESC_##NAME)
#define OF_LAYOUT(T, x, NAME) \
  attribute<T>(cublasLtMatrixLayoutGetAttribute, x, CUBLASLT_MATRIX_LAYOUT_##NAME)
#define PREFERRED(T, NAME) \
  attribute<T>(cublasLtMatmulPreferenceGetAttribute, preference, CUBLASLT_MATMUL_PREF_##NAME)

Matrices stored(const void *data, cublasLtMatrixLayout_t x, cublasOperation_t operation) {
  return {data, OF_LAYOUT(int64_t, x, ROWS), OF_LAYOUT(int64_t, x, COLS), OF_LAYOUT(int64_t, x, LD),
          0,    operation == CUBLAS_OP_T};
}

/* What the heuristic puts in an algorithm: it makes all that it can of what it was promised. */
struct Algorithm {
  uint32_t alignments[4], reductions;
};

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
  if (Btype != Atype) return CUBLAS_STATUS_NOT_SUPPORTED;
  if (m < 0 || n < 0 || k < 0 || batchCount < 0) return CUBLAS_STATUS_INVALID_VALUE;
  Matrices a = operand(A, transa, m, k, lda, strideA), b = operand(B, transb, k, n, ldb, strideB);
  Matrices c = operand(C, CUBLAS_OP_N, m, n, ldc, strideC);
  return queue(*handle, arithmeticOf(Atype, Ctype, computeType, handle->device),
               {a, b, c, c, k, batchCount}, alpha, beta);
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

/* A result of one row stands for what a real heuristic has no algorithm for. */
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int,
                                              cublasLtMatmulHeuristicResult_t *results,
                                              int *count) {
  *count = OF_LAYOUT(int64_t, d, ROWS) > 1;
  if (*count == 0) return CUBLAS_STATUS_NOT_SUPPORTED;
  Algorithm algorithm = {
      {PREFERRED(uint32_t, MIN_ALIGNMENT_A_BYTES), PREFERRED(uint32_t, MIN_ALIGNMENT_B_BYTES),
       PREFERRED(uint32_t, MIN_ALIGNMENT_C_BYTES), PREFERRED(uint32_t, MIN_ALIGNMENT_D_BYTES)},
      PREFERRED(uint32_t, REDUCTION_SCHEME_MASK)};
  for (uint32_t &alignment : algorithm.alignments) alignment = std::min(alignment, 16u);
  *results = {{}, PREFERRED(uint64_t, MAX_WORKSPACE_BYTES)};
  memcpy(&results->algo, &algorithm, sizeof algorithm);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t how, const void *alpha,
                              const void *A, cublasLtMatrixLayout_t a, const void *B,
                              cublasLtMatrixLayout_t b, const void *beta, const void *C,
                              cublasLtMatrixLayout_t c, void *D, cublasLtMatrixLayout_t d,
                              const cublasLtMatmulAlgo_t *chosen, void *workspace, size_t bytes,
                              cudaStream_t stream) {
  auto &algorithm = *(const Algorithm *)chosen;
  const void *matrices[] = {A, B, C, D};
  for (int i = 0; i < 4; i++)
    if ((uintptr_t)matrices[i] % algorithm.alignments[i] != 0)
      fatal("a matrix for cuBLASLt is misaligned");
  if ((uintptr_t)workspace % 256 != 0 || !onDevice(workspace, bytes))
    fatal("cuBLASLt has no workspace");
  Product p = {stored(A, a, OF_PRODUCT(cublasOperation_t, TRANSA)),
               stored(B, b, OF_PRODUCT(cublasOperation_t, TRANSB)),
               stored(C, c, CUBLAS_OP_N),
               stored(D, d, CUBLAS_OP_N),
               0,
               1};
  auto sizesOf = [](const Matrices &x) {
    return x.transposed ? std::pair(x.columns, x.rows) : std::pair(x.rows, x.columns);
  };
  p.depth = sizesOf(p.a).second;
  if (sizesOf(p.a).first != p.d.rows || sizesOf(p.b) != std::pair(p.depth, p.d.columns) ||
      sizesOf(p.c) != sizesOf(p.d))
    fatal("the sizes of a product for cuBLASLt do not fit");
  int epilogue = OF_PRODUCT(int, EPILOGUE);
  p.activation = epilogue & (CUBLASLT_EPILOGUE_RELU | CUBLASLT_EPILOGUE_GELU);
  if (epilogue & CUBLASLT_EPILOGUE_BIAS) p.bias = OF_PRODUCT(const void *, BIAS_POINTER);
  bool exact = algorithm.reductions == CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  cublasContext where = {
      ((cublasHandle_t)handle)->device, stream, workspace,
      exact ? CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION : CUBLAS_DEFAULT_MATH};
  return queue(where,
               arithmeticOf(OF_LAYOUT(cudaDataType, a, TYPE), OF_LAYOUT(cudaDataType, d, TYPE),
                            OF_PRODUCT(cublasComputeType_t, COMPUTE_TYPE), where.device),
               p, alpha, beta);
}
