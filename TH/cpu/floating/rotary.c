#include "cpu/floating/runs.h"
#include "cpu/parallel.h"

typedef struct Job {
  const THTensor *cosines, *sines;
  Elements out, x;
  int64_t heads, half;
  real *buffers; /* each thread has room for a position's angles, and twice for its heads */
} Job;

static const real *anglesAt(const THTensor *all, int64_t position, real *buffer) {
  int64_t at = position / all->size[1] * all->stride[0] + position % all->size[1] * all->stride[1];
  TYPED(loadRun)(buffer, skip(elementsOf(all), at), all->stride[2], all->size[2]);
  return buffer;
}

static int64_t roomOf(const Job *job) { return 2 * job->half * (1 + 2 * job->heads); }

/* Items are the positions of all the sequences. */
static void turnShare(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  const int64_t half = job->half, width = 2 * half * job->heads;
  real *room = job->buffers + thread * roomOf(job);
  for (int64_t position = begin; position < end; position++) {
    const real *cosines = anglesAt(job->cosines, position, room);
    const real *sines = anglesAt(job->sines, position, room + half);
    const real *x = readRun(job->x, position * width, width, room + 2 * half);
    real *out = placeOfRun(job->out, position * width, room + 2 * half + width);
    for (int64_t head = 0; head < width; head += 2 * half) {
#pragma omp simd
      for (int64_t i = 0; i < half; i++) {
        real a = x[head + i], b = x[head + half + i];
        out[head + i] = a * cosines[i] - b * sines[i];
        out[head + half + i] = b * cosines[i] + a * sines[i];
      }
    }
    commitRun(job->out, position * width, width, out);
  }
}

bool TYPED(rotary)(const THTensor *out, const THTensor *x, const THTensor *cosines,
                   const THTensor *sines) {
  THScratch scratch = {0};
  Job job = {cosines, sines, elementsOf(out), rowMajor(&scratch, x), x->size[2], x->size[3] / 2};
  int64_t positions = x->size[0] * x->size[1];
  int threads = THCpu_threadsFor(positions, job.heads * job.half / 2);
  job.buffers = THScratch_array(&scratch, roomOf(&job), threads * sizeof(real));
  if (!TH_failed()) THCpu_split(threads, positions, turnShare, &job);
  return THScratch_free(&scratch);
}
