/* One graph for all sizes, from captures of a function at several.
 *
 * A size is a plain number to the function and to the ops, so nothing can follow what they compute
 * from it. But the captures have the same instructions, and each attribute that differs among them
 * is found to be a formula. The graph keeps that text, its recipe, and parses it for each new size.
 */
#include <stdlib.h>

#include "core/table.h"
#include "graph/attributes.h"
#include "graph/formula.h"
#include "graph/meaning.h"
#include "graph/structure.h"
#include "graph/text.h"
#include "io/file.h"

static const char DEPENDS[] = "the ops of its function depend on a dynamic size";

/* Captures with the same instructions. The first gets the formulas. */
typedef struct Trials {
  THGraph *graphs[TH_MAX_TRIALS];
  THQuantities known;
} Trials;

static const THCall *callIn(const Trials *trials, int trial, int position) {
  return &trials->graphs[trial]->captured->at[position]->call;
}

static bool refuse(const THInstruction *instruction, const char *how) {
  const char *place = instruction->place;
  return TH_fail("%s: %s%s%s %s", DEPENDS, instruction->call.op->name, place ? " at " : "",
                 place ? place : "", how);
}

/* ---- Choosing the trials ---- */

static bool isNumeric(const THField *field) {
  THFieldKind kind = field->type->kind;
  return kind == TH_FIELD_LONG || kind == TH_FIELD_DOUBLE || kind == TH_FIELD_SHAPE;
}

/* A hash of all in a capture that no formula can change. */
static uint64_t outlineOf(const THGraph *graph) {
  uint64_t hash = 0;
  for (int i = 0; i < graph->captured->count; i++) {
    const THCall *c = &graph->captured->at[i]->call;
    hash = TH_hash(hash, &c->op, sizeof(void *));
    for (int k = 0; k < c->inputCount; k++)
      hash = TH_hash(hash, c->in[k] ? &TH_value(c->in[k])->id : &(int){-1}, sizeof(int));
    for (int k = 0; k < TH_resultCount(c); k++) hash = TH_hash(hash, &c->out[k]->dim, sizeof(int));
    if (c->op == &TH_stateOp) {
      hash = TH_hash(hash, &(uint64_t){TH_identityOf(&graph->states[TH_slotOf(c)])}, sizeof hash);
      continue;
    }
    const THFields *fields = TH_fieldsOf(c->op->attrs);
    for (const THField *field = fields->at; field < fields->at + fields->count; field++) {
      size_t bytes = field->type->kind == TH_FIELD_SHAPE ? sizeof(int)
                     : isNumeric(field)                  ? 0
                                        : field->type->size * TH_max(field->length, 1);
      hash = TH_hash(hash, (const char *)c->attrs + field->offset, bytes);
    }
  }
  return hash;
}

/* The dimensions of an input that are not of the same size in all the captures. */
static THDims varyingDims(int count, THGraph *const *graphs, int input) {
  const THTensor *x = TH_graphInput(graphs[0], input);
  THDims dims = 0;
  for (int i = 1; i < count; i++)
    for (int d = 0; d < x->dim; d++)
      dims |= (THDims)(TH_graphInput(graphs[i], input)->size[d] != x->size[d]) << d;
  return dims;
}

/* Those among `dims` that have the size 1. */
static THDims onesAmong(THDims dims, const THTensor *x) {
  for (int d = 0; d < x->dim; d++) dims &= ~((THDims)(x->size[d] != 1) << d);
  return dims;
}

static bool hasOnes(const THGraph *graph, const THDims *varying) {
  for (int i = 0; i < graph->inputCount; i++)
    if (onesAmong(varying[i], TH_graphInput(graph, i))) return true;
  return false;
}

static int varyingCount(int count, THGraph *const *graphs) {
  int dims = 0;
  for (int i = 0; i < graphs[0]->inputCount; i++)
    dims += __builtin_popcount(varyingDims(count, graphs, i));
  return dims;
}

/* Takes those of one outline. A size of 1 is the likeliest to give another, but any size can, as 2
 * does where 1 is taken from it. The commonest outline may be of that size alone, so the one in
 * which the most dimensions vary comes first. */
static void choose(Trials *trials, int count, THGraph **graphs, const THDims *varying) {
  uint64_t outlines[TH_MAX_TRIALS];
  for (int i = 0; i < count; i++)
    outlines[i] = hasOnes(graphs[i], varying) ? 0 : outlineOf(graphs[i]);
  for (int i = 0, best = 0; i < count; i++) {
    if (outlines[i] == 0) continue;
    THGraph *alike[TH_MAX_TRIALS];
    int found = 0;
    for (int k = 0; k < count; k++)
      if (outlines[k] == outlines[i]) alike[found++] = graphs[k];
    int merit = varyingCount(found, alike) * TH_MAX_TRIALS + found;
    if (merit <= best) continue;
    best = merit, trials->known.trials = found;
    memcpy(trials->graphs, alike, found * sizeof *alike);
  }
}

/* ---- Formulas ---- */

