/* The steps through which tokens become text. Tokens come in batches. A step passes on what is
 * settled, and holds back what a later token could change. */
#pragma once

#include "step.h"

typedef struct {
  THTokenizerDecoding kind;
  Step replace;       /* has the pattern and the content, whatever the kind */
  size_t start, stop; /* the most characters to strip from each end */
} Decoder;

/* Tokens, end to end. */
typedef struct {
  Bytes bytes;
  ARRAY(size_t) ends;
} Tokens;

static inline void endToken(Tokens *tokens) { PUSH(&tokens->ends, tokens->bytes.count); }

static inline void addToken(Tokens *tokens, Text token) {
  append(&tokens->bytes, token);
  endToken(tokens);
}

/* What a step remembers from one batch of a text to the next. It begins as zeros. */
typedef struct {
  Bytes held;
  size_t stripped;
  bool hasBegun;
} Memory;

/* A batch as one step sees it. */
typedef struct {
  const Tokens *in;
  Tokens *out; /* empty at first */
  bool isLast;
  Workspace *space;
} Batch;

/* Returns false, and writes nothing, if the batch is to go on as it is. */
bool applyDecoder(const Decoder *decoder, Memory *memory, const Batch *batch);
