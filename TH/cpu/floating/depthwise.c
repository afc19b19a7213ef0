/* A padded plane is dealt out into phases, one for each remainder of its positions by the stride,
 * and the result is given rows as long as theirs. Each tap then pairs the whole result, as one flat
 * array, with a phase at some shift, so vectors stay full however short the rows are. */
#include "cpu/floating/depthwise.h"

#include "cpu/floating/tile.h"
#include "cpu/parallel.h"
#include "cpu/scratch.h"
#include "cpu/typed/elements.h"

enum { STRANDS = 4, STRETCH = STRANDS * LANES };

typedef struct Job {
  Pass pass;
  const THTensor *out, *x, *weight;
  const real *bias;
  const THConvolution *how;
  bool add;
  int64_t pitch, phaseSize, phaseCount; /* the length of a row, and of a phase */
  int64_t taps, length;                 /* `length` of the flat result, in whole stretches */
  int64_t *phaseOf, *shiftOf;           /* for each tap */
  real *buffers;
  int64_t bufferSize; /* of each thread */
} Job;

/* One thread's part of the buffers. */
typedef struct Planes {
  real *phases, *result;   /* phaseSize zeros lie before and after the result */
  Elements nextX, nextOut; /* the planes to come, which are fetched during the sums */
  real *factors;           /* for each tap: its weight, or a vector of sums for its gradient */
} Planes;

typedef enum Direction { READ, WRITE, ADD } Direction;

SPECIALISED void moveVector(Elements row, real *flat, int64_t at, Direction direction) {
  if (direction == READ)
    store(flat + at, loadFrom(row, at));
  else
    storeTo(row, at, load(flat + at));
}

SPECIALISED void moveRow(Elements row, int64_t stride, real *restrict flat, int64_t count,
                         Direction direction) {
  /* Rows are too short for a call to pay. */
  if (stride == 1 && direction != ADD && count >= LANES) {
    for (int64_t i = count - LANES; i > 0; i -= LANES) moveVector(row, flat, i, direction);
    moveVector(row, flat, 0, direction);
    return;
  }
  if (stride == 2 && direction == READ && count > LANES) { /* a vector would read past the last */
    for (int64_t i = count - 1 - LANES; i > 0; i -= LANES)
      store(flat + i, evenLanes(loadFrom(row, 2 * i), loadFrom(row, 2 * i + LANES)));
    store(flat, evenLanes(loadFrom(row, 0), loadFrom(row, LANES)));
    flat[count - 1] = valueAt(row, 2 * (count - 1));
    return;
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; i++) {
    if (direction == READ)
      flat[i] = valueAt(row, i * stride);
    else
      setValue(row, i * stride, direction == ADD ? valueAt(row, i * stride) + flat[i] : flat[i]);
  }
}

/* A row of at most one vector. Its stride is 1, or may be 2 if it is read. */
SPECIALISED void moveShortRow(real *row, int64_t stride, real *flat, int64_t count,
                              Direction direction) {
  int64_t span = stride * (count - 1) + 1, first = TH_min(span, LANES);
  if (direction == READ) {
    Vector v = loadPart(row, first);
    storePart(flat, stride == 1 ? v : evenLanes(v, loadPart(row + first, span - first)), count);
  } else {
    Vector v = loadPart(flat, count);
    storePart(row, direction == ADD ? v + loadPart(row, count) : v, count);
  }
}

SPECIALISED void moveRowsAs(Elements plane, int64_t down, int64_t across, real *flat, int64_t pitch,
                            int64_t rows, int64_t columns, Direction direction) {
  bool areShort = PARTS_ARE_FAST && !isNarrow(plane) && columns <= LANES &&
                  (across == 1 || (across == 2 && direction == READ));
  for (int64_t h = 0; h < rows; h++, plane = skip(plane, down), flat += pitch) {
    if (areShort)
      moveShortRow(realsIn(plane), across, flat, columns, direction);
    else if (across == 1 && columns >= LANES)
      moveRow(plane, 1, flat, columns, direction);
    else if (across == 2)
      moveRow(plane, 2, flat, columns, direction);
    else
      moveRow(plane, across, flat, columns, direction);
  }
}

static void moveNarrowRows(Elements plane, int64_t down, int64_t across, real *flat, int64_t pitch,
                           int64_t rows, int64_t columns, Direction direction) {
  moveRowsAs(plane, down, across, flat, pitch, rows, columns, direction);
}