static bool varies(const Trials *trials, const double *y) {
  for (int t = 1; t < trials->known.trials; t++)
    if (y[t] != y[0] && (y[t] == y[t] || y[0] == y[0])) return true;
  return false;
}

static void noteSize(Trials *trials, int position, int result, int dim) {
  THValue *value = TH_value(callIn(trials, 0, position)->out[result]);
  THQuantity quantity = {value->id, dim};
  for (int t = 0; t < trials->known.trials; t++) {
    const THTensor *x = callIn(trials, t, position)->out[result];
    quantity.at[t] = (double)(dim < 0 ? TH_count(x) : x->size[dim]);
  }
  if (!varies(trials, quantity.at)) return;
  if (dim >= 0) value->varies |= 1u << dim;
  /* A further result that nothing uses may be a kernel's own, which other formats lack. */
  if (result == 0 || value->uses > 0) TH_noteQuantity(&trials->known, &quantity);
}

static void noteSizesOf(Trials *trials, const THTensor *x) {
  const THInstruction *source = TH_value(x)->source;
  for (int dim = -1; dim < x->dim; dim++)
    noteSize(trials, source->position, (int)(TH_value(x) - source->results), dim);
}

/* Only the latest sizes are known. This brings back an older one that is y, as that of a skip
 * connection is to the resizing that meets it. */
static bool recallSize(Trials *trials, int before, const double *y) {
  for (int position = before - 1; position >= 0; position--) {
    const THTensor *x = callIn(trials, 0, position)->out[0];
    for (int dim = 0; x && dim < x->dim; dim++) {
      int t = 0;
      while (t < trials->known.trials &&
             (double)callIn(trials, t, position)->out[0]->size[dim] == y[t])
        t++;
      if (t == trials->known.trials) return noteSize(trials, position, 0, dim), true;
    }
  }
  return false;
}

/* Gives a formula to the number at an offset in the attributes, unless it is the same throughout.
 */
static bool fitNumber(Trials *trials, THInstruction *instruction, size_t offset, bool whole) {
  double y[TH_MAX_TRIALS];
  for (int t = 0; t < trials->known.trials; t++) {
    const void *number = (const char *)callIn(trials, t, instruction->position)->attrs + offset;
    y[t] = whole ? (double)*(const int64_t *)number : *(const double *)number;
  }
  char text[TH_FORMULA_BYTES];
  if (!varies(trials, y)) return true;
  bool fits = TH_fitFormula(&trials->known, y, whole, text) ||
              (recallSize(trials, instruction->position, y) &&
               TH_fitFormula(&trials->known, y, whole, text));
  return fits && TH_addFormula(instruction, offset, text);
}

static bool fitAttributes(Trials *trials, THInstruction *instruction) {
  const THFields *fields = TH_fieldsOf(instruction->call.op->attrs);
  for (const THField *field = fields->at; field < fields->at + fields->count; field++) {
    bool isShape = field->type->kind == TH_FIELD_SHAPE;
    size_t first = field->offset + (isShape ? offsetof(THShape, size) : 0);
    int length = isShape ? TH_MAX_DIMS : isNumeric(field) ? (int)TH_max(field->length, 1) : 0;
    for (int i = 0; i < length; i++)
      if (!fitNumber(trials, instruction, first + i * sizeof(int64_t),
                     field->type->kind != TH_FIELD_DOUBLE))
        return !TH_failed() &&
               refuse(instruction, "has an argument that no formula of sizes gives");
  }
  return true;
}

/* A size that follows from those of earlier inputs has to, and any other is free. */
static void fitInput(Trials *trials, THInstruction *instruction) {
  Source *attrs = (Source *)instruction->call.attrs;
  for (int d = 0; d < attrs->shape.dim; d++)
    if (!fitNumber(trials, instruction, offsetof(Source, shape.size) + d * sizeof(int64_t), true))
      attrs->least[d] = 2;
}

static bool fitBlock(Trials *trials) {
  const THBlock *block = trials->graphs[0]->captured;
  locale_t earlier = TH_usePlainLocale();
  for (int i = 0; i < block->count && !TH_failed(); i++) {
    const THCall *c = &block->at[i]->call;
    for (int k = c->inputCount - 1; k >= 0; k--)
      if (c->in[k]) noteSizesOf(trials, c->in[k]);
    if (c->op == &TH_inputOp)
      fitInput(trials, block->at[i]);
    else
      fitAttributes(trials, block->at[i]);
    for (int k = 0; k < TH_resultCount(c); k++) noteSizesOf(trials, c->out[k]);
  }
  uselocale(earlier);
  return !TH_failed();
}

/* ---- The recipe ---- */

static Source *attributesOfInput(const THGraph *graph, int i) {
  return (Source *)graph->inputs[i]->source->call.attrs;
}

static bool writeRecipe(THGraph *graph) {
  free(graph->recipe);
  graph->recipe = TH_blockText(graph->captured, TH_printBlock);
  return graph->recipe;
}

/* Text numbers the states in the order of their lines. */
static void orderStates(THGraph *graph) {
  for (int i = 0, slot = 0; i < graph->captured->count; i++) {
    const THCall *c = &graph->captured->at[i]->call;
    if (c->op != &TH_stateOp) continue;
    THState state = graph->states[TH_slotOf(c)];
    graph->states[TH_slotOf(c)] = graph->states[slot];
    graph->states[slot] = state;
    ((Source *)c->attrs)->slot = slot++;
  }
}

