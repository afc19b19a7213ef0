/* What the tensors of a captured function stand for.
 *
 * A program's tensors are views of memory that it may change, and values are neither. So a capture
 * keeps a tree for each piece of memory: a root that has its present value, and below that the
 * views that were taken. A write through a view makes a new value of the root, from which the other
 * views are taken again when next read. A tensor is known by its storage and its geometry, so it
 * does not matter how its header was copied.
 *
 * A tensor that derives from constants alone, such as a mask, is followed like any other, so that a
 * graph need not keep its elements. They are computed if the function reads them. */
#pragma once

#include "core/table.h"
#include "graph/graph.h"

typedef struct THAliases {
  THScope *user; /* in which the function runs */
  THBlock *block;
  THGraph *graph;
  THTable views, roots;       /* by geometry, and by storage */
  struct THAlias *all, *last; /* a list, oldest first */
} THAliases;

/* The constants that the program still has become ordinary tensors. */
void TH_clearAliases(THAliases *aliases);

/* Whether x has no values of its own yet, or has those that each run will read anew. */
bool TH_isFollowed(const THTensor *x);

/* The value that x has now. It is detached if autograd would not follow x. */
THTensor *TH_readAlias(THAliases *aliases, THTensor *x);

/* Gives x, a header without a storage, one that stands for `value`. */
bool TH_bindAlias(THAliases *aliases, THTensor *x, THTensor *value);

/* Notes the result of a view op. */
bool TH_addView(THAliases *aliases, const THCall *c);

bool TH_writeAlias(THAliases *aliases, THTensor *x, THTensor *value);

/* Makes `leaf`, which has x's memory and a node of its own, the start of a gradient. */
bool TH_addLeaf(THAliases *aliases, THTensor *x, THTensor *leaf);

/* The value that has x's gradient. */
THTensor *TH_targetOfGradient(THAliases *aliases, THTensor *x);

/* Adds a write for each input and state that has been changed. */
bool TH_writeBack(THAliases *aliases);

/* Whether any of x's memory has been written. */
bool TH_hasWrites(const THAliases *aliases, const THTensor *x);

bool TH_hasAlias(const THAliases *aliases, const THStorage *storage);
