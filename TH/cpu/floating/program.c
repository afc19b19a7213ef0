/* A pointwise program runs on one block of elements at a time, each step by its row's own loop, so
 * the values between the steps never leave the first-level cache. */
#include "core/backend.h"
#include "cpu/floating/tile.h"
#include "cpu/loop.h"
#include "cpu/parallel.h"
#include "cpu/typed/elements.h"
#include "cpu/typed/rows.h"

enum { BLOCK = 2048 / sizeof(real), VALUES = TH_PROGRAM_INPUTS + TH_PROGRAM_STEPS };

/* The operands of less work than this are likely to be in a cache. */
enum { NEAR_ELEMENTS = (4 << 20) / sizeof(real) };

typedef struct Job {
  const THProgram *program;
  Elements out[TH_PROGRAM_RESULTS]; /* the inputs have the same type */
  THLoop loops[TH_PROGRAM_INPUTS];  /* each over the first result and one input */
  int home[TH_PROGRAM_STEPS];       /* the result that a step writes straight to, or -1 */
} Job;

/* The next `length` elements of an input: where they lie if they are contiguous reals, and
 * otherwise gathered in `buffer`. */
static real *fetch(const THLoop *loop, THDtype dtype, THRun *run, int64_t *used, real *buffer,
                   int64_t length) {
  int64_t step = loop->step[0][1] / elementSize((Elements){NULL, dtype});
  for (int64_t at = 0, count; at < length; at += count) {
    if (*used == run->length) {
      THLoop_next(loop, run);
      *used = 0;
    }
    Elements from = skip((Elements){run->data[1], dtype}, *used * step);
    *used += count = TH_min(length - at, run->length - *used);
    if (step == 1 && count == length && !isNarrow(from)) return realsIn(from);
    TYPED(loadRun)(buffer + at, from, step, count);
  }
  return buffer;
}

SPECIALISED void prefetchBlock(Elements x, int64_t at) {
  UNROLLED for (int i = 0; i < BLOCK; i += LINE) __builtin_prefetch(skip(x, at + i).data);
}

/* Asks for the next block of input k, or of the result that comes so far after the inputs. */
SPECIALISED void fetchAhead(const Job *job, int k, const THRun *runs, const int64_t *used,
                            int64_t at) {
  int inputs = job->program->inputs;
  if (k >= inputs)
    prefetchBlock(job->out[k - inputs], at + BLOCK);
  else if (job->loops[k].step[0][1] == elementSize(job->out[0]) && used[k] < runs[k].length)
    prefetchBlock((Elements){runs[k].data[1], job->out[0].dtype}, used[k]);
}

static void runShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  const THProgram *p = job->program;
  _Alignas(64) real buffers[VALUES][BLOCK];
  THRun runs[TH_PROGRAM_INPUTS];
  int64_t used[TH_PROGRAM_INPUTS] = {0};
  real *values[VALUES] = {NULL};
  bool isFar = job->loops[0].count * (p->inputs + p->results) > NEAR_ELEMENTS;
  for (int i = 0; i < p->inputs; i++) runs[i] = THLoop_first(&job->loops[i], begin, end);
  for (int64_t at = begin; at < end; at += BLOCK) {
    int64_t length = TH_min(BLOCK, end - at);
    for (int i = 0; i < p->inputs; i++)
      values[i] = fetch(&job->loops[i], job->out[0].dtype, &runs[i], &used[i], buffers[i], length);
    for (int i = 0, value = p->inputs; i < p->steps; i++, value++) {
      /* Steps take turns to fetch the next block, so that memory is busy while they compute. */
      for (int k = i; isFar && k < p->inputs + p->results; k += p->steps)
        fetchAhead(job, k, runs, used, at);
      values[value] = job->home[i] < 0 ? buffers[value]
                                       : placeOfRun(job->out[job->home[i]], at, buffers[value]);
      char *data[] = {(char *)values[value], (char *)values[p->x[i]], (char *)values[p->y[i]],
                      (char *)values[p->z[i]]};
      TYPED(rowLoops)[p->row[i]](data, length, p->a[i], p->b[i]);
    }
    for (int i = 0; i < p->results; i++)
      if (values[p->result[i]] == buffers[p->result[i]])
        TYPED(storeRun)(skip(job->out[i], at), 1, values[p->result[i]], length);
  }
}

bool TYPED(program)(THTensor *const *out, THTensor *const *in, const THProgram *p) {
  Job job;
  job.program = p;
  for (int i = 0; i < p->inputs; i++)
    THLoop_init(&job.loops[i], THLOOP_BY_MEMORY, 2, (const THTensor *[]){out[0], in[i]});
  for (int i = 0; i < p->steps; i++) job.home[i] = -1;
  for (int i = 0; i < p->results; i++) {
    job.out[i] = elementsOf(out[i]);
    /* The first result may lie over an input, which later steps may still read. */
    int step = p->result[i] - p->inputs;
    if (i > 0 || step == p->steps - 1) job.home[step] = i;
  }
  int64_t count = TH_count(out[0]);
  THCpu_sweep(THCpu_threadsFor(count / LANES, p->steps + 3), count, runShare, &job);
  return true;
}
