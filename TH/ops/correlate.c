/* Every form is a batch of matrix products between kernels and unfolded patches. */
#include "TH/correlate.h"

#include "TH/construct.h"
#include "TH/index.h"
#include "TH/matmul.h"
#include "ops/mixed.h"
#include "ops/pieces.h"

/* Planes are (groups, planes, ...) and kernels (groups, results, planes, ...). */
enum { FIRST_AXIS = 2, FIRST_KERNEL_AXIS = 3 };

/* `leading`, followed by the last `rank` sizes of x. */
static THShape withAxesOf(const THShape *leading, const THShape *x, int rank) {
  THShape shape = *leading;
  for (int d = x->dim - rank; d < x->dim; d++) shape.size[shape.dim++] = x->size[d];
  return shape;
}

static THTensor *padded(THScope *s, THTensor *x, int dim, int64_t margin) {
  if (TH_failed() || margin == 0) return x;
  THShape shape = x->shape;
  shape.size[dim] = margin;
  THTensor *zeros = TH_zeros(s, x, &shape);
  return zeros ? TH_cat(s, 3, (THTensor *[]){zeros, x, zeros}, dim) : NULL;
}

static THTensor *correlateRows(THScope *s, const THPieces *job, int64_t start, int64_t length) {
  THTensor *kernel = job->y;
  const int64_t *taps = kernel->size + FIRST_KERNEL_AXIS;
  int rank = job->x->dim - FIRST_AXIS;
  THTensor *patches = TH_narrow(s, job->x, FIRST_AXIS, start, length + taps[0] - 1);
  /* Windows as long as the result make the taps the outer dimensions, so that rows copy whole. */
  for (int d = 0; d < rank; d++)
    patches =
        TH_unfold(s, patches, FIRST_AXIS + d, d ? job->shape.size[FIRST_AXIS + d] : length, 1);
  int64_t groups = kernel->size[0], depth = TH_product(&kernel->shape, 2, kernel->dim);
  return TH_mm(s, TH_reshape(s, kernel, TH_SHAPE(groups, kernel->size[1], depth)),
               TH_reshape(s, patches, TH_SHAPE(groups, depth, -1)));
}

static THTensor *correlateGroups(THScope *s, THTensor *x, THTensor *kernel, bool flip, bool full) {
  if (TH_failed()) return NULL;
  THPieces job = {.shape = x->shape, .dim = FIRST_AXIS, .compute = correlateRows};
  const int64_t *taps = kernel->size + FIRST_KERNEL_AXIS;
  job.shape.size[1] = kernel->size[1];
  job.cost = (double)TH_count(kernel) / (double)kernel->size[1];
  for (int d = 0; d < job.shape.dim - FIRST_AXIS; d++) {
    job.shape.size[FIRST_AXIS + d] += full ? taps[d] - 1 : 1 - taps[d];
    job.cost *= (double)job.shape.size[FIRST_AXIS + d];
    if (full) x = padded(s, x, FIRST_AXIS + d, taps[d] - 1);
    if (flip) kernel = TH_flip(s, kernel, FIRST_KERNEL_AXIS + d);
  }
  job.x = x;
  job.y = kernel;
  return TH_inPieces(s, &job);
}

static bool checkOperands(const THTensor *x, const THTensor *kernel, int rank, bool full) {
  int planar = x->dim - rank, bank = kernel->dim - x->dim;
  if (!TH_checkSameType(x, kernel)) return false;
  if (planar < 0 || planar > 1 || bank < 0 || bank > planar || TH_count(x) == 0 ||
      TH_count(kernel) == 0 || (planar && x->size[0] != kernel->size[bank]))
    return TH_fail("the kernel is %s, which does not suit %s", TH_describe(kernel), TH_describe(x));
  for (int d = planar; !full && d < x->dim; d++)
    if (x->size[d] < kernel->size[d + bank])
      return TH_fail("the kernel is %s, which does not fit inside %s", TH_describe(kernel),
                     TH_describe(x));
  return true;
}

THTensor *TH_correlate(THScope *s, THTensor *x, THTensor *kernel, int rank, bool flip, bool full) {
  static const char *const names[2][2] = {{"xcorr2", "xcorr3"}, {"conv2", "conv3"}};
  if (!TH_autocastPair(s, TH_ALWAYS_NARROW, &x, &kernel)) return NULL;
  if (rank != 2 && rank != 3) return TH_fail("correlate: the rank must be 2 or 3, not %d", rank);
  if (!checkOperands(x, kernel, rank, full)) return TH_failedIn(names[flip][rank - 2]);
  bool planar = x->dim > rank, bank = kernel->dim > x->dim;
  int64_t groups = planar && !bank ? x->size[0] : 1, planes = bank ? x->size[0] : 1;
  int64_t results = bank ? kernel->size[0] : 1;
  THShape xShape = withAxesOf(TH_SHAPE(groups, planes), &x->shape, rank);
  THShape kernelShape = withAxesOf(TH_SHAPE(groups, results, planes), &kernel->shape, rank);
  THTensor *out = correlateGroups(s, TH_reshape(s, x, &xShape), TH_reshape(s, kernel, &kernelShape),
                                  flip, full);
  if (!out) return NULL;
  THShape shape =
      withAxesOf(planar ? TH_SHAPE(groups * results) : TH_SCALAR_SHAPE, &out->shape, rank);
  return TH_reshape(s, out, &shape);
}
