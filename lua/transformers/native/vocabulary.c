#include "vocabulary.h"

#include <stdlib.h>

void addEntry(Vocabulary *vocabulary, int32_t id, Text token) {
  if (vocabulary->bytes.count + token.length > INT32_MAX) fail("the vocabulary is too large");
  PUSH(&vocabulary->entries, (Entry){id, vocabulary->bytes.count, token.length});
  append(&vocabulary->bytes, token);
}

static int compareIds(const void *a, const void *b) {
  const Entry *x = a, *y = b;
  return (x->id > y->id) - (x->id < y->id);
}

static int compareTokens(const void *a, const void *b, void *context) {
  const Entry *x = a, *y = b;
  const char *bytes = context;
  int order =
      memcmp(bytes + x->start, bytes + y->start, x->length < y->length ? x->length : y->length);
  if (order != 0) return order;
  return x->length == y->length ? compareIds(a, b) : x->length < y->length ? -1 : 1;
}

/* The sorted entries that begin with the `depth` bytes that lead to a node. */
typedef struct {
  uint32_t first, end, depth;
} Family;

typedef ARRAY(Family) Level;

/* Adds the node of a family, and puts the families of its children in the next level. */
static void addNode(Vocabulary *vocabulary, Family family, Level *next) {
  const Entry *entries = vocabulary->entries.at;
  const char *bytes = vocabulary->bytes.at + family.depth;
  Node node = {NO_TOKEN, vocabulary->labels.count};
  uint32_t i = family.first;
  while (i < family.end && entries[i].length == family.depth) node.id = entries[i++].id;
  PUSH(&vocabulary->nodes, node);
  while (i < family.end) {
    uint32_t first = i;
    char label = bytes[entries[first].start];
    while (i < family.end && bytes[entries[i].start] == label) i++;
    PUSH(&vocabulary->labels, label);
    PUSH(next, (Family){first, i, family.depth + 1});
  }
}

static void buildTrie(Vocabulary *vocabulary) {
  Level level = {0};
  PUSH(&level, (Family){0, vocabulary->entries.count, 0});
  PUSH(&vocabulary->labels, 0);
  while (level.count > 0) {
    Level next = {0};
    for (size_t i = 0; i < level.count; i++) addNode(vocabulary, level.at[i], &next);
    discard(level.at);
    level = next;
  }
  PUSH(&vocabulary->nodes, (Node){NO_TOKEN, vocabulary->labels.count}); /* ends the last children */
}

void indexVocabulary(Vocabulary *vocabulary) {
  RESERVE(&vocabulary->bytes, 1); /* so that neither is NULL */
  RESERVE(&vocabulary->entries, 1);
  Entry *entries = vocabulary->entries.at;
  size_t count = vocabulary->entries.count;
  qsort_r(entries, count, sizeof *entries, compareTokens, vocabulary->bytes.at);
  buildTrie(vocabulary);
  qsort(entries, count, sizeof *entries, compareIds);
}

Text tokenOf(const Vocabulary *vocabulary, int32_t id) {
  const Entry *entries = vocabulary->entries.at, key = {.id = id};
  size_t count = vocabulary->entries.count;
  if (count == 0 || id < entries[0].id || id > entries[count - 1].id) return (Text){0};
  bool isInPlace = (size_t)id < count && entries[id].id == id; /* as it is unless ids have gaps */
  const Entry *entry =
      isInPlace ? &entries[id] : bsearch(&key, entries, count, sizeof key, compareIds);
  return entry ? (Text){vocabulary->bytes.at + entry->start, entry->length} : (Text){0};
}

int32_t takeLongest(const Vocabulary *vocabulary, const Node *node, Text text, size_t *at) {
  int32_t id = NO_TOKEN;
  for (size_t end = *at; node && end < text.length;) {
    node = childOf(vocabulary, node, text.at[end++]);
    if (idAt(node) == NO_TOKEN) continue;
    id = node->id;
    *at = end;
  }
  return id;
}
