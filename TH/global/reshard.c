#include "global/reshard.h"

#include "ops/known.h"

/* `how` is a THReshard, which a graph has no need to print or to parse. */
TH_ATTRS(Reshard, THShape shape; int64_t how[73];);
_Static_assert(sizeof(THReshard) == sizeof((Reshard){0}.how), "the attribute has room for it");

static THReshard howOf(const THCall *c) {
  THReshard how;
  memcpy(&how, ((const Reshard *)c->attrs)->how, sizeof how);
  return how;
}

static bool reshardShape(const THCall *c) {
  return TH_declare(c->out[0], c->in[0]->dtype, &((const Reshard *)c->attrs)->shape);
}

static void reshardDerive(THScope *s, const THCall *c, THGradients *grad) {
  THReshard how = howOf(c), back = {how.axes, how.gradientFrom, how.gradientTo, how.from, how.to};
  back.gradientFrom = TH_withoutLending(&back.gradientFrom);
  back.gradientTo = TH_withoutLending(&back.gradientTo);
  grad->in[0] = TH_reshard(s, grad->out[0], &c->in[0]->shape, &back);
}

const THOp TH_reshardOp = {"reshard", &ReshardType, TH_OP_PLACES, .shape = reshardShape,
                           .derive = reshardDerive};

THTensor *TH_reshard(THScope *s, THTensor *x, const THShape *shape, const THReshard *how) {
  Reshard attrs = {*shape};
  memcpy(attrs.how, how, sizeof *how);
  return TH_apply(s, &TH_reshardOp, &attrs, x);
}

bool TH_sharesPiece(const THCall *c) {
  if (c->op != &TH_reshardOp) return false;
  THReshard how = howOf(c);
  return how.axes & TH_globalAxes(&how.from) & ~TH_globalAxes(&how.to);
}

/* ---- Its partition ---- */

int TH_meshOfReshard(const THCall *c) {
  THReshard how = howOf(c);
  return (int)TH_max(how.from.mesh, how.to.mesh);
}

/* Whether a split along another axis is in the way of what happens along `axes`. */
static bool isInTheWay(const THSbp *split, const THReshard *how) {
  for (int k = 0; k < TH_MAX_AXES && split->kind == TH_SBP_SPLIT; k++) {
    const THSbp *from = &how->from.along[k], *to = &how->to.along[k];
    const THSbp *own = from->kind == TH_SBP_SPLIT ? from : to;
    if (!(how->axes & 1u << k) || own->kind != TH_SBP_SPLIT || own->dim != split->dim) continue;
    if (from->kind != to->kind || (TH_interfere(own, split) && !TH_dealAlike(own, split)))
      return true;
  }
  return false;
}

bool TH_chooseForReshard(THPartition *p) {
  THReshard how = howOf(p->call);
  THPlacement *wanted = &p->wanted[0], *result = &p->results[0];
  const THPlacement *seen = &p->seen[0];
  for (int k = 0; k < TH_axesOf(wanted); k++) {
    THSbp kept = seen->along[k];
    if (isInTheWay(&kept, &how)) kept = (THSbp){TH_SBP_BROADCAST, kept.lending};
    wanted->along[k] = how.axes & 1u << k ? how.from.along[k] : kept;
    result->along[k] = how.axes & 1u << k ? how.to.along[k] : kept;
    if (result->along[k].lending)
      result->parameter = (int)TH_max(how.to.parameter, seen->parameter);
  }
  result->isGradient = how.to.isGradient;
  return TH_checkPlacement(&p->call->in[0]->shape, wanted) &&
         TH_checkPlacement(&p->call->out[0]->shape, result);
}

/* A part of a whole is copied, so that the rest can be freed. */
THTensor *TH_reshardPiece(THScope *s, const THPartition *p, THTensor *x) {
  THShape shape = TH_pieceShape(&p->call->out[0]->shape, &p->results[0]);
  if (TH_isAbsent(&p->results[0])) return TH_zeros(s, x, &shape);
  if (!TH_sameShape(&x->shape, &shape))
    return TH_fail("the piece of this rank must have the size %s, and cannot be %s",
                   TH_describeShape(&shape), TH_describe(x));
  for (int k = 0; k < TH_MAX_AXES; k++)
    if (p->wanted[0].along[k].kind == TH_SBP_SPLIT &&
        !TH_sameAlong(&p->seen[0], &p->wanted[0], k) && x->storage &&
        TH_count(x) < x->storage->size)
      return TH_clone(s, x);
  return x;
}

