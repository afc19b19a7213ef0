#include "cpu/scratch.h"

#include "core/allocator.h"
#include "core/backend.h"
#include "core/layout.h"

typedef struct THScratchBlock {
  struct THScratchBlock *previous;
  int64_t bytes;
  _Alignas(64) char data[];
} THScratchBlock;

void *THScratch_array(THScratch *scratch, int64_t count, size_t size) {
  int64_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) ||
      __builtin_add_overflow(bytes, sizeof(THScratchBlock), &bytes))
    bytes = INT64_MAX;
  THScratchBlock *block = TH_allocate(TH_CPU, bytes);
  if (!block) return NULL;
  block->previous = scratch->last;
  block->bytes = bytes;
  scratch->last = block;
  return block->data;
}

THTensor *THScratch_tensor(THScratch *scratch, const THTensor *like) {
  struct {
    THTensor tensor;
    THStorage storage;
  } *both = THScratch_array(scratch, 1, sizeof *both);
  void *data = THScratch_array(scratch, TH_count(like), TH_dtypeSize(like->dtype));
  if (!both || !data) return NULL;
  both->storage = (THStorage){.data = data, .size = TH_count(like), .dtype = like->dtype};
  both->tensor = (THTensor){.storage = &both->storage};
  TH_declare(&both->tensor, like->dtype, &like->shape);
  return &both->tensor;
}

THTensor *THScratch_like(THScratch *scratch, const THTensor *model) {
  THTensor *x = THScratch_tensor(scratch, model);
  if (x) memcpy(x->stride, model->stride, sizeof x->stride);
  return x;
}

const THTensor *THScratch_contiguous(THScratch *scratch, const THTensor *x) {
  if (TH_isContiguous(x)) return x;
  THTensor *copy = THScratch_tensor(scratch, x);
  if (copy) TH_kernels(x)->copy(copy, x);
  return copy;
}

const THTensor *THScratch_laidOutLike(THScratch *scratch, const THTensor *x,
                                      const THTensor *model) {
  if (!x || TH_sameLayout(x, model)) return x;
  THTensor *copy = THScratch_tensor(scratch, x);
  if (!copy) return NULL;
  memcpy(copy->stride, model->stride, sizeof copy->stride);
  TH_kernels(x)->copy(copy, x);
  return copy;
}

bool THScratch_free(THScratch *scratch) {
  while (scratch->last) {
    THScratchBlock *block = scratch->last;
    scratch->last = block->previous;
    TH_deallocate(TH_CPU, block, block->bytes);
  }
  return !TH_failed();
}
