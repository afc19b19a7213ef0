#include "cpu/floating/fold.h"

#include "cpu/floating/runs.h"
#include "cpu/floating/windows.h"
#include "cpu/parallel.h"

/* The most elements of windows that exist at a time. */
enum { MOST_ELEMENTS = (8 << 20) / sizeof(real) };

/* What one tap takes from one row of a plane. */
typedef struct Run {
  int64_t tap, window, place, count;
} Run;

typedef struct Job {
  Elements gradX;      /* from the first image of those at hand */
  const real *windows; /* [plane][tap][image][window] */
  int64_t images, planes, taps, windowCount, planeSize;
  const Run *runs;
  int64_t runCount, stride;
  bool add;
  Buffers buffers; /* of a plane */
} Job;

/* The run of this tap and this row of windows. It is empty if it lies in the padding. */
static Run runAt(const THTensor *gradX, const THTensor *gradOut, const THTensor *weight,
                 const THConvolution *how, int64_t tap, int64_t row) {
  int last = gradX->dim - 1;
  int64_t stride = how->stride[last - 2], width = gradOut->size[last];
  int64_t shift = tap % weight->size[last] * how->dilation[last - 2] - how->padding[last - 2];
  int64_t first = TH_ceilDiv(TH_max(-shift, 0), stride);
  int64_t end = TH_min(width, TH_ceilDiv(TH_max(gradX->size[last] - shift, 0), stride));
  Run run = {tap, row * width + first, first * stride + shift, end - first};
  for (int d = last - 1; d >= 2; row /= gradOut->size[d--]) {
    tap /= weight->size[d + 1];
    int64_t at = row % gradOut->size[d] * how->stride[d - 2] - how->padding[d - 2] +
                 tap % weight->size[d] * how->dilation[d - 2];
    if (at < 0 || at >= gradX->size[d]) return (Run){0};
    run.place += at * gradX->stride[d];
  }
  return run;
}

static void foldPlanes(void *context, int64_t begin, int64_t end, int thread) {
  const Job job = *(const Job *)context;
  int64_t tapStep = job.images * job.windowCount;
  for (int64_t item = begin; item < end; item++) {
    int64_t plane = item / job.images, image = item % job.images;
    int64_t at = (image * job.planes + plane) * job.planeSize;
    real *gradX = placeOfRun(job.gradX, at, bufferOf(job.buffers, thread));
    const real *windows = job.windows + plane * job.taps * tapStep + image * job.windowCount;
    if (job.add)
      readRun(job.gradX, at, job.planeSize, gradX);
    else
      memset(gradX, 0, job.planeSize * sizeof(real));
    for (const Run *run = job.runs; run < job.runs + job.runCount; run++) {
      const real *from = windows + run->tap * tapStep + run->window;
      real *to = gradX + run->place;
#pragma GCC unroll 4
      for (int64_t i = 0; i < run->count; i++) to[i * job.stride] += from[i];
    }
    commitRun(job.gradX, at, job.planeSize, gradX);
  }
}

/* For each group, the windows are the transposed weight times the gradient of the result. */
static Contraction productFor(const Job *job, const THTensor *gradOut, const THTensor *weight,
                              int64_t groups) {
  int64_t outputs = weight->size[0] / groups, rows = weight->size[1] * job->taps;
  int64_t columns = job->images * job->windowCount;
  Contraction p = {
      {elementsOf(weight), storageEnd(weight), .batchStride = outputs * weight->stride[0]},
      {elementsOf(gradOut), storageEnd(gradOut), positions(gradOut, gradOut, ONES),
       .batchStride = outputs * gradOut->stride[1]},
      {ofReals(job->windows), NULL, {1, {rows}, {columns}}, {1, {columns}, {1}}, rows * columns},
      groups,
      1};
  for (int d = 1; d < weight->dim; d++) extendAxis(&p.a.rows, weight->size[d], weight->stride[d]);
  extendAxis(&p.a.columns, outputs, weight->stride[0]);
  extendAxis(&p.b.columns, outputs, gradOut->stride[1]);
  return p;
}

static int64_t elementsOfImage(const THTensor *gradX, const THTensor *gradOut,
                               const THTensor *weight) {
  double count = (double)gradX->size[1] * (double)TH_product(&weight->shape, 2, weight->dim) *
                 (double)TH_product(&gradOut->shape, 2, gradOut->dim);
  return count > MOST_ELEMENTS ? MOST_ELEMENTS + 1 : (int64_t)count;
}

bool TYPED(suitsFolding)(const THTensor *gradX, const THTensor *gradOut, const THTensor *weight,
                         const THConvolution *how) {
  return how->stride[gradX->dim - 3] > 1 && TH_isContiguous(gradX) && TH_count(gradOut) > 0 &&
         elementsOfImage(gradX, gradOut, weight) <= MOST_ELEMENTS;
}

bool TYPED(foldInputGrad)(const THTensor *gradX, const THTensor *gradOut, const THTensor *weight,
                          const THConvolution *how, bool add) {
  Job job = {elementsOf(gradX),
             .planes = gradX->size[1],
             .taps = TH_product(&weight->shape, 2, weight->dim),
             .windowCount = TH_product(&gradOut->shape, 2, gradOut->dim),
             .planeSize = TH_product(&gradX->shape, 2, gradX->dim),
             .stride = how->stride[gradX->dim - 3],
             .add = add};
  int64_t each = elementsOfImage(gradX, gradOut, weight), batch = gradX->size[0];
  int64_t most = TH_ceilDiv(batch, TH_ceilDiv(batch, TH_max(MOST_ELEMENTS / each, 1)));
  int64_t rows = job.windowCount / gradOut->size[gradOut->dim - 1];
  THScratch scratch = {0};
  Run *runs = THScratch_array(&scratch, job.taps * rows, sizeof *runs);
  job.runs = runs;
  job.windows = THScratch_array(&scratch, most * each, sizeof(real));
  int threads = THCpu_threadsFor(most * job.planes, job.taps * job.windowCount);
  job.buffers = buffersFor(&scratch, job.gradX, threads, job.planeSize);
  for (int64_t i = 0; runs && i < job.taps * rows; i++) {
    runs[job.runCount] = runAt(gradX, gradOut, weight, how, i / rows, i % rows);
    job.runCount += runs[job.runCount].count > 0;
  }
  THTensor some = *gradOut;
  for (int64_t first = 0; first < batch && !TH_failed(); first += most) {
    some.size[0] = job.images = TH_min(most, batch - first);
    Contraction product = productFor(&job, &some, weight, how->groups);
    if (!TYPED(contract)(&product)) break;
    THCpu_split(threads, job.images * job.planes, foldPlanes, &job);
    some.offset += most * some.stride[0];
    job.gradX = skip(job.gradX, most * job.planes * job.planeSize);
  }
  return THScratch_free(&scratch);
}
