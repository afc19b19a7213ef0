/* Formulas: attributes that follow from the sizes of earlier values, such as (size(%3, 1) - 1).
 * They have numbers, + - * / ^, floor(x), size(value, dimension) and count(value). */
#pragma once

#include "graph/ir.h"

/* Reads the name of a value at *text, and moves past it. */
typedef const THTensor *THValueReader(void *context);

/* The value of the formula at *text, which moves past it. */
bool TH_readFormula(const char **text, THValueReader *readValue, void *context, double *result);

/* ---- Finding them (fit.c) ---- */

enum { TH_MAX_TRIALS = 96, TH_MAX_QUANTITIES = 16, TH_FORMULA_BYTES = 320 };

/* A size that varies, as it was in each of several captures of a function. */
typedef struct THQuantity {
  int id, dim; /* the dimension is -1 for the count of all elements */
  double at[TH_MAX_TRIALS];
} THQuantity;

/* The latest quantities, newest first. None is a multiple of another. */
typedef struct THQuantities {
  int trials, count;
  THQuantity list[TH_MAX_QUANTITIES + 1];
} THQuantities;

void TH_noteQuantity(THQuantities *known, const THQuantity *quantity);

/* Writes the simplest formula that gives y in every trial. Returns whether there is one. */
bool TH_fitFormula(const THQuantities *known, const double *y, bool whole,
                   char text[TH_FORMULA_BYTES]);
