/* What the kernels for AVX-512 ask about the processor, beyond what they were built for. */
#pragma once

#include <stdbool.h>

/* Whether it has the instructions for dot products of bytes, or those for bfloat16, and
 * MOONFLOW_ISA allows them. */
bool THCpu_hasVnni(void);
bool THCpu_hasBFloat16(void);

/* Whether products of bfloat16s are to use them: see narrow/pairs.h. */
bool THCpu_prefersPairs(void);
