/* The order of the passes. */
#include <stdlib.h>

#include "core/profile.h"
#include "graph/borders.h"
#include "graph/family.h"
#include "graph/passes/passes.h"
#include "graph/plan.h"
#include "graph/text.h"

typedef struct Stage {
  const char *name;
  THGraphPass *pass; /* NULL for those that need the graph */
  bool always;
  enum { ANY, LOCAL, GLOBAL } only; /* for graphs without global tensors, or with some */
} Stage;

/* The passes that look for layers come before the backward pass, whose uses would hide them. They
 * make ops that cannot be cut, and move the ops whose placements a capture has reported. */
static const Stage STAGES[] = {
    {"simplify", TH_simplifyPass, .only = LOCAL},
    {"fold", TH_foldPass, .only = LOCAL},
    {"cse", TH_csePass, .only = LOCAL},
    {"group", TH_groupPass, .only = LOCAL},
    {"foldNorm", TH_foldNormPass, .only = LOCAL},
    {"fuse", TH_fusePass, .only = LOCAL},
    {"nhwc", TH_nhwcPass, .only = LOCAL},
    {"cse", TH_csePass, .only = LOCAL},
    {"pack", TH_packPass, .only = LOCAL},
    {"lower", TH_lowerPass, .always = true},
    {"differentiate", .always = true},
    {"lower", TH_lowerPass, .always = true},
    {"partition", .always = true, GLOBAL},
    {"simplify", TH_simplifyPass},
    {"fold", TH_foldPass},
    {"cse", TH_csePass},
    {"chain", TH_chainPass},
    {"dce", TH_dcePass},
    {"overlap", TH_overlapPass, .always = true, GLOBAL},
    {"isolate", TH_isolatePass, .always = true},
    {"plan"},
};

enum { STAGE_COUNT = sizeof STAGES / sizeof *STAGES };
_Static_assert((int)STAGE_COUNT <= (int)TH_MAX_STAGES, "the statistics have room for every stage");

static const Stage *const PLANNING = &STAGES[STAGE_COUNT - 1];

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

/* What a stage makes of a block. `graph` is NULL for one that is only text. */
static THBlock *runStage(THBlock *from, const Stage *stage, THGraph *graph) {
  THBlock *to = stage->pass ? stage->pass(from, graph && !graph->passes)
                : stage->only == GLOBAL
                    ? TH_partition(from, graph)
                    : TH_differentiate(from, graph, graph ? graph->mode : TH_GRAPH_SPLIT);
  if (to && TH_verify(to)) return show(to, stage->name), to;
  if (stage->pass) TH_blame(stage->name);
  return TH_freeBlock(to), NULL;
}

bool TH_compileBlock(THGraph *graph, THBlock *captured) {
  THGraphStats stats = {0};
  THBlock *block = captured;
  show(block, "capture");
  for (const Stage *stage = STAGES; block && stage < PLANNING; stage++) {
    if (!stage->always && !isListed(graph->passes, stage->name)) continue;
    if (stage->only == (graph->isGlobal ? LOCAL : GLOBAL)) continue;
    double start = TH_clock();
    THBlock *next = runStage(block, stage, graph);
    if (block != captured) TH_freeBlock(block);
    block = next;
    noteTime(&stats, stage->name, start);
  }
  double start = TH_clock();
  THPlan *plan = block ? TH_newPlan(block, isListed(graph->passes, PLANNING->name), &stats) : NULL;
  if (!plan) return false;
  noteTime(&plan->stats, PLANNING->name, start);
  TH_addPlan(graph, plan);
  return true;
}

bool TH_compileGraph(THGraph *graph, THGraphMode mode, const char *passes) {
  if (TH_failed()) return false;
  if (graph->isCompiled) return TH_fail("the graph has been compiled already");
  if (mode == TH_GRAPH_STEP && graph->outputCount == 0)
    return TH_fail("a training step must return a loss");
  if (mode == TH_GRAPH_STEP && !TH_checkAccumulators(graph)) return false;
  if (!TH_checkPasses(passes) || (passes && !(graph->passes = TH_copyText(passes)))) return false;
  graph->isGlobal = TH_hasGlobals(graph, graph->captured);
  if (graph->isGlobal && graph->recipe)
    return TH_fail("the sizes of a graph of global tensors cannot be dynamic");
  graph->isCompiled = true;
  graph->mode = mode;
  return TH_compileBlock(graph, graph->captured);
}

bool TH_checkPasses(const char *passes) { return isListed(passes, ""), !TH_failed(); }

THGraph *TH_optimizeText(const char *text, const char *passes) {
  THBlock *block = TH_checkPasses(passes) ? TH_parseBlock(text, NULL) : NULL;
  for (const Stage *stage; block && passes && (stage = nextStage(&passes));) {
    if (stage == PLANNING || stage->only == GLOBAL) continue; /* these change no text */
    THBlock *next = runStage(block, stage, NULL);
    TH_freeBlock(block);
    block = next;
  }
  THGraph *graph = block ? TH_newGraph() : NULL;
  if (!graph) return TH_freeBlock(block), NULL;
  graph->captured = block;
  return graph;
}
