/* What the ops that call LAPACK share: its column-major matrices, and its demands on them. */
#pragma once

#include "engine/op.h"

/* Checks that x is a floating matrix on the CPU, neither empty nor too large. */
bool TH_checkMatrix(const THTensor *x);
bool TH_checkSquare(const THTensor *x);

/* Checks b too, and that it has a's type and as many rows. */
bool TH_checkRightSide(const THTensor *b, const THTensor *a);

/* TH_applyCall for these ops. Narrow ones are widened on the tape,
 * so that the derivatives have the factors in float too. */
THTensor *TH_applyInFloat(THScope *s, THCall *c);

/* A vector as a matrix of one column, and anything else as it is. */
THTensor *TH_asColumns(THScope *s, THTensor *x);

/* TH_declare for a column-major matrix of the type of `like`. */
bool TH_declareColumns(THTensor *x, const THTensor *like, int64_t rows, int64_t columns);

/* For a running op: copies an input to the result that LAPACK will overwrite, and returns that. */
const THTensor *TH_startFrom(const THTensor *result, const THTensor *input);

/* A column-major copy of x that lives in a workspace, or NULL. */
struct THScratch;
const THTensor *TH_scratchColumns(struct THScratch *scratch, const THTensor *x);

static inline THTensor *TH_transposed(THScope *s, THTensor *x) { return TH_transpose(s, x, 0, 1); }
