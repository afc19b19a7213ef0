#include "global/partition.h"

#include <stdlib.h>

#include "global/reshard.h"
#include "ops/known.h"
#include "ops/strided.h"

bool TH_beginPartition(THPartition *p, const THCall *c) {
  *p = (THPartition){c, c->op->cuts, TH_calloc(2 * c->inputCount + 1, sizeof(THPlacement))};
  p->wanted = p->seen ? p->seen + c->inputCount : NULL;
  return p->seen;
}

void TH_endPartition(THPartition *p) { free(p->seen); }

/* ---- Labels. The tensors of a call are counted through its inputs, and then its results. ---- */

enum { NO_LABEL = 0, FIRST_UNNAMED = 128 };

static int tensorCount(const THCall *c) { return c->inputCount + c->op->extraOutputs + 1; }

static const THTensor *tensorAt(const THCall *c, int i) {
  return i < c->inputCount ? c->in[i] : c->out[i - c->inputCount];
}

/* The word of a tensor among the labels. It ends at a space. */
static const char *wordOf(const THPartition *p, int i) {
  const char *word = p->cuts.labels;
  if (i >= p->call->inputCount) word = strchr(word, '>') + 2, i -= p->call->inputCount;
  for (const char *next; i > 0 && (next = strchr(word, ' ')) && next[1] != '>'; i--)
    word = next + 1;
  return word;
}

static bool isUncut(const THPartition *p, int i, int dim) {
  int inputs = p->call->inputCount;
  unsigned own = i >= inputs ? TH_OUT(i - inputs) : i < TH_MAX_READERS ? TH_IN(i) : 0;
  return p->cuts.along & 1u << dim && (!p->cuts.of || p->cuts.of & own);
}

static int labelOf(const THPartition *p, int i, int dim) {
  const char *word = wordOf(p, i);
  word += *word == '+';
  int length = (int)strcspn(word, " "), before = (int)strcspn(word, "*~ ");
  int after = before < length ? length - before - 1 : 0,
      fromEnd = tensorAt(p->call, i)->dim - 1 - dim;
  int label = fromEnd < after ? word[length - 1 - fromEnd] : word[TH_min(dim, before)];
  if (isUncut(p, i, dim) || strchr(".~! ", label)) return NO_LABEL;
  return label == '*' ? FIRST_UNNAMED + fromEnd - after : label;
}

int TH_keyOf(const THPartition *p) {
  for (int i = 0; p->cuts.labels && i < p->call->inputCount; i++)
    if (p->call->in[i] && *wordOf(p, i) == '!') return i;
  return -1;
}

static int dimLabelled(const THPartition *p, int i, int label) {
  for (int d = 0; tensorAt(p->call, i) && d < tensorAt(p->call, i)->dim; d++)
    if (labelOf(p, i, d) == label) return d;
  return -1;
}

/* ---- One cut ---- */

typedef struct Cut {
  int label;
  int64_t stretches, count; /* of blocks, in every tensor that has the label */
  bool isLong;              /* whether any of those has more than one slice there */
} Cut;

static int dimCut(const THPartition *p, const Cut *cut, int i) {
  int dim = dimLabelled(p, i, cut->label);
  return dim >= 0 && (tensorAt(p->call, i)->size[dim] > 1 || !cut->isLong) ? dim : -1;
}

static THSbp splitFor(const THPartition *p, const Cut *cut, int i, int dim) {
  int64_t block = tensorAt(p->call, i)->size[dim] / (cut->stretches * cut->count);
  return (THSbp){TH_SBP_SPLIT, .dim = dim, .block = block, .count = cut->count};
}

static THPlacement *placementAt(THPartition *p, int i) {
  return i < p->call->inputCount ? &p->wanted[i] : &p->results[i - p->call->inputCount];
}

static int64_t commonDivisor(int64_t a, int64_t b) { return b == 0 ? a : commonDivisor(b, a % b); }

