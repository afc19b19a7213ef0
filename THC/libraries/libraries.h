/* What THC has NVIDIA's libraries do. Only cublas.cpp and cudnn.cpp see their headers. */
#pragma once

#include "TH/pooling.h"
#include "runtime/work.h"

namespace thc {

/* Both libraries take a factor by address, in the type of the tensors' arithmetic. */
union Scalar {
  float single;
  double wide;

  Scalar(THDtype dtype, double value) { TH_store(TH_computedType(dtype), this, value); }
};

/* Some of cuDNN's kernels need this, and a view of flattened parameters may lack it. */
inline bool isAligned(const THTensor &x) { return (uintptr_t)addressOf(&x) % 16 == 0; }

/* ---- cublas.cpp ---- */

int cublasVersion();

/* Makes the calling thread's handle for the current device, which is otherwise made on first use.
 */
bool prepareCublas(THDevice device);

/* The back end's gemm, for floating types. */
void multiplyFloating(Work &work, const THTensor &out, const THTensor &a, const THTensor &b,
                      const THTensor *c, double alpha, double beta);

/* ---- cudnn.cpp ---- */

int cudnnVersion();
bool prepareCudnn(THDevice device);

/* These three return false, with no error and nothing written, if cuDNN cannot take the call. */

/* A plain normalisation with contiguous vectors. If it measures, it leaves 1 / sqrt(variance +
 * epsilon) in place of the variance, which is what the gradient takes as `inverse`. */
bool tryBatchNorm(Work &work, const THTensor &out, const THBatchNorm &norm, bool measure);
bool tryBatchNormGrad(Work &work, THTensor *const grads[3], const THTensor &gradOut,
                      const THBatchNorm &norm, const THTensor &inverse);

/* Writes `small` from `large`, or for the gradient the other way round. */
bool tryAveragePool(Work &work, const THTensor &small, const THTensor &large, const THPooling &how,
                    bool gradient);

/* One of the three passes of y = convolution(x, weight), named by the tensor that it writes. The
 * tensors have four or five dimensions, fewer than 2^31 elements and one layout, and are aligned to
 * 16 bytes. */
struct Convolution {
  enum Pass { Y, X, WEIGHT };
  Pass pass;
  THTensor tensors[3];
  THConvolution how;
  bool channelsLast, tf32;
};

struct Algorithm {
  int number;
  bool deterministic;
  int64_t workspace; /* in bytes */
};

/* Those that can run a convolution, best first. */
struct Algorithms {
  int count;
  Algorithm list[16];
};

/* By cuDNN's estimate. */
Algorithms algorithmsFor(Work &work, const Convolution &c);

/* Returns false, with no error and nothing written, if the algorithm turns the call down. */
bool tryConvolution(Work &work, const Convolution &c, const Algorithm &algorithm, void *workspace,
                    bool add);

} // namespace thc
