/* What THC has NVIDIA's libraries do. Only this folder sees their headers. */
#pragma once

#include "runtime/work.h"

namespace thc {

/* The kernels on tensor cores need this, and a view of flattened parameters may lack it. */
constexpr int64_t ALIGNMENT = 16;

inline bool isAligned(const THTensor &x) { return (uintptr_t)addressOf(&x) % ALIGNMENT == 0; }

constexpr THEpilogue NO_EPILOGUE = {nullptr, nullptr, {TH_NO_ROW}};

/* Neither library promises that its ReLU passes a NaN on, so each such kernel is first tried on
 * one. This waits for the result. */
bool beginsWithNan(const THTensor &x);

/* ---- cublas.cpp ---- */

int cublasVersion();

/* Makes this thread's handle for the current device, which is otherwise made on first use. */
bool prepareCublas(THDevice device);

/* The back end's gemm, for floating types. Narrow factors may also have a result of floats. */
void multiplyFloating(Work &work, const THTensor &out, const THTensor &a, const THTensor &b,
                      const THTensor *c, double alpha, double beta);

/* The same product of a batch of one, with as much of an epilogue as cuBLAS takes. Returns the
 * rest. */
THEpilogue multiplyFused(Work &work, const THTensor &out, const THTensor &a, const THTensor &b,
                         THEpilogue epilogue);

/* ---- engines.cpp ---- */

int cudnnVersion();
bool prepareCudnn(THDevice device);

/* ---- convolution.cpp ---- */

/* A convolution, with as much of an epilogue as cuDNN takes. Returns the rest. */
THEpilogue convolveFused(const THTensor &out, const THTensor &x, const THTensor &weight,
                         const THConvolution &how, THEpilogue epilogue);

/* ---- flash.cpp ---- */

/* cuDNN's fused attention. These return false, with no error, if it declines. Within a tile of
 * scores it multiplies by the weights of hidden keys too, so a NaN there spreads. */
bool tryFlashAttention(const THTensor &out, const THAttention &how);
bool tryFlashAttentionGrad(const THTensor &gradQ, const THTensor &gradK, const THTensor &gradV,
                           const THTensor &gradOut, const THAttention &how);

} // namespace thc