SPECIALISED void moveRows(Elements plane, int64_t down, int64_t across, real *flat, int64_t pitch,
                          int64_t rows, int64_t columns, Direction direction) {
  if (isNarrow(plane))
    moveNarrowRows(plane, down, across, flat, pitch, rows, columns, direction);
  else
    moveRowsAs(ofReals(realsIn(plane)), down, across, flat, pitch, rows, columns, direction);
}

SPECIALISED Elements planeOf(const THTensor *x, int64_t n, int64_t c) {
  return skip(elementsOf(x), n * x->stride[0] + c * x->stride[1]);
}

SPECIALISED void moveInput(const Job *job, real *phases, int64_t n, int64_t c,
                           Direction direction) {
  const THTensor *x = job->x;
  const int64_t *stride = job->how->stride, *padding = job->how->padding;
  for (int64_t h = 0; h < TH_min(stride[0], x->size[2]); h++)
    for (int64_t w = 0; w < TH_min(stride[1], x->size[3]); w++) {
      int64_t row = h + padding[0], column = w + padding[1];
      real *flat = phases + (row % stride[0] * stride[1] + column % stride[1]) * job->phaseSize +
                   row / stride[0] * job->pitch + column / stride[1];
      moveRows(skip(planeOf(x, n, c), h * x->stride[2] + w * x->stride[3]),
               stride[0] * x->stride[2], stride[1] * x->stride[3], flat, job->pitch,
               TH_ceilDiv(x->size[2] - h, stride[0]), TH_ceilDiv(x->size[3] - w, stride[1]),
               direction);
    }
}

SPECIALISED void moveResult(const Job *job, real *flat, int64_t n, int64_t c, Direction direction) {
  const THTensor *out = job->out;
  moveRows(planeOf(out, n, c), out->stride[2], out->stride[3], flat, job->pitch, out->size[2],
           out->size[3], direction);
}

static Elements tapOf(const THTensor *weight, int64_t c, int64_t tap) {
  return skip(planeOf(weight, c, 0), tap / weight->size[3] * weight->stride[2] +
                                         tap % weight->size[3] * weight->stride[3]);
}

/* Fetches the part of the next planes that answers to the stretch at `at`. */
SPECIALISED void fetchAhead(const Job *job, const Planes *p, int64_t at) {
  for (int64_t i = at; i < at + STRETCH; i += LINE)
    __builtin_prefetch(skip(p->nextOut, i).data, 0, 2);
  for (int64_t i = at * job->phaseCount; i < (at + STRETCH) * job->phaseCount; i += LINE)
    __builtin_prefetch(skip(p->nextX, i).data, 0, 2);
}

static void computeResult(const Job *job, const Planes *p, real bias) {
  for (int64_t at = 0; at < job->length; at += STRETCH) {
    Vector sums[STRANDS] = {splat(bias), splat(bias), splat(bias), splat(bias)};
    fetchAhead(job, p, at);
    for (int64_t t = 0; t < job->taps; t++) {
      const real *from = p->phases + job->phaseOf[t] * job->phaseSize + job->shiftOf[t] + at;
      UNROLLED for (int64_t i = 0; i < STRANDS; i++) sums[i] +=
          p->factors[t] * load(from + i * LANES);
    }
    UNROLLED for (int64_t i = 0; i < STRANDS; i++) store(p->result + at + i * LANES, sums[i]);
  }
}

static void computePhases(const Job *job, const Planes *p) {
  for (int64_t at = 0; at + STRETCH < job->phaseSize; at += STRETCH)
    for (int64_t phase = 0; phase < job->phaseCount; phase++) {
      if (phase == 0) fetchAhead(job, p, at);
      Vector sums[STRANDS] = {0};
      for (int64_t t = 0; t < job->taps; t++) {
        if (job->phaseOf[t] != phase) continue;
        const real *from = p->result + at - job->shiftOf[t];
        UNROLLED for (int64_t i = 0; i < STRANDS; i++) sums[i] +=
            p->factors[t] * load(from + i * LANES);
      }
      UNROLLED for (int64_t i = 0; i < STRANDS; i++)
          store(p->phases + phase * job->phaseSize + at + i * LANES, sums[i]);
    }
}

static void sumTaps(const Job *job, const Planes *p) {
  int64_t fetched = 0, turn = 0;
  for (int64_t t = 0; t < job->taps; t++) {
    const real *from = p->phases + job->phaseOf[t] * job->phaseSize + job->shiftOf[t];
    Vector sums[STRANDS] = {0};
    for (int64_t at = 0; at < job->length; at += STRETCH) {
      if (turn-- == 0) {
        fetchAhead(job, p, fetched);
        fetched += STRETCH;
        turn = job->taps - 1;
      }
      UNROLLED for (int64_t i = 0; i < STRANDS; i++) sums[i] +=
          load(p->result + at + i * LANES) * load(from + at + i * LANES);
    }
    store(p->factors + t * LANES,
          load(p->factors + t * LANES) + ((sums[0] + sums[1]) + (sums[2] + sums[3])));
  }
}

