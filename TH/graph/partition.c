/* Turns a block whose values may be global into this rank's block of pieces and collectives. It is
 * what eager code does call by call (global/dispatch.c), by the same functions. */
#include "global/partition.h"

#include <stdlib.h>

#include "global/reshard.h"
#include "graph/borders.h"
#include "graph/structure.h"
#include "ops/known.h"

/* A value's piece in some placement. */
typedef struct Form {
  THPlacement placement;
  THTensor *local;
  struct Form *next;
} Form;

/* What has become of an old value. */
typedef struct Fate {
  THPiece stored; /* if it is global, and no view. Its vector is made when a view first needs it */
  Form *forms;    /* the oldest is the one that it was made in */
} Fate;

typedef struct Pass {
  THGraph *graph;
  Fate *fates;
} Pass;

static Fate *fateOf(const THRewrite *r, const THValue *old) {
  return &((Pass *)r->context)->fates[old->id];
}

static THGraph *graphOf(const THRewrite *r) { return ((Pass *)r->context)->graph; }

static THPlacement placementOf(const THRewrite *r, const THTensor *old) {
  THPlacement seen = {0};
  if (old) TH_viewedPlacement(&fateOf(r, TH_value(old)->memory)->stored.placement, old, &seen);
  return seen;
}

static bool isGlobal(const THRewrite *r, const THTensor *old) {
  return old && !TH_isLocal(&fateOf(r, TH_value(old)->memory)->stored.placement);
}

static void addForm(Fate *fate, const THPlacement *p, THTensor *local) {
  Form **link = &fate->forms;
  while (*link) link = &(*link)->next;
  if (local && (*link = TH_calloc(1, sizeof(Form)))) **link = (Form){*p, local};
}

static THPiece storedOf(const THRewrite *r, const THValue *memory) {
  Fate *fate = fateOf(r, memory);
  if (!fate->stored.local)
    fate->stored =
        TH_storedPiece(r->s, fate->forms->local, &memory->tensor, &fate->forms->placement);
  return fate->stored;
}

/* Every rank has the same constant, so that needs no check. */
static THTensor *localAs(const THRewrite *r, const THValue *old, const THPlacement *wanted) {
  THPiece piece = {old->image, old->tensor.shape, {wanted->mesh}};
  for (int k = 0; k < TH_axesOf(wanted) && old->memory->source->call.op == &TH_fullOp; k++)
    piece.placement.along[k] = TH_WHOLE;
  return TH_pieceAs(r->s, piece, wanted, 0);
}

/* What is lent is gathered for each use, or a run would hold all of it. */
static THTensor *fetch(const THRewrite *r, const THTensor *old, const THPlacement *wanted,
                       unsigned fallbacks) {
  if (TH_failed()) return NULL;
  const THValue *value = TH_value(old);
  Fate *fate = fateOf(r, value);
  for (const Form *form = fate->forms; form; form = form->next)
    if (TH_samePlacement(&form->placement, wanted)) return form->local;
  THTensor *local = isGlobal(r, old)
                        ? TH_viewAs(r->s, storedOf(r, value->memory), old, wanted, fallbacks)
                        : localAs(r, value, wanted);
  if (!TH_lentAxes(&fateOf(r, value->memory)->stored.placement, wanted))
    addForm(fate, wanted, local);
  return local;
}

/* ---- Borders ---- */

static THShape vectorShape(const THShape *whole, const THPlacement *p) {
  THShape piece = TH_pieceShape(whole, p);
  return *TH_SHAPE(TH_product(&piece, 0, piece.dim));
}

/* Applies a call whose result is the vector of its old, global one. */
static THTensor *enter(const THRewrite *r, THCall *c, const THPlacement *p) {
  const THTensor *old = r->old->call.out[0];
  if (!TH_isDense(old))
    return TH_fail("a graph cannot use %s, a global tensor with gaps", TH_describe(old));
  THTensor *vector = TH_applyCall(r->s, c);
  fateOf(r, TH_value(old))->stored =
      (THPiece){vector, *TH_SHAPE(TH_count(old)), TH_storedPlacement(p, old)};
  return vector;
}

static THTensor *leave(const THRewrite *r, const THTensor *old, THCrossing where) {
  if (!isGlobal(r, old)) return TH_value(old)->image;
  THPlacement p = placementOf(r, old);
  TH_addBorder(graphOf(r), where, &old->shape, &p);
  THTensor *local = fetch(r, old, &p, 0);
  return local ? TH_reshape(r->s, local, TH_SHAPE(TH_count(local))) : NULL;
}

static THTensor *partitionSource(const THRewrite *r, THCall *c) {
  Source attrs = *(const Source *)c->attrs;
  const THBorder *border =
      TH_findBorder(graphOf(r), (THCrossing){TH_AT_INPUT, .index = attrs.slot});
  THPlacement p = {0};
  if (c->op == &TH_stateOp)
    TH_placementOf(&graphOf(r)->states[attrs.slot].tensor, &p);
  else if (border)
    p = border->placement;
  if (TH_isLocal(&p)) return NULL;
  attrs.shape = vectorShape(&attrs.shape, &p);
  memset(attrs.stride, 0, sizeof attrs.stride);
  return enter(r, &(THCall){c->op, &attrs}, &p);
}

