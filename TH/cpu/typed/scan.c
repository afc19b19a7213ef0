/* Running sums and products. Where neighbouring slices lie side by side, a band of them advances at
 * once. */
#include "TH/reduce.h"
#include "cpu/loop.h"
#include "cpu/parallel.h"
#include "cpu/typed/real.h"

enum { BAND = 1024 };

typedef struct Job {
  THReduction kind;
  THLoop slices; /* over the elements of the input and the result at which the scans start */
  int64_t length, xStride, outStride;
} Job;

SPECIALISED void scanBand(THReduction kind, const Job *job, real *restrict out, const real *x,
                          int64_t width, wide *restrict totals) {
  for (int64_t c = 0; c < width; c++) totals[c] = kind == TH_PRODUCT;
  for (int64_t i = 0; i < job->length; i++, x += job->xStride, out += job->outStride)
    for (int64_t c = 0; c < width; c++) {
      totals[c] = kind == TH_PRODUCT ? totals[c] * x[c] : totals[c] + x[c];
      out[c] = (real)totals[c];
    }
}

SPECIALISED void scanRun(THReduction kind, const Job *job, const THRun *run) {
  const int64_t *step = job->slices.step[0];
  bool banded = run->length > 1 && step[0] == sizeof(real) && step[1] == sizeof(real);
  wide totals[BAND], total;
  for (int64_t at = 0; at < run->length; at += banded ? BAND : 1) {
    const real *x = (const real *)(run->data[0] + at * step[0]);
    real *out = (real *)(run->data[1] + at * step[1]);
    if (banded)
      scanBand(kind, job, out, x, TH_min(BAND, run->length - at), totals);
    else
      scanBand(kind, job, out, x, 1, &total);
  }
}

static void scanSlices(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  const THLoop *loop = &job->slices;
  for (THRun run = THLoop_first(loop, begin, end); run.length > 0; THLoop_next(loop, &run)) {
    if (job->kind == TH_PRODUCT)
      scanRun(TH_PRODUCT, job, &run);
    else
      scanRun(TH_SUM, job, &run);
  }
}

/* The first element of each slice of x, or the last. */
static THTensor sliceEnds(const THTensor *x, int dim, bool last) {
  THTensor ends = *x;
  if (last) ends.offset += (x->size[dim] - 1) * x->stride[dim];
  ends.size[dim] = 1;
  return ends;
}

bool TYPED(scan)(THReduction kind, const THTensor *out, const THTensor *x, int dim, bool reverse) {
  THTensor from = sliceEnds(x, dim, reverse), to = sliceEnds(out, dim, reverse);
  Job job;
  job.kind = kind;
  job.length = x->size[dim];
  job.xStride = reverse ? -x->stride[dim] : x->stride[dim];
  job.outStride = reverse ? -out->stride[dim] : out->stride[dim];
  THLoop_init(&job.slices, THLOOP_BY_MEMORY, 2, (const THTensor *[]){&from, &to});
  THCpu_parallel(job.slices.count, job.length, scanSlices, &job);
  return true;
}
