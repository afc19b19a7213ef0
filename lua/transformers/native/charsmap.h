/* SentencePiece's compiled rules of normalization: a trie, whose leaves point at replacements. */
#pragma once

#include "base.h"

typedef struct {
  const uint32_t *units; /* the trie, as a double array of the library Darts-clone */
  size_t count;
  Text replacements; /* each ends with a NUL */
} Charsmap;

Charsmap readCharsmap(Text base64);
void applyCharsmap(const Charsmap *map, Text text, Bytes *out);
