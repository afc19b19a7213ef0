/* Torch7's products of vectors, matrices and batches, which are all TH_gemm on views. */
#include "TH/matmul.h"
#include "ops/mixed.h"
#include "ops/pieces.h"

static bool checkDims(const char *name, const char *what, const THTensor *a, int aDim,
                      const THTensor *b, int bDim) {
  return !TH_failed() &&
         ((a->dim == aDim && b->dim == bDim) ||
          TH_fail("%s: expected %s, got %s and %s", name, what, TH_describe(a), TH_describe(b)));
}

static THTensor *column(THScope *s, THTensor *x) { return x ? TH_unsqueeze(s, x, x->dim) : NULL; }

THTensor *TH_addmm(THScope *s, THTensor *a, THTensor *b, THTensor *c, double alpha, double beta) {
  if (!checkDims("mm", "two matrices", a, 2, b, 2)) return NULL;
  return TH_gemm(s, a, b, c, alpha, beta);
}

THTensor *TH_addmv(THScope *s, THTensor *a, THTensor *b, THTensor *c, double alpha, double beta) {
  if (!checkDims("mv", "a matrix and a vector", a, 2, b, 1)) return NULL;
  if (a->size[1] != b->size[0])
    return TH_fail("mv: cannot multiply %s by %s", TH_describe(a), TH_describe(b));
  THTensor *product = TH_gemmUnder(s, TH_NARROW_ON_GPU, a, column(s, b), column(s, c), alpha, beta);
  return TH_squeeze(s, product, 1);
}

THTensor *TH_addr(THScope *s, THTensor *a, THTensor *b, THTensor *c, double alpha, double beta) {
  if (!checkDims("ger", "two vectors", a, 1, b, 1)) return NULL;
  THPolicy policy = c ? TH_NARROW_ON_GPU : 0;
  return TH_gemmUnder(s, policy, column(s, a), TH_unsqueeze(s, b, 0), c, alpha, beta);
}

THTensor *TH_baddbmm(THScope *s, THTensor *a, THTensor *b, THTensor *c, double alpha, double beta) {
  if (!checkDims("bmm", "two batches of matrices", a, 3, b, 3)) return NULL;
  return TH_gemm(s, a, b, c, alpha, beta);
}

/* One product, of the a's side by side and the b's one above another. */
THTensor *TH_addbmm(THScope *s, THTensor *a, THTensor *b, THTensor *c, double alpha, double beta) {
  if (!checkDims("addbmm", "two batches of matrices", a, 3, b, 3)) return NULL;
  if (a->size[0] != b->size[0] || a->size[2] != b->size[1])
    return TH_fail("addbmm: cannot multiply %s by %s", TH_describe(a), TH_describe(b));
  int64_t depth = b->size[0] * b->size[1];
  return TH_gemm(s, TH_reshape(s, TH_transpose(s, a, 0, 1), TH_SHAPE(a->size[1], depth)),
                 TH_reshape(s, b, TH_SHAPE(depth, b->size[2])), c, alpha, beta);
}

THTensor *TH_dot(THScope *s, THTensor *x, THTensor *y) {
  if (!TH_autocastPair(s, 0, &x, &y)) return NULL;
  int64_t count = TH_count(x);
  if (!TH_checkSameType(x, y)) return TH_failedIn("dot");
  if (TH_count(y) != count)
    return TH_fail("dot: %s and %s do not have equally many elements", TH_describe(x),
                   TH_describe(y));
  THDtype dtype = TH_isFloating(x->dtype) ? x->dtype : TH_LONG;
  return TH_gemmUnder(s, 0, TH_reshape(s, TH_cast(s, x, dtype), TH_SHAPE(1, count)),
                      TH_reshape(s, TH_cast(s, y, dtype), TH_SHAPE(count, 1)), NULL, 1, 0);
}

/* By differences, since |x|^2 + |y|^2 - 2 x.y loses the distances of near points to rounding. */
static THTensor *squaredDistances(THScope *s, const THPieces *job, int64_t start, int64_t length) {
  THTensor *differences = TH_sub(s, TH_narrow(s, job->x, 0, start, length), job->y);
  return TH_reduce(s, TH_SUM_OF_SQUARES, differences, 1u << 2, false);
}

THTensor *TH_match(THScope *s, THTensor *x, THTensor *y, double gain) {
  if (!TH_autocastPair(s, TH_ALWAYS_FLOAT, &x, &y)) return NULL;
  if (!TH_checkSameType(x, y)) return TH_failedIn("match");
  int64_t width = TH_product(&x->shape, 1, x->dim);
  if (x->dim < 1 || y->dim < 1 || TH_product(&y->shape, 1, y->dim) != width)
    return TH_fail("match: the rows of %s and %s differ in size", TH_describe(x), TH_describe(y));
  THPieces job = {TH_reshape(s, TH_widened(s, x), TH_SHAPE(x->size[0], 1, width)),
                  TH_reshape(s, TH_widened(s, y), TH_SHAPE(1, y->size[0], width)),
                  *TH_SHAPE(x->size[0], y->size[0]),
                  .cost = (double)x->size[0] * (double)TH_count(y), .compute = squaredDistances};
  return TH_narrowedLike(s, TH_mulScalar(s, TH_inPieces(s, &job), gain), x, 0);
}
