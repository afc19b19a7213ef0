/* One thread's share of a contraction. */
#pragma once

#include "cpu/floating/target.h"
#include "cpu/scratch.h"

enum {
  BLOCK_DEPTH = 384,
  BLOCK_ROWS = 6336 / sizeof(real) /* each block of them packs b again */
};

typedef enum Index { BATCH, ROWS, COLUMNS, DEPTH, INDICES } Index;

/* One thread's buffers, for shares of at most these lengths. */
typedef struct Workspace Workspace;
Workspace *TYPED(newWorkspace)(THScratch *scratch, const Contraction *p, const int64_t *length);

/* Whether a is read where it lies, and not packed. */
bool TYPED(readsInPlace)(const Contraction *p, const int64_t *length);

/* Computes these rows and columns of one product of the batch, over this part of the depth. */
void TYPED(multiplyShare)(const Contraction *p, Workspace *w, const Range *share);
