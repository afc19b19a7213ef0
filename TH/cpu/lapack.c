#include "cpu/lapack.h"

#include <math.h>

#include "core/layout.h"
#include "cpu/scratch.h"

/* OpenBLAS exports LAPACK's Fortran symbols and no header for them. Every argument goes by address,
 * and the length of each Letter follows the last one. */
typedef const char *Letter;
typedef const int *Int;
typedef void *Reals;
#define MATRIX Reals, Int /* its elements and its leading dimension */
#define WORK Reals, Int   /* the workspace and its length */
#define INFO int *
#define ROUTINE(name, ...) void s##name##_(__VA_ARGS__), d##name##_(__VA_ARGS__)

ROUTINE(gesv, Int, Int, MATRIX, int *, MATRIX, INFO);
ROUTINE(trtrs, Letter, Letter, Letter, Int, Int, MATRIX, MATRIX, INFO, size_t, size_t, size_t);
ROUTINE(gels, Letter, Int, Int, Int, MATRIX, MATRIX, WORK, INFO, size_t);
ROUTINE(potrf, Letter, Int, MATRIX, INFO, size_t);
ROUTINE(pstrf, Letter, Int, MATRIX, int *, int *, Reals, Reals, INFO, size_t);
ROUTINE(syev, Letter, Letter, Int, MATRIX, Reals, WORK, INFO, size_t, size_t);
ROUTINE(geev, Letter, Letter, Int, MATRIX, Reals, Reals, MATRIX, MATRIX, WORK, INFO, size_t,
        size_t);
ROUTINE(gesvd, Letter, Letter, Int, Int, MATRIX, Reals, MATRIX, MATRIX, WORK, INFO, size_t, size_t);
ROUTINE(geqrf, Int, Int, MATRIX, Reals, WORK, INFO);
ROUTINE(orgqr, Int, Int, Int, MATRIX, Reals, WORK, INFO);
ROUTINE(ormqr, Letter, Letter, Int, Int, Int, MATRIX, Reals, MATRIX, WORK, INFO, size_t, size_t);

/* A call to the routine for a type, and tensors as its arguments. */
#define LAPACK(name, dtype, ...) ((dtype) == TH_FLOAT ? s##name##_ : d##name##_)(__VA_ARGS__)
#define INT(value) (&(int){(int)(value)})
#define ROWS(x) INT((x)->size[0])
#define COLUMNS(x) INT((x)->size[1])
#define ELEMENTS(x) TH_data(x), ROWS(x)

static char *elementAt(const THTensor *x, int64_t row, int64_t column) {
  return TH_bytes(x) + ((row + column * x->size[0]) << TH_dtypeShift(x->dtype));
}

/* A routine with a workspace is called twice, the first time only to say how much it wants:
 *
 *   for (Work work = {dtype}; nextCall(&work);) routine(..., work.data, &work.length, &info); */
typedef struct Work {
  THDtype dtype;
  int calls, length;
  void *data;
  double wanted; /* room for one element of either type */
  THScratch scratch;
} Work;

static bool nextCall(Work *work) {
  if (work->calls == 0) {
    work->length = -1;
    work->data = &work->wanted;
  } else if (work->calls == 1) {
    /* A float may have rounded the length down. */
    double length = TH_load(work->dtype, &work->wanted) * (1 + 0x1p-22) + 1;
    work->length = length >= 1 && length <= INT32_MAX ? (int)length : 0;
    work->data = work->length
                     ? THScratch_array(&work->scratch, work->length, TH_dtypeSize(work->dtype))
                     : TH_fail("the matrix is too large for LAPACK");
  }
  if (work->calls++ < 2 && work->data) return true;
  THScratch_free(&work->scratch);
  return false;
}

typedef enum Part { WHOLE, UPPER, LOWER } Part;

/* Given a NaN or an infinity, the routines that scale or iterate may print or never finish. */
static bool checkFinite(const THTensor *x, Part part) {
  for (int64_t j = 0; j < x->size[1]; j++)
    for (int64_t i = part == LOWER ? j : 0; i < (part == UPPER ? j + 1 : x->size[0]); i++) {
      double value = TH_load(x->dtype, elementAt(x, i, j));
      if (!isfinite(value))
        return TH_fail("element (%" PRId64 ", %" PRId64 ") is %g, which is not finite",
                       i + TH_INDEX_BASE, j + TH_INDEX_BASE, value);
    }
  return true;
}

static bool keepTriangle(const THTensor *x, bool upper) {
  for (int64_t j = 0; j < x->size[1]; j++)
    memset(elementAt(x, upper ? j + 1 : 0, j), 0,
           (upper ? x->size[0] - j - 1 : j) << TH_dtypeShift(x->dtype));
  return true;
}

static bool checkConverged(int info) {
  return !TH_failed() && (info == 0 || TH_fail("the iteration did not converge"));
}

bool THLapack_gesv(const THTensor *b, const THTensor *a) {
  THScratch scratch = {0};
  int info = 0, *pivots = THScratch_array(&scratch, a->size[0], sizeof(int));
  if (pivots) LAPACK(gesv, a->dtype, ROWS(a), COLUMNS(b), ELEMENTS(a), pivots, ELEMENTS(b), &info);
  return THScratch_free(&scratch) &&
         (info == 0 || TH_fail("the matrix is singular: U(%d,%d) is zero", info, info));
}

