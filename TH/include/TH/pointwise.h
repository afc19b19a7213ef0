/* Pointwise ops: one function for each row of pointwise.def, such as TH_exp(s, x),
 * TH_mul(s, x, y) and TH_clamp(s, x, a, b). Operands have one type and broadcast as in NumPy.
 * Integers compare rightly with any number, but arithmetic with a fraction is an error. */
#pragma once

#include "TH/tensor.h"

/* The signatures that rows can have: tensors x, y and z, a byte mask m, and numbers a and b. */
#define TH_TAKES_X THTensor *x
#define TH_TAKES_X_A TH_TAKES_X, double a
#define TH_TAKES_X_AB TH_TAKES_X_A, double b
#define TH_TAKES_XY THTensor *x, THTensor *y
#define TH_TAKES_XY_A TH_TAKES_XY, double a
#define TH_TAKES_XY_AB TH_TAKES_XY_A, double b
#define TH_TAKES_XYZ TH_TAKES_XY, THTensor *z
#define TH_TAKES_XYZ_A TH_TAKES_XYZ, double a
#define TH_TAKES_XM_A THTensor *x, THTensor *m, double a
#define TH_TAKES_XYM TH_TAKES_XY, THTensor *m

#define TH_ROW(name, signature, ...) TH_API THTensor *TH_##name(THScope *s, TH_TAKES_##signature);
#include "TH/pointwise.def"

/* The number of each row, for the two functions below. */
typedef int32_t THRow;
enum {
#define TH_ROW(name, ...) TH_ROW_##name,
#include "TH/pointwise.def"
  TH_ROW_COUNT
};

/* Applies a row by Torch7's rules: operands with equally many elements pair off in row-major order,
 * and otherwise all expand to the shape of the largest. The result is contiguous. Operands that the
 * row does not take are NULL. Beside a fraction, integers are converted: see TH_setFractionType. */
TH_API THTensor *TH_paired(THScope *s, THRow row, THTensor *x, THTensor *y, THTensor *z, double a,
                           double b);

/* TH_assign(s, result, TH_paired(...)), without the temporary. Beside a fraction, integers
 * are converted to the type of `result`. */
TH_API bool TH_pairedInto(THScope *s, THTensor *result, THRow row, THTensor *x, THTensor *y,
                          THTensor *z, double a, double b);
