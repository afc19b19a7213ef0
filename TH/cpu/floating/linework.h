/* A patch is four results, and a triple three taps, spaced so that the next result and the next tap
 * move equally far along the input. Together they see six values, and become six points. At each
 * point the convolution is a matrix product, over the triples and the planes.
 *
 * The input and the result are copied so that each position is a row of planes. Results that fill
 * no patch, and patches that are uneven (see even.h), take the same steps with whole windows in
 * place of points. A thread takes its share of the places through all the steps alone. */
#pragma once

#include "cpu/floating/blocks.h"
#include "cpu/floating/depthwise.h"
#include "cpu/floating/transforms.h"
#include "cpu/parallel.h"

enum {
  TRIPLE = 3,
  THREAD_ELEMENTS = (1 << 20) / sizeof(real), /* of the rows at hand, if that is enough */
  BLOCK_PLACES = 192
};

typedef struct Layout {
  int64_t stride, width;       /* of the last dimension, and the taps along it */
  int64_t taps, triples;       /* of a whole kernel */
  int64_t tapStep, resultStep; /* within a triple, and within a patch */
} Layout;

typedef struct Triple {
  int64_t first, taps; /* the last of those with one remainder may have fewer than three */
} Triple;

/* The first row of x, and of the result, of a patch or of a window. */
typedef struct Place {
  int64_t x, out;
} Place;

typedef struct Size {
  real sum, peak; /* of the absolute values in a row */
} Size;

/* By points, or by windows, which count as one point. */
typedef struct Method {
  int64_t points, depth;
  Matrix kernels;     /* for each point, the depth by the planes of the result */
  int64_t threadStep; /* from one thread's sums of their gradients to the next's */
  Place *places;
  int64_t count;
} Method;

typedef struct Rows {
  real *data;
  int64_t length, pitch; /* the rows of a sample, and the planes in whole vectors */
  THShape steps;         /* in rows, for each dimension of the tensor but its planes */
  int64_t first;         /* the row at which the padding ends */
} Rows;

/* A thread's own. */
typedef struct Share {
  Workspace *workspace;
  const Place *places; /* of the block at hand */
  int64_t count;
  real *values, *results; /* [point][place][depth], and [point][place][plane] */

  /* Windows overlap, so the gradients of the rows that the next share begins with wait here. */
  real *spill;
  int64_t spillFrom;
} Share;

typedef struct Work {
  Pass pass;
  Layout layout;
  int64_t valueStep; /* from one of a patch's six rows of x to the next */
  int64_t *tapRows;  /* where each tap's values lie, from the first row of a window */
  Axis lines;        /* the first row of x for each line of results */
  int64_t lineLength;
  Triple *triples;
  Rows x, out;
  Size *sizes;
  bool *inPatch; /* for each result of a line */
  real *bias;
  Method byPoints, byWindows;

  const Method *method;            /* at hand */
  int64_t valuesStep, resultsStep; /* from point to point */
  int threads;
  Share *shares;
} Work;

static inline real *rowAt(Rows rows, int64_t row) { return rows.data + row * rows.pitch; }

#define FOR_LANES_OF(v, rows) for (int64_t v = 0, end_ = (rows).pitch; (v) < end_; (v) += LANES)

/* The rows whose errors spread: those that the pass transforms and does not sum over. */
static inline Rows judgedRows(const Work *w) { return w->pass == FOR_INPUT ? w->out : w->x; }

static inline Matrix matrixOf(const real *data, int64_t points, int64_t step, int64_t rows,
                              int64_t columns) {
  return (Matrix){ofReals(data),
                  (const char *)(data + points * step),
                  {1, {rows}, {columns}},
                  {1, {columns}, {1}},
                  step};
}

/* Gives each result of the samples at hand to one of the two methods. */
void TYPED(listPlaces)(Work *w, int64_t samples);

/* For at most so many results at a time. */
void TYPED(equipShares)(Work *w, THScratch *scratch, int64_t results);

/* Takes the kernels from taps to points, or their gradients the other way. */
void TYPED(moveLineKernels)(Work *w);

/* Does the pass at a method's places. */
void TYPED(doMethod)(Work *w, const Method *method, int64_t samples);
