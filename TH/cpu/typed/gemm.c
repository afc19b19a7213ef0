/* Batches of matrix products: OpenBLAS for floating types, and plain loops for the rest. */
#include <cblas.h>

#include "cpu/parallel.h"
#include "cpu/scratch.h"
#include "cpu/typed/real.h"

typedef struct Job {
  const THTensor *out, *a, *b;
  real alpha, beta;
} Job;

static void multiplyPlainly(const Job *job, real *out, const real *a, const real *b) {
  int64_t rows = job->out->size[1], columns = job->out->size[2], depth = job->a->size[2];
  const int64_t *aStride = job->a->stride, *bStride = job->b->stride;
  for (int64_t i = 0; i < rows; i++, out += columns) {
    for (int64_t j = 0; j < columns; j++) out[j] = job->beta == 0 ? 0 : job->beta * out[j];
    for (int64_t k = 0; k < depth; k++) {
      real factor = job->alpha * a[i * aStride[1] + k * aStride[2]];
      for (int64_t j = 0; j < columns; j++) out[j] += factor * b[k * bStride[1] + j * bStride[2]];
    }
  }
}

#ifdef REAL_IS_FLOATING

#ifdef THCPU_TYPE_float
#define BLAS(name) cblas_s##name
#else
#define BLAS(name) cblas_d##name
#endif

/* How BLAS is told a matrix's layout. The leading dimension is 0 if it cannot be. */
typedef struct Layout {
  enum CBLAS_TRANSPOSE order;
  int leading;
} Layout;

static Layout layoutOf(const THTensor *x) {
  for (int inner = 2; inner >= 1; inner--) {
    int outer = 3 - inner;
    int64_t leading = x->size[outer] == 1 ? x->size[inner] : x->stride[outer];
    if ((x->size[inner] == 1 || x->stride[inner] == 1) && leading >= x->size[inner] &&
        leading <= INT32_MAX)
      return (Layout){inner == 2 ? CblasNoTrans : CblasTrans, (int)leading};
  }
  return (Layout){CblasNoTrans, 0};
}

/* out = alpha * matrix * vector + beta * out, where `order` says how the rows x depth matrix lies.
 */
static void multiplyVector(const Job *job, real *out, const real *matrix, Layout layout, int rows,
                           int depth, const real *vector, int64_t stride) {
  bool flipped = layout.order == CblasTrans;
  if (job->beta == 0) memset(out, 0, rows * sizeof(real)); /* gemv would keep a NaN */
  BLAS(gemv)
  (CblasRowMajor, layout.order, flipped ? depth : rows, flipped ? rows : depth, job->alpha, matrix,
   layout.leading, vector, depth == 1 ? 1 : (int)stride, job->beta, out, 1);
}

/* BLAS adds in `real`, so it gets blocks short enough to stay accurate, which add up in double. */
enum { DOT_BLOCK = 2048 };

typedef struct Dot {
  const real *a, *b;
  int64_t aStride, bStride;
  double totals[THCPU_MAX_THREADS];
} Dot;

static void dotShare(void *context, int64_t begin, int64_t end, int thread) {
  Dot *dot = context;
  double total = 0;
  for (int64_t i = begin; i < end; i += DOT_BLOCK)
    total += BLAS(dot)((int)TH_min(DOT_BLOCK, end - i), dot->a + i * dot->aStride,
                       (int)dot->aStride, dot->b + i * dot->bStride, (int)dot->bStride);
  dot->totals[thread] = total;
}

static void multiplyDot(const Job *job, real *out, const real *a, const real *b, int64_t depth) {
  Dot dot; /* not initialised: clearing the totals would cost more than a short product */
  dot.a = a;
  dot.b = b;
  dot.aStride = job->a->stride[2];
  dot.bStride = job->b->stride[1];
  int threads = THCpu_threadsFor(depth / 8, 1);
  THCpu_split(threads, depth, dotShare, &dot);
  double total = 0;
  for (int thread = 0; thread < threads; thread++) total += dot.totals[thread];
  *out = (real)(job->alpha * total + (job->beta == 0 ? 0 : job->beta * *out));
}

static void multiply(const Job *job, real *out, const real *a, const real *b) {
  int64_t rows = job->out->size[1], columns = job->out->size[2], depth = job->a->size[2];
  Layout left = layoutOf(job->a), right = layoutOf(job->b);
  Layout flipped = {right.order == CblasTrans ? CblasNoTrans : CblasTrans, right.leading};
  if (depth == 0 || !left.leading || !right.leading ||
      TH_max(rows, TH_max(columns, depth)) > INT32_MAX)
    multiplyPlainly(job, out, a, b);
  else if (rows == 1 && columns == 1)
    multiplyDot(job, out, a, b, depth);
  else if (columns == 1)
    multiplyVector(job, out, a, left, (int)rows, (int)depth, b, job->b->stride[1]);
  else if (rows == 1)
    multiplyVector(job, out, b, flipped, (int)columns, (int)depth, a, job->a->stride[2]);
  else
    BLAS(gemm)
  (CblasRowMajor, left.order, right.order, (int)rows, (int)columns, (int)depth, job->alpha, a,
   left.leading, b, right.leading, job->beta, out, (int)columns);
}

static bool suitsKernel(const THTensor *x) { return TH_count(x) == 0 || layoutOf(x).leading > 0; }

#else
#define multiply multiplyPlainly
static bool suitsKernel(const THTensor *x) {
  (void)x;
  return true;
}
#endif

static void multiplyShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  bool empty = job->a->size[2] == 0;
  for (int64_t n = begin; n < end; n++)
    multiply(job, realData(job->out) + n * job->out->stride[0],
             empty ? NULL : realData(job->a) + n * job->a->stride[0],
             empty ? NULL : realData(job->b) + n * job->b->stride[0]);
}

bool TYPED(gemm)(const THTensor *out, const THTensor *a, const THTensor *b, double alpha,
                 double beta) {
  THScratch scratch = {0};
  Job job = {out, suitsKernel(a) ? a : THScratch_contiguous(&scratch, a),
             suitsKernel(b) ? b : THScratch_contiguous(&scratch, b), 0, 0};
  TH_store(REAL_DTYPE, &job.alpha, alpha);
  TH_store(REAL_DTYPE, &job.beta, beta);
  if (job.a && job.b) {
    /* Given a product or more for each thread, OpenBLAS runs each on one. Fewer, it shares. */
    int threads = THCpu_threadsFor(out->size[0], out->size[1] * out->size[2] / 16 * a->size[2]);
    THCpu_split(out->size[0] >= threads ? threads : 1, out->size[0], multiplyShare, &job);
  }
  return THScratch_free(&scratch);
}