static void aimAfter(const Job *job, Planes *p, int64_t n, int64_t c) {
  if (++n == job->x->size[0]) n = 0, c++;
  p->nextX = planeOf(job->x, n, c);
  p->nextOut = planeOf(job->out, n, c);
}

static void doWeightGrad(const Job *job, Planes *p, int64_t c) {
  memset(p->factors, 0, job->taps * LANES * sizeof(real));
  for (int64_t n = 0; n < job->x->size[0]; n++) {
    moveInput(job, p->phases, n, c, READ);
    moveResult(job, p->result, n, c, READ);
    aimAfter(job, p, n, c);
    sumTaps(job, p);
  }
  for (int64_t t = 0; t < job->taps; t++) {
    Elements tap = tapOf(job->weight, c, t);
    real sum = 0;
    for (int i = 0; i < LANES; i++) sum += p->factors[t * LANES + i];
    setValue(tap, 0, job->add ? valueAt(tap, 0) + sum : sum);
  }
}

static void doPlane(const Job *job, Planes *p, int64_t n, int64_t c) {
  aimAfter(job, p, n, c);
  if (job->pass == FOR_RESULT) {
    moveInput(job, p->phases, n, c, READ);
    computeResult(job, p, job->bias ? job->bias[c] : 0);
    moveResult(job, p->result, n, c, WRITE);
    return;
  }
  moveResult(job, p->result, n, c, READ);
  computePhases(job, p);
  if (job->add)
    moveInput(job, p->phases, n, c, ADD);
  else
    moveInput(job, p->phases, n, c, WRITE);
}

static void doChannels(void *context, int64_t begin, int64_t end, int thread) {
  const Job *job = context;
  /* What is not read from a tensor stays zero: the padding, and the ends of the result's rows. */
  Planes p = {memset(job->buffers + thread * job->bufferSize, 0, job->bufferSize * sizeof(real))};
  p.result = p.phases + (job->phaseCount + 1) * job->phaseSize;
  p.factors = p.result + job->length + job->phaseSize;
  for (int64_t c = begin; c < end; c++) {
    if (job->pass == FOR_WEIGHT) {
      doWeightGrad(job, &p, c);
      continue;
    }
    for (int64_t t = 0; t < job->taps; t++) p.factors[t] = valueAt(tapOf(job->weight, c, t), 0);
    for (int64_t n = 0; n < job->x->size[0]; n++) doPlane(job, &p, n, c);
  }
}

bool TYPED(depthwise)(Pass pass, const THTensor *out, const THTensor *x, const THTensor *weight,
                      const real *bias, const THConvolution *how, bool add) {
  const int64_t *stride = how->stride;
  Job job = {pass, out, x, weight, bias, how, add};
  job.pitch = TH_ceilDiv(x->size[3] + 2 * how->padding[1], stride[1]);
  int64_t rows = TH_ceilDiv(x->size[2] + 2 * how->padding[0], stride[0]);
  job.phaseSize = (TH_ceilDiv((rows + 1) * job.pitch, STRETCH) + 1) * STRETCH;
  job.phaseCount = stride[0] * stride[1];
  job.taps = weight->size[2] * weight->size[3];
  job.length = TH_ceilDiv(out->size[2] * job.pitch, STRETCH) * STRETCH;
  job.bufferSize = (job.phaseCount + 2) * job.phaseSize + job.length + job.taps * LANES + LINE;
  int threads = THCpu_threadsFor(how->groups, x->size[0] * job.length / LANES * job.taps);
  THScratch scratch = {0};
  job.buffers = THScratch_array(&scratch, job.bufferSize, threads * sizeof(real));
  job.phaseOf = THScratch_array(&scratch, 2 * job.taps, sizeof(int64_t));
  if (!job.buffers || !job.phaseOf) return THScratch_free(&scratch);
  job.shiftOf = job.phaseOf + job.taps;
  for (int64_t t = 0; t < job.taps; t++) {
    int64_t row = t / weight->size[3] * how->dilation[0],
            column = t % weight->size[3] * how->dilation[1];
    job.phaseOf[t] = row % stride[0] * stride[1] + column % stride[1];
    job.shiftOf[t] = row / stride[0] * job.pitch + column / stride[1];
  }
  THCpu_deal(threads, how->groups, 1 + 32768 / (x->size[0] * job.length), doChannels, &job);
  return THScratch_free(&scratch);
}
