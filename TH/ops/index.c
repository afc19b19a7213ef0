/* Gather and scatter, each the other's derivative, and their forms for whole slices. */
#include "TH/index.h"

#include "TH/construct.h"
#include "engine/widen.h"
#include "ops/known.h"
#include "ops/strided.h"

THTensor *TH_selectorFor(THScope *s, const THTensor *x, THTensor *selector, THDtype dtype) {
  if (TH_failed()) return NULL;
  if (x->device == TH_CPU) return selector;
  if (selector->device == TH_CPU) return TH_toDevice(s, selector, x->device);
  if (selector->dtype == dtype) return selector;
  /* Bytes are far more likely a mask than an index, and other integers an index than a mask. */
  bool isIndex = dtype == TH_LONG && selector->dtype != TH_BYTE;
  bool converts = isIndex || selector->dtype == TH_FLOAT || selector->dtype == x->dtype;
  return converts ? TH_cast(s, selector, dtype) : selector;
}

static bool checkIndexType(const THTensor *index) {
  return index->dtype == TH_LONG ||
         TH_fail("an index must be a torch.LongTensor, not %s", TH_describe(index));
}

static bool checkIndex(const THTensor *x, int dim, const THTensor *index) {
  if (!checkIndexType(index) || !TH_checkAxis(x, dim)) return false;
  THShape fitting = x->shape;
  if (index->dim == x->dim) fitting.size[dim] = index->size[dim];
  if (!TH_sameShape(&index->shape, &fitting))
    return TH_fail("an index of size %s does not match %s outside dimension %d",
                   TH_describeShape(&index->shape), TH_describe(x), dim + TH_INDEX_BASE);
  return x->size[dim] > 0 || TH_count(index) == 0 ||
         TH_fail("cannot index dimension %d of %s", dim + TH_INDEX_BASE, TH_describe(x));
}

/* Repeats a vector over all dimensions of `shape` but `dim`, along which it lies. */
static THTensor *expandAlong(THScope *s, THTensor *vector, int dim, THShape shape) {
  if (TH_failed()) return NULL;
  THShape column = {.dim = shape.dim - dim};
  for (int d = 1; d < column.dim; d++) column.size[d] = 1;
  column.size[0] = shape.size[dim] = vector->size[0];
  return TH_expand(s, column.dim > 1 ? TH_view(s, vector, &column) : vector, &shape);
}

/* ---- Gather ---- */

TH_ATTRS(Gather, int dim;);

static bool gatherShape(const THCall *c) {
  const THTensor *x = c->in[0], *index = c->in[1];
  return checkIndex(x, ((const Gather *)c->attrs)->dim, index) &&
         TH_declare(c->out[0], x->dtype, &index->shape);
}

static bool gatherRun(const THCall *c) {
  const Gather *a = c->attrs;
  return TH_kernels(c->out[0])->gather(c->out[0], c->in[0], a->dim, c->in[1]);
}

/* Its gradient: zeros of `size` along `dim`, to which the source is added where the index says. */
TH_ATTRS(Ungather, int dim; int64_t size;);

static bool ungatherShape(const THCall *c) {
  const Ungather *a = c->attrs;
  const THTensor *index = c->in[0], *source = c->in[1];
  if (!TH_checkAxis(index, a->dim) || !TH_checkOperand(source, "source", source, &index->shape))
    return false;
  if ((c->op->flags & TH_OP_SPARSE) && (a->dim != 0 || index->dim != 2))
    return TH_fail("only the rows of a matrix can be sparse");
  THShape shape = index->shape;
  shape.size[a->dim] = a->size;
  return TH_declare(c->out[0], source->dtype, &shape) && checkIndex(c->out[0], a->dim, index);
}

static bool ungatherRun(const THCall *c) {
  if (!c->adding) TH_kernels(c->out[0])->fill(c->out[0], 0);
  return TH_count(c->in[0]) == 0 ||
         TH_scatterAdd(c->out[0], ((const Ungather *)c->attrs)->dim, c->in[0], c->in[1]);
}

