/* The recursions of CTC. A block takes a sequence, and its threads share the states of a frame. */
#include "core/ctc.h"
#include "kernels/launch.cuh"

namespace thc {
namespace {

template <typename real>
struct Paths {
#define TH_CTC static INLINE
#include "formulas/ctc.h"

  Lattice all; /* the first sequence, with the sizes of the tensors */
  const int64_t *frames, *states;

  static Paths of(Work &work, const THCtc *how) {
    const int64_t *size = how->scores->size;
    THTensor arrivals = work.contiguous(*how->arrivals);
    return {{work.elements<real>(how->scores), work.elements<uint8_t>(how->skips),
             dataOf<double>(&arrivals), size[0], size[2], size[1] * size[2]},
            work.elements<int64_t>(how->frames),
            work.elements<int64_t>(how->states)};
  }

  INLINE Lattice latticeOf(int64_t sequence) const {
    int64_t at = sequence * all.states;
    return {all.scores + at,
            all.skips + at,
            all.arrivals + at,
            frames[sequence] < 0 ? 0 : lesser(frames[sequence], all.frames),
            states[sequence] < 1 ? 1 : lesser(states[sequence], all.states),
            all.pitch};
  }
};

/* A frame waits for the last, so each state gets a thread where forEachRow would give one four. */
constexpr int SPREAD = 4;

template <typename real>
void sumPaths(Work &work, const THTensor *result, const THCtc *how) {
  auto paths = Paths<real>::of(work, how);
  real *losses = dataOf<real>(result);
  forEachRow(work, TH_count(result), SPREAD * paths.all.states, [=] __device__(int64_t sequence) {
    auto l = paths.latticeOf(sequence);
    for (int64_t t = 0; t < paths.all.frames; t++) {
      for (int64_t i = threadIdx.x; i < paths.all.states; i += blockDim.x)
        l.arrivals[t * l.pitch + i] =
            t < l.frames && i < l.states ? Paths<real>::arrival(&l, t, i) : 0;
      __syncthreads();
    }
    if (threadIdx.x == 0) losses[sequence] = (real)(0 - Paths<real>::allPaths(&l));
  });
}

template <typename real>
void differentiate(Work &work, const THTensor *gradX, const THTensor *gradOut, const THCtc *how) {
  auto paths = Paths<real>::of(work, how);
  const real *gs = work.elements<real>(gradOut);
  real *out = dataOf<real>(gradX);
  forEachRow(work, TH_count(gradOut), SPREAD * paths.all.states, [=] __device__(int64_t sequence) {
    auto l = paths.latticeOf(sequence);
    for (int64_t t = paths.all.frames - 1; t >= 0; t--) {
      real *grad = out + t * l.pitch + sequence * paths.all.states;
      for (int64_t i = threadIdx.x; i < paths.all.states; i += blockDim.x)
        grad[i] = (real)Paths<real>::scoreGrad(&l, t, i, gs[sequence], grad + l.pitch);
      __syncthreads();
    }
  });
}

} // namespace

bool ctc(const THTensor *losses, const THCtc *how) {
  Work work(losses->device);
  FOR_PLAIN_FLOATING(losses, sumPaths)(work, losses, how);
  return work.finish();
}

bool ctcGrad(const THTensor *gradX, const THTensor *gradOut, const THCtc *how) {
  Work work(gradX->device);
  FOR_PLAIN_FLOATING(gradX, differentiate)(work, gradX, gradOut, how);
  return work.finish();
}

} // namespace thc
