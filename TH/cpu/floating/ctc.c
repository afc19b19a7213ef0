/* The recursions of CTC. Threads share the sequences. */
#include "core/ctc.h"

#include <math.h>

#include "cpu/floating/runs.h"
#include "cpu/parallel.h"

#define TH_CTC SPECIALISED
#include "formulas/ctc.h"

typedef struct Job {
  Lattice all; /* the first sequence, with the sizes of the tensors */
  const int64_t *frames, *states;
  const real *gradOut;
  real *out;
} Job;

static Lattice latticeOf(const Job *job, int64_t sequence) {
  Lattice l = job->all;
  int64_t at = sequence * l.states;
  return (Lattice){l.scores + at,
                   l.skips + at,
                   l.arrivals + at,
                   TH_max(0, TH_min(job->frames[sequence], l.frames)),
                   TH_max(1, TH_min(job->states[sequence], l.states)),
                   l.pitch};
}

static void sumShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  for (int64_t sequence = begin; sequence < end; sequence++) {
    Lattice l = latticeOf(job, sequence);
    for (int64_t t = 0; t < job->all.frames; t++)
      for (int64_t i = 0; i < job->all.states; i++)
        l.arrivals[t * l.pitch + i] = t < l.frames && i < l.states ? arrival(&l, t, i) : 0;
    job->out[sequence] = (real)(0 - allPaths(&l));
  }
}

static void differentiateShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  for (int64_t sequence = begin; sequence < end; sequence++) {
    Lattice l = latticeOf(job, sequence);
    for (int64_t t = job->all.frames - 1; t >= 0; t--) {
      real *grad = job->out + t * l.pitch + sequence * job->all.states;
      for (int64_t i = 0; i < job->all.states; i++)
        grad[i] = (real)scoreGrad(&l, t, i, job->gradOut[sequence], grad + l.pitch);
    }
  }
}

static bool run(THTask *task, const THTensor *out, const THTensor *gradOut, const THCtc *how) {
  THScratch scratch = {0};
  const int64_t frames = how->scores->size[0], batch = how->scores->size[1];
  const int64_t states = how->scores->size[2];
  Job job = {{realsOf(&scratch, how->scores), dataOf(&scratch, how->skips),
              dataOf(&scratch, how->arrivals), frames, states, batch * states},
             dataOf(&scratch, how->frames),
             dataOf(&scratch, how->states),
             realsOf(&scratch, gradOut),
             realData(out)};
  if (!TH_failed()) THCpu_deal(THCpu_threadsFor(batch, 40 * frames * states), batch, 1, task, &job);
  return THScratch_free(&scratch);
}

bool TYPED(ctc)(const THTensor *losses, const THCtc *how) {
  return run(sumShare, losses, NULL, how);
}

bool TYPED(ctcGrad)(const THTensor *gradX, const THTensor *gradOut, const THCtc *how) {
  return run(differentiateShare, gradX, gradOut, how);
}