static void ungatherDerive(THScope *s, const THCall *c, THGradients *grad) {
  grad->in[1] = TH_gather(s, grad->out[0], ((const Ungather *)c->attrs)->dim, c->in[0]);
}

#define UNGATHER_OP(name, flags)                                                                  \
  {                                                                                               \
    name, &UngatherType, TH_OP_CAN_ADD | (flags), .reads = {0, TH_IN(0)}, .shape = ungatherShape, \
                                                  .run = ungatherRun, .derive = ungatherDerive,   \
                                                  .cuts = {                                       \
                                                    "* > *",                                      \
                                                    .of = TH_OUT(0),                              \
                                                    .refine = TH_alongItsDim                      \
                                                  }                                               \
  }
static const THOp ungatherOps[] = {UNGATHER_OP("ungather", 0),
                                   UNGATHER_OP("sparseUngather", TH_OP_SPARSE)};
TH_REGISTER_EACH(ungatherOps, 2);

static const THOp gatherOps[2];

static void gatherDerive(THScope *s, const THCall *c, THGradients *grad) {
  int dim = ((const Gather *)c->attrs)->dim;
  Ungather attrs = {dim, c->in[0]->size[dim]};
  grad->in[0] = TH_apply(s, &ungatherOps[c->op - gatherOps], &attrs, c->in[1], grad->out[0]);
}

#define GATHER_OP(name)                                                                        \
  {                                                                                            \
    name, &GatherType, .reads = {TH_IN(1)}, .kernel = TH_KERNEL(gather), .shape = gatherShape, \
                       .run = gatherRun, .derive = gatherDerive, .cuts = {                     \
                         "* > *",                                                              \
                         TH_CUT_LOOKS_UP,                                                      \
                         .of = TH_IN(0),                                                       \
                         .refine = TH_alongItsDim                                              \
                       }                                                                       \
  }
static const THOp gatherOps[] = {GATHER_OP("gather"), GATHER_OP("sparseGather")};
TH_REGISTER_EACH(gatherOps, 2);

THTensor *TH_gather(THScope *s, THTensor *x, int dim, THTensor *index) {
  if (!(index = TH_selectorFor(s, x, index, TH_LONG))) return NULL;
  if (!TH_checkDim(x, &dim)) return TH_failedIn("gather");
  return TH_apply(s, &gatherOps[0], &(Gather){dim}, x, index);
}

/* ---- Scatter ---- */

TH_ATTRS(Scatter, int dim; bool add;);

static bool scatterShape(const THCall *c) {
  const THTensor *x = c->in[0], *index = c->in[1], *source = c->in[2];
  if (!TH_checkSameType(x, source) || !checkIndex(x, ((const Scatter *)c->attrs)->dim, index))
    return false;
  if (!TH_sameShape(&source->shape, &index->shape))
    return TH_fail("a source of size %s does not match an index of size %s",
                   TH_describeShape(&source->shape), TH_describeShape(&index->shape));
  return TH_declareLike(c->out[0], x->dtype, &x->shape, x);
}

static bool scatterRun(const THCall *c) {
  const Scatter *a = c->attrs;
  const THTensor *out = c->out[0], *x = c->in[0], *index = c->in[1];
  if (TH_overlap(x, out) != TH_COINCIDENT) TH_kernels(out)->copy(out, x);
  if (TH_count(index) == 0) return true;
  if (a->add) return TH_scatterAdd(out, a->dim, index, c->in[2]);
  return TH_kernels(out)->scatter(out, a->dim, index, c->in[2], false);
}

/* Marks the entries of an index that name the same element of x as a later one does. */
static THTensor *overwritten(THScope *s, const THTensor *x, int dim, THTensor *index) {
  THTensor *turns = TH_range(s, TH_LONG, index->device, 0, 1, index->size[dim]);
  turns = expandAlong(s, turns, dim, index->shape);
  THTensor *last = TH_scatter(s, TH_zeros(s, index, &x->shape), dim, index, turns, false);
  return TH_ne(s, TH_gather(s, last, dim, index), turns);
}

