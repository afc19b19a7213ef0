/* Copies into narrow tensors. Within one type only bits move, so that is the kernel of shorts. */
#include "core/backend.h"
#include "cpu/loop.h"
#include "cpu/parallel.h"
#include "cpu/typed/elements.h"

enum { BLOCK = 512 };

extern const THKernels THCpu_kernels_short_baseline;

typedef struct Job {
  THLoop loop;
  THDtype to, from;
} Job;

#define ODD(x) TH_oddFloat(_Generic(x, int64_t : TH_oddDouble((int64_t)(x)), default : (double)(x)))

/* Floats that round to the narrow type as the elements themselves would. */
static const float *asFloats(float *buffer, THDtype dtype, const char *in, int64_t step,
                             int64_t count) {
  if (dtype == TH_FLOAT && step == sizeof(float)) return (const float *)in;
  if (TH_isNarrow(dtype)) {
    TYPED(loadRun)(buffer, (Elements){(char *)in, dtype}, step / 2, count);
    return buffer;
  }
#define TH_DTYPE(ID, Name, Element, ...)         \
  if (dtype == TH_##ID && !TH_isNarrow(TH_##ID)) \
    for (int64_t i = 0; i < count; i++) buffer[i] = ODD(*(const Element *)(in + i * step));
#include "TH/dtypes.def"
  return buffer;
}

static void convertShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  const int64_t *step = job->loop.step[0];
  float buffer[BLOCK];
  for (THRun run = THLoop_first(&job->loop, begin, end); run.length > 0;
       THLoop_next(&job->loop, &run))
    for (int64_t at = 0; at < run.length; at += BLOCK) {
      int64_t count = TH_min(BLOCK, run.length - at);
      const float *floats = asFloats(buffer, job->from, run.data[1] + at * step[1], step[1], count);
      TYPED(storeRun)((Elements){run.data[0] + at * step[0], job->to}, step[0] / 2, floats, count);
    }
}

void TYPED(narrow_copy)(const THTensor *out, const THTensor *in) {
  if (in->dtype == out->dtype) {
    THCpu_kernels_short_baseline.copy(out, in);
    return;
  }
  Job job = {.to = out->dtype, .from = in->dtype};
  THLoop_init(&job.loop, THLOOP_BY_MEMORY, 2, (const THTensor *[]){out, in});
  THCpu_split(THCpu_threadsFor(job.loop.count / 4, 1), job.loop.count, convertShare, &job);
}
