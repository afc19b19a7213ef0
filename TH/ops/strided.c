#include "ops/strided.h"

#include "ops/op.h"
#include "ops/write.h"

TH_ATTRS(Placement, int64_t offset; THShape shape; int64_t stride[TH_MAX_DIMS]; THShape whole;);

static Placement placementOf(const THTensor *place, const THShape *whole) {
  Placement p = {.offset = place->offset, .shape = place->shape, .whole = *whole};
  memcpy(p.stride, place->stride, place->dim * sizeof *p.stride);
  return p;
}

/* Turns the header of a contiguous tensor into the view that p picks from it. */
static void pick(THTensor *x, const Placement *p) {
  x->offset += p->offset;
  x->shape = p->shape;
  memcpy(x->stride, p->stride, sizeof x->stride);
}

static bool stridedShape(const THCall *c) {
  pick(c->out[0], c->attrs);
  return true;
}

static void stridedDerive(THScope *s, const THCall *c, THGradients *grad) {
  THTensor place = {0};
  pick(&place, c->attrs);
  grad->in[0] = TH_spread(s, grad->out[0], &place, &c->in[0]->shape);
}

static const THOp stridedOp = {"strided", &PlacementType, TH_OP_VIEW, .shape = stridedShape,
                               .derive = stridedDerive};

THTensor *TH_strided(THScope *s, THTensor *x, const THTensor *place) {
  if (TH_failed()) return NULL;
  Placement p = placementOf(place, &x->shape);
  return TH_apply(s, &stridedOp, &p, TH_contiguous(s, x));
}

static bool spreadShape(const THCall *c) {
  const Placement *p = c->attrs;
  return TH_declare(c->out[0], c->in[0]->dtype, &p->whole);
}

static bool spreadRun(const THCall *c) {
  THTensor *x = c->in[0], target = *c->out[0];
  if (!TH_checkKernel(x, pointwise)) return false;
  TH_kernels(x)->fill(&target, 0);
  pick(&target, c->attrs);
  if (TH_mayRepeat(&target))
    TH_addRepeating(target, *x);
  else if (TH_count(x) > 0)
    TH_kernels(x)->copy(&target, x);
  return true;
}

static void spreadDerive(THScope *s, const THCall *c, THGradients *grad) {
  THTensor place = {0};
  pick(&place, c->attrs);
  grad->in[0] = TH_strided(s, grad->out[0], &place);
}

static const THOp spreadOp = {"spread", &PlacementType, .shape = spreadShape, .run = spreadRun,
                              .derive = spreadDerive};

THTensor *TH_spread(THScope *s, THTensor *x, const THTensor *place, const THShape *shape) {
  Placement p = placementOf(place, shape);
  return TH_apply(s, &spreadOp, &p, x);
}
