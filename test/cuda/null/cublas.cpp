/* cuBLAS needs a device even to choose an algorithm, so only its descriptors are real. */
#include <cublasLt.h>
#include <cublas_v2.h>

#include "null.h"

namespace {

constexpr cublasStatus_t DONE = CUBLAS_STATUS_SUCCESS;

} // namespace

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  return *handle = (cublasHandle_t)&counts, DONE;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t) { return DONE; }
cublasStatus_t cublasSetStream(cublasHandle_t, cudaStream_t) { return DONE; }
cublasStatus_t cublasSetWorkspace(cublasHandle_t, void *, size_t) { return DONE; }

cublasStatus_t cublasGemmEx_64(cublasHandle_t, cublasOperation_t, cublasOperation_t, int64_t,
                               int64_t, int64_t, const void *, const void *, cudaDataType, int64_t,
                               const void *, cudaDataType, int64_t, const void *, void *,
                               cudaDataType, int64_t, cublasComputeType_t, cublasGemmAlgo_t) {
  return launch(), DONE;
}

cublasStatus_t cublasGemmStridedBatchedEx_64(cublasHandle_t, cublasOperation_t, cublasOperation_t,
                                             int64_t, int64_t, int64_t, const void *, const void *,
                                             cudaDataType, int64_t, long long, const void *,
                                             cudaDataType, int64_t, long long, const void *, void *,
                                             cudaDataType, int64_t, long long, int64_t,
                                             cublasComputeType_t, cublasGemmAlgo_t) {
  return launch(), DONE;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t, int,
                                              cublasLtMatmulHeuristicResult_t *results,
                                              int *count) {
  return *results = {}, *count = 1, DONE;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t, const void *, const void *,
                              cublasLtMatrixLayout_t, const void *, cublasLtMatrixLayout_t,
                              const void *, const void *, cublasLtMatrixLayout_t, void *,
                              cublasLtMatrixLayout_t, const cublasLtMatmulAlgo_t *, void *, size_t,
                              cudaStream_t) {
  return launch(), DONE;
}