/* The cut that lets input i keep its split along axis k, or as much of it as all sizes allow. */
static bool cutAlong(const THPartition *p, int i, int k, Cut *cut) {
  const THSbp *split = &p->seen[i].along[k];
  *cut = (Cut){labelOf(p, i, split->dim), p->call->in[i]->size[split->dim] / TH_periodOf(split),
               split->count};
  if (cut->label == NO_LABEL) return false;
  for (int n = 0; n < tensorCount(p->call); n++) {
    int dim = dimLabelled(p, n, cut->label);
    cut->isLong |= dim >= 0 && tensorAt(p->call, n)->size[dim] > 1;
  }
  for (int n = 0; n < tensorCount(p->call); n++) {
    int dim = dimCut(p, cut, n);
    int64_t size = dim >= 0 ? tensorAt(p->call, n)->size[dim] : 0;
    if (size % cut->stretches != 0) return false;
    cut->count = commonDivisor(size / cut->stretches, cut->count);
  }
  return dimCut(p, cut, i) >= 0;
}

/* Sums of narrower integers are checked for overflow, which those of their terms would not be. */
static bool canBeTerm(const THTensor *x) { return TH_isFloating(x->dtype) || x->dtype == TH_LONG; }

/* A rank that has no share does not run the op, and so would not add its term of input i. */
static bool losesTerms(const THPartition *p, const Cut *cut, int i, int k) {
  return i < p->call->inputCount && *wordOf(p, i) == '+' &&
         p->seen[i].along[k].kind == TH_SBP_PARTIAL &&
         cut->count < TH_ranksIn(&p->seen[i], TH_ALL_AXES);
}

/* Whether the cut goes with those of the axes before k. */
static bool isFeasible(THPartition *p, const Cut *cut, int k) {
  bool isStaged = p->cuts.traits & TH_CUT_IN_STAGES && dimCut(p, cut, p->call->inputCount) < 0;
  for (int i = 0; i < tensorCount(p->call); i++) {
    int dim = dimCut(p, cut, i);
    if (dim < 0 && i >= p->call->inputCount && !isStaged && !canBeTerm(tensorAt(p->call, i)))
      return false;
    if (dim < 0 && losesTerms(p, cut, i, k)) return false;
    for (int j = 0; dim >= 0 && j < k; j++) {
      THSbp split = splitFor(p, cut, i, dim), *other = &placementAt(p, i)->along[j];
      bool sharesDim = other->kind == TH_SBP_SPLIT && other->dim == dim;
      if (isStaged ? sharesDim : TH_interfere(other, &split) && !TH_dealAlike(other, &split))
        return false;
    }
  }
  return true;
}

static void takeCut(THPartition *p, const Cut *cut, int k) {
  const THCall *c = p->call;
  bool sums = dimCut(p, cut, c->inputCount) < 0,
       isStaged = sums && p->cuts.traits & TH_CUT_IN_STAGES;
  for (int i = 0; i < tensorCount(c); i++) {
    int dim = dimCut(p, cut, i);
    bool isTerm = i >= c->inputCount ? !isStaged : sums && *wordOf(p, i) == '+';
    THSbp whole = {isTerm ? TH_SBP_PARTIAL : TH_SBP_BROADCAST};
    placementAt(p, i)->along[k] = dim >= 0 ? splitFor(p, cut, i, dim) : whole;
  }
  p->cut |= 1u << k;
  if (isStaged) p->staged |= 1u << k;
}

/* The rows of a rank have to be one stretch. */
static bool takeLookUp(THPartition *p, int k) {
  THSbp split = TH_withoutLending(&p->seen[0]).along[k];
  if (TH_periodOf(&split) != p->call->in[0]->size[split.dim] || !canBeTerm(p->call->out[0]) ||
      (p->lookUps && !TH_dealAlike(&p->wanted[0].along[__builtin_ctz(p->lookUps)], &split)))
    return false;
  p->wanted[0].along[k] = split;
  p->results[0].along[k].kind = TH_SBP_PARTIAL;
  p->cut |= 1u << k;
  p->lookUps |= 1u << k;
  return true;
}

