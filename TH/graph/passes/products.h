/* Convolutions and linear layers in one form, whichever op they are calls of. */
#pragma once

#include "graph/passes/passes.h"

/* activation(product(x, weight) + bias + residual). */
typedef struct THProduct {
  THTensor *x, *weight, *bias, *residual;
  THConvolution how;
  THActivation activation;
  bool linear;
  bool transposed; /* `weight` is yet to be transposed: the product is x weight */
} THProduct;

/* Reads a call, which may be NULL, and adds no instruction. */
bool TH_matchProduct(const THCall *c, THProduct *product);

/* The weight, with a row for each channel of the result. */
THTensor *TH_weightOf(THScope *s, const THProduct *product);

THTensor *TH_emitProduct(THScope *s, const THProduct *product);

/* Whether nothing but a bias follows the product. */
static inline bool TH_isBare(const THProduct *product) {
  return !product->residual && product->activation.row == TH_NO_ROW;
}

/* A weight that is joined, folded or packed is held twice. Unless the pass was asked for, that is
 * done to the smallest, up to a quarter of all the weights or 16 MiB. This gives the bytes of the
 * largest of those, and the next says whether a weight is one, or is a copy already. Any
 * convolution's may be copied on a device that would otherwise transpose it in each run. */
int64_t TH_largestCopy(const THBlock *block, bool automatic);
bool TH_mayCopy(const THTensor *weight, int64_t largestCopy);
