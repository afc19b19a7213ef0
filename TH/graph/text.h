/* The IR as text. docs/graph.md describes the form. */
#pragma once

#include <stdio.h>

#include "graph/ir.h"

void TH_printBlock(FILE *file, const THBlock *block);
void TH_printDot(FILE *file, const THBlock *block);

/* What one of those prints, for the caller to free. */
char *TH_blockText(const THBlock *block, void (*print)(FILE *, const THBlock *));

/* A verified block. An error names the line. But unless `inputs` is NULL, the block's inputs take
 * from those the sizes that they leave free, and an error names the place in the source. */
THBlock *TH_parseBlock(const char *text, THTensor *const *inputs);
