/* The steps of which normalizers and pre-tokenizers are made. */
#pragma once

#include "charsmap.h"
#include "pattern.h"

typedef struct {
  enum { REWRITE, REPLACE, SPLIT } kind;
  THTokenizerRewrite rewrite;
  Text argument; /* of a rewrite, or what a match is replaced by */
  Charsmap charsmap;
  Pattern pattern;
  THTokenizerBehavior behavior;
  bool invert;
} Step;

/* The memory with which a step works during one call. */
typedef struct {
  Bytes result, spare;
} Workspace;

/* A part of the text on its way through the steps. */
typedef struct {
  Text text;
  bool isFirst; /* whether it begins where the whole text does */
} Piece;

static inline Piece partOf(Piece piece, size_t start, size_t end) {
  return (Piece){slice(piece.text, start, end), piece.isFirst && start == 0};
}

/* What a step that is not a split makes of a piece. It lasts until the workspace is used again. */
Text applyStep(const Step *step, Piece piece, Workspace *space);

/* Undoes TOK_SPELL_BYTES. A token that spells no bytes, as an added one may, stays as it is. */
void appendUnspelled(Bytes *out, Text token);

/* A walk through the parts into which a split cuts a piece. */
typedef struct {
  const Step *step;
  Piece whole;
  Search search;
  bool hasMatch; /* whether the search has found a match that is still to be passed */
  size_t at;     /* where the next part begins */
} Splitter;

Splitter beginSplit(const Step *step, Piece piece, Workspace *space);
bool nextPart(Splitter *splitter, Piece *part);
