/* What the two ways to cuBLAS share. Its matrices are column-major: the transposes of TH's. */
#pragma once

#include <cublas_v2.h>

#include "libraries/libraries.h"

namespace thc {

/* A factor, which cuBLAS takes by address in the type of the tensors' arithmetic. */
union Scalar {
  float single;
  double wide;

  Scalar(THDtype dtype, double value) { TH_store(TH_computedType(dtype), this, value); }
};

cudaDataType cudaTypeOf(THDtype dtype);
cublasComputeType_t computeTypeOf(THDtype dtype);
bool usesTensorCores(THDtype dtype);

/* The distance between the rows of a batch of matrices, or 0 unless those are contiguous and
 * apart. */
int64_t rowPitch(const THTensor &x);

/* The transpose of a batch, in cuBLAS's terms. */
struct Operand {
  const void *data;
  cublasOperation_t operation;
  int64_t pitch, step;
};

/* out' = left right, ready to be computed. */
struct Product {
  cublasHandle_t handle;
  cudaStream_t stream;
  void *workspace;
  size_t workspaceBytes;
  THDtype dtype; /* of the factors */
  Operand left, right;
  int64_t depth;
};

/* cublaslt.cpp: out = activation(alpha product + residual + bias), for a batch of one with a row
 * pitch. Returns false, with no error, if cuBLASLt declines. */
bool tryEpilogue(const Product &product, const THTensor &out, double alpha,
                 const THEpilogue &epilogue);

} // namespace thc
