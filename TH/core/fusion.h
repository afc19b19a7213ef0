/* The optional part of the back-end table: kernels that do the work of several others in one pass
 * over memory. The terms of core/backend.h hold. Where an entry is NULL, or the whole table, the
 * ops of ops/fused.h get the same result from the plain kernels. */
#pragma once

#include "TH/pointwise.h"
#include "core/backend.h"

enum { TH_NO_ROW = -1 };

/* A row of pointwise.def that takes one tensor, with its numbers; or TH_NO_ROW for the identity. */
typedef struct THActivation {
  THRow row;
  double a, b;
} THActivation;

/* What follows a product: activation(product + bias + residual). The bias has an element for each
 * index along dimension 1 of the result, and the residual has the result's shape. Either may be
 * NULL. */
typedef struct THEpilogue {
  const THTensor *bias, *residual;
  THActivation activation;
} THEpilogue;

/* The tensors of a normalisation of each group of channels in each sample of x. weight and bias may
 * be NULL. `moments` is (samples, groups, 2): the mean, and 1 / sqrt(variance + epsilon). */
typedef struct THGroupNorm {
  const THTensor *x, *weight, *bias, *moments;
  double epsilon;
  bool silu; /* whether the result goes on through a SiLU */
} THGroupNorm;

enum { TH_PROGRAM_INPUTS = 8, TH_PROGRAM_STEPS = 16, TH_PROGRAM_RESULTS = 4 };

/* Straight-line code over rows of pointwise.def. Values are numbered from 0: the inputs, then the
 * result of each step. Step i applies row[i], with the numbers a[i] and b[i], to the earlier values
 * x[i], y[i] and z[i], or as many of those as the row takes. `result` names steps, by their values'
 * numbers, and none twice. What is not in use must be zero. */
typedef struct THProgram {
  double a[TH_PROGRAM_STEPS], b[TH_PROGRAM_STEPS];
  int row[TH_PROGRAM_STEPS], x[TH_PROGRAM_STEPS], y[TH_PROGRAM_STEPS], z[TH_PROGRAM_STEPS];
  int result[TH_PROGRAM_RESULTS];
  int inputs, steps, results;
} THProgram;

typedef struct THFusedKernels {
  /* With two dimensions, and so none that are spatial, this is out = x weight'. */
  bool (*convolution)(const THTensor *out, const THTensor *x, const THTensor *weight,
                      const THConvolution *how, const THEpilogue *epilogue);

  /* How many elements a weight of this shape takes when packed, or 0 if it cannot be. A back end
   * has these three entries together or not at all. */
  int64_t (*packedSize)(const THShape *weight, const THConvolution *how);
  bool (*packWeight)(const THTensor *packed, const THTensor *weight, const THConvolution *how);
  bool (*packedConvolution)(const THTensor *out, const THTensor *x, const THTensor *packed,
                            const THShape *weight, const THConvolution *how,
                            const THEpilogue *epilogue);

  /* The first sets the moments, and the second reads them. out and gradX are contiguous or
   * channels-last. grads are those of x, the weight and the bias. */
  bool (*groupNorm)(const THTensor *out, const THGroupNorm *norm);
  bool (*groupNormGrad)(THTensor *const grads[3], const THTensor *gradOut, const THGroupNorm *norm);

  /* The results have one layout. The inputs expand to its shape, and may coincide with out[0]. */
  bool (*program)(THTensor *const *out, THTensor *const *in, const THProgram *program);
} THFusedKernels;

/* The entry `kernel` for x's device and type, or NULL. */
#define TH_fusedKernel(x, kernel) (TH_kernels(x)->fused ? TH_kernels(x)->fused->kernel : NULL)
