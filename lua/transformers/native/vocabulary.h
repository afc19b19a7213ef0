/* Tokens and their ids, with a trie that finds the tokens with which a text begins. */
#pragma once

#include "base.h"

enum { NO_TOKEN = -1 };

typedef struct {
  int32_t id;
  uint32_t start, length; /* in the vocabulary's bytes */
} Entry;

/* Nodes lie level by level, so the children of one end where those of the next begin. */
typedef struct {
  int32_t id; /* of the token that ends here */
  uint32_t firstChild;
} Node;

/* It begins as zeros. */
typedef struct {
  Bytes bytes;
  ARRAY(Entry) entries; /* in the order of their ids, once indexed */
  ARRAY(Node) nodes;
  Bytes labels; /* the byte that leads to each node */
} Vocabulary;

/* Of two equal tokens, the one with the higher id is found. */
void addEntry(Vocabulary *vocabulary, int32_t id, Text token);

/* Comes after the last entry, and before all that follows here. */
void indexVocabulary(Vocabulary *vocabulary);

/* Its `at` is NULL if no token has this id. */
Text tokenOf(const Vocabulary *vocabulary, int32_t id);

static inline const Node *rootOf(const Vocabulary *vocabulary) { return vocabulary->nodes.at; }

/* NULL if no token goes on with this byte. */
static inline const Node *childOf(const Vocabulary *vocabulary, const Node *node, char byte) {
  const char *labels = vocabulary->labels.at;
  const char *label =
      memchr(labels + node->firstChild, byte, node[1].firstChild - node->firstChild);
  return label ? vocabulary->nodes.at + (label - labels) : NULL;
}

/* In these three, `node` may be NULL, and leads nowhere. */

static inline const Node *follow(const Vocabulary *vocabulary, const Node *node, Text text) {
  for (size_t at = 0; node && at < text.length; at++) node = childOf(vocabulary, node, text.at[at]);
  return node;
}

static inline int32_t idAt(const Node *node) { return node ? node->id : NO_TOKEN; }

/* The longest token that goes on from `node` with the text at `*at`, which moves past it. */
int32_t takeLongest(const Vocabulary *vocabulary, const Node *node, Text text, size_t *at);

static inline int32_t idOf(const Vocabulary *vocabulary, Text token) {
  return idAt(follow(vocabulary, rootOf(vocabulary), token));
}
