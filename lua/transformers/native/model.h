/* The algorithms that cut a word, which is a piece that the steps have made, into tokens. */
#pragma once

#include "vocabulary.h"

typedef struct {
  int32_t left, right; /* `left` is NO_TOKEN in a free slot */
  int32_t rank, id;
} Merge;

typedef struct {
  THTokenizerModel settings;
  Vocabulary vocabulary;
  Text prefix, suffix;
  const Node *continuing; /* where the prefix leads */
  int32_t byteTokens[256];
  ARRAY(double) scores; /* Unigram: by id */
  double unknownScore;
  Merge *merges; /* BPE: a hash table */
  uint32_t slots, mergeCount;
} Model;

/* BPE's word, as a linked list. */
typedef struct {
  int32_t id; /* NO_TOKEN once it has been merged into the one before */
  int32_t previous, next;
} Symbol;

/* Unigram's best way to reach a place in the word. */
typedef struct {
  double score;
  int32_t id, start; /* of its last token */
} Path;

/* What one call has made so far, and the memory with which its model works. It begins as zeros. */
typedef struct {
  ARRAY(THTokenizerToken) tokens;
  int32_t word;
  ARRAY(Symbol) symbols;
  ARRAY(uint64_t) queue;
  ARRAY(Path) paths;
  ARRAY(int32_t) ends;
} Encoding;

static inline void emit(Encoding *encoding, int32_t id) {
  PUSH(&encoding->tokens, (THTokenizerToken){id, encoding->word});
}

/* Comes after the last token, and before the merges. */
void prepareModel(Model *model, const THTokenizerModel *settings, Text prefix, Text suffix);
void addMerge(Model *model, Text left, Text right);

/* The word is not empty. */
void encodeWord(const Model *model, Text word, Encoding *encoding);

/* For the algorithms. */

void prepareBpe(Model *model);
void prepareUnigram(Model *model);
void encodeBpe(const Model *model, Text word, Encoding *encoding);
void encodeUnigram(const Model *model, Text word, Encoding *encoding);

/* The token for text that has none of its own. Fails if there is no such. */
int32_t unknownToken(const Model *model, Text text);

/* Whether the text may be given as the tokens of its bytes. */
bool hasByteTokens(const Model *model, Text text);

/* How much of a text a message quotes, for "%.*s". */
int quotedLength(Text text);
