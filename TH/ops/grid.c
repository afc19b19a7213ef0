/* A sampled value is a weighted sum of a few elements, its taps. The lowered form lists them along
 * each axis, combines those lists, and gathers all the taps at once. */
#include "TH/grid.h"

#include "TH/arithmetic.h"
#include "TH/construct.h"
#include "TH/index.h"
#include "engine/lower.h"
#include "formulas/grid.h"
#include "ops/mixed.h"

TH_ATTRS(Sampling, int mode, padding; bool alignCorners;);

/* The inputs of the ops below, in order. Only the gradient ops have the last. */
enum { X, GRID, GRAD_OUT };

static THGridSampling kernelArguments(const Sampling *a) {
  return (THGridSampling){a->mode, a->padding, a->alignCorners};
}

static bool checkSampling(const Sampling *a, int axes) {
  if (a->mode == TH_INTERPOLATE_CUBIC && axes != 2)
    return TH_fail("only images can be sampled with a cubic filter");
  if (a->mode != TH_INTERPOLATE_NEAREST && a->mode != TH_INTERPOLATE_LINEAR &&
      a->mode != TH_INTERPOLATE_CUBIC)
    return TH_fail("no mode %d", a->mode);
  return (a->padding >= TH_PAD_CONSTANT && a->padding < TH_PAD_CIRCULAR) ||
         TH_fail("no padding %d", a->padding);
}

/* Checks the call, and finds the shape of the samples. */
static bool checkGrid(const THCall *c, THShape *samples) {
  const THTensor *x = c->in[X], *grid = c->in[GRID];
  int axes = x->dim - 2;
  if ((axes != 2 && axes != 3) || TH_product(&x->shape, 2, x->dim) == 0)
    return TH_fail("expected a batch of images or of volumes, got %s", TH_describe(x));
  if (grid->dim != x->dim || grid->size[0] != x->size[0] || grid->size[axes + 1] != axes)
    return TH_fail("%s needs a grid of size %" PRId64 "x%sHxWx%d, not %s", TH_describe(x),
                   x->size[0], axes == 3 ? "Dx" : "", axes, TH_describeShape(&grid->shape));
  *samples = x->shape;
  for (int d = 0; d < axes; d++) samples->size[2 + d] = grid->size[1 + d];
  return TH_checkFloating(x) && TH_checkSameType(x, grid) && checkSampling(c->attrs, axes);
}

/* ---- The lowered form ---- */

/* The positions, counted from 0, and the weights of taps. Both are (batch, taps, points). */
typedef struct Taps {
  THTensor *at, *weights;
} Taps;

/* Positions along an axis, moved to where the padding takes its values from. */
static THTensor *padded(THScope *s, THTensor *u, double size, const Sampling *a) {
  if (a->padding == TH_PAD_CONSTANT) return u;
  double low = a->alignCorners ? 0 : -0.5, span = a->alignCorners ? size - 1 : size;
  if (a->padding == TH_PAD_REFLECT && span > 0) {
    THTensor *turn = TH_remainderScalar(s, TH_addScalar(s, u, -low), 2 * span);
    u = TH_affine(s, TH_abs(s, TH_addScalar(s, turn, -span)), -1, low + span);
  }
  return TH_hardTanh(s, u, 0, size - 1);
}

static THTensor *cubicWeight(THScope *s, THTensor *t, const double *terms) {
  THTensor *weight = TH_affine(s, t, terms[0], terms[1]);
  for (int i = 2; i < 4; i++) weight = TH_addScalar(s, TH_mul(s, weight, t), terms[i]);
  return weight;
}

/* The taps of positions, which may lie outside and so are still floating. */
static Taps tapsAround(THScope *s, THTensor *u, double size, const Sampling *a) {
  if (a->mode != TH_INTERPOLATE_CUBIC) u = padded(s, u, size, a);
  if (a->mode == TH_INTERPOLATE_NEAREST)
    return (Taps){TH_roundEven(s, TH_detach(s, u)), TH_affine(s, u, 0, 1)};
  THTensor *below = TH_floor(s, TH_detach(s, u)), *t = TH_sub(s, u, below);
  if (a->mode == TH_INTERPOLATE_LINEAR)
    return (Taps){TH_cat(s, 2, (THTensor *[]){below, TH_addScalar(s, below, 1)}, 1),
                  TH_cat(s, 2, (THTensor *[]){TH_affine(s, t, -1, 1), t}, 1)};
  THTensor *at[4], *weights[4];
  for (int k = 0; k < 4; k++) {
    at[k] = TH_addScalar(s, below, k - 1);
    weights[k] = cubicWeight(s, t, TH_CUBIC_TAPS[k]);
  }
  return (Taps){padded(s, TH_cat(s, 4, at, 1), size, a), TH_cat(s, 4, weights, 1)};
}

