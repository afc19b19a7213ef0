/* Runs a row's loop for floats on narrow tensors, a block at a time. */
#include "cpu/loop.h"
#include "cpu/parallel.h"
#include "cpu/typed/elements.h"
#include "cpu/typed/rows.h"

enum { TENSORS = 4, BLOCK = 512 };

typedef struct Job {
  THLoop loop;
  RowLoop *row;
  THDtype dtype[TENSORS]; /* the narrow one, or that of a mask */
  double a, b;
} Job;

static void moveMask(char *to, int64_t toStep, const char *from, int64_t fromStep, int64_t count) {
  for (int64_t i = 0; i < count; i++) to[i * toStep] = from[i * fromStep];
}

static void runBlock(const Job *job, const THRun *run, int64_t at, int64_t count) {
  _Alignas(64) float buffers[TENSORS][BLOCK];
  const int64_t *step = job->loop.step[0];
  char *data[TENSORS] = {(char *)buffers[0]}, *out = run->data[0] + at * step[0];
  for (int i = 1; i < job->loop.operands; i++) {
    char *own = run->data[i] + at * step[i];
    data[i] = (char *)buffers[i];
    if (job->dtype[i] == TH_BYTE)
      moveMask(data[i], 1, own, step[i], count);
    else
      TYPED(loadRun)(buffers[i], (Elements){own, job->dtype[i]}, step[i] / 2, count);
  }
  job->row(data, count, job->a, job->b);
  if (job->dtype[0] == TH_BYTE)
    moveMask(out, step[0], data[0], 1, count);
  else
    TYPED(storeRun)((Elements){out, job->dtype[0]}, step[0] / 2, buffers[0], count);
}

static void runShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  const THLoop *loop = &job->loop;
  for (THRun run = THLoop_first(loop, begin, end); run.length > 0; THLoop_next(loop, &run))
    for (int64_t at = 0; at < run.length; at += BLOCK)
      runBlock(job, &run, at, TH_min(BLOCK, run.length - at));
}

void TYPED(narrow_pointwise)(int row, const THTensor *out, THTensor *const operands[3], double a,
                             double b) {
  const THTensor *tensors[TENSORS] = {out, operands[0], operands[1], operands[2]};
  int count = !operands[1] ? 2 : !operands[2] ? 3 : 4;
  Job job = {.row = TYPED(rowLoops)[row], .a = a, .b = b};
  for (int i = 0; i < count; i++) job.dtype[i] = tensors[i]->dtype;
  THLoop_init(&job.loop, THLOOP_BY_MEMORY, count, tensors);
  THCpu_split(THCpu_threadsFor(job.loop.count / LANES, 6), job.loop.count, runShare, &job);
}
