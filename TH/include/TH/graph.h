/* Graphs: a function of tensors, captured once by shapes alone, compiled, and run many times.
 *
 * A graph has inputs, which each run is given; outputs, which each run makes; and states, the
 * tensors that its function found in place, such as weights. It reads and writes those where they
 * are. One thread uses a graph at a time. */
#pragma once

#include "TH/tensor.h"

typedef struct THGraph THGraph;

TH_API void TH_freeGraph(THGraph *graph);

/* The types and shapes of the inputs and the outputs, as tensors without elements. Where sizes
 * vary, these are an example. */
TH_API int TH_graphInputCount(const THGraph *graph);
TH_API int TH_graphOutputCount(const THGraph *graph);
TH_API const THTensor *TH_graphInput(const THGraph *graph, int i);
TH_API const THTensor *TH_graphOutput(const THGraph *graph, int i);

/* Runs a compiled graph, and puts its results, which are new and contiguous, in `outputs`. It fails
 * if the graph needs its host: see THRun. */
TH_API bool TH_runGraph(THScope *s, THGraph *graph, THTensor **inputs, THTensor **outputs);

/* ---- Files ---- */

/* Writes the graph as it was captured, the present values of its states, and a text for the host's
 * own use. The file replaces an earlier one all at once. */
TH_API bool TH_saveGraph(THScope *s, const THGraph *graph, const char *path, const char *note);

/* Reads a graph and compiles it for this machine. `passes` is as for TH_compileGraph. */
TH_API THGraph *TH_loadGraph(const char *path, const char *passes);
TH_API const char *TH_graphNote(const THGraph *graph);

/* ---- Capturing ----
 *
 * Between the first two calls, an op on an input, on a tensor made earlier, or on what derives from
 * those, is recorded and not run. Its results have no values. Random ops are recorded too. */

TH_API bool TH_beginCapture(THScope *s);

/* Ends the capture in any case. Gives NULL if there is an error or if `wanted` is false. */
TH_API THGraph *TH_endCapture(THScope *s, bool wanted);

TH_API bool TH_isCapturing(const THScope *s);

/* Whether x stands for a value of a capture, present or past, and so has no elements. */
TH_API bool TH_isPlaceholder(const THTensor *x);

/* Whether x has elements in memory that is no older than the present capture. */
TH_API bool TH_isMadeInCapture(const THTensor *x);

/* The next input, which is like `example`, in its strides too: they decide which of the function's
 * calls give views and which copies. It has a gradient if the example is tracked. */
TH_API TH_INTERNAL THTensor *TH_captureInput(THScope *s, THTensor *example);

/* The same for a capture that is to serve other sizes too, but it is contiguous and has that shape.
 */
TH_API TH_INTERNAL THTensor *TH_captureResizedInput(THScope *s, THTensor *example,
                                                    const THShape *shape);

TH_API bool TH_captureOutput(THScope *s, THTensor *x);

/* TH_requireGrad for a tensor of the function's. Its gradient is only for TH_gradients. */
TH_API bool TH_captureLeaf(THScope *s, THTensor *x);

/* Names the place in the source of what has been recorded since the last such call. */
TH_API void TH_locate(THScope *s, const char *place);

/* Makes a tensor that the function has made count as one that was there before, and so a state. */
TH_API void TH_captureAsState(THTensor *x);

/* Whether anything that has been recorded uses x's storage. */
TH_API bool TH_isCaptured(const THScope *s, const THTensor *x);

/* Whether eager code would track x. A capture also follows tensors that need no gradient. */
TH_API bool TH_wouldTrack(const THScope *s, THTensor *x);

/* Whether a change to x has been recorded. A run makes it only after all its calls of the host. */
TH_API bool TH_awaitsWrite(const THScope *s, const THTensor *x);

/* To learn the shapes that a function of its own gives, the host sets the capture aside and calls
 * the function on samples: the values that tensors have for the example inputs. Then it records the
 * call under a number. Each of `results` is replaced by a tensor that stands for it. */
TH_API void TH_setCaptureAside(THScope *s, bool aside);
TH_API THTensor *TH_sampleOf(THScope *s, THTensor *x, bool *tracked);
TH_API bool TH_captureCall(THScope *s, int call, int argumentCount, THTensor **arguments,
                           int resultCount, THTensor **results);

/* ---- Sizes that vary ---- */

/* Given up to 96 captures of a function that differ in the sizes of their inputs, makes one of them
 * serve all sizes of those dimensions, and returns it. Fails if they have other differences. Its
 * inputs are as the first capture's, unless the function has other ops for those. */
TH_API THGraph *TH_generalize(int count, THGraph **graphs);

/* Checks that such a graph does what another capture does, at the sizes of that. */
TH_API bool TH_checkAgreement(const THGraph *graph, const THGraph *other);

TH_API bool TH_writesInput(const THGraph *graph, int i);

/* ---- Compiling ---- */

typedef int32_t THGraphMode;
enum {
  TH_GRAPH_FORWARD, /* only the outputs */
  TH_GRAPH_STEP,    /* then the gradients of the first output, which go to the leaves */
  TH_GRAPH_SPLIT    /* then, if any is tracked, the host gives theirs and is given the others' */
};

