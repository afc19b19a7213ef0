/* The body of a struct that applies the rows of pointwise.def to packs of `real`. The file that
 * includes this defines what formulas/scalars.h asks for, EITHER, and ONLY_FLOATING and ONLY_INTEGER,
 * of which one keeps its arguments and the other drops them. */
#include "formulas/scalars.h"

SPECIALISED bool isNan([[maybe_unused]] real x) { return EITHER(x != x, false); }

/* A mask comes in, and the result of a test goes out, as numbers. */
SPECIALISED Pack<real> apply(int row, const Pack<real> &xs, const Pack<real> &ys,
                             const Pack<real> &zs, Number a, Number b) {
  Pack<real> out = {};
  switch (row) {
#define TH_ROW(name, signature, kind, expression, ...) \
  ONLY_##kind(ROW_CASE(name, MASK_OF_##signature, expression))
#include "TH/pointwise.def"
  }
  return out;
}