/* ---- One axis ---- */

static void placeAll(THPartition *p, int k, THSbp inputs, THSbp results) {
  for (int i = 0; i < tensorCount(p->call); i++)
    placementAt(p, i)->along[k] = i < p->call->inputCount ? inputs : results;
}

/* Whether the ranks along axis k compute apart, each with the whole of what is lent. */
static bool staysLocal(const THPartition *p, int k) {
  bool hasLocal = false, hasGradient = false;
  for (int i = 0; i < p->call->inputCount; i++) {
    const THSbp *sbp = &p->seen[i].along[k];
    if (p->call->in[i] && sbp->kind != TH_SBP_LOCAL && !sbp->lending) return false;
    hasLocal |= p->call->in[i] && sbp->kind == TH_SBP_LOCAL;
    hasGradient |= sbp->lending && p->seen[i].isGradient;
  }
  return hasLocal || !hasGradient;
}

/* Whether one rank holds some inputs, and has all the others too. */
static bool staysHeld(THPartition *p, int k) {
  THSbp held = TH_WHOLE;
  for (int i = 0; i < p->call->inputCount; i++) {
    const THSbp *sbp = &p->seen[i].along[k];
    if (sbp->kind == TH_SBP_SPLIT ||
        (sbp->kind == TH_SBP_HELD && held.kind == TH_SBP_HELD && sbp->owner != held.owner))
      return false;
    if (sbp->kind == TH_SBP_HELD) held = (THSbp){TH_SBP_HELD, .owner = sbp->owner};
  }
  if (held.kind == TH_SBP_HELD) placeAll(p, k, held, held);
  return held.kind == TH_SBP_HELD;
}

static bool staysPartial(const THPartition *p, int k) {
  for (int i = 0; i < p->call->inputCount; i++)
    if (p->call->in[i] && p->seen[i].along[k].kind != TH_SBP_PARTIAL) return false;
  return p->cuts.traits & TH_CUT_LINEAR && canBeTerm(p->call->out[0]);
}

/* The split input that is next in size after those that have been tried, or -1. */
static int largestSplit(const THPartition *p, int k, int after) {
  int64_t most = -1, limit = after < 0 ? INT64_MAX : TH_extent(p->call->in[after]);
  int largest = -1;
  for (int i = 0; i < p->call->inputCount; i++) {
    int64_t size = p->seen[i].along[k].kind == TH_SBP_SPLIT ? TH_extent(p->call->in[i]) : -1;
    if (size > most && (size < limit || (size == limit && i > after))) most = size, largest = i;
  }
  return largest;
}

/* The largest input keeps its split if it can, so that the least is moved. */
static void chooseAlong(THPartition *p, int k) {
  bool isLocal = staysLocal(p, k), isPartial = staysPartial(p, k);
  THSbp all = {isLocal ? TH_SBP_LOCAL : isPartial ? TH_SBP_PARTIAL : TH_SBP_BROADCAST};
  placeAll(p, k, all, all);
  int first = largestSplit(p, k, -1);
  if (isLocal || staysHeld(p, k) || first < 0) return;
  for (int i = first; p->cuts.labels && i >= 0; i = largestSplit(p, k, i)) {
    Cut cut;
    if (cutAlong(p, i, k, &cut) && isFeasible(p, &cut, k)) {
      takeCut(p, &cut, k);
      return;
    }
    if (!p->mayTakeApart || i != 0 || first != 0 || cut.label != NO_LABEL) continue;
    if (p->cuts.traits & TH_CUT_LOOKS_UP && takeLookUp(p, k)) return;
    p->wouldLower |= p->cuts.traits & TH_CUT_LOWERED;
  }
  p->fallbacks |= 1u << k;
}

/* ---- Ops that name a view of their result ---- */

static THTensor rowMajor(const THShape *shape) {
  THTensor x = {.shape = *shape};
  TH_setContiguousStrides(&x);
  return x;
}

