/* The arithmetic of a recurrent cell, in one pass over each row of the batch. */
#include "core/backend.h"
#include "cpu/parallel.h"
#include "cpu/typed/scalar.h"

#define TH_CELL SPECIALISED
#include "formulas/cells.h"

#define EACH_UNIT _Pragma("omp simd") for (int64_t j = 0; j < n; j++)

static real *rowIn(const THTensor *x, int64_t i) { return realData(x) + i * x->size[1]; }

static void stepRows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const THCell *cell = context;
  const int64_t n = cell->inner->size[1];
  for (int64_t i = begin; i < end; i++) {
    real *h = rowIn(cell->h, i), *inner = rowIn(cell->inner, i), *gates = rowIn(cell->gates, i);
    const real *drive = rowIn(cell->drive, i), *before = rowIn(cell->before, i);
    if (cell->kind == TH_LSTM)
      EACH_UNIT lstmUnit(h + j, inner + j, gates + j, drive + j, before[j], n);
    if (cell->kind != TH_LSTM)
      EACH_UNIT gruUnit(h + j, inner + j, gates + j, drive + j, before[j], n);
  }
}

bool TYPED(cell)(const THCell *cell) {
  THCpu_parallel(cell->inner->size[0], 6 * cell->inner->size[1], stepRows, (void *)cell);
  return true;
}

typedef struct Job {
  const THCell *cell;
  const THCellGrad *grad;
} Job;

static void differentiateRows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const THCell *cell = ((const Job *)context)->cell;
  const THCellGrad *grad = ((const Job *)context)->grad;
  const int64_t n = cell->inner->size[1];
  for (int64_t i = begin; i < end; i++) {
    const real *gates = rowIn(cell->gates, i), *inner = rowIn(cell->inner, i),
               *before = rowIn(cell->before, i);
    const real *h = rowIn(grad->h, i), *later = rowIn(grad->later, i);
    real *sums = rowIn(grad->sums, i), *carry = rowIn(grad->carry, i);
    if (cell->kind == TH_LSTM) {
      const real *c = rowIn(grad->c, i);
      EACH_UNIT lstmUnitGrad(sums + j, carry + j, h[j] + later[j], c[j], gates + j, inner[j],
                             before[j], n);
    } else {
      real *drive = rowIn(grad->drive, i);
      EACH_UNIT gruUnitGrad(sums + j, drive + j, carry + j, h[j] + later[j], gates + j, inner[j],
                            before[j], n);
    }
  }
}

bool TYPED(cellGrad)(const THCellGrad *grad, const THCell *cell) {
  THCpu_parallel(cell->inner->size[0], 3 * cell->inner->size[1], differentiateRows,
                 &(Job){cell, grad});
  return true;
}
