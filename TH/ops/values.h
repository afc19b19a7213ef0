/* Checks of the values in a tensor. A graph, which cannot read them yet, makes them in each run. */
#pragma once

#include "TH/tensor.h"

bool TH_checkProbabilities(THScope *s, THTensor *x);
bool TH_checkWholeLabels(THScope *s, THTensor *labels);
bool TH_checkWholeNumbers(THScope *s, THTensor *x); /* that are to go with integers */
bool TH_checkLabels(THScope *s, THTensor *labels, int64_t first, int64_t last);

/* Whether x's values can be read. In a capture those of a constant can, unless that would stop it
 * from following sizes that vary. */
bool TH_hasValues(const THScope *s, const THTensor *x);

/* Checks at once that integers are from `first` to `last`. A graph's error calls them labels. */
bool TH_checkBetween(THScope *s, THTensor *x, const char *noun, int64_t first, int64_t last);

typedef struct THSpan {
  double lowest, highest;
} THSpan;

/* Reads the values of x, which must have some. */
THSpan TH_spanOf(THScope *s, THTensor *x);

bool TH_checkSpan(THSpan span, const char *noun, double first, double last);
