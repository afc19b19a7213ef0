/* Which nodes a backward pass visits, and in what order. */
#pragma once

#include "autograd/tape.h"

/* A node's part in one pass. */
typedef struct THStep {
  THNode *node;
  bool needed;         /* a leaf or a requested input depends on its derivative */
  bool requested;      /* its own gradient is asked for */
  bool reached;        /* a gradient has arrived, though perhaps straight in its accumulator */
  bool linked;         /* it has its place in the order of turns */
  THTensor *grads;     /* the sums so far, one for each result; NULL until the first arrives */
  struct THStep *next; /* whose turn comes after */
} THStep;

typedef struct THSchedule {
  int64_t start; /* nodes up to this position of the tape are listed, but not looked behind */
  THStep *steps; /* newest first */
  int64_t count;
  THStep *first; /* whose turn comes first */
} THSchedule;

static inline THNode *TH_sourceOf(const THNode *node, int input) {
  return node->call.in[input] ? node->call.in[input]->trace.node : NULL;
}

/* Lists the nodes behind `outputs`, whose traces are up to date. */
bool TH_discover(THSchedule *schedule, int count, THTensor **outputs);

/* The step of a node, which may be NULL, or NULL if it has none. */
THStep *TH_stepOf(const THSchedule *schedule, const THNode *node);

static inline bool TH_isWanted(const THStep *step) {
  return step && (step->needed || step->requested);
}

/* Marks the steps that lead to a requested one or, if `toLeaves`, to an accumulator, and puts all
 * in the order of their turns: newest first, but a leaf straight after the last step that feeds it.
 */
void TH_planTurns(THSchedule *schedule, bool toLeaves);

/* The sum for result `output` of the step, which is blank at first. NULL on failure. */
THTensor *TH_sumOf(THStep *step, int output);

void TH_dropSums(THStep *step);
void TH_clearSchedule(THSchedule *schedule);
