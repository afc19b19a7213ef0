/* The order of the passes. */
#include <stdlib.h>

#include "core/profile.h"
#include "graph/graph.h"
#include "graph/passes/passes.h"
#include "graph/plan.h"
#include "graph/text.h"

typedef struct Stage {
  const char *name;
  THGraphPass *pass; /* NULL for the two that need the graph */
  bool always;
} Stage;

/* The passes that look for layers come before the backward pass, whose uses would hide them. */
static const Stage STAGES[] = {
    {"simplify", TH_simplifyPass},
    {"fold", TH_foldPass},
    {"cse", TH_csePass},
    {"group", TH_groupPass},
    {"foldNorm", TH_foldNormPass},
    {"fuse", TH_fusePass},
    {"nhwc", TH_nhwcPass},
    {"cse", TH_csePass},
    {"pack", TH_packPass},
    {"lower", TH_lowerPass, .always = true},
    {"differentiate", .always = true},
    {"lower", TH_lowerPass, .always = true},
    {"simplify", TH_simplifyPass},
    {"fold", TH_foldPass},
    {"cse", TH_csePass},
    {"chain", TH_chainPass},
    {"dce", TH_dcePass},
    {"isolate", TH_isolatePass, .always = true},
    {"plan"},
};

enum { STAGE_COUNT = sizeof STAGES / sizeof *STAGES };
_Static_assert((int)STAGE_COUNT <= (int)TH_MAX_STAGES, "the statistics have room for every stage");

/* The stage of the first name in a list, which moves on past it. NULL at the end, or on failure. */
static const Stage *nextStage(const char **list) {
  const char *name = *list + strspn(*list, ", ");
  size_t length = strcspn(name, ", ");
  *list = name + length;
  for (const Stage *stage = STAGES; length > 0 && stage < STAGES + STAGE_COUNT; stage++)
    if (strncmp(stage->name, name, length) == 0 && !stage->name[length]) return stage;
  return length == 0 ? NULL
                     : TH_fail("there is no pass '%.*s'", (int)TH_min((int64_t)length, 40), name);
}

static bool isListed(const char *list, const char *name) {
  bool listed = !list;
  for (const Stage *stage; list && (stage = nextStage(&list));)
    listed |= strcmp(stage->name, name) == 0;
  return listed;
}

/* The one place where TH writes to a stream, and only when the environment asks it to. */
static void show(const THBlock *block, const char *stage) {
  const char *setting = getenv("MOONFLOW_PRINT_IR");
  if (!setting || !*setting || strcmp(setting, "0") == 0) return;
  fprintf(stderr, "# after %s\n", stage);
  TH_printBlock(stderr, block);
}

static void noteTime(THGraphStats *stats, const char *name, double start) {
  stats->stageNames[stats->stageCount] = name;
  stats->stageSeconds[stats->stageCount++] = TH_clock() - start;
}

/* Replaces the graph's compiled block by what a stage makes of it. */
static bool runStage(THGraph *graph, const Stage *stage, THGraphMode mode, bool automatic) {
  THBlock *from = graph->compiled ? graph->compiled : graph->captured;
  THBlock *to = stage->pass ? stage->pass(from, automatic) : TH_differentiate(from, graph, mode);
  TH_freeBlock(graph->compiled);
  graph->compiled = to;
  if (!to || !TH_verify(to)) return stage->pass ? TH_failedIn(stage->name) : false;
  show(to, stage->name);
  return true;
}

static bool makePlan(THGraph *graph, bool reuse) {
  const THPlan *plan = graph->plan = TH_newPlan(graph->compiled, reuse);
  if (!plan) return false;
  graph->stats.naiveBytes = plan->naiveBytes;
  graph->stats.hoistedBytes = plan->hoistedBytes;
  for (THDevice device = 0; device < TH_MAX_DEVICES; device++)
    graph->stats.arenaBytes += plan->arenaBytes[device];
  return true;
}

bool TH_compileGraph(THGraph *graph, THGraphMode mode, const char *passes) {
  if (TH_failed()) return false;
  if (graph->stats.stageCount > 0) return TH_fail("the graph has been compiled already");
  if (mode == TH_GRAPH_STEP && graph->outputCount == 0)
    return TH_fail("a training step must return a loss");
  if (mode == TH_GRAPH_STEP && !TH_checkAccumulatorsUnused(graph)) return false;
  show(graph->captured, "capture");
  for (const Stage *stage = STAGES; stage < STAGES + STAGE_COUNT; stage++) {
    bool listed = isListed(passes, stage->name), plans = stage == &STAGES[STAGE_COUNT - 1];
    if (TH_failed()) return false;
    if (!listed && !stage->always && !plans) continue;
    double start = TH_clock();
    bool ok = plans ? makePlan(graph, listed) : runStage(graph, stage, mode, !passes);
    noteTime(&graph->stats, stage->name, start);
    if (!ok) return false;
  }
  return true;
}

bool TH_checkPasses(const char *passes) { return isListed(passes, ""), !TH_failed(); }

THGraph *TH_optimizeText(const char *text, const char *passes) {
  THGraph *graph = TH_checkPasses(passes) ? TH_newGraph() : NULL;
  if (!graph) return NULL;
  graph->compiled = TH_parseBlock(text);
  for (const Stage *stage; !TH_failed() && passes && (stage = nextStage(&passes));) {
    if (stage == &STAGES[STAGE_COUNT - 1]) continue; /* a plan changes no text */
    runStage(graph, stage, TH_GRAPH_SPLIT, false);
  }
  return TH_failed() ? TH_freeGraph(graph), NULL : graph;
}
