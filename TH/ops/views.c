/* A view's shape function edits the geometry of the result, which starts as that of the input. */
#include "engine/op.h"
#include "ops/known.h"
#include "ops/strided.h"

THTensor TH_placeOfView(const THOp *op, const void *attrs, const THTensor *base) {
  THTensor input = {0};
  TH_declare(&input, base->dtype, &base->shape);
  THTensor place = input;
  op->shape(&(THCall){op, attrs, 1, (THTensor *[]){&input}, {&place}});
  return place;
}

/* The derivative of a view that picks elements. */
static void spreadBack(THScope *s, const THCall *c, THGradients *grad) {
  THTensor place = TH_placeOfView(c->op, c->attrs, c->in[0]);
  grad->in[0] = TH_spread(s, grad->out[0], &place, &c->in[0]->shape);
}

static void dropDim(THTensor *x, int dim) {
  for (x->dim--; dim < x->dim; dim++) {
    x->size[dim] = x->size[dim + 1];
    x->stride[dim] = x->stride[dim + 1];
  }
}

static bool checkRoomForDim(const THTensor *x) {
  return x->dim < TH_MAX_DIMS || TH_fail("a tensor can have up to %d dimensions", TH_MAX_DIMS);
}

/* A position as the caller's user wrote it. */
static int64_t spelled(int64_t index) { return index < 0 ? index : index + TH_INDEX_BASE; }

/* Checks a position along `dim`, and makes one that counts from the end count from the start. */
static bool checkPosition(const THTensor *x, int dim, int64_t *index) {
  if (*index < -x->size[dim] || *index >= x->size[dim])
    return TH_fail("index %" PRId64 " is out of range for dimension %d of %s", spelled(*index),
                   dim + TH_INDEX_BASE, TH_describe(x));
  if (*index < 0) *index += x->size[dim];
  return true;
}

/* ---- narrow, select, unfold, diagonal ---- */

TH_ATTRS(Narrow, int dim; int64_t start, length;);

static bool narrowShape(const THCall *c) {
  Narrow a = *(const Narrow *)c->attrs;
  THTensor *x = c->out[0];
  if (!TH_checkDim(x, &a.dim)) return false;
  if (a.start < 0 || a.length < 0 || a.length > x->size[a.dim] - a.start)
    return TH_fail("dimension %d of %s has no %" PRId64 " elements from position %" PRId64,
                   a.dim + TH_INDEX_BASE, TH_describe(x), a.length, a.start + TH_INDEX_BASE);
  x->offset += a.start * x->stride[a.dim];
  x->size[a.dim] = a.length;
  return true;
}

const THOp TH_narrowOp = {"narrow", &NarrowType, TH_OP_VIEW, .shape = narrowShape,
                          .derive = spreadBack};
TH_REGISTER(TH_narrowOp, 1);

THTensor *TH_narrow(THScope *s, THTensor *x, int dim, int64_t start, int64_t length) {
  return TH_apply(s, &TH_narrowOp, (&(Narrow){dim, start, length}), x);
}

THTensor *TH_between(THScope *s, THTensor *x, int dim, int64_t first, int64_t last) {
  if (TH_failed()) return NULL;
  int64_t from = first, to = last;
  if (!TH_checkDim(x, &dim) || !checkPosition(x, dim, &from) || !checkPosition(x, dim, &to))
    return NULL;
  if (to < from)
    return TH_fail("the range from %" PRId64 " to %" PRId64 " in dimension %d of %s runs backwards",
                   spelled(first), spelled(last), dim + TH_INDEX_BASE, TH_describe(x));
  return TH_narrow(s, x, dim, from, to - from + 1);
}

TH_ATTRS(Select, int dim; int64_t index;);

static bool selectShape(const THCall *c) {
  Select a = *(const Select *)c->attrs;
  THTensor *x = c->out[0];
  if (!TH_checkDim(x, &a.dim) || !checkPosition(x, a.dim, &a.index)) return false;
  x->offset += a.index * x->stride[a.dim];
  dropDim(x, a.dim);
  return true;
}

static const THOp selectOp = {"select", &SelectType, TH_OP_VIEW, .shape = selectShape,
                              .derive = spreadBack};
TH_REGISTER(selectOp, 1);

THTensor *TH_select(THScope *s, THTensor *x, int dim, int64_t index) {
  return TH_apply(s, &selectOp, (&(Select){dim, index}), x);
}

TH_ATTRS(Unfold, int dim; int64_t size, step;);