static bool takesSameKinds(const THGraph *a, const THGraph *b) {
  for (int i = 0; i < a->inputCount && a->inputCount == b->inputCount; i++)
    if (TH_graphInput(a, i)->dim != TH_graphInput(b, i)->dim) return false;
  return a->inputCount == b->inputCount;
}

static bool checkSame(const THBlock *block, const THGraph *graph, const THGraph *other) {
  const THInstruction *different = TH_findDifference(block, graph, other->captured, other);
  return !different || refuse(different, "is there for some sizes, and not for others");
}

bool TH_checkAgreement(const THGraph *graph, const THGraph *other) {
  if (TH_failed()) return false;
  if (!graph->recipe || !takesSameKinds(graph, other)) return TH_fail("the graphs are not alike");
  THBlock *block = TH_parseBlock(graph->recipe, (THTensor *const *)other->inputs);
  if (!block) return TH_failedIn(DEPENDS);
  checkSame(block, graph, other);
  TH_freeBlock(block);
  return !TH_failed();
}

static bool agrees(const THGraph *graph, const THGraph *other) {
  return TH_checkAgreement(graph, other) || (TH_takeError(), false);
}

static bool allowsSizesOf(const THGraph *graph, const THGraph *other) {
  for (int i = 0; i < graph->inputCount; i++)
    if (!TH_checkLeastSizes(attributesOfInput(graph, i), TH_graphInput(other, i)))
      return TH_takeError(), false;
  return true;
}

static void setLeastOfOnes(THGraph *graph, const THGraph *other, int least) {
  for (int i = 0; i < graph->inputCount; i++) {
    Source *attrs = attributesOfInput(graph, i);
    for (int d = 0; d < attrs->shape.dim; d++)
      if (attrs->least[d] > 0 && TH_graphInput(other, i)->size[d] == 1) attrs->least[d] = least;
  }
}

/* A size may be 1 if the recipe has been seen to hold for that, and never not to. */
static void findLeastSizes(THGraph *graph, int count, THGraph **graphs, const THDims *varying) {
  bool agreed[TH_MAX_TRIALS];
  for (int i = 0; i < count; i++)
    if ((agreed[i] = hasOnes(graphs[i], varying) && agrees(graph, graphs[i])))
      setLeastOfOnes(graph, graphs[i], 1);
  for (int i = 0; i < count; i++)
    if (!agreed[i] && allowsSizesOf(graph, graphs[i])) setLeastOfOnes(graph, graphs[i], 2);
}

/* The types in the recipe are for the inputs of `example`. */
static bool recapture(THGraph *graph, const THGraph *example) {
  bool isServed = allowsSizesOf(graph, example) && agrees(graph, example);
  for (int i = 0; isServed && i < graph->inputCount; i++)
    attributesOfInput(graph, i)->shape = graph->inputs[i]->tensor.shape =
        TH_graphInput(example, i)->shape;
  return writeRecipe(graph) && TH_setCaptured(graph, TH_parseBlock(graph->recipe, NULL));
}

static THGraph *generalize(Trials *trials, int count, THGraph **graphs, THDims *varying) {
  for (int i = 0; i < graphs[0]->inputCount; i++) varying[i] = varyingDims(count, graphs, i);
  choose(trials, count, graphs, varying);
  if (trials->known.trials == 0) return TH_fail("every capture has a dynamic size of 1");
  THGraph *graph = trials->graphs[0];
  for (int i = 0; trials->known.trials == 1 && i < count; i++)
    if (graphs[i] != graph && !hasOnes(graphs[i], varying) &&
        !checkSame(graph->captured, graph, graphs[i]))
      return NULL;
  if (!fitBlock(trials)) return NULL;
  orderStates(graph);
  if (!writeRecipe(graph)) return NULL;
  for (int i = 0; i < count; i++)
    if (!hasOnes(graphs[i], varying) && !TH_checkAgreement(graph, graphs[i])) return NULL;
  findLeastSizes(graph, count, graphs, varying);
  return recapture(graph, graphs[0]) ? graph : NULL;
}

THGraph *TH_generalize(int count, THGraph **graphs) {
  if (TH_failed()) return NULL;
  if (count < 1 || count > TH_MAX_TRIALS)
    return TH_fail("it takes from 1 to %d captures, not %d", TH_MAX_TRIALS, count);
  for (int i = 0; i < count; i++)
    if (graphs[i]->recipe || graphs[i]->isCompiled || !takesSameKinds(graphs[0], graphs[i]))
      return TH_fail("the captures must be new, and differ only in the sizes of their inputs");
  Trials *trials = TH_calloc(1, sizeof *trials);
  THDims *varying = TH_calloc(graphs[0]->inputCount, sizeof *varying);
  THGraph *graph = TH_failed() ? NULL : generalize(trials, count, graphs, varying);
  free(trials);
  free(varying);
  return graph;
}