static void scatterDerive(THScope *s, const THCall *c, THGradients *grad) {
  const Scatter *a = c->attrs;
  THTensor *g = grad->out[0], *index = c->in[1];
  if (grad->wanted[0]) grad->in[0] = a->add ? g : TH_scatterFill(s, g, a->dim, index, 0);
  if (!grad->wanted[2]) return;
  THTensor *picked = TH_gather(s, g, a->dim, index);
  grad->in[2] = a->add ? picked : TH_maskedFill(s, picked, overwritten(s, g, a->dim, index), 0);
}

static const THOp scatterOp = {"scatter",
                               &ScatterType,
                               .overwrites = TH_IN(0),
                               .reads = {TH_IN(1), 0, TH_IN(1)},
                               .kernel = TH_KERNEL(scatter),
                               .shape = scatterShape,
                               .run = scatterRun,
                               .derive = scatterDerive,
                               .cuts = {"* > *", .refine = TH_alongItsDim}};
TH_REGISTER(scatterOp, 3);

THTensor *TH_scatter(THScope *s, THTensor *x, int dim, THTensor *index, THTensor *source,
                     bool add) {
  if (!(index = TH_selectorFor(s, x, index, TH_LONG))) return NULL;
  if (!TH_checkDim(x, &dim) || !checkIndex(x, dim, index)) return TH_failedIn("scatter");
  if (source->dim == 0)
    source = TH_expand(s, source, &index->shape);
  else if (source->dim == index->dim && source->size[dim] > index->size[dim])
    source = TH_narrow(s, source, dim, 0, index->size[dim]);
  return TH_apply(s, &scatterOp, (&(Scatter){dim, add}), x, index, source);
}

THTensor *TH_scatterFill(THScope *s, THTensor *x, int dim, THTensor *index, double value) {
  if (TH_failed()) return NULL;
  THTensor *scalar = TH_full(s, x->dtype, x->device, TH_SCALAR_SHAPE, value);
  return TH_scatter(s, x, dim, index, scalar, false);
}

static THTensor *atLeastVector(THScope *s, THTensor *x) {
  return x && x->dim == 0 ? TH_unsqueeze(s, x, 0) : x;
}

/* The leading part of x that has this shape. */
static THTensor *cornerOf(THScope *s, THTensor *x, const THShape *shape) {
  for (int d = 0; x && d < shape->dim; d++)
    if (x->size[d] != shape->size[d]) x = TH_narrow(s, x, d, 0, shape->size[d]);
  return x;
}

static bool checkCovers(const THTensor *x, const THShape *shape, const THTensor *index) {
  bool covers = x->dim == shape->dim;
  for (int d = 0; covers && d < x->dim; d++) covers = shape->size[d] <= x->size[d];
  return covers || TH_fail("an index of size %s does not fit %s", TH_describeShape(&index->shape),
                           TH_describe(x));
}

THTensor *TH_addAt(THScope *s, THTensor *x, int dim, THTensor *index, THTensor *source) {
  THTensor *all = atLeastVector(s, x);
  index = atLeastVector(s, index), source = atLeastVector(s, source);
  if (TH_failed()) return NULL;
  if (!TH_checkDim(all, &dim)) return TH_failedIn("scatterAdd");
  if (TH_count(index) == 0) return TH_clone(s, x);
  THTensor place = {.shape = all->shape};
  TH_setContiguousStrides(&place);
  place.shape = index->shape;
  place.size[dim] = all->size[dim];
  if (!checkCovers(all, &place.shape, index) || !checkCovers(source, &index->shape, index))
    return TH_failedIn("scatterAdd");
  THTensor *part = cornerOf(s, all, &place.shape), *terms = cornerOf(s, source, &index->shape);
  if (index->dtype == TH_INT) index = TH_cast(s, index, TH_LONG);
  THTensor *sums = TH_scatter(s, part, dim, index, terms, true);
  if (part != all) sums = TH_overwrite(s, all, &place, sums);
  return all == x ? sums : TH_squeeze(s, sums, 0);
}

