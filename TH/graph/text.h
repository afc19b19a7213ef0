/* The IR as text. docs/graph.md describes the form. */
#pragma once

#include <stdio.h>

#include "graph/ir.h"

void TH_printBlock(FILE *file, const THBlock *block);
void TH_printDot(FILE *file, const THBlock *block);

/* What one of those prints, for the caller to free. */
char *TH_blockText(const THBlock *block, void (*print)(FILE *, const THBlock *));

/* A verified block. An error names the line. */
THBlock *TH_parseBlock(const char *text);
