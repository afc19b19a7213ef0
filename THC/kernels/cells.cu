/* The arithmetic of a recurrent cell: a thread for each unit of each row. */
#include "kernels/elements.cuh"

namespace thc {
namespace {

template <typename real>
struct Units {
#define TH_CELL static INLINE
#include "formulas/cells.h"
};

constexpr int MOST_GATES = 4;

/* What the step and its gradient share. A unit's gates lie `units` apart in memory, and side by
 * side in a thread's registers. */
template <typename T>
struct Cell {
  using real = Computed<T>;
  real *gates, *inner;
  Untyped before;
  int64_t units;
  bool isLstm;

  static Cell of(const THCell *cell) {
    return {dataOf<real>(cell->gates), dataOf<real>(cell->inner), Untyped::of(cell->before),
            cell->inner->size[1], cell->kind == TH_LSTM};
  }

  INLINE real stateBefore(int64_t i) const {
    return isLstm ? before.source<real>()[i] : before.source<T>()[i];
  }

  /* Calls f(gate, offset) for the gates of unit i. */
  template <typename F>
  INLINE void forGates(int64_t i, F f) const {
    int count = isLstm ? 4 : 3;
    int64_t first = i / units * count * units + i % units;
#pragma unroll
    for (int gate = 0; gate < MOST_GATES; gate++)
      if (gate < count) f(gate, first + gate * units);
  }
};

template <typename T>
void stepAs(const Work &work, const THCell *how) {
  using real = Computed<T>;
  auto cell = Cell<T>::of(how);
  Target<T> out = targetOf<T>(how->h);
  Source<T> sums = sourceOf<T>(how->sums), drives = sourceOf<T>(how->drive);
  forEach(work, TH_count(how->inner), [=] __device__(int64_t i) {
    real h, gates[MOST_GATES] = {}, drive[MOST_GATES] = {};
    cell.forGates(i, [&](int n, int64_t at) { gates[n] = sums[at], drive[n] = drives[at]; });
    if (cell.isLstm)
      Units<real>::lstmUnit(&h, cell.inner + i, gates, drive, cell.stateBefore(i), 1);
    else
      Units<real>::gruUnit(&h, cell.inner + i, gates, drive, cell.stateBefore(i), 1);
    cell.forGates(i, [&](int n, int64_t at) { cell.gates[at] = gates[n]; });
    out[i] = h;
  });
}

template <typename T>
void differentiateAs(const Work &work, const THCellGrad *grad, const THCell *how) {
  using real = Computed<T>;
  auto cell = Cell<T>::of(how);
  Source<T> h = sourceOf<T>(grad->h), later = sourceOf<T>(grad->later);
  Target<T> ofSums = targetOf<T>(grad->sums), ofDrive = targetOf<T>(grad->drive);
  const real *c = dataOf<real>(grad->c);
  real *carry = dataOf<real>(grad->carry);
  forEach(work, TH_count(how->inner), [=] __device__(int64_t i) {
    real gates[MOST_GATES] = {}, sums[MOST_GATES] = {}, drive[MOST_GATES] = {};
    cell.forGates(i, [&](int n, int64_t at) { gates[n] = cell.gates[at]; });
    real g = h[i] + later[i], inner = cell.inner[i], before = cell.stateBefore(i);
    if (cell.isLstm)
      Units<real>::lstmUnitGrad(sums, carry + i, g, c[i], gates, inner, before, 1);
    else
      Units<real>::gruUnitGrad(sums, drive, carry + i, g, gates, inner, before, 1);
    cell.forGates(i, [&](int n, int64_t at) {
      ofSums[at] = sums[n];
      if (ofDrive) ofDrive[at] = drive[n];
    });
  });
}

} // namespace

bool cell(const THCell *how) {
  Work work(how->gates->device);
  FOR_FLOATING(how->h, stepAs)(work, how);
  return work.finish();
}

bool cellGrad(const THCellGrad *grad, const THCell *how) {
  Work work(how->gates->device);
  FOR_FLOATING(grad->h, differentiateAs)(work, grad, how);
  return work.finish();
}

} // namespace thc