void TH_keepCastLent(THPartition *p) {
  const THCall *c = p->call;
  const THPlacement *seen = &p->seen[0];
  if (c->op != &TH_copyOp || c->in[0]->dtype != TH_FLOAT || !TH_isNarrow(c->out[0]->dtype) ||
      seen->isGradient || !TH_lentAxes(seen, &p->wanted[0]) || !p->isWholeParameter)
    return;
  for (int k = 0; k < TH_MAX_AXES; k++)
    if (seen->along[k].lending == TH_LENT_TO_REPLICAS)
      p->wanted[0].along[k] = p->results[0].along[k] = seen->along[k];
  p->results[0].parameter = seen->parameter;
}

/* ---- Its uses ---- */

unsigned TH_globalAxes(const THPlacement *p) {
  unsigned axes = 0;
  for (int k = 0; k < TH_axesOf(p); k++) axes |= (p->along[k].kind != TH_SBP_LOCAL) << k;
  return axes;
}

static THPlacement gradientOf(const THPlacement *p) {
  THPlacement plain = TH_withoutLending(p);
  return TH_gradientPlacement(&plain);
}

/* p along the axes, and local along the others. */
static THPlacement only(THPlacement p, unsigned axes) {
  for (int k = 0; k < TH_MAX_AXES; k++)
    if (!(axes & 1u << k)) p.along[k] = (THSbp){TH_SBP_LOCAL};
  return p;
}

THTensor *TH_toPiece(THScope *s, THTensor *x, const THPlacement *p, const THPlacement *gradient,
                     unsigned axes) {
  if (TH_failed()) return NULL;
  THPlacement own = only(*p, axes), local = {p->mesh};
  THShape shape = TH_pieceShape(&x->shape, &own);
  return TH_reshard(s, x, &shape, &(THReshard){axes, *p, local, local, *gradient});
}

THTensor *TH_pieceOf(THScope *s, THTensor *x, unsigned axes) {
  THPlacement p;
  if (TH_failed()) return NULL;
  TH_placementOf(x, &p);
  THPlacement gradient = gradientOf(&p);
  axes &= TH_globalAxes(&p);
  return axes ? TH_toPiece(s, x, &p, &gradient, axes) : x;
}

THTensor *TH_redistribute(THScope *s, THTensor *x, const THPlacement *to, unsigned axes) {
  THPlacement from;
  if (TH_failed()) return NULL;
  TH_placementOf(x, &from);
  THPlacement back = gradientOf(&from);
  for (int k = 0; k < TH_MAX_AXES; k++)
    if (from.along[k].lending && to->along[k].kind == TH_SBP_LOCAL)
      back.along[k] = (THSbp){TH_SBP_LOCAL};
  return TH_reshard(s, x, &x->shape, &(THReshard){axes, *to, *to, back, back});
}

/* Each rank's x gets the whole gradient, as it would if they were alike. */
THTensor *TH_joinPieces(THScope *s, THTensor *x, const THShape *shape, const THPlacement *p,
                        unsigned axes, bool areAlike) {
  if (TH_failed() || !TH_checkShape(shape)) return NULL;
  THPlacement first = *p, local = {p->mesh}, gradient = gradientOf(p);
  unsigned shared = 0;
  for (int k = 0; k < TH_axesOf(p) && !areAlike; k++) {
    if (!(axes & 1u << k) || p->along[k].kind != TH_SBP_BROADCAST) continue;
    first.along[k] = (THSbp){TH_SBP_HELD};
    shared |= 1u << k;
  }
  x = TH_reshard(s, shared && !TH_globalOf(x) ? TH_clone(s, x) : x, shape,
                 &(THReshard){axes, local, first, gradient, local});
  return shared ? TH_reshard(s, x, shape, &(THReshard){shared, *p, *p, gradient, gradient}) : x;
}

THTensor *TH_zerosPlacedLike(THScope *s, THTensor *x, THDtype dtype, bool forGradient) {
  THPlacement p;
  if (TH_failed()) return NULL;
  TH_placementOf(x, &p);
  p = forGradient ? TH_gradientPlacement(&p) : TH_withoutLending(&p);
  THShape shape = TH_pieceShape(&x->shape, &p);
  THTensor *zeros = TH_full(s, dtype, x->device, &shape, 0);
  return TH_isLocal(&p) ? zeros : TH_fromPiece(s, zeros, &x->shape, &p, TH_globalAxes(&p));
}
