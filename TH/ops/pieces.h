/* Computing a result a piece at a time, for composites whose temporaries are far larger than it. */
#pragma once

#include "TH/tensor.h"

typedef struct THPieces {
  THTensor *x, *y; /* the operands; the result has x's type */
  THShape shape;   /* of the result */
  int dim;         /* along which it is cut */
  double cost;     /* the temporary elements that computing all of it at once would take */

  /* The slices [start, start + length) of the result, in any shape. */
  THTensor *(*compute)(THScope *s, const struct THPieces *job, int64_t start, int64_t length);
} THPieces;

/* A tracked result is computed whole, as the tape would keep every piece's temporaries anyway. */
THTensor *TH_inPieces(THScope *s, const THPieces *job);