static Taps tapsAlong(THScope *s, THTensor *coordinates, double size, const Sampling *a) {
  THTensor *u = TH_affine(s, TH_addScalar(s, coordinates, 1), (size - a->alignCorners) / 2,
                          a->alignCorners ? 0 : -0.5);
  if (a->padding != TH_PAD_REFLECT) u = TH_clamp(s, u, -TH_GRID_REACH, size - 1 + TH_GRID_REACH);
  Taps taps = tapsAround(s, u, size, a);
  THTensor *outside = TH_bitOr(s, TH_ltScalar(s, taps.at, 0), TH_geScalar(s, taps.at, size));
  THTensor *at = TH_cast(s, TH_maskedFill(s, taps.at, TH_nanMask(s, taps.at), 0), TH_LONG);
  return (Taps){TH_clamp(s, at, 0, size - 1), TH_maskedFill(s, taps.weights, outside, 0)};
}

/* Each of the outer taps with each of those along the next axis, which has `size` cells. */
static Taps combined(THScope *s, Taps outer, Taps inner, double size) {
  if (TH_failed()) return inner;
  const THShape *shape =
      TH_SHAPE(inner.at->size[0], outer.at->size[1] * inner.at->size[1], inner.at->size[2]);
  THTensor *at = TH_addScaled(s, TH_unsqueeze(s, inner.at, 1), TH_unsqueeze(s, outer.at, 2), size);
  THTensor *weights =
      TH_mul(s, TH_unsqueeze(s, inner.weights, 1), TH_unsqueeze(s, outer.weights, 2));
  return (Taps){TH_reshape(s, at, shape), TH_reshape(s, weights, shape)};
}

static THTensor *lowerSample(THScope *s, THCall *c) {
  THTensor *x = c->in[X];
  THShape samples;
  if (!checkGrid(c, &samples)) return NULL;
  int axes = x->dim - 2;
  int64_t batch = x->size[0], channels = x->size[1], points = TH_product(&samples, 2, x->dim);
  THTensor *grid = TH_reshape(s, c->in[GRID], TH_SHAPE(batch, 1, points, axes));
  Taps taps = {0};
  for (int d = 0; d < axes; d++) {
    double size = (double)x->size[2 + d];
    Taps along = tapsAlong(s, TH_select(s, grid, 3, axes - 1 - d), size, c->attrs);
    taps = d == 0 ? along : combined(s, taps, along, size);
  }
  if (TH_failed()) return NULL;
  int64_t count = taps.at->size[1];
  THTensor *index =
      TH_reshape(s, TH_addScalar(s, taps.at, TH_INDEX_BASE), TH_SHAPE(batch, 1, count * points));
  THTensor *planes = TH_reshape(s, x, TH_SHAPE(batch, channels, TH_product(&x->shape, 2, x->dim)));
  THTensor *values =
      TH_gather(s, planes, 2, TH_expand(s, index, TH_SHAPE(batch, channels, count * points)));
  values = TH_reshape(s, values, TH_SHAPE(batch, channels, count, points));
  THTensor *terms = TH_weigh(s, TH_unsqueeze(s, taps.weights, 1), values, 1);
  return TH_reshape(s, TH_sum(s, terms, 1u << 2), &samples);
}

/* ---- The ops ---- */

static const THOp gradOps[2]; /* for x and for the grid. They are never recorded */

static bool gradShape(const THCall *c) {
  THShape samples;
  const THTensor *like = c->in[c->op - gradOps];
  return checkGrid(c, &samples) && TH_checkOperand(like, "gradient", c->in[GRAD_OUT], &samples) &&
         TH_declare(c->out[0], like->dtype, &like->shape);
}

static bool gradRun(const THCall *c) {
  THGridSampling how = kernelArguments(c->attrs);
  const THTensor *grads[2] = {NULL};
  grads[c->op - gradOps] = c->out[0];
  return TH_kernels(c->in[X])->gridSampleGrad(grads[X], grads[GRID], c->in[GRAD_OUT], c->in[X],
                                              c->in[GRID], &how);
}

#define GRAD_OP(name) \
  { name, &SamplingType, .kernel = TH_KERNEL(gridSampleGrad), .shape = gradShape, .run = gradRun }
