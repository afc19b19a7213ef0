/* Running single instructions eagerly, on the samples of their inputs. */
#pragma once

#include "graph/ir.h"

/* Gives a value the elements of x, or with NULL takes them away. */
bool TH_setSample(THValue *value, const THTensor *x);

/* Gives samples to the results of an instruction whose inputs have them. `s` has no recorder. */
bool TH_evaluate(THScope *s, THInstruction *instruction);

/* The elements of a value that derives from constants alone. Those that it derives from keep
 * theirs.
 */
THTensor *TH_evaluateConstant(THScope *s, THValue *value, int64_t mostElements);
