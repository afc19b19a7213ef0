/* Finding added tokens in a text. */
#pragma once

#include "vocabulary.h"

/* It begins as zeros. */
typedef struct {
  Vocabulary contents; /* whose ids are places in `tokens` */
  ARRAY(THTokenizerAdded) tokens;
} AddedTokens;

/* A walk through the added tokens in a text. All but its first two fields begin as zeros. */
typedef struct {
  const AddedTokens *added;
  Text text;
  int32_t id;        /* of the latest token */
  size_t start, end; /* of that, with the white space that it takes */
  size_t at;         /* where the search goes on */
  size_t spaceEnd;   /* of the latest run of white space that a token took after it */
} AddedSearch;

bool nextAdded(AddedSearch *search);
