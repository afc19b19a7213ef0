/* Batches of floating matrix products. A large matrix times a few vectors has a kernel of its own.
 * Other vectors and tiny matrices go to OpenBLAS, which starts sooner, unless they are narrow. All
 * else is a contraction, which takes any strides and is up to three times as fast when thin. */
#include <cblas.h>

#include "core/backend.h"
#include "cpu/floating/contract.h"
#include "cpu/floating/gemv.h"
#include "cpu/floating/runs.h"
#include "cpu/parallel.h"

typedef struct Job {
  const THTensor *out, *a, *b;
  real alpha, beta;
} Job;

#ifdef THCPU_TYPE_float
#define BLAS_DOT cblas_sdot
#define BLAS_GEMV cblas_sgemv
#define BLAS_GEMM cblas_sgemm
#else
#define BLAS_DOT cblas_ddot
#define BLAS_GEMV cblas_dgemv
#define BLAS_GEMM cblas_dgemm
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

/* out = alpha * matrix * vector + beta * out, for a matrix of rows x depth. */
static void multiplyVector(const Job *job, real *out, const real *matrix, Layout layout, int rows,
                           int depth, const real *vector, int64_t stride) {
  bool flipped = layout.order == CblasTrans;
  if (job->beta == 0) memset(out, 0, rows * sizeof(real)); /* gemv would keep a NaN */
  BLAS_GEMV(CblasRowMajor, layout.order, flipped ? depth : rows, flipped ? rows : depth, job->alpha,
            matrix, layout.leading, vector, depth == 1 ? 1 : (int)stride, job->beta, out, 1);
}

/* BLAS adds in `real`, so it gets blocks short enough to stay accurate, which add up in double. */
enum { DOT_BLOCK = 2048 };

typedef struct Dot {
  Elements a, b;
  int64_t aStride, bStride;
  double totals[THCPU_MAX_THREADS];
} Dot;

static real dotBlock(Elements a, int64_t aStride, Elements b, int64_t bStride, int count) {
  if (!isNarrow(a)) return BLAS_DOT(count, realsIn(a), (int)aStride, realsIn(b), (int)bStride);
  real left[DOT_BLOCK], right[DOT_BLOCK];
  TYPED(loadRun)(left, a, aStride, count);
  TYPED(loadRun)(right, b, bStride, count);
  return BLAS_DOT(count, left, 1, right, 1);
}

static void dotShare(void *context, int64_t begin, int64_t end, int thread) {
  Dot *dot = context;
  double total = 0;
  for (int64_t i = begin; i < end; i += DOT_BLOCK)
    total += dotBlock(skip(dot->a, i * dot->aStride), dot->aStride, skip(dot->b, i * dot->bStride),
                      dot->bStride, (int)TH_min(DOT_BLOCK, end - i));
  dot->totals[thread] = total;
}

static Elements matrixAt(const THTensor *x, int64_t n) {
  return skip(elementsOf(x), n * x->stride[0]);
}

static void multiplyDot(const Job *job, int64_t n, int64_t depth) {
  Dot dot; /* not initialised: clearing the totals would cost more than a short product */
  dot.a = matrixAt(job->a, n);
  dot.b = matrixAt(job->b, n);
  dot.aStride = job->a->stride[2];
  dot.bStride = job->b->stride[1];
  int threads = THCpu_threadsFor(depth / 8, 1);
  THCpu_split(threads, depth, dotShare, &dot);
  double total = 0;
  for (int thread = 0; thread < threads; thread++) total += dot.totals[thread];
  Elements out = matrixAt(job->out, n);
  setValue(out, 0, (real)(job->alpha * total + (job->beta == 0 ? 0 : job->beta * valueAt(out, 0))));
}

static void multiplyShare(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const Job *job = context;
  int rows = (int)job->out->size[1], columns = (int)job->out->size[2], depth = (int)job->a->size[2];
  Layout left = layoutOf(job->a), right = layoutOf(job->b);
  Layout flipped = {right.order == CblasTrans ? CblasNoTrans : CblasTrans, right.leading};
  for (int64_t n = begin; n < end; n++) {
    real *out = realsIn(matrixAt(job->out, n));
    const real *a = realsIn(matrixAt(job->a, n)), *b = realsIn(matrixAt(job->b, n));
    if (rows == 1 && columns == 1) {
      multiplyDot(job, n, depth);
    } else if (columns == 1) {
      multiplyVector(job, out, a, left, rows, depth, b, job->b->stride[1]);
    } else if (rows == 1) {
      multiplyVector(job, out, b, flipped, columns, depth, a, job->a->stride[2]);
    } else {
      BLAS_GEMM(CblasRowMajor, left.order, right.order, rows, columns, depth, job->alpha, a,
                left.leading, b, right.leading, job->beta, out, columns);
    }
  }
}

