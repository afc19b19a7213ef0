#include "graph/overlaps.h"

#include <stdlib.h>

#include "core/layout.h"

/* TH_data computes a constant that has no elements yet. */
static int64_t startOf(const THOwned *x) { return TH_data(x->tensor), TH_addressOf(x->tensor); }

static int byAddress(const void *a, const void *b) {
  return (startOf(a) > startOf(b)) - (startOf(a) < startOf(b));
}

bool TH_visitOverlaps(THOwned *list, int count, THOverlapVisitor *visit) {
  qsort(list, count, sizeof *list, byAddress);
  for (const THOwned *a = list; a < list + count; a++) {
    int64_t end = startOf(a) + TH_extent(a->tensor) * TH_dtypeSize(a->tensor->dtype);
    for (const THOwned *b = a + 1; startOf(a) != 0 && b < list + count && startOf(b) < end; b++)
      if ((a->changes || b->changes) && TH_overlap(a->tensor, b->tensor) != TH_APART &&
          !(a->changes ? visit(a, b) : visit(b, a)))
        return false;
  }
  return true;
}