/* Gives the result and the part that lies at `place` in it placements that agree. */
static void agreeOnView(THPartition *p, int part, const THTensor *place) {
  THTensor whole = rowMajor(&p->call->out[0]->shape);
  THPlacement stored = TH_storedPlacement(&p->results[0], &whole);
  unsigned lost = TH_viewedPlacement(&stored, place, &p->wanted[part]);
  for (int k = 0; k < TH_MAX_AXES; k++)
    if (lost & 1u << k) p->results[0].along[k] = TH_WHOLE;
  p->fallbacks = lost;
  if (part > 0) p->wanted[0] = p->results[0];
}

/* The result is split where that leaves each rank the places of its own piece. */
static void chooseForSpread(THPartition *p) {
  THTensor place = TH_placeOfSpread(p->call), whole = rowMajor(&p->call->out[0]->shape);
  THPlacement *result = &p->results[0];
  unsigned unmatched = 0;
  for (int k = 0; k < TH_axesOf(result); k++) {
    THSbp split = p->seen[0].along[k];
    if (!(p->fallbacks & 1u << k)) continue;
    int64_t block = split.block * place.stride[split.dim];
    for (int d = 0; d < whole.dim && block > 0; d++)
      if (block % whole.stride[d] == 0 &&
          whole.size[d] * whole.stride[d] % (block * split.count) == 0)
        result->along[k] =
            (THSbp){TH_SBP_SPLIT, .dim = d, .block = block / whole.stride[d], .count = split.count};
    for (int j = 0; j < k; j++)
      if (TH_interfere(&result->along[j], &result->along[k]) &&
          !TH_dealAlike(&result->along[j], &result->along[k]))
        result->along[k] = TH_WHOLE;
    unmatched |= (result->along[k].kind != TH_SBP_SPLIT) << k;
  }
  agreeOnView(p, 0, &place);
  p->fallbacks |= unmatched;
}

/* What is written to keeps its splits. */
static void chooseForOverwrite(THPartition *p) {
  THTensor place = TH_placeOfSpread(p->call);
  for (int k = 0; k < TH_MAX_AXES; k++)
    if (p->fallbacks & 1u << k && p->seen[0].along[k].kind == TH_SBP_SPLIT)
      p->results[0].along[k] = TH_withoutLending(&p->seen[0]).along[k];
  agreeOnView(p, 1, &place);
}

/* ---- The whole call ---- */

static int commonMesh(const THPartition *p) {
  int mesh = p->call->op == &TH_reshardOp ? TH_meshOfReshard(p->call) : 0;
  for (int i = 0; i < p->call->inputCount; i++) {
    if (TH_isLocal(&p->seen[i])) continue;
    if (mesh && mesh != p->seen[i].mesh)
      TH_setError(TH_INVALID, "its tensors lie on different meshes");
    mesh = p->seen[i].mesh;
  }
  return mesh;
}

static bool hasNoShare(THPartition *p) {
  for (int i = 0; i < tensorCount(p->call); i++) {
    const THTensor *x = tensorAt(p->call, i);
    THShape shape = x ? TH_pieceShape(&x->shape, placementAt(p, i)) : *TH_SCALAR_SHAPE;
    if (x && TH_count(x) > 0 && TH_product(&shape, 0, shape.dim) == 0) return true;
  }
  return TH_isAbsent(&p->results[0]);
}

bool TH_chooseCuts(THPartition *p) {
  const THCall *c = p->call;
  int mesh = commonMesh(p);
  if (TH_failed()) return false;
  if (p->cuts.refine) p->cuts.refine(c, &p->cuts);
  for (int i = 0; i < tensorCount(c); i++) {
    placementAt(p, i)->mesh = mesh;
    if (c->aside || (tensorAt(c, i) && TH_count(tensorAt(c, i)) == 0)) p->cuts.labels = NULL;
  }
  if (c->op == &TH_reshardOp) return TH_chooseForReshard(p);
  for (int k = 0; k < TH_mesh(mesh)->axes; k++) chooseAlong(p, k);
  if (c->op == &TH_spreadOp) chooseForSpread(p);
  if (c->op == &TH_overwriteOp) chooseForOverwrite(p);
  TH_keepCastLent(p);
  p->isIdle = hasNoShare(p);
  return true;
}

