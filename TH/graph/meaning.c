/* A value's meaning is a hash of how its elements, in row-major order, come about. */
#include "graph/meaning.h"

#include <math.h>
#include <stdlib.h>

#include "core/table.h"
#include "graph/attributes.h"
#include "graph/structure.h"
#include "ops/fused.h"
#include "ops/known.h"
#include "ops/strided.h"

static uint64_t hashNumber(uint64_t hash, int64_t n) { return TH_hash(hash, &n, sizeof n); }

static uint64_t hashShape(uint64_t hash, const THShape *shape) {
  return TH_hash(hashNumber(hash, shape->dim), shape->size, shape->dim * sizeof *shape->size);
}

uint64_t TH_identityOf(const THState *state) {
  const THTensor *x = &state->tensor;
  uint64_t hash = TH_hash(hashShape(x->dtype, &x->shape), x->stride, x->dim * sizeof *x->stride);
  if (!state->isSnapshot)
    return hashNumber(hashNumber(hashNumber(hash, (intptr_t)x->storage), x->offset),
                      (intptr_t)state->leaf);
  THScope *s = TH_newScope();
  const THTensor *elements = s ? TH_contiguous(s, TH_toDevice(s, (THTensor *)x, TH_CPU)) : NULL;
  if (elements && TH_readable(elements))
    hash = TH_hash(hash, TH_data(elements), TH_count(x) * TH_dtypeSize(x->dtype));
  TH_freeScope(s);
  return hash;
}

/* A formula may round otherwise than the program did, so the last digits of a double do not count.
 */
static uint64_t hashAttributes(uint64_t hash, const THCall *c) {
  const THFields *fields = TH_fieldsOf(c->op->attrs);
  for (const THField *field = fields->at; field < fields->at + fields->count; field++) {
    const char *value = (const char *)c->attrs + field->offset;
    int length = (int)TH_max(field->length, 1);
    if (TH_isImplied(field, c)) continue;
    if (field->type->kind != TH_FIELD_DOUBLE)
      hash = TH_hash(hash, value, length * field->type->size);
    for (int i = 0, exponent = 0; field->type->kind == TH_FIELD_DOUBLE && i < length; i++) {
      double fraction = frexp(((const double *)value)[i], &exponent);
      float rounded[] = {(float)fraction + 0.0F, (float)exponent};
      hash = TH_hash(hash, rounded, sizeof rounded);
    }
  }
  return hash;
}

/* Hashes the places that a view picks, as few and long runs. */
static uint64_t meaningOfView(const THCall *c, uint64_t base) {
  THTensor place = TH_placeOfView(c->op, c->attrs, c->in[0]);
  if (TH_count(&place) == TH_count(c->in[0]) && TH_isContiguous(&place)) return base;
  uint64_t hash = hashNumber(base, place.offset);
  int64_t size = 1, stride = 0;
  for (int d = place.dim - 1; d >= 0; d--) {
    if (place.size[d] == 1) continue;
    if (size > 1 && place.stride[d] != size * stride)
      hash = hashNumber(hashNumber(hash, size), stride), size = 1;
    if (size == 1) stride = place.stride[d];
    size *= place.size[d];
  }
  return hashNumber(hashNumber(hash, size), stride);
}

static bool changesNothing(const THCall *c) {
  if (TH_resultCount(c) != 1 || c->inputCount == 0 || !c->in[0] ||
      c->in[0]->dtype != c->out[0]->dtype)
    return false;
  THActivation f = TH_rowOf(c->op, c->attrs);
  return c->op == &TH_copyOp || (f.row == TH_ROW_addScalar && f.a == 0) ||
         ((f.row == TH_ROW_mulScalar || f.row == TH_ROW_divScalar) && f.a == 1);
}

typedef struct Meanings {
  uint64_t *of;     /* each instruction */
  uint64_t effects; /* of all that has one, in order */
} Meanings;

static uint64_t meaningOfValue(const Meanings *m, const THTensor *x) {
  const THInstruction *source = TH_value(x)->source;
  int64_t index = TH_value(x) - source->results;
  return index == 0 ? m->of[source->position] : hashNumber(m->of[source->position], index);
}

static uint64_t meaningOfCall(const Meanings *m, const THGraph *graph, const THCall *c) {
  if (c->op == &TH_inputOp) return hashNumber(0, TH_slotOf(c));
  if (c->op == &TH_stateOp) return TH_identityOf(&graph->states[TH_slotOf(c)]);
  if (changesNothing(c)) return meaningOfValue(m, c->in[0]);
  if ((c->op->flags & TH_OP_VIEW) && !TH_onlyRoutesGradient(c))
    return meaningOfView(c, meaningOfValue(m, c->in[0]));
  uint64_t hash = hashNumber(TH_hasEffect(c) ? m->effects : 0, (intptr_t)c->op);
  for (int i = 0; i < c->inputCount; i++)
    if (c->in[i])
      hash =
          hashShape(hashNumber(hash + i, (int64_t)meaningOfValue(m, c->in[i])), &c->in[i]->shape);
  return hashAttributes(c->out[0] ? hashShape(hash + c->out[0]->dtype, &c->out[0]->shape) : hash,
                        c);
}

static Meanings meaningsOf(const THBlock *block, const THGraph *graph) {
  Meanings m = {TH_calloc(block->count, sizeof *m.of)};
  for (int i = 0; m.of && i < block->count; i++) {
    m.of[i] = meaningOfCall(&m, graph, &block->at[i]->call);
    if (TH_hasEffect(&block->at[i]->call)) m.effects = m.of[i];
  }
  return m;
}

static bool isAny(const void *item, const void *key) { return (void)item, (void)key, true; }

const THInstruction *TH_findDifference(const THBlock *a, const THGraph *graphOfA, const THBlock *b,
                                       const THGraph *graphOfB) {
  Meanings ofA = meaningsOf(a, graphOfA), ofB = meaningsOf(b, graphOfB);
  const THInstruction *found = NULL;
  THTable known = {0};
  if (!TH_failed() && ofA.effects != ofB.effects) {
    for (int i = 0; i < a->count; i++)
      if (!TH_lookUp(&known, ofA.of[i], isAny, NULL)) TH_enter(&known, ofA.of[i], a->at[i]);
    for (int i = 0; i < b->count && !(found && found->place); i++)
      if (!TH_lookUp(&known, ofB.of[i], isAny, NULL) && (!found || b->at[i]->place))
        found = b->at[i];
    if (!found) found = b->count > 0 ? b->at[b->count - 1] : a->at[a->count - 1];
  }
  TH_clearTable(&known, NULL);
  free(ofA.of);
  free(ofB.of);
  return found;
}
