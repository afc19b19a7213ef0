/* The arguments of the kernels that do the work of several others in one pass over memory. */
#pragma once

#include "TH/pointwise.h"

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
