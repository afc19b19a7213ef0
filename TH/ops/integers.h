/* Where integer tensors would be silently wrong: beside a number with a fraction, as divisors or
 * exponents, and as counts. The checks read elements, so they belong in an op's `run`, ahead of its
 * kernel. A refused call in place has then changed nothing. */
#pragma once

#include "TH/pointwise.h"
#include "TH/reduce.h"

/* Whether a row of arithmetic with these numbers has results that integers cannot hold. */
bool TH_needsFractions(THRow row, double a, double b);

bool TH_checkWhole(const THTensor *x, double number);

/* Checks that integers can hold a row's results for these operands and numbers. */
bool TH_checkWholeResults(THRow row, THTensor *const in[3], double a, double b);

bool TH_checkDivisors(THTensor *x);

/* Turns a comparison of integers with a number into the one with a whole number that means the
 * same. */
void TH_compareWithWhole(THRow *row, double *a);

/* Integers wrap around, but a sum over a mask is meant as a count, and a wrapped one is just wrong.
 * These check that such sums over `dims`, or in the product of two masks, fit the masks' type. */
bool TH_checkCounts(THTensor *x, THDims dims);
bool TH_checkProductCounts(THTensor *a, THTensor *b);
