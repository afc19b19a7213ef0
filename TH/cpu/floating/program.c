/* A pointwise program runs on one block of elements at a time, each step by its row's own loop, so
 * the values between the steps never leave the first-level cache. */
#include "core/backend.h"
#include "cpu/floating/tile.h"
#include "cpu/loop.h"
#include "cpu/parallel.h"
#include "cpu/typed/rows.h"

enum { BLOCK = 1024 / sizeof(real), VALUES = TH_PROGRAM_INPUTS + TH_PROGRAM_STEPS };

typedef struct Job {
  const THProgram *program;
  real *out[TH_PROGRAM_RESULTS];
  THLoop loops[TH_PROGRAM_INPUTS]; /* each over the first result and one input */
  int home[TH_PROGRAM_STEPS];      /* the result that a step writes straight to, or -1 */
} Job;

/* The next `length` elements of an input: where they lie if they are contiguous there, and
 * otherwise gathered in `buffer`. */
static real *fetch(const THLoop *loop, THRun *run, int64_t *used, real *buffer, int64_t length) {
  int64_t step = loop->step[0][1] / (int64_t)sizeof(real);
  for (int64_t at = 0, count; at < length; at += count) {
    if (*used == run->length) {
      THLoop_next(loop, run);
      *used = 0;
    }
    real *from = (real *)run->data[1] + *used * step;
    *used += count = TH_min(length - at, run->length - *used);
    if (step == 1 && count == length) return from;
    if (step == 1)
      memcpy(buffer + at, from, count * sizeof(real));
    else if (step == 0)
      for (int64_t i = 0; i < count; i++) buffer[at + i] = *from;
    else
      for (int64_t i = 0; i < count; i++) buffer[at + i] = from[i * step];
  }
  return buffer;
}

SPECIALISED void prefetchBlock(const real *block) {
  UNROLLED for (int i = 0; i < BLOCK; i += LINE) __builtin_prefetch(block + i);
}

static void runShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  const THProgram *p = job->program;
  _Alignas(64) real buffers[VALUES][BLOCK];
  THRun runs[TH_PROGRAM_INPUTS];
  int64_t used[TH_PROGRAM_INPUTS] = {0};
  real *values[VALUES] = {NULL};
  begin *= BLOCK;
  end = TH_min(end * BLOCK, job->loops[0].count);
  for (int i = 0; i < p->inputs; i++) runs[i] = THLoop_first(&job->loops[i], begin, end);
  for (int64_t at = begin; at < end; at += BLOCK) {
    int64_t length = TH_min(BLOCK, end - at);
    for (int i = 0; i < p->inputs; i++)
      values[i] = fetch(&job->loops[i], &runs[i], &used[i], buffers[i], length);
    for (int i = 0, value = p->inputs; i < p->steps; i++, value++) {
      /* Steps take turns to fetch the next block, so that memory is busy while they compute. */
      for (int k = i; k < p->inputs + p->results; k += p->steps) {
        if (k >= p->inputs)
          prefetchBlock(job->out[k - p->inputs] + at + BLOCK);
        else if (values[k] != buffers[k] && used[k] < runs[k].length)
          prefetchBlock(values[k] + BLOCK);
      }
      values[value] = job->home[i] < 0 ? buffers[value] : job->out[job->home[i]] + at;
      char *data[] = {(char *)values[value], (char *)values[p->x[i]], (char *)values[p->y[i]],
                      (char *)values[p->z[i]]};
      TYPED(rowLoops)[p->row[i]](data, length, p->a[i], p->b[i]);
    }
    if (values[p->result[0]] != job->out[0] + at)
      memcpy(job->out[0] + at, values[p->result[0]], length * sizeof(real));
  }
}

bool TYPED(program)(THTensor *const *out, THTensor *const *in, const THProgram *p) {
  Job job;
  job.program = p;
  for (int i = 0; i < p->inputs; i++)
    THLoop_init(&job.loops[i], THLOOP_BY_MEMORY, 2, (const THTensor *[]){out[0], in[i]});
  for (int i = 0; i < p->steps; i++) job.home[i] = -1;
  for (int i = 0; i < p->results; i++) {
    job.out[i] = realData(out[i]);
    /* The first result may lie over an input, which later steps may still read. */
    int step = p->result[i] - p->inputs;
    if (i > 0 || step == p->steps - 1) job.home[step] = i;
  }
  THCpu_parallel(TH_ceilDiv(TH_count(out[0]), BLOCK), (int64_t)(p->steps + 3) * BLOCK / LANES,
                 runShare, &job);
  return true;
}
