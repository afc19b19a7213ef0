/* A kernel's workspace: memory from the caching allocator that is given back all at once.
 *
 *   THScratch scratch = {0};
 *   real *buffer = THScratch_array(&scratch, count, sizeof(real));
 *   if (buffer) ...
 *   return THScratch_free(&scratch);
 *
 * Allocate before a parallel region, as errors belong to the calling thread. */
#pragma once

#include "TH/tensor.h"

typedef struct THScratch {
  struct THScratchBlock *last;
} THScratch;

/* Aligned to 64 bytes, and not initialised. */
void *THScratch_array(THScratch *scratch, int64_t count, size_t size);

/* A contiguous tensor with the type and the shape of `like`, not initialised. */
THTensor *THScratch_tensor(THScratch *scratch, const THTensor *like);

/* The same in the layout of `model`, which is dense. */
THTensor *THScratch_like(THScratch *scratch, const THTensor *model);

/* x itself if it is contiguous, or else a contiguous copy. */
const THTensor *THScratch_contiguous(THScratch *scratch, const THTensor *x);

/* The same for the layout of `model`, which is dense and has x's shape. x may be NULL. */
const THTensor *THScratch_laidOutLike(THScratch *scratch, const THTensor *x, const THTensor *model);

/* Returns whether the thread is free of errors, which is what a kernel returns. */
bool THScratch_free(THScratch *scratch);
