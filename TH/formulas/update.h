/* Which of its tensors each update rule needs and writes. */
#pragma once

#include "TH/update.h"

/* The kernel's tensors are the parameters, the gradient and the rule's three. */
enum { TH_UPDATE_TENSORS = 5 };

/* Bit i stands for the rule's tensor i. */
typedef struct THUpdateUse {
  unsigned needed, taken, written;
} THUpdateUse;

static inline THUpdateUse TH_updateUse(THUpdateRule rule) {
  switch (rule) {
    case TH_UPDATE_SGD: return (THUpdateUse){.needed = 0, .taken = 7, .written = 1};
    case TH_UPDATE_ADAM: return (THUpdateUse){.needed = 3, .taken = 7, .written = 7};
    case TH_UPDATE_RMSPROP: return (THUpdateUse){.needed = 2, .taken = 7, .written = 7};
    default: return (THUpdateUse){.needed = 1, .taken = 1, .written = 1};
  }
}

/* Whether the kernel writes its tensor i, of all five. */
static inline bool TH_updateWrites(THUpdateRule rule, int i) {
  return i == 0 || (i >= 2 && TH_updateUse(rule).written >> (i - 2) & 1);
}
