/* Products of small matrices in a workspace. Those have margins, so every tile is whole. */
#pragma once

#include "cpu/floating/runs.h"

Sheet TYPED(newSheet)(THScratch *scratch, int64_t rows, int64_t columns);
void TYPED(clearSheet)(Sheet x, int64_t rows);

static inline Sheet flipped(Sheet x) { return (Sheet){x.data, x.step, x.rowStep}; }
static inline Sheet below(Sheet x, int64_t row) {
  return (Sheet){rowOf(x, row), x.rowStep, x.step};
}

/* c = a b, or c += a b. Only a may be flipped. The second leaves out the terms in which a factor is
 * zero, and is slow. */
typedef void SheetProduct(Sheet c, Sheet a, Sheet b, int64_t rows, int64_t columns, int64_t depth,
                          bool add);
SheetProduct TYPED(multiplySheets), TYPED(multiplySheetsStrongly);

bool TYPED(isSpoilt)(Sheet x, int64_t rows, int64_t columns);
