/* Runs a row's loop over strided tensors. Operands that are not contiguous pass through buffers
 * that stay in the first-level cache, so each row needs only one loop. */
#include "cpu/loop.h"
#include "cpu/parallel.h"
#include "cpu/typed/rows.h"
#include "cpu/typed/vector.h"

enum { TENSORS = 4, BLOCK = 512 };

typedef struct Job {
  THLoop loop;
  RowLoop *row;
  int64_t elementSize[TENSORS]; /* that of real, or 1 for a mask */
  double a, b;
} Job;

SPECIALISED void move(char *to, int64_t toStep, const char *from, int64_t fromStep, int64_t size,
                      int64_t length) {
  if (size == 1) {
    for (int64_t i = 0; i < length; i++) to[i * toStep] = from[i * fromStep];
  } else if (fromStep == 0 && toStep == sizeof(real)) {
    real value = *(const real *)from;
    for (int64_t i = 0; i < length; i++) ((real *)to)[i] = value;
  } else {
    for (int64_t i = 0; i < length; i++)
      *(real *)(to + i * toStep) = *(const real *)(from + i * fromStep);
  }
}

static void runBuffered(const Job *job, const THRun *run) {
  real buffers[TENSORS][BLOCK];
  const int64_t *step = job->loop.step[0], *size = job->elementSize;
  for (int64_t at = 0; at < run->length; at += BLOCK) {
    int64_t length = TH_min(BLOCK, run->length - at);
    char *data[TENSORS] = {NULL};
    for (int i = 0; i < job->loop.operands; i++) {
      char *own = run->data[i] + at * step[i];
      data[i] = step[i] == size[i] ? own : (char *)buffers[i];
      if (i > 0 && data[i] != own && (step[i] != 0 || at == 0))
        move(data[i], size[i], own, step[i], size[i], length);
    }
    job->row(data, length, job->a, job->b);
    if (step[0] != size[0])
      move(run->data[0] + at * step[0], step[0], data[0], size[0], size[0], length);
  }
}

static void runShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  const THLoop *loop = &job->loop;
  bool contiguous = true;
  for (int i = 0; i < loop->operands; i++) contiguous &= loop->step[0][i] == job->elementSize[i];
  for (THRun run = THLoop_first(loop, begin, end); run.length > 0; THLoop_next(loop, &run)) {
    if (contiguous)
      job->row(run.data, run.length, job->a, job->b);
    else
      runBuffered(job, &run);
  }
}

/* Small contiguous tensors are common enough, and quick enough, that planning a loop would show. */
static bool runIfSmall(RowLoop *row, const THTensor *const *tensors, int count, double a,
                       double b) {
  char *data[TENSORS] = {NULL};
  int64_t length = 0;
  for (int i = 0; i < count; i++) {
    const THTensor *x = tensors[i];
    int64_t elements = 1;
    for (int d = x->dim - 1; d >= 0; elements *= x->size[d--])
      if (x->stride[d] != elements) return false;
    if (elements > THCPU_GRAIN || (i > 0 && elements != length)) return false;
    length = elements;
    data[i] = TH_bytes(x);
  }
  row(data, length, a, b);
  return true;
}

void TYPED(pointwise)(int row, const THTensor *out, THTensor *const operands[3], double a,
                      double b) {
  const THTensor *tensors[TENSORS] = {out, operands[0], operands[1], operands[2]};
  int count = !operands[1] ? 2 : !operands[2] ? 3 : 4;
  if (runIfSmall(TYPED(rowLoops)[row], tensors, count, a, b)) return;
  Job job = {.row = TYPED(rowLoops)[row], .a = a, .b = b};
  for (int i = 0; i < count; i++) job.elementSize[i] = 1 << TH_dtypeShift(tensors[i]->dtype);
  THLoop_init(&job.loop, THLOOP_BY_MEMORY, count, tensors);
  THCpu_sweep(THCpu_threadsFor(job.loop.count / LANES, 4), job.loop.count, runShare, &job);
}
