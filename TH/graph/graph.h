/* The library's side of graphs. */
#pragma once

#include "TH/graph.h"
#include "graph/ir.h"

/* A tensor that a graph reads, and perhaps writes, where it lies. */
typedef struct THState {
  THTensor tensor;
  THTensor piece;      /* what runs have in its place, if it is global: see borders.h */
  uint32_t generation; /* of its storage, when it was captured */
  bool isAccumulator;  /* it is known by its leaf, so the generation does not matter */
  bool isSnapshot;     /* the function made it, and only the graph has it */
  bool exposed;        /* its elements could be written then without its version changing */

  /* The rest is for a leaf of the tape. */
  struct THNode *leaf;
  bool accumulates;        /* whether the leaf has an accumulator, which it loses when frozen */
  bool hooked, hookedLate; /* whether the leaf has such hooks */
  bool sought;             /* whether the function takes its gradient */
  bool replace;            /* whether its gradient is to replace what the accumulator holds */
  int gradient; /* the state that the accumulator is; -1 if the graph does not write it */
} THState;

struct THGraph {
  int references; /* the host's, and one for each run */
  THBlock *captured;
  char *recipe; /* if sizes vary, the text that gives such a block for any: see generalize.c */
  bool isLoaded;
  bool seeksSources; /* its function takes the gradient of an input or a state */

  bool isCompiled;
  bool isGlobal; /* whether any of its values is, once it is being compiled */
  THGraphMode mode;
  char *passes;
  struct THFamily *family;
  struct THPlan *plan; /* the latest */

  THState *states;
  int stateCount, stateRoom;

  struct THBorder *borders;
  int borderCount, borderRoom;

  /* Those of `captured`. */
  THValue **inputs, **outputs;
  int inputCount, outputCount;

  char *note, *text;
};

THGraph *TH_newGraph(void);

/* Gives the graph its block, which it frees even if this fails, in place of any other. */
bool TH_setCaptured(THGraph *graph, THBlock *block);

/* Adds a plan for a captured block, which stays the caller's (compile.c). */
bool TH_compileBlock(THGraph *graph, THBlock *captured);

/* Adds a state that is x, and the leaf `leaf` unless that is NULL. Returns its slot, or -1. */
int TH_addState(THGraph *graph, const THTensor *x, struct THNode *leaf);

/* Adds a backward pass, as `mode` asks, and takes out the detach ops (differentiate.c). If `graph`
 * is NULL all gradients go to the host. */
THBlock *TH_differentiate(const THBlock *block, THGraph *graph, THGraphMode mode);

/* This rank's part of a block that has been differentiated (partition.c). */
THBlock *TH_partition(const THBlock *block, THGraph *graph);

/* The state that stands for the accumulator of state `slot`, or -1 if its gradient has to go
 * through the host. */
int TH_accumulatorOf(THGraph *graph, int slot);

/* Before a run: gives zeros to the accumulators that have been emptied, and follows them there. */
bool TH_renewAccumulators(THGraph *graph);

/* Fails if the captured function uses an accumulator, which a step is about to write. Has gradients
 * add to those that share their memory. */
bool TH_checkAccumulators(THGraph *graph);
