/* Matrix products in which a zero cancels an infinity or a NaN. They are slow, so they only mend
 * the rows where a plain product gave a NaN. */
#include "cpu/floating/runs.h"
#include "cpu/parallel.h"
#include "cpu/typed/scalar.h"

void TYPED(addStrongProduct)(real *restrict out, int64_t columns, Sheet a, Sheet b, int64_t depth) {
  for (int64_t k = 0; k < depth; k++) {
    const real factor = a.data[k * a.step], *row = rowOf(b, k);
    if (factor == 0) continue;
    for (int64_t j = 0; j < columns; j++) out[j] += weighed(row[j * b.step], factor);
  }
}

typedef struct Job {
  const THTensor *out, *a, *b;
  real alpha;
} Job;

static Sheet sheetOf(const THTensor *x, int64_t matrix, int64_t row) {
  return (Sheet){realData(x) + matrix * x->stride[0] + row * x->stride[1], x->stride[1],
                 x->stride[2]};
}

static void mendRows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  int64_t rows = job->out->size[1], columns = job->out->size[2];
  for (int64_t n = begin; n < end; n++) {
    real *out = sheetOf(job->out, n / rows, n % rows).data;
    if (!hasNan(out, columns)) continue;
    memset(out, 0, columns * sizeof(real));
    TYPED(addStrongProduct)
    (out, columns, sheetOf(job->a, n / rows, n % rows), sheetOf(job->b, n / rows, 0),
     job->a->size[2]);
    for (int64_t j = 0; j < columns; j++) out[j] *= job->alpha;
  }
}

void TYPED(mendProduct)(const THTensor *out, const THTensor *a, const THTensor *b, double alpha) {
  THCpu_parallel(out->size[0] * out->size[1], out->size[2] / 4 + 8, mendRows,
                 &(Job){out, a, b, (real)alpha});
}