static bool unfoldShape(const THCall *c) {
  Unfold a = *(const Unfold *)c->attrs;
  THTensor *x = c->out[0];
  if (!TH_checkDim(x, &a.dim) || !checkRoomForDim(x)) return false;
  if (a.size < 1 || a.size > x->size[a.dim] || a.step < 1)
    return TH_fail("dimension %d of %s has no windows of size %" PRId64 " and step %" PRId64,
                   a.dim + TH_INDEX_BASE, TH_describe(x), a.size, a.step);
  x->size[x->dim] = a.size;
  x->stride[x->dim++] = x->stride[a.dim];
  x->stride[a.dim] *= TH_min(a.step, x->size[a.dim]);
  x->size[a.dim] = (x->size[a.dim] - a.size) / a.step + 1;
  return TH_checkShape(&x->shape);
}

static const THOp unfoldOp = {"unfold", &UnfoldType, TH_OP_VIEW, .shape = unfoldShape,
                              .derive = spreadBack};
TH_REGISTER(unfoldOp, 1);

THTensor *TH_unfold(THScope *s, THTensor *x, int dim, int64_t size, int64_t step) {
  return TH_apply(s, &unfoldOp, (&(Unfold){dim, size, step}), x);
}

TH_ATTRS(Diagonal, int64_t offset;);

static bool diagonalShape(const THCall *c) {
  THTensor *x = c->out[0];
  if (x->dim != 2) return TH_fail("%s is not a matrix", TH_describe(x));
  int64_t offset = TH_min(TH_max(((const Diagonal *)c->attrs)->offset, -x->size[0]), x->size[1]);
  int64_t row = TH_max(-offset, 0), column = TH_max(offset, 0);
  x->offset += row * x->stride[0] + column * x->stride[1];
  x->size[0] = TH_min(x->size[0] - row, x->size[1] - column);
  x->stride[0] += x->stride[1];
  x->dim = 1;
  return true;
}

static const THOp diagonalOp = {"diagonal", &DiagonalType, TH_OP_VIEW, .shape = diagonalShape,
                                .derive = spreadBack};
TH_REGISTER(diagonalOp, 1);

THTensor *TH_diagonal(THScope *s, THTensor *x, int64_t offset) {
  return TH_apply(s, &diagonalOp, &(Diagonal){offset}, x);
}

/* ---- permute, expand ---- */

TH_ATTRS(Sizes, THShape shape;);

static bool permuteShape(const THCall *c) {
  const THShape *order = c->attrs;
  const THTensor *x = c->in[0];
  if (order->dim != x->dim)
    return TH_fail("%s has %d dimensions, not %d", TH_describe(x), x->dim, order->dim);
  for (int d = 0, seen = 0; d < x->dim; d++) {
    int from = (int)TH_min(TH_max(order->size[d], -INT32_MAX), INT32_MAX - 1);
    if (!TH_checkDim(x, &from)) return false;
    if (seen & 1 << from) return TH_fail("dimension %d is named twice", from + TH_INDEX_BASE);
    seen |= 1 << from;
    c->out[0]->size[d] = x->size[from];
    c->out[0]->stride[d] = x->stride[from];
  }
  return true;
}

static void permuteDerive(THScope *s, const THCall *c, THGradients *grad) {
  const THShape *order = c->attrs;
  THShape inverse = {.dim = order->dim};
  for (int d = 0; d < order->dim; d++) inverse.size[(order->size[d] + order->dim) % order->dim] = d;
  grad->in[0] = TH_permute(s, grad->out[0], &inverse);
}

const THOp TH_permuteOp = {"permute", &SizesType, TH_OP_VIEW, .shape = permuteShape,
                           .derive = permuteDerive};
TH_REGISTER(TH_permuteOp, 1);

THTensor *TH_permute(THScope *s, THTensor *x, const THShape *order) {
  return TH_apply(s, &TH_permuteOp, order, x);
}

THTensor *TH_transpose(THScope *s, THTensor *x, int a, int b) {
  if (TH_failed()) return NULL;
  if (!TH_checkDim(x, &a) || !TH_checkDim(x, &b)) return TH_failedIn("transpose");
  THShape order = {.dim = x->dim};
  for (int d = 0; d < x->dim; d++) order.size[d] = d == a ? b : d == b ? a : d;
  return TH_permute(s, x, &order);
}

static bool expandShape(const THCall *c) {
  const THShape *shape = c->attrs;
  const THTensor *x = c->in[0];
  if (!TH_checkShape(shape)) return false;
  if (!TH_expandsTo(&x->shape, shape))
    return TH_fail("cannot expand %s to %s", TH_describe(x), TH_describeShape(shape));
  c->out[0]->shape = *shape;
  for (int d = 0, from = x->dim - shape->dim; d < shape->dim; d++, from++)
    c->out[0]->stride[d] = from >= 0 && x->size[from] != 1 ? x->stride[from] : 0;
  return true;
}

static void expandDerive(THScope *s, const THCall *c, THGradients *grad) {
  grad->in[0] = TH_sumTo(s, grad->out[0], &c->in[0]->shape);
}