static bool suitsBlas(const Job *job) {
  int64_t rows = job->out->size[1], columns = job->out->size[2], depth = job->a->size[2];
  if (TH_max(rows, TH_max(columns, depth)) > INT32_MAX || !layoutOf(job->a).leading ||
      !layoutOf(job->b).leading)
    return false;
  if (isNarrow(elementsOf(job->out))) return rows == 1 && columns == 1;
  return rows == 1 || columns == 1 || (double)rows * (double)columns * (double)depth < 40 * 40 * 40;
}

/* The job as one matrix times some vectors. If it is not that, the matrix has no rows. */
static Gemv gemvOf(const Job *job) {
  const THTensor *out = job->out;
  bool onLeft = out->size[2] <= out->size[1]; /* the matrix */
  const THTensor *matrix = onLeft ? job->a : job->b, *vectors = onLeft ? job->b : job->a;
  int across = onLeft ? 2 : 1, along = 3 - across; /* the vectors, and likewise the results */
  int outer = matrix->stride[2] == 1 ? 1 : 2, inner = 3 - outer;
  if (matrix->stride[inner] != 1) return (Gemv){0};
  return (Gemv){.out = {elementsOf(out), out->stride[across], out->stride[along], out->stride[0]},
                .in = {elementsOf(vectors), vectors->stride[across], vectors->stride[along],
                       vectors->stride[0]},
                .batch = out->size[0],
                .count = out->size[across],
                .matrix = elementsOf(matrix),
                .rows = matrix->size[outer],
                .columns = matrix->size[inner],
                .stride = matrix->stride[outer],
                .batchStride = matrix->stride[0],
                .transposed = onLeft != (outer == 1),
                .alpha = job->alpha,
                .beta = job->beta};
}

static Matrix matrixOf(const THTensor *x, int rows, int columns) {
  return (Matrix){elementsOf(x),
                  storageEnd(x),
                  {1, {x->size[rows]}, {x->stride[rows]}},
                  {1, {x->size[columns]}, {x->stride[columns]}},
                  x->stride[0]};
}

/* Whether c is one contiguous row, as the bias of a linear layer is. */
static bool isBias(const THTensor *c, const THTensor *out) {
  return out->size[0] == 1 && c->dim == 1 && c->size[0] == out->size[2] && c->stride[0] == 1 &&
         TH_overlap(c, out) == TH_APART;
}

static bool holds(const THTensor *out, const THTensor *c) {
  return TH_bytes(c) == TH_bytes(out) && TH_count(c) == TH_count(out);
}

static bool contract(const Job *job, const THTensor *bias) {
  THScratch scratch = {0};
  Contraction product = {matrixOf(job->a, 1, 2),
                         matrixOf(job->b, 2, 1),
                         matrixOf(job->out, 1, 2),
                         job->out->size[0],
                         job->alpha,
                         realsOf(&scratch, bias),
                         bias ? 0 : job->beta,
                         .biasOnColumns = true};
  if (!TH_failed()) TYPED(contract)(&product);
  return THScratch_free(&scratch);
}

bool TYPED(gemm)(const THTensor *out, const THTensor *a, const THTensor *b, const THTensor *c,
                 double alpha, double beta) {
  Job job = {out, a, b, (real)alpha, (real)beta};
  Gemv gemv = gemvOf(&job);
  bool byGemv = suitsGemv(&gemv), byBlas = suitsBlas(&job);
  if (!byGemv && !byBlas && beta == 1 && isBias(c, out)) return contract(&job, c);
  if (c && !holds(out, c)) TH_kernels(out)->copy(out, c);
  if (byGemv) return TYPED(gemv)(&gemv);
  if (!byBlas) return contract(&job, NULL);
  /* Given a product or more for each thread, OpenBLAS runs each on one. Fewer, it shares. */
  int threads = THCpu_threadsFor(out->size[0], out->size[1] * out->size[2] * a->size[2] / 16);
  THCpu_split(out->size[0] >= threads ? threads : 1, out->size[0], multiplyShare, &job);
  return true;
}
