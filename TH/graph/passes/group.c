/* Linear layers that share an input, as the queries, keys and values of attention do, become one
 * product with their weights joined. Each then is a slice of its columns. */
#include <stdlib.h>

#include "TH/construct.h"
#include "TH/matmul.h"
#include "graph/passes/products.h"
#include "graph/structure.h"

/* For each instruction of the old block. */
typedef struct Member {
  THProduct product;
  struct Member *next, *last;
  int followers;    /* of the first of a group */
  THTensor *result; /* once the first has been rewritten */
} Member;

/* The joined product takes the place of the first, so all the weights have to be there by then. */
static bool isReadyAt(const THTensor *x, int position) {
  return !x || TH_isSource(TH_sourceCall(x)) || TH_value(x)->source->position < position;
}

/* Joining weights that change costs the CPU as much in each run as the one product saves. */
static bool isWorthJoining(const THProduct *p, int64_t largestCopy) {
  if (!TH_isFixed(p->weight) || !TH_isFixed(p->bias)) return p->x->device != TH_CPU;
  return TH_mayCopy(p->weight, largestCopy);
}

static void findGroups(const THBlock *block, bool automatic, Member *members, Member **firstOn) {
  int64_t largestCopy = TH_largestCopy(block, automatic);
  for (int i = 0; i < block->count; i++) {
    Member *member = &members[i];
    THProduct *p = &member->product;
    if (!TH_matchProduct(&block->at[i]->call, p) || !p->linear || !TH_isBare(p) ||
        (automatic && !isWorthJoining(p, largestCopy)))
      continue;
    Member **first = &firstOn[TH_value(p->x)->id];
    if (!*first || !isReadyAt(p->weight, (int)(*first - members)) ||
        !isReadyAt(p->bias, (int)(*first - members))) {
      *first = member;
      continue;
    }
    ((*first)->last ? (*first)->last : *first)->next = member;
    (*first)->last = member;
    (*first)->followers++;
  }
}

static void join(THScope *s, THTensor *x, Member *first) {
  int count = first->followers + 1, i = 0;
  THTensor **weights = TH_calloc(2 * (size_t)count, sizeof(THTensor *)), **biases = weights + count;
  bool biased = false;
  for (Member *m = first; m && !TH_failed(); m = m->next, i++) {
    THProduct p = m->product;
    p.weight = TH_value(p.weight)->image;
    if (!(weights[i] = TH_weightOf(s, &p))) break;
    biases[i] = p.bias ? TH_value(p.bias)->image : TH_zeros(s, x, TH_SHAPE(weights[i]->size[0]));
    biased |= p.bias != NULL;
  }
  THTensor *weight = TH_cat(s, count, weights, 0);
  THTensor *all = TH_linear(s, x, weight, biased ? TH_cat(s, count, biases, 0) : NULL);
  int64_t start = 0;
  i = 0;
  for (Member *m = first; m && !TH_failed(); m = m->next, start += weights[i++]->size[0])
    m->result = TH_narrow(s, all, x->dim - 1, start, weights[i]->size[0]);
  free(weights);
}

static THTensor *group(THRewrite *r, THCall *c) {
  Member *member = (Member *)r->context + r->old->position;
  if (member->followers > 0) join(r->s, c->in[0], member);
  return member->result;
}

THBlock *TH_groupPass(THBlock *block, bool automatic) {
  Member *members = TH_calloc(block->count, sizeof *members);
  Member **firstOn = TH_calloc(block->valueCount, sizeof(Member *));
  if (!TH_failed()) findGroups(block, automatic, members, firstOn);
  THBlock *grouped = TH_failed() ? NULL : TH_rewrite(block, group, automatic, members);
  free(members);
  free(firstOn);
  return grouped;
}
