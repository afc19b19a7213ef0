/* The arithmetic of a recurrent cell: a thread for each unit of each row. */
#include "kernels/launch.cuh"

namespace thc {
namespace {

template <typename real>
struct Units {
#define TH_CELL static INLINE
#include "formulas/cells.h"
};

template <typename real>
real *dataOf(const THTensor *x) {
  return x ? (real *)addressOf(x) : nullptr;
}

template <typename real>
void stepAs(const Work &work, const THCell *cell) {
  real *h = dataOf<real>(cell->h), *inner = dataOf<real>(cell->inner),
       *gates = dataOf<real>(cell->gates);
  const real *drive = dataOf<real>(cell->drive), *before = dataOf<real>(cell->before);
  int64_t n = cell->inner->size[1], width = cell->gates->size[1];
  bool isLstm = cell->kind == TH_LSTM;
  forEach(work, TH_count(cell->inner), [=] __device__(int64_t i) {
    int64_t at = i / n * width + i % n;
    if (isLstm)
      Units<real>::lstmUnit(h + i, inner + i, gates + at, drive + at, before[i], n);
    else
      Units<real>::gruUnit(h + i, inner + i, gates + at, drive + at, before[i], n);
  });
}

template <typename real>
void differentiateAs(const Work &work, const THCellGrad *grad, const THCell *cell) {
  const real *gates = dataOf<real>(cell->gates), *inner = dataOf<real>(cell->inner),
             *before = dataOf<real>(cell->before);
  const real *h = dataOf<real>(grad->h), *later = dataOf<real>(grad->later),
             *c = dataOf<real>(grad->c);
  real *sums = dataOf<real>(grad->sums), *drive = dataOf<real>(grad->drive),
       *carry = dataOf<real>(grad->carry);
  int64_t n = cell->inner->size[1], width = cell->gates->size[1];
  bool isLstm = cell->kind == TH_LSTM;
  forEach(work, TH_count(cell->inner), [=] __device__(int64_t i) {
    int64_t at = i / n * width + i % n;
    real g = h[i] + later[i];
    if (isLstm)
      Units<real>::lstmUnitGrad(sums + at, carry + i, g, c[i], gates + at, inner[i], before[i], n);
    else
      Units<real>::gruUnitGrad(sums + at, drive + at, carry + i, g, gates + at, inner[i], before[i],
                               n);
  });
}

} // namespace

bool cell(const THCell *how) {
  Work work(how->gates->device);
  FOR_PLAIN_FLOATING(how->gates, stepAs)(work, how);
  return work.finish();
}

bool cellGrad(const THCellGrad *grad, const THCell *how) {
  Work work(how->gates->device);
  FOR_PLAIN_FLOATING(how->gates, differentiateAs)(work, grad, how);
  return work.finish();
}

} // namespace thc