bool THLapack_trtrs(const THTensor *b, const THTensor *triangle, bool upper, bool transpose,
                    bool unit) {
  int info = 0;
  LAPACK(trtrs, b->dtype, upper ? "U" : "L", transpose ? "T" : "N", unit ? "U" : "N", ROWS(b),
         COLUMNS(b), ELEMENTS(triangle), ELEMENTS(b), &info, 1, 1, 1);
  return info == 0 || TH_fail("the matrix is singular: element (%d, %d) is zero", info, info);
}

bool THLapack_gels(const THTensor *b, const THTensor *a) {
  if (!checkFinite(a, WHOLE) || !checkFinite(b, WHOLE)) return false;
  int info = 0;
  for (Work work = {a->dtype}; nextCall(&work);)
    LAPACK(gels, a->dtype, "N", ROWS(a), COLUMNS(a), COLUMNS(b), ELEMENTS(a), ELEMENTS(b),
           work.data, &work.length, &info, 1);
  return !TH_failed() &&
         (info == 0 || TH_fail("the matrix does not have full rank: pivot %d is zero", info));
}

bool THLapack_potrf(const THTensor *a, bool upper) {
  if (!checkFinite(a, upper ? UPPER : LOWER)) return false;
  int info = 0;
  LAPACK(potrf, a->dtype, upper ? "U" : "L", ROWS(a), ELEMENTS(a), &info, 1);
  if (info != 0) return TH_fail("the leading minor of order %d is not positive definite", info);
  return keepTriangle(a, upper);
}

bool THLapack_pstrf(const THTensor *a, const THTensor *pivots, bool upper) {
  if (!checkFinite(a, upper ? UPPER : LOWER)) return false;
  int info = 0, rank = 0;
  double tolerance; /* room for either type; a negative one asks for the default */
  TH_store(a->dtype, &tolerance, -1);
  THScratch scratch = {0};
  void *work = THScratch_array(&scratch, 2 * a->size[0], TH_dtypeSize(a->dtype));
  if (work)
    LAPACK(pstrf, a->dtype, upper ? "U" : "L", ROWS(a), ELEMENTS(a), TH_data(pivots), &rank,
           &tolerance, work, &info, 1);
  if (!THScratch_free(&scratch)) return false;
  if (info != 0)
    return TH_fail("the matrix is rank deficient (rank %d) or not positive semidefinite", rank);
  return keepTriangle(a, upper);
}

bool THLapack_syev(const THTensor *a, const THTensor *values, bool withVectors, bool upper) {
  if (!checkFinite(a, upper ? UPPER : LOWER)) return false;
  int info = 0;
  for (Work work = {a->dtype}; nextCall(&work);)
    LAPACK(syev, a->dtype, withVectors ? "V" : "N", upper ? "U" : "L", ROWS(a), ELEMENTS(a),
           TH_data(values), work.data, &work.length, &info, 1, 1);
  return checkConverged(info);
}

bool THLapack_geev(const THTensor *a, const THTensor *values, const THTensor *vectors) {
  if (!checkFinite(a, WHOLE)) return false;
  int info = 0;
  for (Work work = {a->dtype}; nextCall(&work);)
    LAPACK(geev, a->dtype, "N", vectors ? "V" : "N", ROWS(a), ELEMENTS(a), elementAt(values, 0, 0),
           elementAt(values, 0, 1), NULL, INT(1), vectors ? TH_data(vectors) : NULL, ROWS(a),
           work.data, &work.length, &info, 1, 1);
  return checkConverged(info);
}

bool THLapack_gesvd(const THTensor *a, const THTensor *u, const THTensor *values,
                    const THTensor *vTransposed, bool all) {
  if (!checkFinite(a, WHOLE)) return false;
  int info = 0;
  Letter job = all ? "A" : "S";
  for (Work work = {a->dtype}; nextCall(&work);)
    LAPACK(gesvd, a->dtype, job, job, ROWS(a), COLUMNS(a), ELEMENTS(a), TH_data(values),
           ELEMENTS(u), ELEMENTS(vTransposed), work.data, &work.length, &info, 1, 1);
  return checkConverged(info);
}

bool THLapack_geqrf(const THTensor *a, const THTensor *tau) {
  int info;
  for (Work work = {a->dtype}; nextCall(&work);)
    LAPACK(geqrf, a->dtype, ROWS(a), COLUMNS(a), ELEMENTS(a), TH_data(tau), work.data, &work.length,
           &info);
  return !TH_failed();
}

bool THLapack_orgqr(const THTensor *a, const THTensor *tau) {
  int info, columns = (int)TH_min(a->size[0], a->size[1]);
  for (Work work = {a->dtype}; nextCall(&work);)
    LAPACK(orgqr, a->dtype, ROWS(a), &columns, ROWS(tau), ELEMENTS(a), TH_data(tau), work.data,
           &work.length, &info);
  return !TH_failed();
}

bool THLapack_ormqr(const THTensor *b, const THTensor *reflectors, const THTensor *tau, bool left,
                    bool transpose) {
  int info;
  for (Work work = {b->dtype}; nextCall(&work);)
    LAPACK(ormqr, b->dtype, left ? "L" : "R", transpose ? "T" : "N", ROWS(b), COLUMNS(b), ROWS(tau),
           ELEMENTS(reflectors), TH_data(tau), ELEMENTS(b), work.data, &work.length, &info, 1, 1);
  return !TH_failed();
}
