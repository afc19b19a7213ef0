/* The loops made from pointwise.def, each over contiguous operands. */
#pragma once

#include "TH/pointwise.h"
#include "cpu/typed/real.h"

/* data holds the result, then the operands. The result may coincide with any of them. */
typedef void RowLoop(char *const *data, int64_t length, double a, double b);

/* NULL for the rows that this type does not have. */
extern RowLoop *const TYPED(rowLoops)[TH_ROW_COUNT];
