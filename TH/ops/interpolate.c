/* Interpolation is separable: along each dimension in turn, it is a weighted sum of slices. */
#include <float.h>
#include <math.h>

#include "TH/resample.h"
#include "core/scope.h"
#include "ops/planes.h"

/* The slope of the cubic kernel at a distance of 1, as in OpenCV and in Pillow. */
static const double CUBIC_SLOPE = -0.75, SMOOTH_CUBIC_SLOPE = -0.5;

/* One dimension, in which `from` cells of x are as long as `to` cells of the result. */
typedef struct Axis {
  int dim;
  int64_t size;
  double from, to;
} Axis;

/* Where the point `within` each cell of the result lies in x. Dividing last keeps whole ones whole.
 */
static THTensor *positions(THScope *s, const THTensor *x, Axis axis, double within) {
  THTensor *scaled = TH_range(s, TH_DOUBLE, x->device, within * axis.from, axis.from, axis.size);
  return TH_divScalar(s, scaled, axis.to);
}

static THTensor *centres(THScope *s, const THTensor *x, Axis axis, bool alignCorners) {
  if (!alignCorners) return TH_addScalar(s, positions(s, x, axis, 0.5), -0.5);
  axis.from = (double)(x->size[axis.dim] - 1);
  axis.to = (double)TH_max(axis.size - 1, 1);
  return positions(s, x, axis, 0);
}

/* `sum`, which may be NULL, plus the slices of x at these positions, each times its weight. */
static THTensor *addSlices(THScope *s, THTensor *sum, THTensor *x, int dim, THTensor *at,
                           THTensor *weights) {
  THTensor *slices = TH_slicesAt(s, x, dim, at);
  weights = TH_withTrailing(s, TH_cast(s, weights, x->dtype), x->dim - 1 - dim);
  return sum ? TH_addcmul(s, sum, slices, weights, 1) : TH_mul(s, slices, weights);
}

static THTensor *linear(THScope *s, THTensor *x, int dim, THTensor *at) {
  at = TH_clamp(s, at, 0, (double)(x->size[dim] - 1));
  THTensor *beyond = TH_frac(s, at);
  THTensor *sum = addSlices(s, NULL, x, dim, TH_floor(s, at), TH_affine(s, beyond, -1, 1));
  return addSlices(s, sum, x, dim, TH_ceil(s, at), beyond);
}

/* Keys's kernel, at distances up to 1 if `near`, and otherwise from 1 to 2. */
static THTensor *cubicWeights(THScope *s, THTensor *distance, bool near, double a) {
  const double terms[2][4] = {{a, -5 * a, 8 * a, -4 * a}, {a + 2, -a - 3, 0, 1}};
  THTensor *sum = TH_affine(s, distance, terms[near][0], terms[near][1]);
  for (int i = 2; i < 4; i++) sum = TH_addScalar(s, TH_mul(s, sum, distance), terms[near][i]);
  return sum;
}

static THTensor *cubic(THScope *s, THTensor *x, int dim, THTensor *at) {
  THTensor *below = TH_floor(s, at), *sum = NULL;
  for (int tap = -1; tap <= 2; tap++) {
    THTensor *slice = TH_addScalar(s, below, tap), *distance = TH_abs(s, TH_sub(s, at, slice));
    sum = addSlices(s, sum, x, dim, slice,
                    cubicWeights(s, distance, tap == 0 || tap == 1, CUBIC_SLOPE));
  }
  return sum;
}

/* sin(pi x) / (pi x). Next to 0 it has long been 1 in double. */
static THTensor *sinc(THScope *s, THTensor *x) {
  THTensor *angle = TH_clamp(s, TH_mulScalar(s, x, M_PI), 1e-20, INFINITY);
  return TH_div(s, TH_sin(s, angle), angle);
}

/* The filter of a smooth mode, at distances within its radius. */
static THTensor *filter(THScope *s, THInterpolation mode, THTensor *distance, double radius) {
  if (mode == TH_INTERPOLATE_SMOOTH_LINEAR) return TH_affine(s, distance, -1, 1);
  if (mode == TH_INTERPOLATE_SMOOTH_LANCZOS)
    return TH_mul(s, sinc(s, distance), sinc(s, TH_divScalar(s, distance, radius)));
  return TH_where(s, cubicWeights(s, distance, true, SMOOTH_CUBIC_SLOPE),
                  cubicWeights(s, distance, false, SMOOTH_CUBIC_SLOPE),
                  TH_ltScalar(s, distance, 1));
}

/* Taps that fall outside x are left out, and the others scaled to sum to 1. */
static THTensor *smooth(THScope *s, THTensor *x, Axis axis, THInterpolation mode,
                        bool alignCorners) {
  int64_t size = x->size[axis.dim];
  if (alignCorners) {
    axis.from = axis.size > 1 ? (double)(size - 1) : 0;
    axis.to = (double)TH_max(axis.size - 1, 1);
  }
  double radius = 1 + mode - TH_INTERPOLATE_SMOOTH_LINEAR, width = fmax(axis.from / axis.to, 1);
  int64_t taps = TH_min(TH_toInteger(ceil(2 * radius * width) + 1), size);
  THTensor *centre = TH_addScalar(s, positions(s, x, axis, 0.5), -0.5);
  THTensor *first = TH_clamp(s, TH_ceil(s, TH_addScalar(s, centre, -radius * width)), 0, INFINITY);
  THTensor *at =
      TH_add(s, TH_unsqueeze(s, TH_range(s, TH_DOUBLE, x->device, 0, 1, taps), 1), first);
  THTensor *distance = TH_divScalar(s, TH_abs(s, TH_sub(s, at, centre)), width);
  THTensor *unused =
      TH_bitOr(s, TH_geScalar(s, distance, radius), TH_geScalar(s, at, (double)size));
  THTensor *weights = TH_maskedFill(s, filter(s, mode, distance, radius), unused, 0), *sum = NULL;
  weights = TH_divOrZero(s, weights, TH_sum(s, weights, 1u << 0));
  for (int64_t tap = 0; tap < taps && !TH_failed(); tap++)
    sum = addSlices(s, sum, x, axis.dim, TH_select(s, at, 0, tap), TH_select(s, weights, 0, tap));
  return sum;
}

