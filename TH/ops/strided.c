#include "ops/strided.h"

#include "engine/op.h"
#include "engine/widen.h"
#include "engine/write.h"
#include "ops/known.h"

TH_ATTRS(Place, int64_t offset; THShape shape; int64_t stride[TH_MAX_DIMS]; THShape whole;);

static Place placeOf(const THTensor *place, const THShape *whole) {
  Place p = {.offset = place->offset, .shape = place->shape, .whole = *whole};
  memcpy(p.stride, place->stride, place->dim * sizeof *p.stride);
  return p;
}

const void *TH_describePlace(void *room, const THTensor *place, const THShape *whole) {
  *(Place *)room = placeOf(place, whole);
  return room;
}

/* Turns the header of a contiguous tensor into the view that p picks from it. */
static void pick(THTensor *x, const Place *p) {
  x->offset += p->offset;
  x->shape = p->shape;
  memcpy(x->stride, p->stride, sizeof x->stride);
}

/* Checks that p picks from the elements of `whole`, and as many as `part` has, if there is one. */
static bool checkPlace(const Place *p, const THTensor *whole, const THTensor *part) {
  THTensor place = {0};
  pick(&place, p);
  if (!TH_checkGeometry(&place)) return false;
  bool inside = TH_extent(&place) == 0 || place.offset + TH_extent(&place) <= TH_count(whole);
  return (inside && (!part || TH_sameShape(&part->shape, &p->shape))) ||
         TH_fail("the places of size %s do not fit %s", TH_describeShape(&p->shape),
                 TH_describe(whole));
}

static bool stridedShape(const THCall *c) {
  pick(c->out[0], c->attrs);
  return checkPlace(c->attrs, c->in[0], NULL);
}

static void stridedDerive(THScope *s, const THCall *c, THGradients *grad) {
  THTensor place = {0};
  pick(&place, c->attrs);
  grad->in[0] = TH_spread(s, grad->out[0], &place, &c->in[0]->shape);
}

static const THOp stridedOp = {"strided",
                               &PlaceType,
                               TH_OP_VIEW,
                               .contiguous = TH_IN(0),
                               .shape = stridedShape,
                               .derive = stridedDerive};
TH_REGISTER(stridedOp, 1);

THTensor *TH_strided(THScope *s, THTensor *x, const THTensor *place) {
  if (TH_failed()) return NULL;
  Place p = placeOf(place, &x->shape);
  return TH_apply(s, &stridedOp, &p, TH_contiguous(s, x));
}

static bool spreadShape(const THCall *c) {
  const Place *p = c->attrs;
  return TH_declare(c->out[0], c->in[0]->dtype, &p->whole) && checkPlace(p, c->out[0], c->in[0]);
}

static bool spreadRun(const THCall *c) {
  THTensor *x = c->in[0], target = *c->out[0];
  pick(&target, c->attrs);
  if (TH_mayRepeat(&target) && TH_isNarrow(x->dtype)) return TH_runWidened(c);
  if (!c->adding && (TH_count(x) < TH_count(c->out[0]) || TH_mayRepeat(&target)))
    TH_kernels(x)->fill(c->out[0], 0);
  if (TH_count(x) == 0) return true;
  if (c->adding || TH_mayRepeat(&target))
    TH_addRepeating(target, *x);
  else
    TH_kernels(x)->copy(&target, x);
  return true;
}

THTensor TH_placeOfSpread(const THCall *c) {
  THTensor place = {0};
  pick(&place, c->attrs);
  return place;
}

static void spreadDerive(THScope *s, const THCall *c, THGradients *grad) {
  THTensor place = TH_placeOfSpread(c);
  grad->in[0] = TH_strided(s, grad->out[0], &place);
}

const THOp TH_spreadOp = {"spread",
                          &PlaceType,
                          TH_OP_CAN_ADD,
                          .shape = spreadShape,
                          .run = spreadRun,
                          .derive = spreadDerive,
                          .cuts = {.traits = TH_CUT_LINEAR}};
TH_REGISTER(TH_spreadOp, 1);

THTensor *TH_spread(THScope *s, THTensor *x, const THTensor *place, const THShape *shape) {
  Place p = placeOf(place, shape);
  return TH_apply(s, &TH_spreadOp, &p, x);
}

static bool overwriteShape(const THCall *c) {
  const THTensor *x = c->in[0];
  return TH_checkSameType(x, c->in[1]) && checkPlace(c->attrs, x, c->in[1]) &&
         TH_declare(c->out[0], x->dtype, &x->shape);
}

static bool overwriteRun(const THCall *c) {
  THTensor target = *c->out[0];
  if (TH_overlap(&target, c->in[0]) != TH_COINCIDENT) TH_kernels(&target)->copy(&target, c->in[0]);
  pick(&target, c->attrs);
  if (TH_count(&target) > 0) TH_kernels(&target)->copy(&target, c->in[1]);
  return true;
}

static void overwriteDerive(THScope *s, const THCall *c, THGradients *grad) {
  THTensor place = {0}, *g = grad->out[0];
  pick(&place, c->attrs);
  if (grad->wanted[0]) grad->in[0] = TH_overwrite(s, g, &place, TH_zeros(s, g, &place.shape));
  if (grad->wanted[1]) grad->in[1] = TH_strided(s, g, &place);
}

const THOp TH_overwriteOp = {"overwrite",
                             &PlaceType,
                             .overwrites = TH_IN(0),
                             .shape = overwriteShape,
                             .run = overwriteRun,
                             .derive = overwriteDerive};
TH_REGISTER(TH_overwriteOp, 2);

THTensor *TH_overwrite(THScope *s, THTensor *x, const THTensor *place, THTensor *value) {
  if (TH_failed()) return NULL;
  Place p = placeOf(place, &x->shape);
  return TH_apply(s, &TH_overwriteOp, &p, x, value);
}
