/* An optimizer's step. Each rule has a loop over contiguous elements for each set of tensors that
 * it can be given. Tensors that are not contiguous pass through buffers. */
#include "formulas/update.h"

#include "cpu/loop.h"
#include "cpu/parallel.h"
#include "cpu/typed/scalar.h"
#include "cpu/typed/vector.h"

#define TH_RULE SPECIALISED
#include "formulas/rules.h"

enum { TENSORS = TH_UPDATE_TENSORS, BLOCK = 512, STRETCH = 64 };

typedef struct Job {
  THLoop loop;
  THUpdateRule rule;
  RuleNumbers numbers;
  unsigned given;    /* bit i is set if the rule has its tensor i */
  int slot[TENSORS]; /* which tensor each of the loop's operands is */
} Job;

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): `given` says which tensors there are. */
SPECIALISED void stepRange(THUpdateRule rule, unsigned given, RuleNumbers k, real *const *data,
                           int64_t start, int64_t length) {
  THUpdateUse use = TH_updateUse(rule);
  if (use.needed & ~given || given & ~use.taken) return;
  real *x = data[0], *g = data[1], *first = data[2], *second = data[3], *third = data[4];
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (int64_t i = start; i < start + length; i++) {
    real a = given & 1 ? first[i] : 0, b = given & 2 ? second[i] : 0, c = given & 4 ? third[i] : 0;
    x[i] = applyRule(rule, &k, x[i], g[i], given & 1 ? &a : NULL, given & 2 ? &b : NULL,
                     given & 4 ? &c : NULL);
    if (given & use.written & 1) first[i] = a;
    if (given & use.written & 2) second[i] = b;
    if (given & use.written & 4) third[i] = c;
  }
}

SPECIALISED bool isOrdinaryStretch(const RuleNumbers *k, const real *g) {
  Lane unusual = 0;
  for (int i = 0; i < STRETCH; i++) unusual |= fabs(g[i]) > k->most;
  return !unusual;
}

/* Guarding each element against huge and tiny gradients would halve the speed, whereas a look at a
 * short stretch hides behind the last one's divisions. */
SPECIALISED void stepWith(THUpdateRule rule, unsigned given, RuleNumbers k, real *const *data,
                          int64_t length) {
  RuleNumbers unguarded = k;
  unguarded.guarded = false;
  int64_t at = 0;
  while (rule != TH_UPDATE_SGD && k.epsilon >= k.least && at + STRETCH <= length &&
         isOrdinaryStretch(&k, data[1] + at)) {
    stepRange(rule, given, unguarded, data, at, STRETCH);
    at += STRETCH;
  }
  stepRange(rule, given, k, data, at, length - at);
}
/* NOLINTEND(clang-analyzer-core.NullDereference) */

SPECIALISED void stepBy(THUpdateRule rule, const Job *job, real *const *data, int64_t length) {
#pragma GCC unroll 8
  for (unsigned given = 0; given < 8; given++)
    if (given == job->given) stepWith(rule, given, job->numbers, data, length);
}

static void step(const Job *job, real *const *data, int64_t length) {
  switch (job->rule) {
    case TH_UPDATE_SGD: stepBy(TH_UPDATE_SGD, job, data, length); break;
    case TH_UPDATE_ADAM: stepBy(TH_UPDATE_ADAM, job, data, length); break;
    case TH_UPDATE_RMSPROP: stepBy(TH_UPDATE_RMSPROP, job, data, length); break;
    case TH_UPDATE_ADAGRAD: stepBy(TH_UPDATE_ADAGRAD, job, data, length); break;
  }
}

static void stepBlock(const Job *job, const THRun *run, int64_t at, int64_t length) {
  real buffers[TENSORS][BLOCK], *own[TENSORS], *data[TENSORS] = {NULL};
  int64_t stride[TENSORS];
  for (int i = 0; i < job->loop.operands; i++) {
    stride[i] = job->loop.step[0][i] / (int64_t)sizeof(real);
    own[i] = (real *)run->data[i] + at * stride[i];
    data[job->slot[i]] = stride[i] == 1 ? own[i] : buffers[i];
    if (stride[i] == 1) continue;
    for (int64_t j = 0; j < length; j++) buffers[i][j] = own[i][j * stride[i]];
  }
  step(job, data, length);
  for (int i = 0; i < job->loop.operands; i++) {
    if (stride[i] == 1 || !TH_updateWrites(job->rule, job->slot[i])) continue;
    for (int64_t j = 0; j < length; j++) own[i][j * stride[i]] = buffers[i][j];
  }
}

static void stepShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  const THLoop *loop = &job->loop;
  int64_t block = loop->count;
  for (int i = 0; i < loop->operands; i++)
    if (loop->step[0][i] != sizeof(real)) block = BLOCK;
  for (THRun run = THLoop_first(loop, begin, end); run.length > 0; THLoop_next(loop, &run))
    for (int64_t at = 0; at < run.length; at += block)
      stepBlock(job, &run, at, TH_min(block, run.length - at));
}

void TYPED(update)(const THUpdate *how, THTensor *const *tensors) {
  Job job = {.rule = how->rule, .numbers = ruleNumbers(how)};
  const THTensor *operands[TENSORS];
  int count = 0;
  for (int i = 0; i < TENSORS; i++) {
    if (!tensors[i]) continue;
    if (i >= 2) job.given |= 1u << (i - 2);
    job.slot[count] = i;
    operands[count++] = tensors[i];
  }
  THLoop_init(&job.loop, THLOOP_BY_MEMORY, count, operands);
  THCpu_split(THCpu_threadsFor(job.loop.count / LANES, 2 * count), job.loop.count, stepShare, &job);
}
