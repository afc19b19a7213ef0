/* th-opt: runs passes of the graph compiler on IR text. */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "TH/graph.h"

static const char USAGE[] =
    "usage: th-opt FILE [--passes a,b] [--dot]\n"
    "Checks the IR in FILE (- for standard input), runs the passes in the order given, and prints\n"
    "the result as IR or for Graphviz. The passes are simplify, fold, cse, dce, group, foldNorm,\n"
    "fuse, nhwc, pack, differentiate, chain and isolate.\n";

enum { MOST_BYTES = 1 << 28 };

/* The whole text, or NULL after saying why not. */
static char *readText(const char *path) {
  FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "r");
  char *text = file ? malloc(MOST_BYTES + 1) : NULL; /* only the pages that are filled count */
  size_t length = text ? fread(text, 1, MOST_BYTES + 1, file) : 0;
  const char *problem = !text || ferror(file)     ? strerror(errno)
                        : memchr(text, 0, length) ? "this is not text in UTF-8"
                        : length > MOST_BYTES     ? "the text is longer than 256 MiB"
                                                  : NULL;
  if (file) fclose(file);
  if (text && !problem) return text[length] = 0, text;
  fprintf(stderr, "th-opt: %s: %s\n", path, problem);
  return free(text), NULL;
}

int main(int argc, char **argv) {
  static const struct option options[] = {{"passes", required_argument, NULL, 'p'},
                                          {"dot", no_argument, NULL, 'd'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  const char *passes = "";
  bool dot = false;
  for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
    if (option == 'p') passes = optarg;
    if (option == 'd') dot = true;
    if (option == 'h') return fputs(USAGE, stdout) < 0;
    if (option == '?') return fputs(USAGE, stderr), 2;
  }
  if (optind != argc - 1) return fputs(USAGE, stderr), 2;
  char *text = readText(argv[optind]);
  if (!text) return 1;
  THGraph *graph = TH_optimizeText(text, passes);
  const char *result = graph ? TH_graphText(graph, dot) : NULL;
  if (!result) fprintf(stderr, "th-opt: %s: %s\n", argv[optind], TH_takeError());
  bool printed = result && fputs(result, stdout) >= 0 && fflush(stdout) == 0;
  if (result && !printed) perror("th-opt");
  TH_freeGraph(graph);
  free(text);
  return !printed;
}
