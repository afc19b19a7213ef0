/* A graph's plans, one for each size of its inputs, and the memory that plans share. */
#include "graph/family.h"

#include <stdlib.h>

#include "graph/plan.h"
#include "graph/structure.h"
#include "graph/text.h"

/* A graph keeps this many plans, and more while they have so few values between them. */
enum { FEWEST_PLANS = 8, MOST_VALUES = 1 << 16 };

THFamily *TH_newFamily(void) {
  static int64_t made;
  THFamily *family = TH_calloc(1, sizeof *family);
  if (family) *family = (THFamily){__atomic_add_fetch(&made, 1, __ATOMIC_RELAXED), .members = 1};
  return family;
}

static THPlan *takeOut(THPlan **link) {
  THPlan *plan = *link;
  *link = plan->older;
  return plan;
}

static void putFirst(THFamily *family, THPlan *plan) {
  plan->older = family->latest;
  family->latest = plan;
}

/* Moves the graph's plans to another family, or frees them if that is NULL. */
static void leave(THGraph *graph, THFamily *other) {
  THFamily *family = graph->family;
  for (THPlan **link = &family->latest; *link;) {
    if ((*link)->graph != graph)
      link = &(*link)->older;
    else if (other)
      putFirst(other, takeOut(link));
    else
      TH_freePlan(takeOut(link));
  }
  graph->family = other;
  if (other) other->members++;
  if (--family->members > 0) return;
  for (THDevice device = 0; device < TH_MAX_DEVICES; device++)
    TH_releaseStorage(family->spare[device]);
  free(family);
}

void TH_leaveFamily(THGraph *graph) { leave(graph, NULL); }

void TH_shareMemory(THGraph *graph, THGraph *with) {
  if (graph->family != with->family) leave(graph, with->family);
}

void TH_addPlan(THGraph *graph, THPlan *plan) {
  plan->graph = graph;
  putFirst(graph->family, graph->plan = plan);
  int64_t plans = 0, values = 0;
  for (THPlan **link = &graph->family->latest; *link;) {
    bool isOwn = (*link)->graph == graph;
    if (isOwn) plans++, values += (*link)->tensorCount;
    if (isOwn && plans > FEWEST_PLANS && values > MOST_VALUES && (*link)->runs == 0)
      TH_freePlan(takeOut(link));
    else
      link = &(*link)->older;
  }
}

static bool takes(const THPlan *plan, THTensor *const *inputs) {
  for (int i = 0; plan->graph->recipe && i < plan->graph->inputCount; i++)
    if (!TH_sameShape(&inputs[i]->shape, &plan->inputs[i]->tensor.shape)) return false;
  return true;
}

static bool refuseInput(int i, const THTensor *wanted, const THTensor *x) {
  return TH_fail("input %d must be %s, not %s", i + TH_INDEX_BASE, TH_describe(wanted),
                 x ? TH_describe(x) : "missing");
}

/* All that can be checked without the recipe. */
static bool checkInputs(const THGraph *graph, THTensor *const *inputs) {
  for (int i = 0; i < graph->inputCount; i++) {
    const THTensor *x = inputs[i], *like = TH_graphInput(graph, i);
    if (!x || x->dtype != like->dtype || x->device != like->device || x->dim != like->dim ||
        (!graph->recipe && !TH_sameShape(&x->shape, &like->shape)))
      return refuseInput(i, like, x);
    if (!TH_checkLeastSizes(TH_sourceCall(like)->attrs, x)) return false;
  }
  return true;
}

static THBlock *blockFor(const THGraph *graph, THTensor *const *inputs) {
  THBlock *block = TH_parseBlock(graph->recipe, inputs);
  for (int i = 0; block && i < block->count; i++) {
    const THCall *c = &block->at[i]->call;
    if (graph->isLoaded && TH_isSource(c)) TH_makeForInference((Source *)c->attrs);
    if (c->op == &TH_stateOp && !TH_sameLayout(c->out[0], &graph->states[TH_slotOf(c)].tensor))
      TH_setError(TH_INVALID, "the size of a weight cannot vary");
  }
  return TH_failed() ? TH_freeBlock(block), NULL : block;
}

bool TH_prepareGraph(THGraph *graph, THTensor **inputs) {
  if (TH_failed()) return false;
  if (!graph->isCompiled) return TH_fail("the graph has not been compiled");
  if (!checkInputs(graph, inputs)) return false;
  for (THPlan **link = &graph->family->latest; *link; link = &(*link)->older)
    if ((*link)->graph == graph && takes(*link, inputs))
      return putFirst(graph->family, graph->plan = takeOut(link)), true;
  if (!graph->recipe) return TH_fail("the graph could not be compiled");
  THBlock *block = blockFor(graph, inputs);
  bool ok = block && TH_compileBlock(graph, block);
  TH_freeBlock(block);
  return ok;
}
