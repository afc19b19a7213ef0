/* The lists inside sparse gradients. TH/sparse.h says what they are for. */
#pragma once

#include "TH/sparse.h"

/* Some rows of a matrix, as a vector of longs, and what is added to each. */
typedef struct THTerm {
  THTensor rows, values;
} THTerm;

/* The terms of x. Once its elements have been made, they have no values, and after any other write
 * there are none. *distinct says whether no row repeats. */
THTerm *TH_termsOf(const THTensor *x, int *count, bool *distinct);

/* Puts one term in the place of all those of a sparse x. */
void TH_replaceTerms(THTensor *x, THTensor *rows, THTensor *values, bool distinct);

/* grad += g, for a leaf's accumulator that is blank or has g's shape, if that can be done without
 * reading it. Otherwise it returns false; an error does not count as that. Nothing else can see the
 * storage `spare`, which may be NULL, so that needs no copy. */
bool TH_addLazily(THScope *s, THTensor *grad, THTensor *g, const THStorage *spare);

/* The two steps in which that gives a zeroed accumulator the values of g, of any type. The first
 * returns false unless it is one of g's shape, and the second must follow otherwise. A deferred g
 * is computed in place, so all the results of its call are claimed before any is filled in. */
bool TH_claimZeros(THScope *s, THTensor *grad, THTensor *g);
void TH_fillClaimed(THScope *s, THTensor *grad, THTensor *g);