/* The changes of size for which PyTorch goes by the sizes alone. */
static bool ignoresFactor(THInterpolation mode, int64_t from, int64_t to) {
  if (to == from) return mode != TH_INTERPOLATE_CUBIC;
  return to == 2 * from && mode == TH_INTERPOLATE_NEAREST;
}

static THTensor *along(THScope *s, THTensor *x, Axis axis, THInterpolation mode,
                       bool alignCorners) {
  if (!x) return NULL;
  int64_t size = x->size[axis.dim];
  if (ignoresFactor(mode, size, axis.size)) {
    axis.from = (double)size;
    axis.to = (double)axis.size;
  }
  if (axis.size == size && axis.from == axis.to) return x;
  if (mode >= TH_INTERPOLATE_SMOOTH_LINEAR) return smooth(s, x, axis, mode, alignCorners);
  if (mode < TH_INTERPOLATE_LINEAR) {
    double within = mode == TH_INTERPOLATE_NEAREST ? 0 : 0.5;
    /* A factor such as 1.1 is rounded, which can leave a whole position just short. */
    THTensor *at = TH_mulScalar(s, positions(s, x, axis, within), 1 + 4 * DBL_EPSILON);
    return TH_slicesAt(s, x, axis.dim, TH_floor(s, at));
  }
  THTensor *at = centres(s, x, axis, alignCorners);
  return (mode == TH_INTERPOLATE_LINEAR ? linear : cubic)(s, x, axis.dim, at);
}

/* Factors of 0 stand for none. */
TH_ATTRS(Interpolation, int dims, mode; int64_t size[TH_MAX_DIMS]; double factor[TH_MAX_DIMS]; bool alignCorners;);

static bool checkInterpolation(THShape *shape, const THTensor *x, const Interpolation *a) {
  if (!TH_resizedShape(shape, x, a->dims, a->size)) return false;
  if (a->mode < TH_INTERPOLATE_NEAREST || a->mode > TH_INTERPOLATE_SMOOTH_LANCZOS)
    return TH_fail("no mode %d", a->mode);
  for (int d = 0; d < a->dims; d++)
    if (!(a->factor[d] >= 0)) return TH_fail("cannot scale by %.14g", a->factor[d]);
  return a->mode < TH_INTERPOLATE_LINEAR || TH_isFloating(x->dtype) ||
         TH_fail("cannot blend the elements of %s", TH_describe(x));
}

static THTensor *interpolate(THScope *s, THTensor *x, const Interpolation *a) {
  THTensor *result = x;
  for (int d = a->dims - 1, dim = x->dim - 1; d >= 0; d--, dim--) {
    Axis axis = {dim, a->size[d], (double)x->size[dim], (double)a->size[d]};
    if (a->factor[d] > 0) axis.from = 1, axis.to = a->factor[d];
    result = along(s, result, axis, a->mode, a->alignCorners);
  }
  return result == x ? TH_clone(s, x) : result;
}

static bool interpolationShape(const THCall *c) {
  const Interpolation *a = c->attrs;
  THShape shape;
  return checkInterpolation(&shape, c->in[0], a) && TH_declare(c->out[0], c->in[0]->dtype, &shape);
}

static THTensor *lowerInterpolation(THScope *s, THCall *c) {
  return interpolate(s, c->in[0], c->attrs);
}

static const THOp interpolationOp = {"interpolate", &InterpolationType, .shape = interpolationShape,
                                     .lower = lowerInterpolation, .declines = TH_awaitsSizes};
TH_REGISTER(interpolationOp, 1);

THTensor *TH_interpolate(THScope *s, THTensor *x, int dims, const int64_t *sizes,
                         const double *factors, THInterpolation mode, bool alignCorners) {
  if (TH_failed()) return NULL;
  THShape shape;
  if (!TH_resizedShape(&shape, x, dims, sizes)) return TH_failedIn("interpolate");
  Interpolation a = {dims, mode, .alignCorners = alignCorners};
  for (int d = 0; d < dims; d++) {
    if (factors && !(factors[d] > 0))
      return TH_fail("interpolate: cannot scale by %.14g", factors[d]);
    a.size[d] = sizes[d], a.factor[d] = factors ? factors[d] : 0;
  }
  if (!checkInterpolation(&shape, x, &a)) return TH_failedIn("interpolate");
  THTensor *result = mode >= TH_INTERPOLATE_LINEAR ? TH_widened(s, x) : x;
  if (!result) return NULL;
  result = TH_sizesVary(s) ? TH_apply(s, &interpolationOp, &a, result) : interpolate(s, result, &a);
  return TH_narrowedLike(s, result, x, mode == TH_INTERPOLATE_SMOOTH_LANCZOS ? 0 : TH_FLOAT_ON_GPU);
}
