/* The two halves of TH_keyedDropout, for ops that drop the same elements more than once. */
#pragma once

#include "TH/tensor.h"

/* Two random longs (random.c). */
THTensor *TH_randomKey(THScope *s, THDevice device);

/* Draws a key for a dropout on the device of `like`. NULL, with no error, if the probability is 0.
 */
THTensor *TH_dropoutKey(THScope *s, const THTensor *like, double probability);

/* Checks a key, which may be NULL, and a probability. */
bool TH_checkDropout(const THTensor *key, double probability);

/* x itself if the key is NULL. */
THTensor *TH_dropByKey(THScope *s, THTensor *x, THTensor *key, double probability);
