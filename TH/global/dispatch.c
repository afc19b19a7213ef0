/* The one point at which calls on global tensors leave the usual path.
 *
 * A call is partitioned beneath the tape, which sees the op itself on global tensors. So
 * derivatives need know nothing of ranks: they are ops, and are partitioned in their turn. A
 * capture records the call in the same way, and a pass partitions the graph. */
#include <math.h>
#include <stdlib.h>

#include "TH/index.h"
#include "autograd/tape.h"
#include "core/scope.h"
#include "core/tensor.h"
#include "engine/lower.h"
#include "global/reshard.h"
#include "global/storage.h"
#include "ops/known.h"
#include "ops/values.h"

/* ---- Calls that are taken apart above the tape ---- */

/* The piece of x for a rank's share of a call. Where that is all of x, the ranks' gradients are
 * terms.
 */
static THTensor *pieceFor(THScope *s, const THPartition *p, THTensor *x,
                          const THPlacement *wanted) {
  THPlacement gradient = TH_gradientPlacement(wanted);
  for (int k = 0; k < TH_MAX_AXES; k++)
    if (p->cut & 1u << k && gradient.along[k].kind == TH_SBP_BROADCAST)
      gradient.along[k].kind = TH_SBP_PARTIAL;
  return TH_toPiece(s, x, wanted, &gradient, TH_globalAxes(&p->results[0]));
}

static THTensor *resultFrom(THScope *s, const THPartition *p, THTensor *piece, int i) {
  return TH_fromPiece(s, piece, &p->call->out[i]->shape, &p->results[i],
                      TH_globalAxes(&p->results[0]));
}

/* An index that only repeats along a dimension is whole there, and is expanded again afterwards. */
static THTensor *ownIndex(THScope *s, const THPartition *p, int64_t rows) {
  THTensor *index = TH_withoutRepeats(s, p->call->in[1]);
  if (!index || !TH_checkBetween(s, index, "index", TH_INDEX_BASE, rows)) return NULL;
  THPlacement wanted = p->wanted[1];
  for (THSbp *sbp = wanted.along; sbp < wanted.along + TH_MAX_AXES; sbp++)
    if (sbp->kind == TH_SBP_SPLIT && index->size[sbp->dim] < p->call->in[1]->size[sbp->dim])
      *sbp = TH_WHOLE;
  return pieceFor(s, p, index, &wanted);
}

/* Each rank looks up the rows that it has, and gives zeros for the others. The gradient of the
 * table is then made piece by piece too. */
static THTensor *lookUp(THScope *s, const THPartition *p) {
  const THCall *c = p->call;
  const THSbp *split = &p->wanted[0].along[__builtin_ctz(p->lookUps)];
  THRange own = TH_blocksAfter(&p->wanted[0], split, TH_axesOf(&p->wanted[0]));
  double first = (double)(own.start * split->block), rows = (double)(own.length * split->block);
  THTensor *table = pieceFor(s, p, c->in[0], &p->wanted[0]);
  THTensor *index = TH_addScalar(s, ownIndex(s, p, c->in[0]->size[split->dim]), -first);
  THTensor *near = TH_clamp(s, index, TH_INDEX_BASE, fmax(rows, 1));
  if (rows == 0) table = TH_sum(s, table, 1u << split->dim);
  THShape shape = TH_pieceShape(&c->out[0]->shape, &p->results[0]);
  THTensor *found = TH_apply(s, c->op, c->attrs, table, TH_expand(s, near, &shape));
  return resultFrom(s, p, TH_maskedFill(s, found, TH_ne(s, near, index), 0), 0);
}

/* The first rank's key, changed for each piece. */
static THTensor *ownKey(THScope *s, const THPartition *p, THTensor *key) {
  unsigned axes = TH_globalAxes(&p->results[0]);
  THPlacement shared = {p->results[0].mesh};
  double piece = 0;
  for (int k = 0; k < TH_axesOf(&shared); k++) {
    THAxis axis = TH_axisOf(&shared, k);
    shared.along[k] = TH_WHOLE;
    if (p->cut & 1u << k) piece = piece * axis.size + axis.place;
  }
  key = TH_pieceOf(s, TH_joinPieces(s, key, &key->shape, &shared, axes, false), axes);
  return TH_addScalar(s, key, piece);
}

/* What a key drops depends on how the call is cut, and its derivative might be cut otherwise. So
 * the tape is shown the call on the pieces. */
static bool applyKeyed(THScope *s, THCall *c, const THPartition *p, int key) {
  THTensor *in[TH_MAX_READERS] = {NULL};
  for (int i = 0; i < c->inputCount; i++)
    if (c->in[i])
      in[i] = i == key ? ownKey(s, p, c->in[i]) : pieceFor(s, p, c->in[i], &p->wanted[i]);
  THCall own = {c->op, c->attrs, c->inputCount, in};
  TH_applyCall(s, &own);
  for (int i = 0; i <= c->op->extraOutputs && !TH_failed(); i++)
    c->out[i] = resultFrom(s, p, own.out[i], i);
  return !TH_failed();
}

/* ---- All others ---- */

