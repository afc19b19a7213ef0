/* Running single instructions eagerly, on the samples of their inputs. */
#pragma once

#include "graph/ir.h"

/* Gives a value the elements of x, or with NULL takes them away. */
bool TH_setSample(THValue *value, const THTensor *x);

/* Gives samples to the results of an instruction whose inputs have them. `s` has no recorder. */
bool TH_evaluate(THScope *s, THInstruction *instruction);
