/* Having cuDNN run a graph, on the best of its engines that works. */
#pragma once

#include <array>
#include <functional>

#include "libraries/opgraph.h"

namespace thc {

struct Job {
  enum Flags {
    ADDS = 1,       /* the first result is added to what its tensor holds */
    RECTIFIES = 2,  /* it ends in a ReLU, and a NaN in the last tensor must come through that */
    EXACT = 4,      /* floats are not to be rounded to TF32 */
    TUNABLE = 8,    /* THC_CUDNN_BENCHMARK holds for it */
    ONLY_FAST = 16, /* unless an engine is ready to run it on tensor cores, another way is better */
  };

  /* By their slots, a result first. They are aligned, and any other may be NULL. */
  std::array<const THTensor *, 12> tensors;
  unsigned flags;

  /* It is called once for all jobs that have these flags, details and layouts of the tensors. */
  std::function<void(Graph &)> describe;
  const char *name;
  std::array<double, 12> details;
};

/* Returns false, with no error, if no engine can run the job, and then `refusal` says why. Unless
 * it adds, its results may have been spoilt. It also returns true after an error. */
bool tryJob(const Job &job, Refusal *refusal);

} // namespace thc