static const THOp gradOps[] = {GRAD_OP("gridSampleInputGrad"), GRAD_OP("gridSampleGridGrad")};
TH_REGISTER_EACH(gradOps, GRAD_OUT + 1);

static bool sampleShape(const THCall *c) {
  THShape samples;
  return checkGrid(c, &samples) && TH_declare(c->out[0], c->in[X]->dtype, &samples);
}

static bool sampleRun(const THCall *c) {
  THGridSampling how = kernelArguments(c->attrs);
  return TH_kernels(c->in[X])->gridSample(c->out[0], c->in[X], c->in[GRID], &how);
}

static void sampleDerive(THScope *s, const THCall *c, THGradients *grad) {
  if (TH_isRecording(s)) {
    TH_deriveLowered(s, c, grad);
    return;
  }
  for (int i = X; i <= GRID; i++)
    if (grad->wanted[i])
      grad->in[i] = TH_apply(s, &gradOps[i], c->attrs, c->in[X], c->in[GRID], grad->out[0]);
}

static const THOp sampleOp = {"gridSample",
                              &SamplingType,
                              .kernel = TH_KERNEL(gridSample),
                              .autocast = TH_FLOAT_ON_CPU,
                              .reads = {TH_IN(X) | TH_IN(GRID), TH_IN(X) | TH_IN(GRID)},
                              .shape = sampleShape,
                              .run = sampleRun,
                              .derive = sampleDerive,
                              .lower = lowerSample};
TH_REGISTER(sampleOp, GRID + 1);

THTensor *TH_gridSample(THScope *s, THTensor *x, THTensor *grid, const THGridSampling *how) {
  return TH_apply(s, &sampleOp, (&(Sampling){how->mode, how->padding, how->alignCorners}), x, grid);
}

/* ---- Affine grids ---- */

TH_ATTRS(Cells, THShape shape; bool alignCorners;);

static bool affineShape(const THCall *c) {
  const THShape *cells = &((const Cells *)c->attrs)->shape;
  const THTensor *maps = c->in[0];
  int axes = cells->dim - 2;
  if (axes != 2 && axes != 3) return TH_fail("expected 4 or 5 sizes, got %d", cells->dim);
  if (!TH_checkShape(cells) || !TH_checkFloating(maps) ||
      !TH_checkOperand(maps, "maps", maps, TH_SHAPE(cells->size[0], axes, axes + 1)))
    return false;
  THShape shape = *cells;
  for (int d = 1; d <= axes; d++) shape.size[d] = cells->size[d + 1];
  shape.size[axes + 1] = axes;
  return TH_declare(c->out[0], maps->dtype, &shape);
}

/* The coordinates of the centres of `count` cells. */
static THTensor *centres(THScope *s, const THTensor *like, int64_t count, bool alignCorners) {
  THTensor *steps = TH_range(s, TH_DOUBLE, like->device, (double)(1 - count), 2, count);
  return TH_cast(s, TH_divScalar(s, steps, (double)TH_max(count - alignCorners, 1)), like->dtype);
}

/* Adds the axes' terms one by one, so only the last sum has the size of the whole grid. Coordinates
 * are outermost until the end, as a last dimension of 2 would make for short loops. */
static THTensor *lowerAffine(THScope *s, THCall *c) {
  const Cells *a = c->attrs;
  int axes = a->shape.dim - 2;
  THShape column = {axes + 2, {a->shape.size[0], axes, 1, 1, 1}}, order = {axes + 2};
  THTensor *maps = c->in[0], *grid = TH_reshape(s, TH_select(s, maps, 2, axes), &column);
  for (int d = 0; d < axes; d++) {
    THShape along = {axes - d, {a->shape.size[2 + d], 1, 1}};
    THTensor *cells = TH_reshape(s, centres(s, maps, along.size[0], a->alignCorners), &along);
    grid =
        TH_addcmul(s, grid, TH_reshape(s, TH_select(s, maps, 2, axes - 1 - d), &column), cells, 1);
    order.size[1 + d] = 2 + d;
  }
  order.size[axes + 1] = 1;
  return TH_permute(s, grid, &order);
}

static const THOp affineOp = {"affineGrid", &CellsType, .shape = affineShape, .lower = lowerAffine,
                              .declines = TH_awaitsSizes};
TH_REGISTER(affineOp, 1);

THTensor *TH_affineGrid(THScope *s, THTensor *maps, const THShape *shape, bool alignCorners) {
  Cells a = {{shape->dim}, alignCorners};
  for (int d = 0; d < shape->dim; d++) a.shape.size[d] = shape->size[d];
  return TH_apply(s, &affineOp, &a, maps);
}