/* ---- Whole slices ---- */

/* The index of elements that picks the slices in `list`. *dim is made to count from the start. */
static THTensor *sliceIndex(THScope *s, const char *name, const THTensor *x, int *dim,
                            THTensor *list) {
  if (!(list = TH_selectorFor(s, x, list, TH_LONG))) return NULL;
  if (list->dim != 1) TH_setError(TH_INVALID, "the index is %s, not a vector", TH_describe(list));
  if (TH_failed() || !checkIndexType(list) || !TH_checkDim(x, dim)) return TH_failedIn(name);
  return expandAlong(s, list, *dim, x->shape);
}

/* Gives `source` the index's shape, keeping each element in its slice along `dim`. */
static THTensor *pairSlices(THScope *s, THTensor *source, int dim, const THShape *shape) {
  if (TH_sameShape(&source->shape, shape)) return source;
  int64_t count = shape->size[dim];
  THTensor *slices = TH_reshape(s, source,
                                TH_SHAPE(TH_product(&source->shape, 0, dim), count,
                                         TH_product(&source->shape, dim + 1, source->dim)));
  slices = TH_reshape(
      s, TH_transpose(s, slices, 0, 1),
      TH_SHAPE(count, TH_product(shape, 0, dim), TH_product(shape, dim + 1, shape->dim)));
  return TH_reshape(s, TH_transpose(s, slices, 0, 1), shape);
}

static THTensor *writeSlices(THScope *s, const char *name, THTensor *x, int dim, THTensor *list,
                             THTensor *source, bool add) {
  THTensor *index = sliceIndex(s, name, x, &dim, list);
  if (!index) return NULL;
  if (dim >= source->dim || source->size[dim] != list->size[0] ||
      TH_count(source) != TH_count(index))
    return TH_fail("%s: expected a source of size %s, got %s", name,
                   TH_describeShape(&index->shape), TH_describe(source));
  return TH_scatter(s, x, dim, index, pairSlices(s, source, dim, &index->shape), add);
}

THTensor *TH_indexSelect(THScope *s, THTensor *x, int dim, THTensor *index) {
  index = sliceIndex(s, "index", x, &dim, index);
  return TH_gather(s, x, dim, index);
}

THTensor *TH_sparseSelect(THScope *s, THTensor *x, THTensor *rows) {
  THTensor *index = sliceIndex(s, "index", x, &(int){0}, rows);
  return TH_apply(s, &gatherOps[1], &(Gather){0}, x, index);
}

THTensor *TH_unselect(THScope *s, const THTensor *x, THTensor *rows, THTensor *source) {
  THTensor *index = sliceIndex(s, "index", x, &(int){0}, rows);
  return TH_apply(s, &ungatherOps[0], (&(Ungather){0, x->size[0]}), index, source);
}

THTensor *TH_indexCopy(THScope *s, THTensor *x, int dim, THTensor *index, THTensor *source) {
  return writeSlices(s, "indexCopy", x, dim, index, source, false);
}

THTensor *TH_indexAdd(THScope *s, THTensor *x, int dim, THTensor *index, THTensor *source) {
  return writeSlices(s, "indexAdd", x, dim, index, source, true);
}

THTensor *TH_indexFill(THScope *s, THTensor *x, int dim, THTensor *index, double value) {
  index = sliceIndex(s, "indexFill", x, &dim, index);
  return TH_scatterFill(s, x, dim, index, value);
}

THTensor *TH_flip(THScope *s, THTensor *x, int dim) {
  if (TH_failed()) return NULL;
  if (!TH_checkDim(x, &dim)) return TH_failedIn("flip");
  int64_t size = x->size[dim];
  double last = (double)(size - 1 + TH_INDEX_BASE);
  return TH_indexSelect(s, x, dim, TH_range(s, TH_LONG, x->device, last, -1, size));
}