static bool compute(THScope *s, THCall *c, const THPartition *p) {
  THTensor **inputs = TH_calloc(c->inputCount, sizeof(THTensor *)), *results[TH_MAX_OUTPUTS];
  THAside aside = TH_enterPieces(s);
  for (int i = 0; inputs && i < c->inputCount; i++) {
    bool repeats =
        i > 0 && c->in[i] == c->in[i - 1] && TH_samePlacement(&p->wanted[i], &p->wanted[i - 1]);
    if (c->in[i])
      inputs[i] = repeats ? inputs[i - 1] : TH_fetch(s, c->in[i], &p->wanted[i], p->fallbacks);
  }
  if (TH_runPartition(s, p, inputs, results))
    for (int i = 0; i <= c->op->extraOutputs; i++)
      TH_assemble(s, c->out[i], results[i], &p->results[i]);
  free(inputs);
  if (!TH_failed() && c->op == &TH_copyOp && p->results[0].parameter)
    TH_lendCopy(TH_globalOf(c->out[0]), TH_globalOf(c->in[0]));
  return TH_leavePieces(s, &aside);
}

/* A piece that shares a global tensor's memory is like a view of a leaf: its storage has no
 * history.
 */
static bool record(THScope *s, THCall *c) {
  THTensor *result = c->out[0];
  if (c->op != &TH_reshardOp || TH_globalOf(result) || TH_hasOneHolder(result->storage))
    return TH_record(s, c);
  c->out[0] = TH_standIn(s, result, NULL, 0);
  if (TH_failed() || !TH_record(s, c)) return false;
  return (c->out[0] = TH_pin(s, result, c->out[0]->trace.node, 0));
}

static bool capture(THScope *s, THCall *c, const THPartition *p) {
  if (!s->recorder->apply(s, c)) return false;
  for (int i = 0; i <= c->op->extraOutputs; i++) TH_markGlobal(c->out[i], &p->results[i]);
  return !TH_failed();
}

static bool applyAsChosen(THScope *s, THCall *c, const THPartition *p) {
  if (p->wouldLower) return TH_lower(s, c);
  if (p->lookUps) return (c->out[0] = lookUp(s, p));
  int key = TH_keyOf(p);
  if (key >= 0 && !TH_isLocal(&p->results[0])) return applyKeyed(s, c, p, key);
  if (s->recorder) return capture(s, c, p);
  bool isTracked = TH_isTrackedCall(s, c);
  return compute(s, c, p) && (!isTracked || record(s, c));
}

static bool apply(THScope *s, THCall *c) {
  if (!TH_declareResults(s, c)) return false;
  if (c->op->lower && TH_mustLower(c, s->recorder ? 0 : TH_trackedInputs(s, c)))
    return TH_lower(s, c);
  THPartition p;
  if (!TH_beginPartition(&p, c)) return false;
  for (int i = 0; i < c->inputCount; i++)
    if (c->in[i]) TH_placementOf(c->in[i], &p.seen[i]);
  p.mayTakeApart = true;
  const THGlobal *first = TH_globalOf(c->in[0]);
  p.isWholeParameter = first && TH_count(c->in[0]) == first->count && TH_isContiguous(c->in[0]);
  bool ok = TH_chooseCuts(&p) && applyAsChosen(s, c, &p);
  TH_endPartition(&p);
  return ok;
}

/* ---- The rest of the table ---- */

static THTensor *placedLike(THScope *s, THTensor *x, const THTensor *like) {
  THPlacement from, to = {0};
  if (TH_failed()) return NULL;
  TH_placementOf(x, &from);
  if (like) TH_placementOf(like, &to);
  bool isLent = from.parameter || to.parameter;
  if (!isLent && TH_samePlacement(&from, &to)) return x;
  THPlacement taken = to.mesh ? TH_asWrittenTo(&from, &to) : from;
  unsigned apart = TH_globalAxes(&taken) & ~TH_globalAxes(&from);
  if (apart) x = TH_fromPiece(s, x, &x->shape, &taken, apart);
  return TH_redistribute(s, x, &to, TH_ALL_AXES);
}

static THTensor *sharedLike(THScope *s, THTensor *x, const THTensor *like, bool areAlike) {
  THPlacement p;
  if (TH_failed()) return NULL;
  TH_placementOf(like, &p);
  THPlacement whole = {p.mesh, .along = {TH_WHOLE, TH_WHOLE, TH_WHOLE, TH_WHOLE}};
  return TH_joinPieces(s, x, &x->shape, &whole, TH_globalAxes(&p), areAlike);
}

static double item(const THTensor *x) {
  THScope *s = TH_newScope();
  THTensor *whole = s ? TH_fetch(s, (THTensor *)x, &(THPlacement){0}, 0) : NULL;
  double value = whole ? TH_item(whole) : NAN;
  TH_freeScope(s);
  return value;
}

int TH_addMesh(const THMesh *mesh) {
  static const THDispatch dispatch = {
      apply,         placedLike,          sharedLike,         TH_writeGlobal, TH_fillGlobal,
      TH_takePieces, TH_accumulateGlobal, TH_settleGradients, item,           TH_releaseGlobal};
  __atomic_store_n(&TH_dispatch, &dispatch, __ATOMIC_RELEASE);
  return TH_enterMesh(mesh);
}
