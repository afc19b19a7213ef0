/* Graphs that take turns, and so can share their memory. */
#pragma once

#include "graph/graph.h"

typedef struct THFamily {
  int64_t number; /* which no other has had */
  int members;
  struct THPlan *latest;            /* the plans of them all, in the order of their last use */
  THStorage *spare[TH_MAX_DEVICES]; /* the arenas that wait for the next run */
} THFamily;

THFamily *TH_newFamily(void);

/* Frees the graph's plans. */
void TH_leaveFamily(THGraph *graph);

/* Makes a plan the graph's latest, and lets old ones go. */
void TH_addPlan(THGraph *graph, struct THPlan *plan);
