/* Which of many tensors share memory, in less time than it takes to compare each pair. */
#pragma once

#include "TH/tensor.h"

typedef struct THOwned {
  const THTensor *tensor;
  void *owner;
  bool changes; /* a pair is of interest only if one of the two does */
} THOwned;

/* Is given a pair whose first changes. Returns whether to go on. */
typedef bool THOverlapVisitor(const THOwned *changing, const THOwned *other);

/* Sorts the list. Returns false if the visitor has. */
bool TH_visitOverlaps(THOwned *list, int count, THOverlapVisitor *visit);
