#include "cpu/loop.h"

/* Whether dimension `outer` just continues dimension `inner`, for every operand. */
static bool continues(const THLoop *loop, int inner, int outer) {
  for (int i = 0; i < loop->operands; i++)
    if (loop->step[outer][i] != loop->size[inner] * loop->step[inner][i]) return false;
  return true;
}

static void moveDim(THLoop *loop, int to, int from) {
  loop->size[to] = loop->size[from];
  memcpy(loop->step[to], loop->step[from], sizeof loop->step[to]);
}

/* A repeated dimension (step 0) goes outermost, where it costs the least. */
static bool liesInside(int64_t step, int64_t other) {
  return (uint64_t)step - 1 < (uint64_t)other - 1;
}

void THLoop_init(THLoop *loop, THLoopOrder order, int count, const THTensor *const *tensors) {
  const THTensor *lead = tensors[0];
  int dims = 0;
  loop->operands = count;
  loop->count = loop->size[0] = 1;
  for (int i = 0; i < count; i++) {
    loop->data[i] = TH_bytes(tensors[i]);
    loop->step[0][i] = 1 << TH_dtypeShift(tensors[i]->dtype);
  }
  for (int d = lead->dim - 1; d >= 0; d--) {
    if (lead->size[d] == 1) continue;
    int at = dims++;
    int64_t step = lead->stride[d] << TH_dtypeShift(lead->dtype);
    for (; order == THLOOP_BY_MEMORY && at > 0 && liesInside(step, loop->step[at - 1][0]); at--)
      moveDim(loop, at, at - 1);
    loop->count *= loop->size[at] = lead->size[d];
    for (int i = 0; i < count; i++) {
      const THTensor *x = tensors[i];
      int own = d - (lead->dim - x->dim);
      loop->step[at][i] =
          own < 0 || x->size[own] == 1 ? 0 : x->stride[own] << TH_dtypeShift(x->dtype);
    }
  }
  loop->dim = 1;
  for (int d = 1; d < dims; d++) {
    if (continues(loop, loop->dim - 1, d))
      loop->size[loop->dim - 1] *= loop->size[d];
    else if (loop->dim++ != d)
      moveDim(loop, loop->dim - 1, d);
  }
}
