/* The parts of the linear op that its fused forms share. */
#pragma once

#include "engine/widen.h"

/* Checks the operands, and declares the result. Of the weight it reads the type and the shape. */
bool TH_declareLinear(THTensor *out, const THTensor *x, const THTensor *weight,
                      const THTensor *bias);

/* x as a matrix with its last dimension for the columns: a view if its strides allow one, and
 * otherwise a copy in `room`. x may be NULL. */
THTensor *TH_asRows(THTensor *rows, THWorkspace *room, const THTensor *x);

/* out = x weight' + bias, for matrices that are not empty. */
bool TH_multiplyRows(const THTensor *out, const THTensor *x, const THTensor *weight,
                     const THTensor *bias);

/* alpha * left right, laid out as `like` is, unless that is NULL: so the gradient of a transposed
 * weight is contiguous once it has been transposed back (matmul.c). */
THTensor *TH_productLike(THScope *s, THTensor *left, THTensor *right, double alpha,
                         const THTensor *like);

/* For a call whose inputs begin with x, the weight and the bias. */
void TH_deriveLinear(THScope *s, const THCall *c, THGradients *grad);