/* In a step, has the gradient of `leaf` replace what it holds, and not add to it. After compiling,
 * TH_replacesGradient says whether it will; if not, the host has to zero it before each run. */
TH_API void TH_askToReplaceGradient(THGraph *graph, const THTensor *leaf);
TH_API bool TH_replacesGradient(const THGraph *graph, const THTensor *leaf);

/* `passes` is a list of names with commas between, or NULL for all, each where it is a gain. */
TH_API bool TH_compileGraph(THGraph *graph, THGraphMode mode, const char *passes);

/* Checks inputs for a compiled graph, and plans its run on them if their sizes are new. A run does
 * so itself. */
TH_API bool TH_prepareGraph(THGraph *graph, THTensor **inputs);

TH_API bool TH_checkPasses(const char *passes);

/* False once a state has been set to other memory, and while it has gained or lost a gradient or a
 * hook. Such a graph must not be run. */
TH_API bool TH_graphIsCurrent(const THGraph *graph);

/* Lets graphs that take turns keep one arena between runs, and one copy of what they compute from
 * the same states, such as packed weights. */
TH_API void TH_shareMemory(THGraph *graph, THGraph *with);

/* ---- Looking inside ---- */

/* The compiled graph as IR, or for Graphviz. The text lasts until the next such call. */
TH_API const char *TH_graphText(THGraph *graph, bool dot);

/* The name of the op of instruction i, or NULL past the last. It is empty for an op that only gives
 * the graph its structure or serves another. */
TH_API const char *TH_graphOpName(const THGraph *graph, int i);

enum { TH_MAX_STAGES = 32 };

typedef struct THGraphStats {
  int64_t arenaBytes;    /* that a run's temporaries take */
  int64_t naiveBytes;    /* that they would if each had its own */
  int64_t hoistedBytes;  /* of what is computed from the states once, such as packed weights */
  int recorded, refused; /* runs of steps that a device replays by itself, or would not record */
  char refusal[256];     /* why, the last time */
  int stageCount;
  const char *stageNames[TH_MAX_STAGES];
  double stageSeconds[TH_MAX_STAGES];
} THGraphStats;

/* These, like the text, are of the latest plan. */
TH_API const THGraphStats *TH_graphStats(const THGraph *graph);

/* Of the tensors that its function has made, and that the graph keeps as they are. */
TH_API int64_t TH_constantBytes(const THGraph *graph);

/* Parses IR, runs the passes in the order given, and makes a graph of which only the text, or that
 * for Graphviz, can be had. "differentiate" may be among them. */
TH_API THGraph *TH_optimizeText(const char *text, const char *passes);

/* ---- Writing other formats ----
 *
 * The host reads the text of a capture, has what the format lacks lowered, and translates the rest.
 * A position is that of a line, from 0. */

/* Has the present capture take its gradients by the ops of forward passes alone. */
TH_API void TH_captureForExport(void);

/* The text of a graph that has not been compiled, with the formulas of any sizes that vary. */
TH_API const char *TH_capturedText(THGraph *graph);

/* Puts simpler ops in the place of the instructions that are chosen. */
TH_API bool TH_lowerInstructions(THGraph *graph, int count, const bool *chosen);

TH_API TH_INTERNAL THTensor *TH_stateAt(THScope *s, THGraph *graph, int position);

/* ---- Runs that need the host ----
 *
 * TH never calls its host. A run stops with a request, and goes on once that has been met. */

typedef struct THRun THRun;

typedef int32_t THRunNeed;
enum {
  TH_NEED_CALL,           /* call function `call` on the arguments */
  TH_NEED_RESULT,         /* answer with its result `index` */
  TH_NEED_SEED,           /* note the argument as the gradient of its result `index` */
  TH_NEED_BACKWARD,       /* propagate those */
  TH_NEED_GRADIENT,       /* answer with the gradient of its argument `index` */
  TH_NEED_OUTPUT_SEED,    /* the outputs are ready; answer with the gradient of output `index` */
  TH_NEED_INPUT_GRADIENT, /* take the argument as the gradient of input `index` */
  TH_NEED_STATE_GRADIENT, /* likewise of TH_graphLeaf(index), or of the rows in a second one */
  TH_NEED_LATE_HOOKS,     /* call those of TH_graphLeaf(index), which has its gradient */
  TH_NEED_COUNT
};

typedef struct THRunRequest {
  THRunNeed need;
  int call, index, argumentCount;
} THRunRequest;

TH_API THRun *TH_newRun(THScope *s, THGraph *graph, THTensor **inputs);
TH_API void TH_freeRun(THRun *run);

/* Runs up to the next request. Returns NULL at the end, and on failure. */
TH_API const THRunRequest *TH_advanceRun(THScope *s, THRun *run);

/* A copy of an argument of the request. */
TH_API THTensor *TH_runArgument(THScope *s, THRun *run, int i);

/* NULL stands for zeros. */
TH_API bool TH_answerRun(THScope *s, THRun *run, THTensor *x);

/* *tracked says whether the run will ask for its gradient. */
TH_API THTensor *TH_runOutput(THScope *s, THRun *run, int i, bool *tracked);

/* A tensor that stands for state i on the tape, or NULL if the state is no leaf. */
TH_API int TH_graphStateCount(const THGraph *graph);
TH_API THTensor *TH_graphLeaf(THScope *s, const THGraph *graph, int i);