const THOp TH_expandOp = {"expand", &SizesType, TH_OP_VIEW, .shape = expandShape,
                          .derive = expandDerive};
TH_REGISTER(TH_expandOp, 1);

THTensor *TH_expand(THScope *s, THTensor *x, const THShape *shape) {
  if (TH_failed()) return NULL;
  THShape known = *shape;
  for (int d = TH_min(shape->dim, TH_MAX_DIMS) - 1, own = x->dim - 1; d >= 0 && own >= 0;
       d--, own--)
    if (known.size[d] == -1) known.size[d] = x->size[own];
  return TH_apply(s, &TH_expandOp, &known, x);
}

/* ---- view, reshape ---- */

/* Declares `result` with `shape`, in which a -1 takes up the rest of x's elements. */
static bool declareReshaped(THTensor *result, const THTensor *x, const THShape *shape) {
  THShape known = *shape;
  int open = -1;
  for (int d = 0; d < TH_min(known.dim, TH_MAX_DIMS) && open < 0; d++)
    if (known.size[d] == -1) known.size[open = d] = 1;
  if (!TH_checkShape(&known)) return false;
  int64_t count = TH_product(&known, 0, known.dim);
  if (open >= 0 && count > 0) count *= known.size[open] = TH_count(x) / count;
  if (count != TH_count(x))
    return TH_fail("cannot view %s as %s", TH_describe(x), TH_describeShape(shape));
  return TH_declare(result, x->dtype, &known);
}

/* Finds strides under which `result` walks x's memory in x's order. Each run of x's dimensions that
 * is contiguous in itself has to be matched by a run of the result's. */
static bool findStrides(THTensor *result, const THTensor *x) {
  if (TH_isContiguous(x)) return true;
  int to = result->dim - 1;
  for (int from = x->dim - 1; from >= 0;) {
    int64_t run = 1, stride = 0, matched = 1;
    for (; from >= 0 && (run == 1 || x->size[from] == 1 || x->stride[from] == run * stride);
         from--) {
      if (run == 1) stride = x->stride[from];
      run *= x->size[from];
    }
    for (; to >= 0 && (matched < run || result->size[to] == 1); to--) {
      result->stride[to] = matched * stride;
      matched *= result->size[to];
    }
    if (matched != run) return false;
  }
  return true;
}

static bool viewShape(const THCall *c) {
  if (!declareReshaped(c->out[0], c->in[0], c->attrs)) return false;
  return findStrides(c->out[0], c->in[0]) ||
         TH_fail("%s must be contiguous to be viewed as %s", TH_describe(c->in[0]),
                 TH_describeShape(c->attrs));
}

static void viewDerive(THScope *s, const THCall *c, THGradients *grad) {
  grad->in[0] = TH_reshape(s, grad->out[0], &c->in[0]->shape);
}

const THOp TH_viewOp = {"view", &SizesType, TH_OP_VIEW, .shape = viewShape, .derive = viewDerive};
TH_REGISTER(TH_viewOp, 1);

THTensor *TH_view(THScope *s, THTensor *x, const THShape *shape) {
  return TH_apply(s, &TH_viewOp, shape, x);
}

THTensor *TH_reshape(THScope *s, THTensor *x, const THShape *shape) {
  if (TH_failed()) return NULL;
  if (TH_sameShape(&x->shape, shape)) return x;
  THTensor trial;
  if (!declareReshaped(&trial, x, shape)) return TH_failedIn("reshape");
  return TH_view(s, findStrides(&trial, x) ? x : TH_clone(s, x), &trial.shape);
}

THTensor *TH_unsqueeze(THScope *s, THTensor *x, int dim) {
  if (TH_failed()) return NULL;
  if (!checkRoomForDim(x) || (dim != x->dim && dim != -x->dim - 1 && !TH_checkDim(x, &(int){dim})))
    return TH_failedIn("unsqueeze");
  THShape shape = {.dim = x->dim + 1};
  if (dim < 0) dim += shape.dim;
  for (int d = 0; d < shape.dim; d++) shape.size[d] = d == dim ? 1 : x->size[d - (d > dim)];
  return TH_view(s, x, &shape);
}

THTensor *TH_squeeze(THScope *s, THTensor *x, int dim) {
  if (TH_failed()) return NULL;
  if (!TH_checkDim(x, &dim)) return TH_failedIn("squeeze");
  THTensor smaller = *x;
  if (x->size[dim] == 1) dropDim(&smaller, dim);
  return TH_view(s, x, &smaller.shape);
}

THTensor *TH_squeezeAll(THScope *s, THTensor *x) {
  if (TH_failed()) return NULL;
  THShape shape = {.dim = 0};
  for (int d = 0; d < x->dim; d++)
    if (x->size[d] != 1) shape.size[shape.dim++] = x->size[d];
  return TH_view(s, x, &shape);
}
