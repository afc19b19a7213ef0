/* Where integer tensors would be silently wrong: beside a number with a fraction, as divisors or
 * exponents, and as counts. The checks read elements, so they belong in an op's `run`, ahead of its
 * kernel. A refused call in place has then changed nothing. */
#pragma once

#include "TH/pointwise.h"
#include "TH/reduce.h"

/* Whether a row with these numbers has results that integers cannot hold. */
bool TH_needsFractions(THRow row, double a, double b);

bool TH_checkWhole(const THTensor *x, double number);

/* Checks a row's integer operands and its numbers. A comparison with a number becomes the one with
 * a whole number that means the same. */
bool TH_prepareIntegers(THRow *row, THTensor *const in[3], double *a, double b);

/* Integers wrap around, but a sum over a mask is meant as a count, and a wrapped one is just wrong.
 * These check that such sums over `dims`, or in the product of two masks, fit the masks' type. */
bool TH_checkCounts(THTensor *x, THDims dims);
bool TH_checkProductCounts(THTensor *a, THTensor *b);