/* A gradient comes in placed as suits what it is the gradient of. */
static THPlacement answerPlacement(THGraph *graph, const Host *a) {
  THCrossing where = {a->need, a->call, a->index, TH_ANSWER};
  const THBorder *border = TH_findBorder(graph, where);
  if (border) return border->placement;
  if (a->need == TH_NEED_OUTPUT_SEED)
    border = TH_findBorder(graph, (THCrossing){TH_AT_OUTPUT, .index = a->index});
  if (a->need == TH_NEED_GRADIENT)
    border = TH_findBorder(graph, (THCrossing){TH_NEED_CALL, a->call, 0, a->index});
  THPlacement p = border ? TH_passedGradient(&border->placement) : (THPlacement){0};
  TH_addBorder(graph, where, &a->shape, &p);
  return p;
}

static THTensor *partitionHost(const THRewrite *r, THCall *c) {
  Host a = *(const Host *)c->attrs;
  for (int i = 0; i < c->inputCount; i++)
    c->in[i] = leave(r, r->old->call.in[i], (THCrossing){a.need, a.call, a.index, i});
  THPlacement p = answerPlacement(graphOf(r), &a);
  if (TH_isLocal(&p)) return NULL;
  a.shape = vectorShape(&a.shape, &p);
  return enter(r, &(THCall){c->op, &a, c->inputCount, c->in}, &p);
}

/* The value that is written or added to a source. */
static THTensor *written(const THRewrite *r, const THTensor *target, const THTensor *old) {
  THPlacement p = placementOf(r, target), seen = placementOf(r, old);
  if (TH_isLocal(&p)) return fetch(r, old, &p, 0);
  THPiece piece = {fetch(r, old, &seen, 0), old->shape, TH_asWrittenTo(&seen, &p)};
  return TH_storedPiece(r->s, TH_pieceAs(r->s, piece, &p, 0), target, &p).local;
}

/* ---- Ops ---- */

static void noteResult(const THRewrite *r, const THTensor *old, THTensor *local, THPlacement p) {
  if (TH_isLocal(&p) || TH_count(old) == 0) return;
  /* Only a state and its cast can be gathered early: see passes/overlap.c. */
  if (r->old->call.op == &TH_reshardOp) p.parameter = 0;
  Fate *fate = fateOf(r, TH_value(old));
  fate->stored.placement = TH_storedPlacement(&p, old);
  addForm(fate, &p, local);
}

static THTensor *partitionCall(const THRewrite *r, THCall *c) {
  const THCall *old = &r->old->call;
  THPartition p;
  if (!TH_beginPartition(&p, old)) return NULL;
  for (int i = 0; i < c->inputCount; i++) p.seen[i] = placementOf(r, old->in[i]);
  p.isWholeParameter = TH_isSource(TH_sourceCall(old->in[0])) && TH_isContiguous(old->in[0]);
  TH_chooseCuts(&p);
  for (int i = 0; i < c->inputCount; i++)
    if (old->in[i]) c->in[i] = fetch(r, old->in[i], &p.wanted[i], p.fallbacks);
  if (TH_runPartition(r->s, &p, c->in, c->out))
    for (int i = 0; i < TH_resultCount(c); i++) noteResult(r, old->out[i], c->out[i], p.results[i]);
  TH_endPartition(&p);
  return c->out[0];
}

static THTensor *partition(THRewrite *r, THCall *c) {
  const THCall *old = &r->old->call;
  if (TH_isSource(c)) return partitionSource(r, c);
  if (c->op == &TH_hostOp) return partitionHost(r, c);
  bool hasGlobal = c->op->flags & TH_OP_PLACES;
  for (int i = 0; i < c->inputCount; i++) hasGlobal |= isGlobal(r, old->in[i]);
  if (!hasGlobal) return NULL;
  if (c->op->flags & TH_OP_VIEW) return c->in[0]; /* Its users look through it. */
  if (c->op == &TH_outputOp)
    c->in[0] = leave(r, old->in[0], (THCrossing){TH_AT_OUTPUT, .index = TH_slotOf(c)});
  else if (TH_resultCount(c) == 0)
    c->in[1] = written(r, old->in[0], old->in[1]);
  else
    return partitionCall(r, c);
  return NULL;
}

THBlock *TH_partition(const THBlock *block, THGraph *graph) {
  Pass pass = {graph, TH_calloc(block->valueCount, sizeof(Fate))};
  if (!pass.fates) return NULL;
  THBlock *pieces = TH_rewrite(block, partition, false, &pass);
  for (int id = 0; id < block->valueCount; id++)
    for (Form *form = pass.fates[id].forms, *next; form; form = next) next = form->next, free(form);
  free(pass.fates);
  return pieces;
}
