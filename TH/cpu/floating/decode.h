/* Attention of a query or two in each head, as when a language model writes its next token. */
#pragma once

#include "cpu/floating/heads.h"

static inline bool suitsDecoding(const THAttention *how) {
  return how->q->size[2] <= 2 && hasWholeVectors(how->k) && hasWholeVectors(how->v);
}

bool TYPED(decode)(const THTensor *out, const THAttention *how);
