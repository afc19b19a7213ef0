/* Runs a graph that nn.Graph has saved, with TH alone. It reads the elements of the inputs as
 * numbers from standard input, and prints a line for each output.
 *
 *   cc run-graph.c $(pkg-config --cflags --libs moonflow) -o run-graph */
#include <TH/copy.h>
#include <TH/graph.h>
#include <TH/scope.h>
#include <stdio.h>
#include <stdlib.h>

static THTensor *readLike(THScope *s, const THTensor *like) {
  THTensor *x = TH_empty(s, TH_DOUBLE, TH_CPU, &like->shape);
  for (int64_t i = 0; x && i < TH_count(x); i++)
    if (scanf("%lf", (double *)TH_data(x) + i) != 1) return NULL;
  return TH_toDevice(s, TH_cast(s, x, like->dtype), like->device);
}

static void print(const THTensor *x) {
  for (int64_t i = 0; i < TH_count(x); i++)
    printf(i ? " %.9g" : "%.9g", TH_storageGet(x->storage, i));
  putchar('\n');
}

static bool run(THScope *s, THGraph *graph) {
  int inputCount = TH_graphInputCount(graph), outputCount = TH_graphOutputCount(graph);
  THTensor **tensors = calloc(inputCount + outputCount + 1, sizeof(THTensor *));
  bool ok = tensors;
  for (int i = 0; ok && i < inputCount; i++)
    ok = (tensors[i] = readLike(s, TH_graphInput(graph, i)));
  ok = ok && TH_runGraph(s, graph, tensors, tensors + inputCount);
  for (int i = 0; ok && i < outputCount; i++) print(tensors[inputCount + i]);
  free(tensors);
  return ok;
}

int main(int argc, char **argv) {
  if (argc != 2) return fputs("usage: run-graph FILE < NUMBERS\n", stderr), 2;
  THScope *s = TH_newScope();
  THGraph *graph = TH_loadGraph(argv[1], NULL);
  bool ok = graph && run(s, graph);
  if (!ok) fprintf(stderr, "%s\n", TH_status() != TH_OK ? TH_takeError() : "too few numbers");
  TH_freeScope(s);
  TH_freeGraph(graph);
  return !ok;
}
