/* The files of this folder are part of each build for float, and are the kernels for half and
 * bfloat16: they widen a run of elements, work in float, and round once as they store. */
#pragma once

#include "core/narrow.h"
#include "cpu/typed/real.h"

/* to[i] = from[i * stride] */
void TYPED(widen)(float *to, const uint16_t *from, int64_t stride, int64_t count, THDtype dtype);

/* to[i * stride] = from[i] */
void TYPED(narrow)(uint16_t *to, int64_t stride, const float *from, int64_t count, THDtype dtype);
