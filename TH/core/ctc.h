/* The tensors of the kernels whose arithmetic is in formulas/ctc.h. */
#pragma once

#include "TH/tensor.h"

/* `scores` is (frames, batch, states), and `skips`, in bytes, is (batch, states): whether a state
 * can be reached from the last but one. `frames` and `states` are longs that say how many each
 * sequence has, which a kernel keeps within those sizes. The first kernel sets `arrivals`, doubles
 * in the shape of the scores, for the second. */
typedef struct THCtc {
  const THTensor *scores, *skips, *frames, *states, *arrivals;
} THCtc;
