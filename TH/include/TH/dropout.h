/* Dropout. */
#pragma once

#include "TH/tensor.h"

/* Zeroes each element of x with this probability, and scales up the others to keep the mean. The
 * calling thread's generator gives two words, whatever the size of x, and no mask is kept. If the
 * probability is 0, the result is x itself. */
TH_API THTensor *TH_keyedDropout(THScope *s, THTensor *x, double probability);
