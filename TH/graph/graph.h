/* The library's side of graphs. */
#pragma once

#include "TH/graph.h"
#include "graph/ir.h"

/* A tensor that a graph reads, and perhaps writes, where it lies. */
typedef struct THState {
  THTensor tensor;
  uint32_t generation; /* of its storage, when it was captured */
  bool isAccumulator;  /* it is known by its leaf, so the generation does not matter */
  bool exposed;        /* its elements could be written then without its version changing */

  /* The rest is for a leaf of the tape. */
  struct THNode *leaf;
  bool accumulates;        /* whether the leaf has an accumulator, which it loses when frozen */
  bool hooked, hookedLate; /* whether the leaf has such hooks */
  bool replace;            /* whether its gradient is to replace what the accumulator holds */
  int gradient; /* the state that the accumulator is; -1 if the graph does not write it */
} THState;

/* Graphs that take turns, and so can share their memory. */
typedef struct THFamily {
  THGraph *first;
  THStorage *spare[TH_MAX_DEVICES]; /* the arenas that wait for the next run */
} THFamily;

struct THGraph {
  int references; /* the host's, and one for each run */
  THBlock *captured, *compiled;
  struct THPlan *plan;
  THFamily *family;
  THGraph *sibling; /* the next in the family */

  THState *states;
  int stateCount, stateRoom;

  /* Those of `captured`. */
  THValue **inputs, **outputs;
  int inputCount, outputCount;

  THGraphStats stats;
  char *note, *text;
};

THGraph *TH_newGraph(void);

/* Gives the graph its block, which it frees even if this fails. */
bool TH_setCaptured(THGraph *graph, THBlock *block);

/* Adds a state that is x, and the leaf `leaf` unless that is NULL. Returns its slot, or -1. */
int TH_addState(THGraph *graph, const THTensor *x, struct THNode *leaf);

/* Adds a backward pass, as `mode` asks, and takes out the detach ops (differentiate.c). If `graph`
 * is NULL all gradients go to the host. */
THBlock *TH_differentiate(const THBlock *block, THGraph *graph, THGraphMode mode);

/* The state that stands for the accumulator of state `slot`, or -1 if its gradient has to go
 * through the host. */
int TH_accumulatorOf(THGraph *graph, int slot);

/* Before a run: gives zeros to the accumulators that have been emptied, and follows them there. */
bool TH_renewAccumulators(THGraph *graph);

/* Fails if the captured function uses an accumulator, which a step is about to write. */
bool TH_checkAccumulatorsUnused(const THGraph *graph);