/* ---- Running it ---- */

/* The attributes for this rank's piece, in `room`. */
static const void *ownAttributes(const THPartition *p, const THShape *piece, void *room) {
  const THCall *c = p->call;
  if (c->op == &TH_spreadOp || c->op == &TH_overwriteOp) {
    THTensor view = TH_placeOfSpread(c), whole = rowMajor(&c->out[0]->shape);
    THPlacement stored = TH_storedPlacement(&p->results[0], &whole);
    THTensor place = TH_placeInPiece(&stored, &view);
    return TH_describePlace(room, &place, piece);
  }
  if (!p->cuts.shapeAt || !c->op->attrs) return c->attrs;
  memcpy(room, c->attrs, c->op->attrs->size);
  memcpy((char *)room + p->cuts.shapeAt, piece, sizeof *piece);
  return room;
}

/* The ranks that have a share are the first ones, and each has one slice of what is gathered. */
static THTensor *secondStage(THScope *s, const THPartition *p, THTensor *result) {
  THPiece parts = {result, p->call->out[0]->shape, p->results[0]};
  for (int k = 0; k < TH_MAX_AXES; k++) {
    if (!(p->staged & 1u << k)) continue;
    const THSbp *split = &p->wanted[0].along[k];
    int64_t count = TH_min(split->count, TH_axisOf(&parts.placement, k).size);
    parts.whole.size[split->dim] = count;
    parts.placement.along[k] = (THSbp){TH_SBP_SPLIT, .dim = split->dim, .block = 1, .count = count};
  }
  THShape shape = TH_pieceShape(&parts.whole, &parts.placement);
  if (p->isIdle) parts.local = TH_zeros(s, result, &shape);
  THTensor *all = TH_pieceAs(s, parts, &p->results[0], 0);
  if (all && TH_count(all) > 0) return TH_apply(s, p->call->op, p->call->attrs, all);
  return TH_failed() ? NULL : result;
}

/* What is drawn for the whole is the first rank's. */
static THTensor *firstDrawn(THScope *s, const THPartition *p, THTensor *result) {
  THPiece drawn = {result, p->call->out[0]->shape, p->results[0]};
  for (THSbp *sbp = drawn.placement.along; sbp < drawn.placement.along + TH_MAX_AXES; sbp++)
    if (sbp->kind == TH_SBP_BROADCAST) sbp->kind = TH_SBP_HELD;
  return TH_pieceAs(s, drawn, &p->results[0], 0);
}

bool TH_runPartition(THScope *s, const THPartition *p, THTensor **inputs, THTensor **results) {
  const THCall *c = p->call;
  if (TH_failed()) return false;
  if (c->op == &TH_reshardOp) return (results[0] = TH_reshardPiece(s, p, inputs[0]));
  for (int i = 0; i <= c->op->extraOutputs; i++) {
    THShape shape = TH_pieceShape(&c->out[i]->shape, &p->results[i]);
    if (p->isIdle) {
      results[i] = TH_zeros(s, c->out[i], &shape);
    } else if (i == 0) {
      void *room = TH_calloc(1, c->op->attrs ? c->op->attrs->size : 1);
      if (!room) return false;
      for (int n = 0; n < TH_min(c->inputCount, TH_MAX_READERS); n++)
        if (inputs[n] && c->op->contiguous & TH_IN(n)) inputs[n] = TH_contiguous(s, inputs[n]);
      THCall own = {c->op, ownAttributes(p, &shape, room), c->inputCount, inputs,
                    .aside = c->aside};
      TH_applyCall(s, &own);
      memcpy(results, own.out, sizeof own.out);
      free(room);
    }
  }
  if (p->staged && !TH_failed()) results[0] = secondStage(s, p, results[0]);
  if (c->op->flags & TH_OP_RANDOM) results[0] = firstDrawn(s, p, results[0]);
  return !TH_failed();
}
