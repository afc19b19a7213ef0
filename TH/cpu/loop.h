/* Walking several strided tensors in step, as runs along the innermost dimension. */
#pragma once

#include "core/layout.h"

enum { THLOOP_OPERANDS = 5 };

/* Dimension 0 is the innermost. Neighbours that can be walked as one are merged, and dimensions of
 * size 1 dropped, but there is always at least one. */
typedef struct THLoop {
  int dim, operands;
  int64_t count;
  char *data[THLOOP_OPERANDS];
  int64_t size[TH_MAX_DIMS];
  int64_t step[TH_MAX_DIMS][THLOOP_OPERANDS]; /* in bytes */
} THLoop;

typedef enum THLoopOrder {
  THLOOP_ROW_MAJOR,
  THLOOP_BY_MEMORY /* in the order in which the first tensor lies in memory */
} THLoopOrder;

/* A loop over the shape of tensors[0], to which the others expand. To loop over slices, pass copies
 * of the headers in which the slices' dimension has size 1. */
void THLoop_init(THLoop *loop, THLoopOrder order, int count, const THTensor *const *tensors);

/* A place in a loop, and the run that starts there:
 *
 *   for (THRun run = THLoop_first(loop, begin, end); run.length > 0; THLoop_next(loop, &run))
 *
 * Element i of the run is at run.data[operand] + i * loop->step[0][operand]. */
typedef struct THRun {
  char *data[THLOOP_OPERANDS];
  int64_t length, remaining;
  int64_t index[TH_MAX_DIMS];
} THRun;

static inline __attribute__((always_inline)) THRun THLoop_first(const THLoop *loop, int64_t begin,
                                                                int64_t end) {
  THRun run;
  run.remaining = end - begin;
  run.index[0] = 0;
  for (int i = 0; i < THLOOP_OPERANDS; i++) run.data[i] = i < loop->operands ? loop->data[i] : NULL;
  for (int d = 0; d < loop->dim; d++) {
    run.index[d] = begin > 0 ? begin % loop->size[d] : 0;
    if (begin == 0) continue;
    begin /= loop->size[d];
    for (int i = 0; i < loop->operands; i++) run.data[i] += run.index[d] * loop->step[d][i];
  }
  run.length = TH_min(run.remaining, loop->size[0] - run.index[0]);
  return run;
}

static inline void THLoop_next(const THLoop *loop, THRun *run) {
  run->remaining -= run->length;
  run->length = TH_min(run->remaining, loop->size[0]);
  if (run->remaining == 0) return;
  for (int d = 0; d == 0 || run->index[d - 1] == 0; d++) {
    int64_t move = d > 0 && run->index[d] + 1 < loop->size[d] ? 1 : -run->index[d];
    run->index[d] += move;
    for (int i = 0; i < loop->operands; i++) run->data[i] += move * loop->step[d][i];
  }
}
