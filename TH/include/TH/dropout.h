/* Dropout. */
#pragma once

#include "TH/tensor.h"

/* Zeroes each element with probability p, and scales up the others to keep the mean. It draws from
 * the calling thread's generator. If p is 0, the result is x itself. */
TH_API THTensor *TH_dropout(THScope *s, THTensor *x, double p);
